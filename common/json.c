#include "common/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *json_get_text_or(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_get_text(object, key);

    return text ? text : otherwise;
}

int64_t json_get_int(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    if (!json_is_real(value))
        return json_integer_value(value);
    double real = json_real_value(value);
    return real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : (int64_t)real;
}

bool json_get_bool(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_true(value);
}

json_t *json_get_path(const json_t *object, const char *dotted_path)
{
    for (const char *dot; (dot = strchr(dotted_path, '.')); dotted_path = dot + 1)
        object = json_object_getn(object, dotted_path, dot - dotted_path);
    return json_object_get(object, dotted_path);
}

bool json_has_text(const json_t *array, const char *text)
{
    json_each_item (item, array) {
        if (text_equal(json_string_value(item), text))
            return true;
    }
    return false;
}

json_t *json_load_reply(const struct buffer *reply)
{
    static const char nul[] = "\\u0000";
    static const char replacement[] = "\\ufffd";
    enum { LENGTH = sizeof nul - 1 };

    if (!memmem(buffer_text(reply), reply->size, nul, LENGTH))
        return json_loadb(buffer_text(reply), reply->size, 0, NULL);
    auto_free char *text = xmemdup(reply->data, reply->size);
    for (size_t at = 0; at + LENGTH <= reply->size; at += text[at] == '\\' ? 2 : 1) {
        if (memcmp(text + at, nul, LENGTH) == 0)
            memcpy(text + at, replacement, LENGTH);
    }
    return json_loadb(text, reply->size, 0, NULL);
}

json_t *json_share(const json_t *value)
{
    return json_incref((json_t *)value);
}

json_t *json_text(const char *text)
{
    json_t *value = json_string(text);

    if (value || !text)
        return value;
    size_t capacity = strlen(text) + 1;
    auto_free char *mended = xmalloc(capacity);
    text_copy(mended, capacity, text);
    return json_string(mended);
}

void json_put(json_t *object, const char *key, const json_t *value)
{
    json_put_new(object, key, json_share(value));
}

void json_put_new(json_t *object, const char *key, json_t *value)
{
    if (value)
        json_object_set_new(object, key, value);
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    json_put_new(object, key, json_text(text));
}

void json_put_int(json_t *object, const char *key, int64_t number)
{
    json_put_new(object, key, json_integer(number));
}

void json_put_bool(json_t *object, const char *key, bool flag)
{
    json_put_new(object, key, json_boolean(flag));
}

json_t *json_overlay(const json_t *base, const json_t *top)
{
    json_t *merged = json_object();

    json_object_update(merged, (json_t *)base);
    json_object_update(merged, (json_t *)top);
    return merged;
}

static void write_escape(struct buffer *out, unsigned char c)
{
    static const char letters[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};

    if (letters[c])
        buffer_add(out, (char[]){'\\', letters[c]}, 2);
    else
        buffer_printf(out, "\\u%04X", c);
}

static void write_string(struct buffer *out, const char *text, size_t size)
{
    size_t written = 0;

    buffer_add_char(out, '"');
    for (size_t i = 0; i < size; i++) {
        unsigned char c = text[i];
        if (c >= ' ' && c != '"' && c != '\\')
            continue;
        buffer_add(out, text + written, i - written);
        write_escape(out, c);
        written = i + 1;
    }
    char *rest = buffer_extend(out, size - written + 1);
    *(char *)mempcpy(rest, text + written, size - written) = '"';
}

static void write_integer(struct buffer *out, int64_t number)
{
    char digits[24];
    char *end = digits + sizeof digits;
    char *at = end;
    uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do {
        *--at = (char)('0' + left % 10);
    } while (left /= 10);
    if (number < 0)
        *--at = '-';
    buffer_add(out, at, end - at);
}

/* With the fewest digits that read back the same, so that a user's 0.1 is echoed as 0.1. */
static void write_real(struct buffer *out, double number)
{
    char text[40];

    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    char *comma = strchr(text, ','); /* A program that links us may have set a locale. */
    if (comma)
        *comma = '.';
    buffer_add_text(out, text);
    if (!strpbrk(text, ".e"))
        buffer_add_text(out, ".0");
}

static void write_object(struct buffer *out, json_t *object)
{
    char before = '{';

    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at), before = ',') {
        buffer_add_char(out, before);
        write_string(out, json_object_iter_key(at), json_object_iter_key_len(at));
        buffer_add_char(out, ':');
        json_write(out, json_object_iter_value(at));
    }
    buffer_add_text(out, before == '{' ? "{}" : "}");
}

static void write_array(struct buffer *out, const json_t *array)
{
    buffer_add_char(out, '[');
    json_each_item (item, array) {
        if (item_index)
            buffer_add_char(out, ',');
        json_write(out, item);
    }
    buffer_add_char(out, ']');
}

void json_write(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        write_string(out, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        write_integer(out, json_integer_value(value));
    else if (json_is_object(value))
        write_object(out, (json_t *)value);
    else if (json_is_array(value))
        write_array(out, value);
    else if (json_is_real(value))
        write_real(out, json_real_value(value));
    else if (json_is_boolean(value))
        buffer_add_text(out, json_is_true(value) ? "true" : "false");
    else
        buffer_add_text(out, "null");
}

size_t json_written_size(const json_t *value)
{
    auto_buffer text = {0};

    json_write(&text, value);
    return text.size;
}
