#include "schemas/value.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/duration.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/scalar.h"
#include "common/text.h"
#include "schemas/request.h"
#include "schemas/scan.h"

#define LARGEST_EXACT_REAL 0x1p53

bool value_is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

bool value_is_empty(const json_t *value)
{
    return (json_is_string(value) && json_string_length(value) == 0) ||
           (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0);
}

int value_too_large(struct error *err, const char *verb, size_t limit, const char *things)
{
    return error_set(err, ERR_PERMANENT, "too-large", "%s more than %zu %s", verb, limit, things);
}

static int refuse_nul(const json_t *string, struct error *err)
{
    if (strlen(json_string_value(string)) != json_string_length(string))
        return error_invalid(err, "must not hold a NUL character");
    return 0;
}

static int copy_trimmed(const json_t *in, char out[WORD_SIZE], struct error *err)
{
    if (refuse_nul(in, err) < 0)
        return -1;
    const char *text = json_string_value(in);
    text += strspn(text, SCAN_SPACE);
    size_t size = strlen(text);
    while (size > 0 && strchr(SCAN_SPACE, text[size - 1]))
        size--;
    if (size >= WORD_SIZE)
        return error_invalid(err, "is too long");
    memcpy(out, text, size);
    out[size] = '\0';
    return 0;
}

int value_word(const json_t *in, char out[WORD_SIZE], struct error *err)
{
    out[0] = '\0';
    json_auto_t *text = scalar_text(in);
    if (!text)
        return error_invalid(err, "must be a single value, not %s", json_is_array(in) ? "an array" : "an object");
    return copy_trimmed(text, out, err);
}

int value_string(const json_t *in, size_t min, size_t max, json_t **out, struct error *err)
{
    if (!json_is_string(in))
        return error_invalid(err, "must be a string");
    if (refuse_nul(in, err) < 0)
        return -1;
    if (json_string_length(in) < min)
        return error_invalid(err, "must not be empty");
    if (json_string_length(in) > max && text_characters(json_string_value(in)) > max)
        return error_invalid(err, "is longer than %zu characters", max);
    *out = json_share(in);
    return 0;
}

static bool is_whole(double number)
{
    return fabs(number) < LARGEST_EXACT_REAL && number == floor(number);
}

int value_label(const json_t *in, size_t max, json_t **out, struct error *err)
{
    if (json_is_integer(in))
        *out = json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(in));
    else if (json_is_real(in) && is_whole(json_real_value(in)))
        *out = json_sprintf("%" PRId64, (int64_t)json_real_value(in));
    else
        return value_string(in, 1, max, out, err);
    return 0;
}

int value_line(const json_t *in, size_t max, json_t **out, struct error *err)
{
    if (json_is_string(in) && scan_has_control(json_string_value(in)))
        return error_invalid(err, "must not hold a line break or another control character");
    return value_label(in, max, out, err);
}

int value_name_up_to(const json_t *in, size_t max, json_t **out, struct error *err)
{
    const char *text = json_string_value(in);
    if (text && text[strspn(text, TEXT_NAME_CHARACTERS)])
        return error_invalid(err, "%s may hold only A-Z a-z 0-9 . _ -", QUOTED(text));
    return value_label(in, max, out, err);
}

int value_name(const json_t *in, json_t **out, struct error *err)
{
    return value_name_up_to(in, NAME_SIZE - 1, out, err);
}

/* NAN, which lies in no range, unless it is a number or a string of one. */
static double number_of(const json_t *in, struct error *err)
{
    double number;
    return (json_is_string(in) && refuse_nul(in, err) < 0) || scalar_number(in, &number, err) < 0 ? NAN : number;
}

int value_integer(const json_t *in, int64_t min, int64_t max, json_t **out, struct error *err)
{
    double number = number_of(in, err);
    if (!is_whole(number) || number < (double)min || number > (double)max)
        return error_invalid(err, "must be a whole number from %" PRId64 " to %" PRId64, min, max);
    *out = json_integer((json_int_t)number);
    return 0;
}

int value_real(const json_t *in, double min, double max, json_t **out, struct error *err)
{
    double number = number_of(in, err);
    if (isnan(number) || number < min || number > max)
        return error_invalid(err, "must be a number from %g to %g", min, max);
    *out = json_real(number);
    return 0;
}

int value_choice(const json_t *in, const char *const *choices, json_t **out, struct error *err)
{
    char word[WORD_SIZE];
    if (value_word(in, word, err) < 0)
        return -1;
    const char *choice = scan_choice(word, choices);
    if (choice) {
        *out = json_string_nocheck(choice);
        return 0;
    }
    auto_buffer names = {0};
    for (size_t i = 0; choices[i]; i++)
        buffer_printf(&names, "%s%s", i == 0 ? "" : ", ", choices[i]);
    return error_invalid(err, "%s is not one of %s", QUOTED(word), buffer_text(&names));
}

