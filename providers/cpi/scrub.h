#pragma once

#include <jansson.h>
#include <stddef.h>

/* A copy of a CPI's words that may be published: valid UTF-8, without any string that stands in secrets at any depth,
 * and without values that are labelled as secret. The second rule is for the credentials in the CPI's own
 * configuration, which drover never sees. The caller frees it. */
char *cpi_scrub(const char *text, size_t size, const json_t *secrets);
