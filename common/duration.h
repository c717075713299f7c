#pragma once

#include <stdint.h>

#include "common/error.h"

enum { DURATION_TEXT_SIZE = 40 };

/* Reads "200ms", "90s", "1h30m", "1.5 H", "14d" or a bare number of seconds, up to 100 years. */
int duration_parse(const char *text, int64_t *ms, struct error *err);
/* Writes the shortest exact form that duration_parse reads, such as "1h30m". Returns out. */
const char *duration_format(int64_t ms, char out[DURATION_TEXT_SIZE]);
