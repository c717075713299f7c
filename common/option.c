#include "common/option.h"

#include "common/json.h"
#include "common/scalar.h"
#include "common/text.h"

const struct option_row *option_find(const struct option_row *rows, const char *key)
{
    for (; rows && rows->key; rows++) {
        if (text_equal(rows->key, key))
            return rows;
    }
    return NULL;
}

static int convert_text(const char *const *choices, const json_t *value, json_t **out, struct error *err)
{
    json_auto_t *text = scalar_text(value);
    auto_buffer list = {0};

    if (!text)
        return error_invalid(err, "must be a string");
    if (!choices || text_in(json_string_value(text), choices)) {
        *out = json_incref(text);
        return 0;
    }
    for (; *choices; choices++)
        buffer_printf(&list, "%s%s", !list.size ? "" : choices[1] ? ", " : " or ", *choices);
    return error_invalid(err, "must be %s, not \"%s\"", buffer_text(&list), json_string_value(text));
}

static int convert_text_list(const json_t *value, json_t **out, struct error *err)
{
    json_auto_t *items = json_is_array(value) ? json_share(value) : json_pack("[O?]", value);
    json_auto_t *list = json_array();

    json_each_item (item, items) {
        if (json_array_append_new(list, scalar_text(item)) < 0)
            return error_invalid(err, "must be a list of strings");
    }
    *out = json_incref(list);
    return 0;
}

static int convert_object(const json_t *value, json_t **out, struct error *err)
{
    json_error_t problem;
    json_auto_t *object = json_is_string(value) ? json_loads(json_string_value(value), JSON_REJECT_DUPLICATES, &problem)
                                                : json_share(value);

    /* jansson's own message quotes the text, which may be secret. */
    if (!object && json_is_string(value))
        return error_invalid(err, "must be an object; the string is not valid JSON at character %d", problem.position);
    if (!json_is_object(object))
        return error_invalid(err, "must be an object");
    *out = json_incref(object);
    return 0;
}

int option_convert(enum option_type type, const char *const *choices, const json_t *value, json_t **out,
                   struct error *err)
{
    int64_t number;
    bool flag;

    *out = NULL;
    switch (type) {
    case OPTION_TEXT:
        return convert_text(choices, value, out, err);
    case OPTION_TEXT_LIST:
        return convert_text_list(value, out, err);
    case OPTION_OBJECT:
        return convert_object(value, out, err);
    case OPTION_BOOL:
        if (scalar_bool(value, &flag, err) == 0)
            *out = json_boolean(flag);
        break;
    case OPTION_COUNT:
    case OPTION_DURATION:
        if ((type == OPTION_COUNT ? scalar_count : scalar_duration)(value, &number, err) == 0)
            *out = json_integer(number);
        break;
    }
    return *out ? 0 : -1;
}

static int refuse_unknown(const struct option_row *rows, const char *key, struct error *err)
{
    struct nearest nearest = {.word = key};
    auto_buffer known = {0};

    for (; rows && rows->key; rows++) {
        nearest_offer(&nearest, rows->key);
        buffer_printf(&known, "%s%s", known.size ? ", " : "", rows->key);
    }
    if (nearest.best)
        return error_invalid(err, "unknown option \"%.64s\"; did you mean \"%s\"?", key, nearest.best);
    return error_invalid(err, "unknown option \"%.64s\"; this cloud takes %s", key, known.size ? known.data : "none");
}

int option_read(const struct option_row *rows, const char *key, const json_t *value, json_t **out, struct error *err)
{
    const struct option_row *row = option_find(rows, key);

    *out = NULL;
    if (!row)
        return refuse_unknown(rows, key, err);
    if (option_convert(row->type, row->choices, value, out, err) < 0)
        return error_prefix(err, "option %s", key);
    return 0;
}

int options_read(const struct option_row *rows, const json_t *options, json_t **out, struct error *err)
{
    json_auto_t *read = json_object();

    *out = NULL;
    if (options && !json_is_object(options) && !json_is_null(options))
        return error_invalid(err, "options must be an object");
    json_each_member (key, value, options) {
        json_t *converted;
        if (json_is_null(value) && option_find(rows, key))
            continue;
        if (option_read(rows, key, value, &converted, err) < 0)
            return -1;
        json_put_new(read, key, converted);
    }
    *out = json_incref(read);
    return 0;
}
