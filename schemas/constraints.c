#include "schemas/constraints.h"

#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "schemas/arch.h"
#include "schemas/scan.h"
#include "schemas/size.h"
#include "schemas/value.h"

enum { MAX_TEXT = 64 * 1024, MAX_COUNT = 1000000, MAX_NAME = 512, MAX_ITEMS = 64 };

static int read_arch(const json_t *in, json_t **out, struct error *err)
{
    char word[WORD_SIZE];
    if (value_word(in, word, err) < 0)
        return -1;
    const char *arch = arch_parse(word);
    if (!arch)
        return error_invalid(err, "%s is not " ARCH_NAMES, QUOTED(word));
    *out = json_string_nocheck(arch);
    return 0;
}

static int read_count(const json_t *in, json_t **out, struct error *err)
{
    return value_integer(in, 0, MAX_COUNT, out, err);
}

static int read_mib(const json_t *in, enum size_kind kind, json_t **out, struct error *err)
{
    char word[WORD_SIZE];
    int64_t bytes;
    if (value_word(in, word, err) < 0 || size_parse(word, kind, &bytes, err) < 0)
        return -1;
    *out = json_integer(size_in_units(bytes, MIB_BYTES));
    return 0;
}

static int read_mem(const json_t *in, json_t **out, struct error *err)
{
    return read_mib(in, SIZE_MEMORY, out, err);
}

static int read_root_disk(const json_t *in, json_t **out, struct error *err)
{
    return read_mib(in, SIZE_ROOT_DISK, out, err);
}

/* Whatever is accepted can be written in Juju's string, where a backslash only ever escapes a space. */
static int read_name(const json_t *in, json_t **out, struct error *err)
{
    const char *text = json_string_value(in);
    if (text && strchr(text, '\\'))
        return error_invalid(err, "%s must not hold a backslash", QUOTED(text));
    if (text && (text[0] == ' ' || text_ends(text, " ")))
        return error_invalid(err, "%s must not start or end with a space", QUOTED(text));
    return value_line(in, MAX_NAME, out, err);
}

static int read_item(const json_t *in, json_t **out, struct error *err)
{
    const char *text = json_string_value(in);
    if (text && strchr(text, ','))
        return error_invalid(err, "%s must not hold a comma", QUOTED(text));
    if (text_equal(text, "^") || text_starts(text, "^^"))
        return error_invalid(err, "\"^\" must be followed by a name");
    return read_name(in, out, err);
}

static int read_zone(const json_t *in, json_t **out, struct error *err)
{
    if (text_starts(json_string_value(in), "^"))
        return error_invalid(err, "a zone cannot be excluded; list those that are permitted");
    return read_item(in, out, err);
}

static int read_items(const json_t *in, value_reader *read, json_t **out, struct error *err)
{
    json_auto_t *items = NULL;
    if (value_list(in, read, MAX_ITEMS, &items, err) < 0)
        return -1;
    json_each_item (item, items) {
        const char *text = json_string_value(item);
        if (text[0] == '^' && json_has_text(items, text + 1))
            return error_invalid(err, "%s is both required and excluded", QUOTED(text + 1));
    }
    if (!value_is_empty(items))
        *out = json_incref(items);
    return 0;
}

static int read_selection(const json_t *in, json_t **out, struct error *err)
{
    return read_items(in, read_item, out, err);
}

static int read_zones(const json_t *in, json_t **out, struct error *err)
{
    return read_items(in, read_zone, out, err);
}

static int read_container(const json_t *in, json_t **out, struct error *err)
{
    static const char *const kinds[] = {"lxd", "none", NULL};
    json_auto_t *kind = NULL;
    if (value_choice(in, kinds, &kind, err) < 0)
        return -1;
    if (!text_equal(json_string_value(kind), "none"))
        *out = json_incref(kind);
    return 0;
}

static const struct value_member members[] = {
    {.key = "arch", .read = read_arch},
    {.key = "container", .read = read_container},
    {.key = "cores", .read = read_count},
    {.key = "cpu-power", .read = read_count},
    {.key = "mem", .read = read_mem},
    {.key = "root-disk", .read = read_root_disk},
    {.key = "root-disk-source", .read = read_name},
    {.key = "tags", .read = read_selection},
    {.key = "spaces", .read = read_selection},
    {.key = "zones", .read = read_zones},
    {.key = "instance-type", .read = read_name},
    {.key = "instance-role", .read = read_name},
    {.key = "image-id", .read = read_name},
    {.key = "virt-type", .read = read_name},
    {.key = "allocate-public-ip", .read = value_boolean},
    {0},
};

