#include "common/retry.h"

#include <math.h>

#include "common/clock.h"

int64_t retry_pause_ms(const struct retry_strategy *strategy, int64_t failure, double chance)
{
    int64_t ceiling = strategy->max_delay_ms > 0 ? strategy->max_delay_ms : DAY_MS;
    double pause = (double)strategy->delay_ms;

    if (pause > 0 && strategy->factor > 1 && failure > 1)
        pause *= pow(strategy->factor, (double)(failure - 1));
    /* The ceiling bounds growth; it never shortens the delay that was asked for. */
    pause = fmin(pause, fmax((double)ceiling, (double)strategy->delay_ms));
    return llround(pause * (1 - strategy->jitter * chance));
}
