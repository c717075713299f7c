#include "providers/shared/spread.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "tests/unit/providers/literals.h"

enum { THREADS = 6, PLANS_EACH = 50, NO_CHOICE = -1 };

/* Zone a has two sizes, and d cannot serve. */
static const struct offer offers[] = {{"a", "a/1"}, {"b", "b/1"}, {"c", "c/1"}, {"a", "a/2"}, {"d", NULL}};

static int64_t now_ms;
static json_t *listed; /* NULL makes the listing fail. */
static atomic_int listings;
static struct cloud cloud;
static _Thread_local struct call call;

int64_t test_clock(void) __asm__("__wrap_clock_mono_ms");
int64_t test_clock(void)
{
    return now_ms;
}

static int list(struct call *listing, const json_t *filter, json_t **instances)
{
    listings++;
    expect_json(filter, "{'drover-pool': 'pool'}");
    assert_int_equal(listing->deadline_ms, now_ms + MINUTE_MS);
    clock_sleep_ms(5); /* Lets concurrent plans arrive meanwhile. */
    *instances = json_deep_copy(listed);
    return listed ? 0 : error_set(&listing->error, ERR_TRANSIENT, NULL, "no listing today");
}

static int set_up(void **state)
{
    static const struct provider provider = {.list = list};

    (void)state;
    cloud = (struct cloud){.name = "sky", .provider = &provider, .pool_id = "pool", .spread = spread_new()};
    now_ms = 1000;
    listed = json_array();
    listings = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    spread_free(cloud.spread);
    json_decref(listed);
    return 0;
}

static json_t *marker_of(int machine, const char *group, const char *token)
{
    return json_pack("{s:s, s:o, s:s*, s:s}", MARK_ENV, "prod", MARK_MACHINE, json_sprintf("m%d", machine), MARK_GROUP,
                     group, MARK_TOKEN, token);
}

static void add_instance(int machine, const char *zone, const char *token, enum instance_state state)
{
    json_array_append_new(listed, json_pack("{s:o, s:{s:s}, s:i}", "marker", marker_of(machine, NULL, token), "facts",
                                            "zone", zone, "state", state));
}

/* The index of the chosen offer. */
static int choose(int machine, const char *fields, const char *avoided)
{
    json_auto_t *request = request_with(fields);
    json_auto_t *marker = marker_of(machine, json_get_text(request, "group"), "planned");
    json_auto_t *avoid = literal(avoided);
    const struct attempt attempt = {.marker = marker, .request = request};
    size_t chosen = 0;

    call = (struct call){.cloud = &cloud, .deadline_ms = now_ms + 2 * MINUTE_MS};
    return spread_choose(&call, &attempt, avoid, COUNT_OF(offers), offers, &chosen) < 0 ? NO_CHOICE : (int)chosen;
}

/* The offers that a new machine could get, as bits. A tie goes unseen here about once in 10^17 runs. */
static unsigned candidates(void)
{
    unsigned seen = 0;
    for (int i = 0; i < 100; i++) {
        int chosen = choose(9999, "{'op': 'precheck'}", "{}");
        seen |= chosen == NO_CHOICE ? ~0U : 1U << (unsigned)chosen;
    }
    return seen;
}

static atomic_int next_machine;
static atomic_int in_zone[COUNT_OF(offers)];

static void *plan_many(void *unused)
{
    for (int i = 0; i < PLANS_EACH; i++)
        in_zone[choose(next_machine++, "{}", "{}")]++;
    return unused;
}

static void concurrent_plans_even_out_exactly_after_one_listing(void **state)
{
    pthread_t threads[THREADS];

    (void)state;
    for (int i = 0; i < 150; i++)
        add_instance(1000 + i, "b", "old", INST_RUNNING);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, plan_many, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(in_zone[0], 150);
    assert_int_equal(in_zone[2], 150);
    assert_int_equal(listings, 1);
}

static void a_machine_counts_once_and_only_in_its_group(void **state)
{
    (void)state;
    assert_int_equal(candidates(), 0x7);
    choose(1, "{'placement': 'zone=a'}", "{}");
    choose(2, "{'placement': 'zone=c', 'group': 'db'}", "{}");
    assert_int_equal(candidates(), 0x6);
    choose(1, "{'placement': 'zone=b'}", "{}");
    assert_int_equal(candidates(), 0x5);
    assert_int_equal(listings, 1);
}

