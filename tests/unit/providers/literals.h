/* cmocka, and JSON written with single quotes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "common/json.h"
#include "common/memory.h"
#include "schemas/request.h"

static inline json_t *literal(const char *text)
{
    auto_free char *copy = xstrdup(text);

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    return value;
}

/* The canonical request for machine m on ubuntu@24.04, with the given fields laid over it. */
static inline json_t *request_with(const char *fields)
{
    json_auto_t *usual = literal("{'machine': 'm', 'base': 'ubuntu@24.04'}");
    json_auto_t *given = literal(fields);
    json_auto_t *input = json_overlay(usual, given);
    json_t *request = NULL;
    struct error err;

    if (request_normalise(input, &request, &err) < 0)
        fail_msg("%s: %s", fields, err.message);
    return request;
}

static inline void expect_json(const json_t *value, const char *expected)
{
    json_auto_t *wanted = literal(expected);

    if (!json_equal(value, wanted))
        fail_msg("%s is not %s", json_dumps(value, 0), expected);
}

static inline void expect_error(const struct error *err, enum error_kind kind, const char *code, const char *message)
{
    assert_string_equal(err->message, message);
    assert_string_equal(err->code, code);
    assert_int_equal(err->kind, kind);
}
