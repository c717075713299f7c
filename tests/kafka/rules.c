/* The behaviour of Kafka and librdkafka that the journal's fencing and takeover rest on, traps included. */
#include "tests/kafka/scene.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_result(call, expected_outcome, expected_code)                                                           \
    do {                                                                                                               \
        struct result result_ = (call);                                                                                \
        assert_string_equal(rd_kafka_err2name(result_.code), rd_kafka_err2name(RD_KAFKA_RESP_ERR_##expected_code));    \
        assert_int_equal(result_.outcome, expected_outcome);                                                           \
    } while (0)
#define assert_passes(call) assert_result(call, PASSED, NO_ERROR)

static const char *const impatient_member[] = {"session.timeout.ms", "2000", "max.poll.interval.ms", "2000", NULL};

static struct result commit(rd_kafka_t *producer)
{
    return scene_result(rd_kafka_commit_transaction(producer, PATIENCE_MS));
}

static struct result roll_back(rd_kafka_t *producer)
{
    return scene_result(rd_kafka_abort_transaction(producer, PATIENCE_MS));
}

static int64_t stable_offset(struct scene *scene, rd_kafka_t *consumer, int32_t partition)
{
    int64_t offset;

    assert_int_equal(scene_committed(scene, consumer, partition, PATIENCE_MS, &offset), 0);
    return offset;
}

static void a_stale_generation_is_refused_and_the_batch_can_be_sent_again(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *producer = scene_producer(scene, "a", NULL);
    rd_kafka_t *member = scene_member(scene, NULL);
    const membership *stale = scene_membership(scene, member);

    scene_rebalance(scene, member);
    scene_write(scene, producer, "stale");
    assert_result(scene_send_offset(scene, producer, stale, 0, 0), ABORTABLE, ILLEGAL_GENERATION);
    assert_int_equal(commit(producer).outcome, ABORTABLE);
    assert_passes(roll_back(producer));
    assert_false(rd_kafka_assignment_lost(member));

    scene_write(scene, producer, "fresh");
    assert_passes(scene_send_offset(scene, producer, scene_membership(scene, member), 0, 0));
    assert_passes(commit(producer));
    assert_string_equal(scene_read(scene, "fresh"), "fresh");
}

static void without_a_real_offset_nothing_is_fenced(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *producer = scene_producer(scene, "a", NULL);
    rd_kafka_t *member = scene_member(scene, NULL);
    const membership *stale = scene_membership(scene, member);
    rd_kafka_topic_partition_list_t none = {0};

    scene_rebalance(scene, member);
    scene_write(scene, producer, "zombie");
    assert_passes(scene_result(rd_kafka_send_offsets_to_transaction(producer, &none, stale, PATIENCE_MS)));
    assert_passes(scene_send_offset(scene, producer, stale, 0, RD_KAFKA_OFFSET_INVALID));
    assert_passes(scene_send_offset(scene, producer, stale, 0, RD_KAFKA_OFFSET_BEGINNING));
    assert_passes(commit(producer));
    assert_string_equal(scene_read(scene, "zombie"), "zombie");
}

static void an_evicted_member_is_refused(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *producer = scene_producer(scene, "a", NULL);
    rd_kafka_t *zombie = scene_member(scene, impatient_member);
    const membership *evicted = scene_membership(scene, zombie);

    scene_write(scene, producer, "zombie");
    scene_member(scene, NULL);
    assert_result(scene_send_offset(scene, producer, evicted, 0, 0), ABORTABLE, UNKNOWN_MEMBER_ID);
    assert_passes(roll_back(producer));
}

static void the_metadata_of_a_reader_that_never_joined_is_not_checked(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *producer = scene_producer(scene, "a", NULL);
    rd_kafka_t *member = scene_member(scene, NULL);
    rd_kafka_t *reader = scene_consumer(scene, NULL);

    scene_write(scene, producer, "unjoined");
    assert_passes(scene_send_offset(scene, producer, scene_membership(scene, reader), 0, 7));
    assert_passes(commit(producer));
    assert_int_equal(stable_offset(scene, member, 0), 7);
}

static void a_member_may_send_offsets_of_partitions_that_it_does_not_own(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *producer = scene_producer(scene, "a", NULL);
    rd_kafka_t *member = scene_member(scene, NULL);

    assert_int_equal(stable_offset(scene, member, 1), RD_KAFKA_OFFSET_INVALID);
    scene_write(scene, producer, "any");
    assert_passes(scene_send_offset(scene, producer, scene_membership(scene, member), 1, 0));
    assert_passes(commit(producer));
    assert_int_equal(stable_offset(scene, member, 1), 0);
}

static void a_passed_check_commits_after_eviction_and_the_new_owner_waits_for_it(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *producer = scene_producer(scene, "a", NULL);
    rd_kafka_t *zombie = scene_member(scene, impatient_member);
    int64_t offset;

    scene_write(scene, producer, "late");
    assert_passes(scene_send_offset(scene, producer, scene_membership(scene, zombie), 0, 5));
    rd_kafka_t *owner = scene_member(scene, NULL);

    assert_int_equal(stable_offset(scene, owner, 1), RD_KAFKA_OFFSET_INVALID); /* Other partitions do not wait. */
    assert_string_equal(rd_kafka_err2name(scene_committed(scene, owner, 0, 700, &offset)), "_TIMED_OUT");

    assert_passes(commit(producer));
    assert_int_equal(stable_offset(scene, owner, 0), 5);
    assert_string_equal(scene_read(scene, "late"), "late");
}

static void a_claim_hides_behind_an_older_open_transaction(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *zombie = scene_producer(scene, "a", NULL);
    rd_kafka_t *owner = scene_producer(scene, "b", NULL);

    scene_write(scene, zombie, "open");
    scene_write(scene, owner, "claim");
    assert_passes(commit(owner));

    assert_string_equal(scene_read(scene, NULL), ""); /* EOF, with a committed record unread. */
    assert_int_equal(scene_high_watermark(scene, "read_committed"), 0);
    assert_true(scene_high_watermark(scene, "read_uncommitted") >= 2);

    assert_passes(roll_back(zombie));
    assert_string_equal(scene_read(scene, "claim"), "claim");
}

static void a_successor_with_the_same_id_aborts_and_fences(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *first = scene_producer(scene, "a", NULL);

    scene_write(scene, first, "first");
    rd_kafka_t *second = scene_producer(scene, "a", NULL);
    assert_result(commit(first), FATAL, _FENCED);

    scene_write(scene, second, "second");
    assert_passes(commit(second));
    assert_string_equal(scene_read(scene, "second"), "second");
}

static void a_transaction_that_times_out_frees_the_offsets_and_fences_its_producer(void **state)
{
    struct scene *scene = *state;
    rd_kafka_t *producer = scene_producer(scene, "a", (const char *[]){"transaction.timeout.ms", "3000", NULL});
    rd_kafka_t *member = scene_member(scene, NULL);

    scene_write(scene, producer, "stalled");
    assert_passes(scene_send_offset(scene, producer, scene_membership(scene, member), 0, 5));
    assert_int_equal(stable_offset(scene, member, 0), RD_KAFKA_OFFSET_INVALID);
    assert_result(commit(producer), FATAL, _FENCED);
}

#define rule(name) cmocka_unit_test_setup_teardown(name, scene_setup, scene_teardown)

int main(int argc, char **argv)
{
    const struct CMUnitTest rules[] = {
        rule(a_stale_generation_is_refused_and_the_batch_can_be_sent_again),
        rule(without_a_real_offset_nothing_is_fenced),
        rule(an_evicted_member_is_refused),
        rule(the_metadata_of_a_reader_that_never_joined_is_not_checked),
        rule(a_member_may_send_offsets_of_partitions_that_it_does_not_own),
        rule(a_passed_check_commits_after_eviction_and_the_new_owner_waits_for_it),
        rule(a_claim_hides_behind_an_older_open_transaction),
        rule(a_successor_with_the_same_id_aborts_and_fences),
        rule(a_transaction_that_times_out_frees_the_offsets_and_fences_its_producer),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(rules, NULL, NULL);
}
