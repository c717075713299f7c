/* Readers of the values in a request, for this folder's tables.
 *
 * A reader gets a value that is not null, and gives a new reference to its canonical form. It may leave *out NULL, for
 * a value that means nothing; after a failure it always does. Its message leaves out the field's name, which the caller
 * puts in front, and quotes the value only where that cannot be a secret. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

typedef int value_reader(const json_t *in, json_t **out, struct error *err);

enum { WORD_SIZE = 320, VALUE_MAX_KEY = 128 };

bool value_is_absent(const json_t *value); /* NULL or null. */
bool value_is_empty(const json_t *value);  /* "", [] or {}. */
int value_too_large(struct error *err, const char *verb, size_t limit, const char *things);

/* Copies a short string without the white space around it, or writes a number or boolean as text. */
int value_word(const json_t *in, char out[WORD_SIZE], struct error *err);
/* A string of min to max characters, with no NUL. */
int value_string(const json_t *in, size_t min, size_t max, json_t **out, struct error *err);
/* The same, of at least one character, or a whole number as its digits. */
int value_label(const json_t *in, size_t max, json_t **out, struct error *err);
/* A label without control characters. */
int value_line(const json_t *in, size_t max, json_t **out, struct error *err);
/* A label of A-Z a-z 0-9 . _ - */
int value_name_up_to(const json_t *in, size_t max, json_t **out, struct error *err);
int value_integer(const json_t *in, int64_t min, int64_t max, json_t **out, struct error *err);
int value_real(const json_t *in, double min, double max, json_t **out, struct error *err);
/* One of a NULL-ended list, in any letter case. */
int value_choice(const json_t *in, const char *const *choices, json_t **out, struct error *err);
value_reader value_name; /* Up to 63 characters. */
value_reader value_boolean;
value_reader value_duration;

int value_array(const json_t *in, value_reader *read, size_t max, json_t **out, struct error *err);
/* An array, or a string of items parted by commas. Repeats are dropped. */
int value_list(const json_t *in, value_reader *read, size_t max, json_t **out, struct error *err);
/* An object whose keys the sender chooses. */
int value_map(const json_t *in, value_reader *read, size_t max, json_t **out, struct error *err);

/* An object with fixed keys. The table ends with a row whose key is NULL. */
struct value_member {
    const char *key;
    value_reader *read;
    bool needed;
};
int value_object(const json_t *in, const struct value_member *members, const char *kind, json_t **out,
                 struct error *err);
