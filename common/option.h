/* A provider's `options`, which come from the configuration and from requests. One table checks both. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/error.h"

enum option_type {
    OPTION_TEXT,
    OPTION_BOOL,
    OPTION_COUNT,
    OPTION_DURATION,  /* Becomes milliseconds. */
    OPTION_TEXT_LIST, /* A lone string becomes a list of one. */
    OPTION_OBJECT,    /* Any JSON object, or a string that holds one. */
};

/* A table ends with a row whose key is NULL. */
struct option_row { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order that rows are written. */
    const char *key;
    enum option_type type;
    const char *help;
    bool secret;                /* Events show a digest in its place. */
    const char *const *choices; /* For OPTION_TEXT, the permitted values; or NULL. */
};

const struct option_row *option_find(const struct option_row *rows, const char *key);
/* Checks one option and gives it in its row's type: "true" becomes true, "3" becomes 3. The caller owns *out. */
int option_read(const struct option_row *rows, const char *key, const json_t *value, json_t **out, struct error *err);
/* The same for a whole object, which may be NULL. */
int options_read(const struct option_row *rows, const json_t *options, json_t **out, struct error *err);
/* Reads a value as the given type. choices may be NULL. The caller owns *out, and prefixes an error with the key. */
int option_convert(enum option_type type, const char *const *choices, const json_t *value, json_t **out,
                   struct error *err);
