#include "providers/shared/xml.h"

#include <assert.h>
#include <expat.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/json.h"

/* Only elements on the way to a field get a level, so the tables bound the depth, not the document. */
enum { MAX_LEVELS = 16 };

struct level {
    json_t *record;
    const struct xml_field *fields; /* NULL inside an element whose text is wanted. */
    const struct xml_field *match;  /* A row whose path starts with the way here. */
    size_t walked;                  /* How much of that path is behind us. */
};

struct picker {
    XML_Parser parser;
    const char *root;
    const char *refusal;
    struct level levels[MAX_LEVELS];
    size_t depth;
    size_t skipping; /* How deep we are in an unwanted element. */
    struct buffer text;
};

static void refuse(struct picker *picker, const char *why)
{
    picker->refusal = why;
    XML_StopParser(picker->parser, XML_FALSE);
}

static void append(json_t *record, const char *key, json_t *value)
{
    if (!json_object_get(record, key))
        json_put_new(record, key, json_array());
    json_array_append_new(json_object_get(record, key), value);
}

static const struct xml_field *find_field(const struct level *level, const char *name, size_t length)
{
    for (const struct xml_field *field = level->fields; field && field->path; field++) {
        if (level->walked > 0 && strncmp(field->path, level->match->path, level->walked) != 0)
            continue;
        const char *rest = field->path + level->walked;
        if (rest[0] == name[0] && strncmp(rest, name, length) == 0 && (rest[length] == '/' || rest[length] == '\0'))
            return field;
    }
    return NULL;
}

static void descend(struct picker *picker, const char *name)
{
    const struct level *outer = &picker->levels[picker->depth - 1];
    size_t length = strlen(name);
    const struct xml_field *field = find_field(outer, name, length);
    if (!field) {
        picker->skipping = 1;
        return;
    }
    assert(picker->depth < MAX_LEVELS);
    struct level *level = &picker->levels[picker->depth++];
    if (field->path[outer->walked + length] == '/') {
        *level = (struct level){outer->record, outer->fields, field, outer->walked + length + 1};
    } else if (field->shape == XML_RECORDS) {
        *level = (struct level){.record = json_object(), .fields = field->fields};
        append(outer->record, field->key, level->record);
    } else {
        *level = (struct level){.record = outer->record, .match = field};
    }
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct picker *picker = context;
    if (picker->skipping > 0)
        picker->skipping++;
    else if (picker->depth > 0)
        descend(picker, name);
    else if (picker->root && strcmp(name, picker->root) != 0)
        refuse(picker, "it is a document of another kind");
    else
        picker->depth = 1;
}

static void on_text(void *context, const char *text, int size)
{
    struct picker *picker = context;
    if (picker->skipping == 0 && picker->depth > 1 && !picker->levels[picker->depth - 1].fields)
        buffer_add(&picker->text, text, (size_t)size);
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct picker *picker = context;
    if (picker->skipping > 0) {
        picker->skipping--;
        return;
    }
    if (picker->depth <= 1)
        return;
    const struct level *level = &picker->levels[--picker->depth];
    if (level->fields || picker->text.size == 0)
        return;
    json_t *value = json_stringn_nocheck(picker->text.data, picker->text.size); /* expat gives only valid UTF-8. */
    if (level->match->shape == XML_TEXTS)
        append(level->record, level->match->key, value);
    else
        json_object_set_new_nocheck(level->record, level->match->key, value);
    buffer_truncate(&picker->text, 0);
}

static void on_doctype(void *context, const char *name, const char *system_id, const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    refuse(context, "it has a DTD");
}

int xml_pick(const char *text, size_t size, const char *root, const struct xml_field *fields, json_t **out,
             struct error *err)
{
    assert(size <= INT_MAX);
    json_auto_t *picked = json_object();
    struct picker picker = {.parser = XML_ParserCreate(NULL), .root = root};
    picker.levels[0] = (struct level){.record = picked, .fields = fields};
    if (!picker.parser)
        abort();
    XML_SetUserData(picker.parser, &picker);
    XML_SetElementHandler(picker.parser, on_start, on_end);
    XML_SetCharacterDataHandler(picker.parser, on_text);
    XML_SetStartDoctypeDeclHandler(picker.parser, on_doctype);

    int result = 0;
    if (XML_Parse(picker.parser, text ? text : "", (int)size, XML_TRUE) == XML_STATUS_OK)
        *out = json_incref(picked);
    else
        result = error_set(err, ERR_TRANSIENT, NULL, "the reply is not the expected XML: %s",
                           picker.refusal ? picker.refusal : XML_ErrorString(XML_GetErrorCode(picker.parser)));
    XML_ParserFree(picker.parser);
    buffer_free(&picker.text);
    return result;
}
