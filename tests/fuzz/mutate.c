/* Most changes of bytes only break the syntax. So most mutations keep it, and take out or replace one value of a line
 * of JSON, or one element of XML. */
#include <stdint.h>
#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/random.h"

/* NOLINTBEGIN(readability-identifier-naming): libFuzzer fixes these. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
/* NOLINTEND(readability-identifier-naming) */

static size_t below(struct prng *prng, size_t limit)
{
    return prng_next(prng) % limit;
}

/* NULL, to remove the value. */
static json_t *odd_value(struct prng *prng)
{
    static const char *const values[] = {
        "null",
        "true",
        "0",
        "-1",
        "9007199254740992",
        "9223372036854775807",
        "-9223372036854775808",
        "1e300",
        "\"\"",
        "\"x\"",
        "\"/\"",
        "\"\\u0000\"",
        "[]",
        "{}",
        "[1]",
        "[{}]",
        "[\"\"]",
        "{\"x\":1}",
    };

    if (below(prng, 3) == 0)
        return NULL;
    return json_loads(values[below(prng, COUNT_OF(values))], JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static void spoil(struct prng *prng, json_t *tree)
{
    size_t count = json_is_object(tree) ? json_object_size(tree) : json_array_size(tree);
    size_t index = count ? below(prng, count) : 0;
    void *member = json_object_iter(tree);

    for (size_t i = 0; member && i < index; i++)
        member = json_object_iter_next(tree, member);
    json_t *child = member ? json_object_iter_value(member) : json_array_get(tree, index);
    if (json_object_size(child) + json_array_size(child) > 0 && below(prng, 5) > 0) {
        spoil(prng, child);
        return;
    }
    json_t *value = child ? odd_value(prng) : NULL;
    if (member && value)
        json_object_iter_set_new(tree, member, value);
    else if (member)
        json_object_del(tree, json_object_iter_key(member));
    else if (value)
        json_array_set_new(tree, index, value);
    else
        json_array_remove(tree, index);
}

static bool spoil_json(struct prng *prng, const char *start, const char *end, struct buffer *out)
{
    json_auto_t *tree = json_loadb(start, (size_t)(end - start), JSON_ALLOW_NUL, NULL);

    if (!tree)
        return false;
    spoil(prng, tree);
    json_write(out, tree);
    return true;
}

/* Narrows start and end to the part that out replaces. */
static bool spoil_xml(struct prng *prng, const char *at, const char **start, const char **end, struct buffer *out)
{
    static const char *const texts[] = {"", "-1", "99999999999999999999", "9223372036854775807", "x", "<x/>"};
    const char *close = memmem(at, (size_t)(*end - at), "</", 2);
    const char *open = close ? memrchr(*start, '<', (size_t)(close - *start)) : NULL;
    const char *text = open ? memchr(open, '>', (size_t)(close - open)) : NULL;
    const char *after = text ? memchr(close, '>', (size_t)(*end - close)) : NULL;

    if (!after || open[1] == '/')
        return false;
    bool remove = below(prng, 2) == 0;
    *start = remove ? open : text + 1;
    *end = remove ? after + 1 : close;
    buffer_add_text(out, remove ? "" : texts[below(prng, COUNT_OF(texts))]);
    return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    struct prng prng;
    auto_buffer part = {0};
    char *text = (char *)data;

    prng_seed(&prng, seed);
    if (size == 0 || below(&prng, 4) == 0)
        return LLVMFuzzerMutate(data, size, room);
    const char *at = text + below(&prng, size);
    const char *start = memrchr(text, '\n', (size_t)(at - text));
    const char *end = memchr(at, '\n', size - (size_t)(at - text));
    start = start ? start + 1 : text;
    end = end ? end : text + size;
    bool spoilt = spoil_json(&prng, start, end, &part) || spoil_xml(&prng, at, &start, &end, &part);
    size_t before = (size_t)(start - text);
    size_t after = size - (size_t)(end - text);
    if (!spoilt || before + part.size + after > room)
        return LLVMFuzzerMutate(data, size, room);
    memmove(text + before + part.size, end, after);
    memcpy(text + before, buffer_text(&part), part.size);
    return before + part.size + after;
}