static bool is_size(const char *key)
{
    return text_equal(key, "mem") || text_equal(key, "root-disk");
}

/* Files one pair under its proper key. An empty value becomes null: absent, but still a repeat if it comes again. */
static int add_pair(json_t *pairs, const char *key, const json_t *value, struct error *err)
{
    if (text_equal(key, "cpu-cores"))
        key = "cores";
    if (json_object_get(pairs, key))
        return error_invalid(err, "%s is given twice", QUOTED(key));
    json_put(pairs, key, json_is_string(value) && value_is_empty(value) ? json_null() : value);
    return 0;
}

/* Appends the word at *at, where "\ " is a space, and moves on to the next. */
static void take_word(const char **at, struct buffer *word)
{
    while (**at && !strchr(SCAN_SPACE, **at)) {
        *at += text_starts(*at, "\\ ");
        buffer_add_char(word, *(*at)++);
    }
    *at += strspn(*at, SCAN_SPACE);
}

static int take_pair(const char **at, json_t *pairs, struct error *err)
{
    auto_buffer word = {0};
    take_word(at, &word);
    size_t key_size = strcspn(buffer_text(&word), "=");
    if (!word.data || key_size == 0 || key_size == word.size)
        return error_invalid(err, "malformed constraint %s: write key=value", QUOTED(buffer_text(&word)));
    word.data[key_size] = '\0';

    /* In "mem=4 GiB" the unit is a word of its own. */
    bool is_bare_size = is_size(word.data) && word.size > key_size + 1 && strchr(SCAN_DIGITS, word.data[word.size - 1]);
    if (is_bare_size && **at && strchr("BKMGTPbkmgtp", **at) && strcspn(*at, SCAN_SPACE) <= strlen("GiB"))
        take_word(at, &word);
    json_auto_t *value = json_string(word.data + key_size + 1);
    return add_pair(pairs, word.data, value, err);
}

static int gather_text(const json_t *input, json_t *pairs, struct error *err)
{
    json_auto_t *text = NULL;
    if (value_string(input, 0, MAX_TEXT, &text, err) < 0)
        return -1;
    /* Text copied from a web page has no-break spaces, which would join two pairs into one value. */
    auto_free char *plain = xstrdup(json_string_value(text));
    for (char *gap = plain; (gap = strstr(gap, "\u00a0"));)
        gap[0] = gap[1] = ' ';
    const char *at = plain;
    for (at += strspn(at, SCAN_SPACE); *at;)
        if (take_pair(&at, pairs, err) < 0)
            return -1;
    return 0;
}

static int gather_object(const json_t *input, json_t *pairs, struct error *err)
{
    if (!json_is_object(input))
        return error_invalid(err, "must be a string, such as \"cores=2 mem=4G\", or an object");
    json_each_member (key, value, input) {
        bool absent_spelling = json_is_null(value) && (text_equal(key, "cores") || text_equal(key, "cpu-cores"));
        if (!absent_spelling && add_pair(pairs, key, value, err) < 0)
            return -1;
    }
    return 0;
}

int constraints_read(const json_t *input, json_t **out, struct error *err)
{
    json_auto_t *pairs = json_object();
    if ((json_is_string(input) ? gather_text(input, pairs, err) : gather_object(input, pairs, err)) < 0)
        return -1;
    return value_object(pairs, members, "constraint", out, err);
}

static void format_value(struct buffer *out, const json_t *value)
{
    if (!json_is_string(value)) {
        json_write(out, value);
        return;
    }
    for (const char *c = json_string_value(value); *c; c++) {
        if (*c == ' ')
            buffer_add_char(out, '\\');
        buffer_add_char(out, *c);
    }
}

void constraints_format(struct buffer *out, const json_t *constraints)
{
    const char *gap = "";
    json_each_member (key, value, constraints) {
        buffer_printf(out, "%s%s=", gap, key);
        gap = " ";
        json_each_item (item, value) {
            buffer_add_text(out, item_index ? "," : "");
            format_value(out, item);
        }
        if (!json_is_array(value))
            format_value(out, value);
        if (is_size(key))
            buffer_add_char(out, 'M');
    }
}
