/* Picks the wanted parts of an XML document into JSON. Paths are matched whole, since names repeat at deeper levels;
 * all else is passed over without being copied. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "common/error.h"

enum xml_shape {
    XML_TEXT,    /* A string, left out if the element is empty. */
    XML_TEXTS,   /* An array of strings. */
    XML_RECORDS, /* An array of objects, each made by `fields`. */
};

/* A table ends with a row whose path is NULL. No path may be the start of another in its table. */
struct xml_field {
    const char *path; /* Below the root or the record: "instanceState/name". */
    const char *key;
    enum xml_shape shape;
    const struct xml_field *fields;
};

/* Gives a new object, in which a key is absent if its path never occurred. Fails, as ERR_TRANSIENT, if the text is not
 * well formed, has a DTD, or has a root element of another name; a NULL root accepts any. */
int xml_pick(const char *text, size_t size, const char *root, const struct xml_field *fields, json_t **out,
             struct error *err);
