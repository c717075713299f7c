/* From a record's bytes to JSON: prefixes, CloudEvents, and what can be saved from a broken record. */
#include "schemas/record.h"

#include <string.h>
#include <strings.h>

#include "common/encode.h"
#include "common/json.h"
#include "schemas/scan.h"
#include "schemas/value.h"

/* NUL is let through so that the field that holds it can be named. */
enum { LOAD_FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL, REGISTRY_PREFIX_SIZE = 5 };

struct span {
    const char *bytes;
    size_t size;
};

static bool take(struct span *span, const char *prefix, size_t size)
{
    if (span->size < size || memcmp(span->bytes, prefix, size) != 0)
        return false;
    *span = (struct span){span->bytes + size, span->size - size};
    return true;
}

static void skip_space(struct span *span)
{
    while (span->size > 0 && span->bytes[0] && strchr(SCAN_SPACE, span->bytes[0]))
        take(span, span->bytes, 1);
}

/* A schema registry's serializer writes a zero byte and the schema's number first. */
static struct span without_prefixes(struct span span)
{
    if (span.size > REGISTRY_PREFIX_SIZE && span.bytes[0] == '\0')
        take(&span, span.bytes, REGISTRY_PREFIX_SIZE);
    take(&span, "\xef\xbb\xbf", 3);
    return span;
}

static json_t *take_value_after(struct span *span, const char *punctuation)
{
    json_error_t end;
    skip_space(span);
    if (!take(span, punctuation, 1))
        return NULL;
    json_t *value = json_loadb(span->bytes, span->size, LOAD_FLAGS | JSON_DISABLE_EOF_CHECK, &end);
    if (value)
        take(span, span->bytes, (size_t)end.position);
    return value;
}

/* The members of a broken or oversized object, as far as they can be read within the limit. */
static json_t *leading_members(struct span span)
{
    json_t *members = json_object();
    span.size = span.size < REQUEST_MAX_BYTES ? span.size : REQUEST_MAX_BYTES;
    for (const char *before = "{";; before = ",") {
        json_auto_t *key = take_value_after(&span, before);
        json_auto_t *value = json_is_string(key) ? take_value_after(&span, ":") : NULL;
        if (!value || span.size == 0) /* At the very end, a number may have been cut short. */
            return members;
        if (!json_object_get(members, json_string_value(key)))
            json_put(members, json_string_value(key), value);
    }
}

/* The key's closing quote is the last byte that jansson read. */
static int refuse_repeated_key(struct span span, size_t end, struct error *err)
{
    size_t start = end - 2;
    while (start > 0 && (span.bytes[start] != '"' || span.bytes[start - 1] == '\\'))
        start--;
    json_auto_t *key = json_loadb(span.bytes + start, end - start, LOAD_FLAGS, NULL);
    return error_invalid(err, "the key %s is given twice", QUOTED(json_is_string(key) ? json_string_value(key) : ""));
}

static int explain(struct span span, json_error_t *cause, struct record_break *at, struct error *err)
{
    if (json_error_code(cause) == json_error_stack_overflow)
        return value_too_large(err, "the request is nested", REQUEST_MAX_DEPTH, "levels deep");
    if (json_error_code(cause) == json_error_duplicate_key)
        return refuse_repeated_key(span, (size_t)cause->position, err);
    *at = (struct record_break){cause->line > 0 ? cause->line : 1, cause->column > 0 ? cause->column : 1};
    if (json_error_code(cause) == json_error_invalid_utf8)
        return error_invalid(err, "the text is not UTF-8");
    if (json_error_code(cause) == json_error_premature_end_of_input)
        return error_invalid(err, "the text ends too soon");
    /* What follows "near" is the sender's text, which may be a secret. */
    const char *near = strstr(cause->text, " near ");
    return error_invalid(err, "%.*s", (int)(near ? (size_t)(near - cause->text) : strlen(cause->text)), cause->text);
}

/* After a failure, *value holds what could be saved. */
static int load(struct span whole, json_t **value, struct record_break *at, struct error *err)
{
    struct span span = without_prefixes(whole);
    struct span content = span;
    json_error_t cause;
    skip_space(&content);
    if (whole.size > REQUEST_MAX_BYTES)
        value_too_large(err, "the request takes", REQUEST_MAX_BYTES / 1024, "KiB");
    else if (content.size == 0)
        error_invalid(err, "the request is empty");
    else if ((*value = json_loadb(span.bytes, span.size, LOAD_FLAGS | JSON_REJECT_DUPLICATES, &cause)))
        return 0;
    else
        explain(span, &cause, at, err);
    *value = leading_members(span);
    return -1;
}

static bool is_structured_event(const struct request_record *record, const json_t *value)
{
    static const char type[] = "application/cloudevents+";
    return json_object_get(value, "specversion") ||
           (record->content_type && strncasecmp(record->content_type, type, strlen(type)) == 0 &&
            (json_object_get(value, "data") || json_object_get(value, "data_base64")));
}

static int open_event(const json_t *event, json_t **data, struct error *err)
{
    const json_t *plain = json_object_get(event, "data");
    const char *encoded = json_get_text(event, "data_base64");
    if (json_is_object(plain)) {
        *data = json_share(plain);
        return 0;
    }
    auto_buffer text = {0};
    struct record_break at = {0};
    if (json_is_string(plain))
        buffer_add(&text, json_string_value(plain), json_string_length(plain));
    else if (!encoded)
        return error_invalid(err, "the CloudEvent has no request in \"data\"");
    else if (base64_decode(&text, encoded) < 0)
        return error_invalid(err, "the CloudEvent's data_base64 is not base64");
    if (load((struct span){buffer_text(&text), text.size}, data, &at, err) < 0)
        return error_prefix(err, "the CloudEvent's data%s", at.line ? ": " RECORD_BROKEN : "");
    return 0;
}

/* Gives a field that the request lacks the value of a CloudEvent's attribute. */
static void default_to(json_t *input, const char *key, const json_t *attribute, const char *header)
{
    if (!value_is_absent(json_object_get(input, key)))
        return;
    if (attribute)
        json_put(input, key, attribute);
    else if (header && header[0])
        json_put_new(input, key, json_text(header));
}

int record_read(const struct request_record *record, json_t **request, struct record_break *at, struct error *err)
{
    json_auto_t *outer = NULL;
    json_auto_t *data = NULL;
    *at = (struct record_break){0};
    int result = load((struct span){record->value, record->value ? record->size : 0}, &outer, at, err);
    const json_t *event = is_structured_event(record, outer) ? outer : NULL;
    struct error later;
    if (event && open_event(event, &data, result == 0 ? err : &later) < 0)
        result = -1;

    json_t *found = event ? data : outer;
    if (result == 0 && !json_is_object(found))
        result = error_invalid(err, RECORD_NOT_AN_OBJECT);
    json_auto_t *input = json_is_object(found) ? json_incref(found) : json_object();
    default_to(input, "id", json_object_get(event, "id"), record->ce_id);
    default_to(input, "requested_by", json_object_get(event, "source"), record->ce_source);
    if (result == 0)
        return request_normalise(input, request, err);
    *request = record_identity(input);
    return -1;
}

int request_read(const struct request_record *record, json_t **request, struct error *err)
{
    struct record_break at;
    if (record_read(record, request, &at, err) == 0)
        return 0;
    return at.line ? error_prefix(err, RECORD_BROKEN " at line %d, column %d", at.line, at.column) : -1;
}
