/* Spreads each group of machines over zones. A group is the marker's env and group; an env's machines that name none
 * form one. Counts come from a cached provider->list and from this worker's own plans. Thread-safe. */
#pragma once

#include "providers/provider.h"

struct spread *spread_new(void);
void spread_free(struct spread *spread);

/* One way to make the machine. A zone may have several, best first: sizes, subnets or candidate machines. */
struct offer {
    const char *zone;
    const char
        *place; /* What would become the plan's `place`. NULL if the zone exists but cannot serve this request. */
};

/* Gives the index of the first offer of the group's least used zone, and counts the machine there in place of any
 * earlier plan of its own; a precheck is not counted. Ties are broken at random. offers must name every zone that the
 * cloud has. Call it after the checks that can fail the plan.
 *
 * A `zone=` placement narrows the choice, and so does the zones constraint if there is no placement; an unknown zone is
 * a permanent invalid-request. A place that avoid maps to "capacity" is never chosen, and one it maps to "failed" only
 * if no other is left. With nothing left the error is ERR_NO_CAPACITY.
 *
 * Now and then this lists the cloud through call, so hold no lock. A listing that fails does not fail the choice. */
int spread_choose(struct call *call, const struct attempt *attempt, const json_t *avoid, size_t n,
                  const struct offer *offers, size_t *chosen);
