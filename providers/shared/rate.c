#include "providers/shared/rate.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"

/* A throttle multiplies a bucket's pace by SLOWDOWN; it then grows by RECOVERY each second, back to 1. */
#define SLOWDOWN 0.7
#define RECOVERY 0.02
#define LEAST_PACE 0.05
/* A worker that owns no shard must still be able to check its clouds. */
#define IDLE_SHARE 0.01

enum {
    EPISODE_MS = 1000, /* Calls in flight together are refused together, which is one piece of news. */
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 5000,
};

struct token_bucket {
    struct rate_limit limit;
    double tokens;
    double pace;
    int64_t filled_at_ms;
    int64_t held_until_ms;
    int64_t episode_end_ms;
    int64_t pause_ms; /* A bucket with no limit has no pace to slow, so it pauses for ever longer. */
};

struct rates {
    pthread_mutex_t lock;
    double share;
    struct token_bucket buckets[BUCKET_COUNT];
};

static double capacity(const struct token_bucket *bucket, double share)
{
    return fmax(1, (double)bucket->limit.burst * share);
}

static double tokens_per_ms(const struct token_bucket *bucket, double share)
{
    return bucket->limit.per_second * share * bucket->pace / SECOND_MS;
}

/* Threads read the clock before they take the lock, so now_ms may step back a little. */
static void refill(struct token_bucket *bucket, double share, int64_t now_ms)
{
    if (now_ms <= bucket->filled_at_ms)
        return;
    double elapsed_ms = (double)(now_ms - bucket->filled_at_ms);
    bucket->tokens = fmin(capacity(bucket, share), bucket->tokens + elapsed_ms * tokens_per_ms(bucket, share));
    bucket->pace = fmin(1, bucket->pace + elapsed_ms * RECOVERY / SECOND_MS);
    bucket->filled_at_ms = now_ms;
}

struct rates *rates_new(const struct rate_limit limits[BUCKET_COUNT])
{
    struct rates *rates = xcalloc(1, sizeof *rates);

    pthread_mutex_init(&rates->lock, NULL);
    rates->share = 1;
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        rates->buckets[i] = (struct token_bucket){.limit = limits[i], .pace = 1};
        rates->buckets[i].tokens = capacity(&rates->buckets[i], 1);
    }
    return rates;
}

void rates_free(struct rates *rates)
{
    if (!rates)
        return;
    pthread_mutex_destroy(&rates->lock);
    free(rates);
}

void rates_set_share(struct rates *rates, double share, int64_t now_ms)
{
    share = share > 0 ? fmin(share, 1) : IDLE_SHARE;
    pthread_mutex_lock(&rates->lock);
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        struct token_bucket *bucket = &rates->buckets[i];
        refill(bucket, rates->share, now_ms);
        bucket->tokens = fmin(bucket->tokens, capacity(bucket, share));
    }
    rates->share = share;
    pthread_mutex_unlock(&rates->lock);
}

static int64_t take(struct token_bucket *bucket, double share, int64_t now_ms)
{
    const double rounding = 1e-9;
    int64_t wait_ms = bucket->held_until_ms > now_ms ? bucket->held_until_ms - now_ms : 0;

    if (bucket->limit.per_second <= 0)
        return wait_ms;
    refill(bucket, share, now_ms);
    double lacking = 1 - rounding - bucket->tokens;
    if (lacking > 0)
        return (int64_t)fmax((double)wait_ms, fmin(ceil(lacking / tokens_per_ms(bucket, share)), DAY_MS));
    if (wait_ms == 0)
        bucket->tokens--;
    return wait_ms;
}

int64_t rates_take(struct rates *rates, enum bucket bucket, int64_t now_ms)
{
    pthread_mutex_lock(&rates->lock);
    int64_t wait_ms = take(&rates->buckets[bucket], rates->share, now_ms);
    pthread_mutex_unlock(&rates->lock);
    return wait_ms;
}

void rates_refund(struct rates *rates, enum bucket bucket)
{
    struct token_bucket *refunded = &rates->buckets[bucket];

    pthread_mutex_lock(&rates->lock);
    refunded->tokens = fmin(refunded->tokens + 1, capacity(refunded, rates->share));
    pthread_mutex_unlock(&rates->lock);
}

static void hold(struct token_bucket *bucket, int64_t until_ms)
{
    if (until_ms > bucket->held_until_ms)
        bucket->held_until_ms = until_ms;
}

static void slow_down(struct token_bucket *bucket, int64_t now_ms)
{
    bucket->tokens = 0;
    if (now_ms < bucket->episode_end_ms)
        return;
    bucket->pace = fmax(LEAST_PACE, bucket->pace * SLOWDOWN);
    bucket->episode_end_ms = now_ms + EPISODE_MS;
}

static void pause_longer(struct token_bucket *bucket, int64_t now_ms)
{
    if (now_ms < bucket->episode_end_ms)
        return;
    bool again = bucket->pause_ms > 0 && now_ms < bucket->episode_end_ms + EPISODE_MS;
    bucket->pause_ms = again ? (int64_t)fmin(2.0 * (double)bucket->pause_ms, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
    bucket->episode_end_ms = now_ms + bucket->pause_ms;
    hold(bucket, bucket->episode_end_ms);
}

void rates_throttled(struct rates *rates, enum bucket bucket, int64_t retry_after_ms, int64_t now_ms)
{
    struct token_bucket *throttled = &rates->buckets[bucket];

    pthread_mutex_lock(&rates->lock);
    refill(throttled, rates->share, now_ms);
    if (throttled->limit.per_second > 0)
        slow_down(throttled, now_ms);
    else
        pause_longer(throttled, now_ms);
    if (retry_after_ms > 0)
        hold(throttled, now_ms + (retry_after_ms < HOUR_MS ? retry_after_ms : HOUR_MS));
    pthread_mutex_unlock(&rates->lock);
}
