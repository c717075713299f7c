#include <string.h>
#include <yaml.h>

#include "common/json.h"
#include "common/text.h"
#include "providers/cpi/stemcell.h"

/* Aliases can make a short document endless. */
enum { MOST_DEPTH = 32, MOST_VALUES = 20000, MOST_TEXT_BYTES = 4 << 20 };

struct reading {
    yaml_document_t document;
    size_t values;
    size_t text_bytes;
};

static json_t *convert(struct reading *reading, int index, int depth, bool as_text);

static const char *text_of(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

/* libyaml leaves the types of plain scalars to its caller. */
static json_t *convert_scalar(const yaml_node_t *node, bool as_text)
{
    const char *text = text_of(node);

    if (as_text || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return json_text(text);
    if (text_in(text, (const char *[]){"", "~", "null", "Null", "NULL", NULL}))
        return json_null();
    if (text_in(text, (const char *[]){"true", "True", "TRUE", "yes", "Yes", "on", "On", NULL}))
        return json_true();
    if (text_in(text, (const char *[]){"false", "False", "FALSE", "no", "No", "off", "Off", NULL}))
        return json_false();
    bool numeric = !text[strspn(text, "-.0123456789")];
    json_t *number = numeric ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    return number ? number : json_text(text);
}

static json_t *convert_sequence(struct reading *reading, const yaml_node_t *node, int depth)
{
    json_auto_t *array = json_array();

    for (const yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++)
        if (json_array_append_new(array, convert(reading, *item, depth + 1, false)) < 0)
            return NULL;
    return json_incref(array);
}

static json_t *convert_mapping(struct reading *reading, const yaml_node_t *node, int depth)
{
    json_auto_t *object = json_object();

    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        json_auto_t *name = convert(reading, pair->key, depth + 1, true);
        const char *key = json_string_value(name);
        bool as_text = depth == 0 && (text_equal(key, "name") || text_equal(key, "version")); /* 1.10 is not 1.1. */

        if (!key || json_object_set_new(object, key, convert(reading, pair->value, depth + 1, as_text)) < 0)
            return NULL;
    }
    return json_incref(object);
}

static json_t *convert(struct reading *reading, int index, int depth, bool as_text)
{
    const yaml_node_t *node = yaml_document_get_node(&reading->document, index);

    if (text_of(node))
        reading->text_bytes += node->data.scalar.length;
    if (!node || depth > MOST_DEPTH || ++reading->values > MOST_VALUES || reading->text_bytes > MOST_TEXT_BYTES)
        return NULL;
    if (node->type == YAML_SEQUENCE_NODE)
        return convert_sequence(reading, node, depth);
    return node->type == YAML_MAPPING_NODE ? convert_mapping(reading, node, depth) : convert_scalar(node, as_text);
}

int cpi_manifest_read(const char *text, size_t size, json_t **manifest, struct error *err)
{
    struct reading reading = {0};
    yaml_parser_t parser;

    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    bool loaded = yaml_parser_load(&parser, &reading.document);
    if (!loaded)
        error_invalid(err, "stemcell: stemcell.MF is not YAML: line %zu: %s", parser.problem_mark.line + 1,
                      parser.problem ? parser.problem : "out of memory");
    yaml_parser_delete(&parser);
    if (!loaded)
        return -1;
    *manifest = convert(&reading, 1, 0, false);
    yaml_document_delete(&reading.document);
    if (!json_is_object(*manifest))
        return error_invalid(err, "stemcell: stemcell.MF is not a mapping, or is too large or too deep");
    return 0;
}
