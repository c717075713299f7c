#include "providers/shared/rate.h"

#include "tests/unit/providers/literals.h"

enum { START_MS = 1000000 };

static int set_up(void **state)
{
    *state = rates_new((struct rate_limit[BUCKET_COUNT]){[BUCKET_CREATE] = {.per_second = 2, .burst = 5}});
    return 0;
}

static int tear_down(void **state)
{
    rates_free(*state);
    return 0;
}

/* How many creates a caller makes who waits just as long as it is told to. */
static int creates_between(struct rates *rates, int64_t now_ms, int64_t end_ms)
{
    int count = 0;
    while (now_ms <= end_ms) {
        int64_t wait_ms = rates_take(rates, BUCKET_CREATE, now_ms);
        count += wait_ms == 0;
        now_ms += wait_ms;
    }
    return count;
}

static void a_burst_is_followed_by_the_steady_rate(void **state)
{
    assert_int_equal(creates_between(*state, START_MS, START_MS), 5);
    assert_int_equal(rates_take(*state, BUCKET_CREATE, START_MS), 500);
    assert_int_equal(rates_take(*state, BUCKET_CREATE, START_MS - 5), 500);
    assert_int_equal(rates_take(*state, BUCKET_READ, START_MS), 0);
    assert_int_equal(creates_between(*state, START_MS, START_MS + 100000), 200);
}

static void a_refund_never_overfills(void **state)
{
    rates_refund(*state, BUCKET_CREATE);
    assert_int_equal(creates_between(*state, START_MS, START_MS), 5);
    rates_refund(*state, BUCKET_CREATE);
    assert_int_equal(creates_between(*state, START_MS, START_MS), 1);
}

static void a_share_scales_the_rate_and_keeps_a_burst_of_one(void **state)
{
    rates_set_share(*state, 0.125, START_MS);
    assert_int_equal(creates_between(*state, START_MS, START_MS), 1);
    assert_int_equal(creates_between(*state, START_MS, START_MS + 100000), 25);
    rates_set_share(*state, 0, START_MS + 100000);
    assert_int_equal(rates_take(*state, BUCKET_CREATE, START_MS + 100000), 50000);
}

static void throttling_slows_a_bucket_once_and_it_recovers(void **state)
{
    for (int i = 0; i < 32; i++)
        rates_throttled(*state, BUCKET_CREATE, 0, START_MS);
    assert_int_equal(rates_take(*state, BUCKET_CREATE, START_MS), 715);
    assert_in_range(creates_between(*state, START_MS, START_MS + 20000), 34, 36);
    assert_int_equal(creates_between(*state, START_MS + 20000, START_MS + 30000), 20);
}

static void retry_after_holds_every_caller(void **state)
{
    for (enum bucket bucket = BUCKET_READ; bucket <= BUCKET_CREATE; bucket++) {
        rates_throttled(*state, bucket, 7000, START_MS);
        rates_throttled(*state, bucket, 1000, START_MS);
        assert_int_equal(rates_take(*state, bucket, START_MS + 6000), 1000);
        assert_int_equal(rates_take(*state, bucket, START_MS + 7000), 0);
    }
}

static void a_bucket_without_a_limit_pauses_longer_while_throttled(void **state)
{
    static const int64_t pauses_ms[] = {100, 200, 400, 800, 1600, 3200, 5000, 5000};
    int64_t now_ms = START_MS;

    for (size_t i = 0; i < COUNT_OF(pauses_ms); now_ms += pauses_ms[i++]) {
        rates_throttled(*state, BUCKET_READ, 0, now_ms);
        rates_throttled(*state, BUCKET_READ, 0, now_ms);
        assert_int_equal(rates_take(*state, BUCKET_READ, now_ms), pauses_ms[i]);
    }
    rates_throttled(*state, BUCKET_READ, 0, now_ms + 1000);
    assert_int_equal(rates_take(*state, BUCKET_READ, now_ms + 1000), 100);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_burst_is_followed_by_the_steady_rate),
        TEST(a_refund_never_overfills),
        TEST(a_share_scales_the_rate_and_keeps_a_burst_of_one),
        TEST(throttling_slows_a_bucket_once_and_it_recovers),
        TEST(retry_after_holds_every_caller),
        TEST(a_bucket_without_a_limit_pauses_longer_while_throttled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
