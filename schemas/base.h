/* A base is os@track, such as ubuntu@24.04. A series is Ubuntu's code name for one, such as noble. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

enum { BASE_PART_SIZE = 32, BASE_SIZE = 2 * BASE_PART_SIZE };

/* Reads os@track[/risk] or a series, in any letter case, and writes os@track in lower case. */
int base_parse(const char *text, char out[BASE_SIZE], struct error *err);
/* These give static strings, or NULL if the argument is unknown or NULL. */
const char *base_series(const char *base);
const char *base_of_series(const char *series);
/* Whether release, as it stands in an agent binary's version, is this base's os or its series. */
bool base_has_release(const char *base, const char *release);
