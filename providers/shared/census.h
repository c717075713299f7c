/* How many machines each group has in each zone, for spread.c. Not thread-safe. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. A machine is known by its marker, and counts once. */
struct census {
    struct census_machine *machines;
    struct census_tally *tallies;
};

void census_clear(struct census *census);
size_t census_size(const struct census *census);
size_t census_count(const struct census *census, const json_t *marker, const char *zone); /* In the marker's group. */

void census_plan(struct census *census, const json_t *marker, const char *zone, int64_t now_ms);
void census_forget(struct census *census, const json_t *marker);
/* Takes what provider->list gave as the truth, apart from plans made since trust_since_ms that no listing has shown. */
void census_update(struct census *census, const json_t *instances, int64_t trust_since_ms);
