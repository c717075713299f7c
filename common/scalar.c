#include "common/scalar.h"

#include <strings.h>

#include "common/duration.h"
#include "common/json.h"
#include "common/memory.h"

int scalar_bool(const json_t *value, bool *out, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    json_auto_t *text = scalar_text(value);

    for (size_t i = 0; text && i < COUNT_OF(words); i++) {
        if (strcasecmp(json_string_value(text), words[i]) == 0) {
            *out = i % 2;
            return 0;
        }
    }
    return error_invalid(err, "must be true or false");
}

/* A new reference to the number that value is or spells; or NULL. */
static json_t *as_number(const json_t *value)
{
    json_auto_t *read =
        json_is_string(value) ? json_loads(json_string_value(value), JSON_DECODE_ANY, NULL) : json_share(value);

    return json_is_number(read) ? json_incref(read) : NULL;
}

int scalar_number(const json_t *value, double *out, struct error *err)
{
    json_auto_t *number = as_number(value);

    if (!number)
        return error_invalid(err, "must be a number");
    *out = json_number_value(number);
    return 0;
}

int scalar_count(const json_t *value, int64_t *out, struct error *err)
{
    json_auto_t *number = as_number(value);
    double real = json_number_value(number);

    if (!number || real < 0 || real >= 0x1p53 || real != (double)(int64_t)real)
        return error_invalid(err, "must be a whole number, 0 or more");
    *out = (int64_t)real;
    return 0;
}

int scalar_duration(const json_t *value, int64_t *ms, struct error *err)
{
    json_auto_t *text = scalar_text(value);

    if (!text)
        return error_invalid(err, "must be a duration, such as \"90s\"");
    return duration_parse(json_string_value(text), ms, err);
}

json_t *scalar_text(const json_t *value)
{
    auto_buffer text = {0};

    if (json_is_string(value))
        return json_share(value);
    if (!json_is_number(value) && !json_is_boolean(value))
        return NULL;
    json_write(&text, value);
    return json_string(text.data);
}
