/* Numbers and booleans, which users may also write as strings. Errors say what was expected, for the caller to prefix.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

int scalar_bool(const json_t *value, bool *out, struct error *err);
int scalar_number(const json_t *value, double *out, struct error *err);
int scalar_count(const json_t *value, int64_t *out, struct error *err);   /* A whole number, 0 or more. */
int scalar_duration(const json_t *value, int64_t *ms, struct error *err); /* A number is seconds. */
/* A new string: the value's own text, or a number or boolean written out. NULL for anything else. */
json_t *scalar_text(const json_t *value);
