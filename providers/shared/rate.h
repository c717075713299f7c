/* A cloud's token buckets. The limits are for the whole pool; this worker takes a share. Thread-safe. */
#pragma once

#include "providers/provider.h"

struct rates *rates_new(const struct rate_limit limits[BUCKET_COUNT]);
void rates_free(struct rates *rates);
/* share is from 0 to 1, and starts at 1. The burst stays at least 1. */
void rates_set_share(struct rates *rates, double share, int64_t now_ms);

/* Takes a token and returns 0, or takes nothing and returns how long until there is one. now_ms is clock_mono_ms. */
int64_t rates_take(struct rates *rates, enum bucket bucket, int64_t now_ms);
void rates_refund(struct rates *rates, enum bucket bucket);
/* The cloud refused for speed: holds every caller for retry_after_ms and slows the bucket, which then recovers. */
void rates_throttled(struct rates *rates, enum bucket bucket, int64_t retry_after_ms, int64_t now_ms);
