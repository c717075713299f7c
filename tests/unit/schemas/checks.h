/* What the tests of schemas/ share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/random.h"
#include "common/text.h"
#include "schemas/request.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define JSON(...) #__VA_ARGS__

/* DROVER_SEED tries other cases than the usual ones. */
static inline struct prng seeded(void)
{
    const char *seed = getenv("DROVER_SEED");
    struct prng prng;
    prng_seed(&prng, seed ? strtoull(seed, NULL, 10) : 1);
    return prng;
}

static inline size_t below(struct prng *prng, size_t limit)
{
    return (size_t)(prng_next(prng) % limit);
}

static inline json_t *load_json(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    return value;
}

static inline json_t *load_examples(const char *path)
{
    json_t *examples = json_load_file(path, JSON_ALLOW_NUL, NULL);
    assert_true(json_array_size(examples) > 0);
    return examples;
}

static inline void assert_json(const json_t *found, const json_t *wanted)
{
    if (!json_equal(found, wanted))
        fail_msg("found %s, wanted %s", json_dumps(found, JSON_ENCODE_ANY), json_dumps(wanted, JSON_ENCODE_ANY));
}

static inline void assert_json_text(const json_t *found, const char *text)
{
    json_auto_t *wanted = load_json(text);
    assert_json(found, wanted);
}

static inline struct request_record record_of(const char *text)
{
    return (struct request_record){.value = text, .size = strlen(text)};
}

/* The canonical request. */
static inline json_t *accept_record(struct request_record record)
{
    json_t *request;
    struct error err;
    if (request_read(&record, &request, &err) < 0)
        fail_msg("refused: %s", err.message);
    return request;
}

static inline json_t *accept_text(const char *text)
{
    return accept_record(record_of(text));
}

/* identity is what must be left of the request, or NULL for anything. */
static inline void assert_refused(struct request_record record, const char *code, const char *message,
                                  const char *identity)
{
    json_auto_t *request = NULL;
    struct error err = {0};
    int result = request_read(&record, &request, &err);
    assert_string_equal(err.message, message);
    assert_int_equal(result, -1);
    assert_string_equal(err.code, code);
    assert_true(json_is_object(request));
    if (identity)
        assert_json_text(request, identity);
}
