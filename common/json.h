/* Short forms for jansson. The getters accept NULL and values of the wrong type, so they are safe on any reply. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

/* Loops that declare their own variables and accept NULL or const containers. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare. */
#define json_each_item(item, array)                                                                                    \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                                       \
        for (json_t * item; (item = json_array_get(array, item##_index)); item##_index++)
#define json_each_member(key, value, object)                                                                           \
    for (void *key##_at = json_object_iter((json_t *)(object)), *key##_once = &key##_once; key##_once;                 \
         key##_once = NULL)                                                                                            \
        for (const char *key = NULL; key##_once; key##_once = NULL)                                                    \
            for (json_t * value;                                                                                       \
                 key##_at && (key = json_object_iter_key(key##_at), value = json_object_iter_value(key##_at));         \
                 key##_at = json_object_iter_next((json_t *)(object), key##_at))
/* NOLINTEND(bugprone-macro-parentheses) */

const char *json_get_text(const json_t *object, const char *key); /* NULL unless a string. */
const char *json_get_text_or(const json_t *object, const char *key, const char *otherwise);
int64_t json_get_int(const json_t *object, const char *key); /* 0 unless a number; a real is truncated. */
bool json_get_bool(const json_t *object, const char *key);   /* False unless true. */
json_t *json_get_path(const json_t *object, const char *dotted_path);
bool json_has_text(const json_t *array, const char *text);

/* Parses what a cloud said. A NUL in a string becomes U+FFFD, since no C string or state record could hold it. */
json_t *json_load_reply(const struct buffer *reply);

json_t *json_share(const json_t *value); /* A new reference to a value that neither side will change. */
json_t *json_text(const char *text);     /* Like json_string, but mends bad UTF-8. NULL gives NULL. */

/* Each setter does nothing if the value is NULL. json_put shares its value; json_put_new takes it. */
void json_put(json_t *object, const char *key, const json_t *value);
void json_put_new(json_t *object, const char *key, json_t *value);
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_int(json_t *object, const char *key, int64_t number);
void json_put_bool(json_t *object, const char *key, bool flag);

/* A new object: base with the members of top laid over it. Either may be NULL. */
json_t *json_overlay(const json_t *base, const json_t *top);
void json_write(struct buffer *out, const json_t *value); /* Appends compact JSON. */
size_t json_written_size(const json_t *value);