int value_boolean(const json_t *in, json_t **out, struct error *err)
{
    bool flag;
    if ((json_is_string(in) && refuse_nul(in, err) < 0) || scalar_bool(in, &flag, err) < 0)
        return -1;
    *out = json_boolean(flag);
    return 0;
}

int value_duration(const json_t *in, json_t **out, struct error *err)
{
    char word[WORD_SIZE];
    char text[DURATION_TEXT_SIZE];
    int64_t ms;
    if (value_word(in, word, err) < 0)
        return -1;
    if (duration_parse(word, &ms, err) < 0)
        return error_invalid(err, "%s is not a duration of up to 100 years, such as 90s or 1h30m", QUOTED(word));
    *out = json_string_nocheck(duration_format(ms, text));
    return 0;
}

int value_array(const json_t *in, value_reader *read, size_t max, json_t **out, struct error *err)
{
    if (!json_is_array(in))
        return error_invalid(err, "must be an array");
    if (json_array_size(in) > max)
        return value_too_large(err, "has", max, "items");
    json_auto_t *array = json_array();
    json_each_item (item, in) {
        json_t *value = NULL;
        if ((json_is_null(item) ? error_invalid(err, "must not be null") : read(item, &value, err)) < 0)
            return error_prefix(err, "item %zu", item_index + 1);
        json_array_append_new(array, value);
    }
    *out = json_incref(array);
    return 0;
}

/* Stops one item past max, which is enough to refuse the list. */
static json_t *split_at_commas(const char *text, size_t max)
{
    json_t *items = json_array();
    auto_free char *copy = xstrdup(text);
    char *rest = copy;
    for (char *item; json_array_size(items) <= max && (item = strsep(&rest, ","));) {
        item = text_trim(item);
        if (*item)
            json_array_append_new(items, json_string(item));
    }
    return items;
}

int value_list(const json_t *in, value_reader *read, size_t max, json_t **out, struct error *err)
{
    if (json_is_string(in) && refuse_nul(in, err) < 0)
        return -1;
    json_auto_t *items = json_is_string(in) ? split_at_commas(json_string_value(in), max) : json_share(in);
    json_auto_t *all = NULL;
    if (value_array(items, read, max, &all, err) < 0)
        return -1;
    *out = json_array();
    json_each_item (item, all)
        if (!json_has_text(*out, json_string_value(item)))
            json_array_append(*out, item);
    return 0;
}

int value_map(const json_t *in, value_reader *read, size_t max, json_t **out, struct error *err)
{
    if (!json_is_object(in))
        return error_invalid(err, "must be an object");
    if (json_object_size(in) > max)
        return value_too_large(err, "has", max, "entries");
    json_auto_t *map = json_object();
    json_each_member (key, given, in) {
        json_t *value = NULL;
        if (text_characters(key) > VALUE_MAX_KEY)
            return error_invalid(err, "the key %s is longer than %d characters", QUOTED(key), VALUE_MAX_KEY);
        if (!json_is_null(given) && read(given, &value, err) < 0)
            return error_prefix(err, "%s", QUOTED(key));
        json_put_new(map, key, value);
    }
    *out = json_incref(map);
    return 0;
}

static int check_known(const char *key, const struct value_member *members, const char *kind, struct error *err)
{
    for (const struct value_member *member = members; member->key; member++)
        if (strcmp(key, member->key) == 0)
            return 0;
    struct nearest nearest = {.word = key};
    for (const struct value_member *member = members; member->key; member++)
        nearest_offer(&nearest, member->key);
    return scan_unknown(err, kind, &nearest);
}

int value_object(const json_t *in, const struct value_member *members, const char *kind, json_t **out,
                 struct error *err)
{
    if (!json_is_object(in))
        return error_invalid(err, "must be an object");
    json_each_member (key, given, in)
        if (check_known(key, members, kind, err) < 0)
            return -1;
    json_auto_t *object = json_object();
    for (const struct value_member *member = members; member->key; member++) {
        const json_t *given = json_object_get(in, member->key);
        json_t *value = NULL;
        if (value_is_absent(given) && member->needed)
            return error_invalid(err, "needs \"%s\"", member->key);
        if (!value_is_absent(given) && member->read(given, &value, err) < 0)
            return error_prefix(err, "%s", member->key);
        json_put_new(object, member->key, value);
    }
    *out = json_incref(object);
    return 0;
}