static void a_plan_counts_until_a_listing_takes_over(void **state)
{
    (void)state;
    choose(1, "{'placement': 'zone=a'}", "{}");
    add_instance(1, "b", "an earlier attempt", INST_RUNNING);
    add_instance(2, "c", "old", INST_GOING);
    now_ms += 2 * MINUTE_MS;
    assert_int_equal(candidates(), 0x6);

    add_instance(1, "a", "planned", INST_BOOTING);
    add_instance(3, "b", "old", INST_RUNNING);
    add_instance(4, "c", "old", INST_RUNNING);
    now_ms += 2 * MINUTE_MS;
    assert_int_equal(candidates(), 0x7);

    json_array_remove(listed, 2);
    now_ms += 2 * MINUTE_MS;
    assert_int_equal(candidates(), 0x1);
    assert_int_equal(listings, 4);
}

static void machines_planned_since_a_listing_put_off_the_next(void **state)
{
    (void)state;
    for (int machine = 0; machine < 9000; machine++)
        choose(machine, "{}", "{}");
    now_ms += 2 * MINUTE_MS;
    candidates();
    assert_int_equal(listings, 1);
    now_ms += MINUTE_MS;
    candidates();
    assert_int_equal(listings, 2);
}

static void a_stream_of_new_names_cannot_put_it_off_for_ever(void **state)
{
    (void)state;
    for (int machine = 0; machine < 200000; machine++, now_ms += 10)
        choose(machine, "{}", "{}");
    assert_int_equal(listings, 2);
}

static void a_plan_that_came_to_nothing_is_forgotten(void **state)
{
    (void)state;
    choose(1, "{'placement': 'zone=a'}", "{}");
    now_ms += HOUR_MS;
    assert_int_equal(candidates(), 0x7);
}

static void a_failed_listing_keeps_the_counts_and_is_not_repeated_at_once(void **state)
{
    (void)state;
    add_instance(1, "a", "old", INST_RUNNING);
    assert_int_equal(candidates(), 0x6);
    json_decref(listed);
    listed = NULL;
    now_ms += HOUR_MS;
    assert_int_equal(candidates(), 0x6);
    assert_int_equal(listings, 2);
}

static void placement_beats_the_zones_constraint(void **state)
{
    (void)state;
    assert_int_equal(choose(1, "{'constraints': 'zones=b,d'}", "{}"), 1);
    assert_int_equal(choose(2, "{'constraints': 'zones=b,c'}", "{}"), 2);
    assert_int_equal(choose(3, "{'constraints': 'zones=a', 'placement': 'zone=b'}", "{}"), 1);
    assert_int_equal(choose(4, "{'constraints': 'zones=b', 'placement': 'subnet=s'}", "{}"), 0);
    assert_int_equal(choose(5, "{'constraints': 'zones=a,x'}", "{}"), NO_CHOICE);
    expect_error(&call.error, ERR_PERMANENT, "invalid-request", "unknown zone \"x\": cloud sky has a, b, c, d");
}

static void full_places_are_never_chosen_and_failed_ones_last(void **state)
{
    (void)state;
    choose(1, "{'placement': 'zone=a'}", "{}");
    assert_int_equal(choose(2, "{}", "{'a/1': 'capacity', 'b/1': 'failed', 'c/1': 'capacity'}"), 3);
    assert_int_equal(choose(2, "{}", "{'a/1': 'capacity', 'a/2': 'failed', 'b/1': 'failed', 'c/1': 'capacity'}"), 1);
    assert_int_equal(choose(2, "{'constraints': 'zones=c,d'}", "{'c/1': 'capacity'}"), NO_CHOICE);
    expect_error(&call.error, ERR_NO_CAPACITY, "no-capacity",
                 "cloud sky has no capacity for this machine in zone c or d");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(concurrent_plans_even_out_exactly_after_one_listing),
        TEST(a_machine_counts_once_and_only_in_its_group),
        TEST(a_plan_counts_until_a_listing_takes_over),
        TEST(a_stream_of_new_names_cannot_put_it_off_for_ever),
        TEST(machines_planned_since_a_listing_put_off_the_next),
        TEST(a_plan_that_came_to_nothing_is_forgotten),
        TEST(a_failed_listing_keeps_the_counts_and_is_not_repeated_at_once),
        TEST(placement_beats_the_zones_constraint),
        TEST(full_places_are_never_chosen_and_failed_ones_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
