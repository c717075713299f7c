#include "tests/kafka/scene.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include <cmocka.h>

static void configure(rd_kafka_conf_t *conf, const char *const settings[])
{
    char why[256];

    for (; settings && *settings; settings += 2)
        if (rd_kafka_conf_set(conf, settings[0], settings[1], why, sizeof why) != RD_KAFKA_CONF_OK)
            fail_msg("%s", why);
}

static rd_kafka_t *add_client(struct scene *scene, rd_kafka_type_t type, const char *const presets[],
                              const char *const settings[])
{
    const char *brokers = getenv("DROVER_BROKERS");
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    char why[256];

    if (!brokers)
        fail_msg("DROVER_BROKERS is not set: run this under scripts/kafka");
    configure(conf, (const char *[]){"bootstrap.servers", brokers, "log_level", "0", NULL});
    configure(conf, presets);
    configure(conf, settings);
    rd_kafka_t *client = rd_kafka_new(type, conf, why, sizeof why);
    if (!client)
        fail_msg("%s", why);
    assert_true(scene->n_clients < SCENE_MAX);
    return scene->clients[scene->n_clients++] = client;
}

/* Asking also fills the client's cache, without which its first use of the topic waits a second. */
static void await_topic(rd_kafka_t *client, const char *name)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    time_t deadline = time(NULL) + PATIENCE_MS / 1000;
    bool known = false;

    while (!known && time(NULL) < deadline) {
        const rd_kafka_metadata_t *metadata;
        assert_int_equal(rd_kafka_metadata(client, 0, topic, &metadata, PATIENCE_MS), 0);
        known = !metadata->topics[0].err;
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(topic);
    assert_true(known);
}

static void await_admin_result(rd_kafka_queue_t *queue)
{
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, PATIENCE_MS);

    assert_non_null(event);
    assert_int_equal(rd_kafka_event_error(event), 0);
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
}

int scene_setup(void **state)
{
    struct scene *scene = *state = calloc(1, sizeof *scene);
    unsigned long long nonce;

    assert_int_equal(getrandom(&nonce, sizeof nonce, 0), sizeof nonce);
    snprintf(scene->group, sizeof scene->group, "rules-%llx", nonce);
    snprintf(scene->state, sizeof scene->state, "%s.state", scene->group);
    snprintf(scene->requests, sizeof scene->requests, "%s.requests", scene->group);

    rd_kafka_t *admin = add_client(scene, RD_KAFKA_PRODUCER, NULL, NULL);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(admin);
    rd_kafka_NewTopic_t *topics[] = {rd_kafka_NewTopic_new(scene->state, 1, 1, NULL, 0),
                                     rd_kafka_NewTopic_new(scene->requests, 2, 1, NULL, 0)};
    rd_kafka_CreateTopics(admin, topics, 2, NULL, queue);
    rd_kafka_NewTopic_destroy_array(topics, 2);
    await_admin_result(queue);
    await_topic(admin, scene->state);
    await_topic(admin, scene->requests);
    return 0;
}

int scene_teardown(void **state)
{
    struct scene *scene = *state;

    while (scene->n_memberships)
        rd_kafka_consumer_group_metadata_destroy(scene->memberships[--scene->n_memberships]);
    /* Closing a member that has lost its partitions can hang before librdkafka 2.1. */
    while (scene->n_clients > 1)
        rd_kafka_destroy_flags(scene->clients[--scene->n_clients], RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);

    rd_kafka_t *admin = scene->clients[0];
    rd_kafka_queue_t *queue = rd_kafka_queue_new(admin);
    rd_kafka_DeleteTopic_t *topics[] = {rd_kafka_DeleteTopic_new(scene->state),
                                        rd_kafka_DeleteTopic_new(scene->requests)};
    rd_kafka_DeleteTopics(admin, topics, 2, NULL, queue);
    rd_kafka_DeleteTopic_destroy_array(topics, 2);
    await_admin_result(queue);
    rd_kafka_destroy(admin);
    free(scene);
    return 0;
}

rd_kafka_t *scene_producer(struct scene *scene, const char *name, const char *const settings[])
{
    char id[128];

    snprintf(id, sizeof id, "%s.%s", scene->group, name);
    rd_kafka_t *producer =
        add_client(scene, RD_KAFKA_PRODUCER, (const char *[]){"transactional.id", id, NULL}, settings);
    await_topic(producer, scene->state);
    assert_int_equal(scene_result(rd_kafka_init_transactions(producer, PATIENCE_MS)).code, 0);
    return producer;
}

rd_kafka_t *scene_consumer(struct scene *scene, const char *const settings[])
{
    const char *presets[] = {
        "group.id",
        scene->group, /* clang-format off */
        "partition.assignment.strategy", "cooperative-sticky",
        "enable.auto.commit", "false",
        "heartbeat.interval.ms", "100",
        "fetch.wait.max.ms", "20",
        NULL, /* clang-format on */
    };
    rd_kafka_t *consumer = add_client(scene, RD_KAFKA_CONSUMER, presets, settings);

    await_topic(consumer, scene->state);
    rd_kafka_poll_set_consumer(consumer);
    return consumer;
}

static rd_kafka_topic_partition_list_t *one_partition(const char *topic, int32_t partition, int64_t offset)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);

    rd_kafka_topic_partition_list_add(list, topic, partition)->offset = offset;
    return list;
}

static rd_kafka_t *subscribe(struct scene *scene, const char *const settings[])
{
    rd_kafka_t *member = scene_consumer(scene, settings);
    rd_kafka_topic_partition_list_t *topics = one_partition(scene->state, RD_KAFKA_PARTITION_UA, 0);

    assert_int_equal(rd_kafka_subscribe(member, topics), 0);
    rd_kafka_topic_partition_list_destroy(topics);
    return member;
}

static void serve(rd_kafka_t *member, time_t since)
{
    rd_kafka_message_t *message = rd_kafka_consumer_poll(member, 10);

    if (message)
        rd_kafka_message_destroy(message);
    assert_true(time(NULL) - since < PATIENCE_MS / 1000);
}

rd_kafka_t *scene_member(struct scene *scene, const char *const settings[])
{
    rd_kafka_t *member = subscribe(scene, settings);
    time_t since = time(NULL);

    for (int held = 0; !held;) {
        rd_kafka_topic_partition_list_t *assignment;
        serve(member, since);
        assert_int_equal(rd_kafka_assignment(member, &assignment), 0);
        held = assignment->cnt;
        assert_int_equal(rd_kafka_pause_partitions(member, assignment), 0);
        rd_kafka_topic_partition_list_destroy(assignment);
    }
    return member;
}

/* Group metadata has no getters in librdkafka 2.0.2, so it is compared in its serialised form. */
static bool same_membership(rd_kafka_t *member, const membership *old)
{
    membership *now = rd_kafka_consumer_group_metadata(member);
    void *bytes[2];
    size_t size[2];

    assert_null(rd_kafka_consumer_group_metadata_write(old, &bytes[0], &size[0]));
    assert_null(rd_kafka_consumer_group_metadata_write(now, &bytes[1], &size[1]));
    bool same = size[0] == size[1] && memcmp(bytes[0], bytes[1], size[0]) == 0;
    rd_kafka_mem_free(NULL, bytes[0]);
    rd_kafka_mem_free(NULL, bytes[1]);
    rd_kafka_consumer_group_metadata_destroy(now);
    return same;
}

void scene_rebalance(struct scene *scene, rd_kafka_t *member)
{
    const membership *before = scene_membership(scene, member);
    rd_kafka_t *newcomer = subscribe(scene, NULL);
    time_t since = time(NULL);

    while (same_membership(member, before)) {
        serve(member, since);
        serve(newcomer, since);
    }
}

membership *scene_membership(struct scene *scene, rd_kafka_t *consumer)
{
    assert_true(scene->n_memberships < SCENE_MAX);
    return scene->memberships[scene->n_memberships++] = rd_kafka_consumer_group_metadata(consumer);
}

struct result scene_result(rd_kafka_error_t *error)
{
    if (!error)
        return (struct result){PASSED, RD_KAFKA_RESP_ERR_NO_ERROR};

    struct result result = {OTHER_FAILURE, rd_kafka_error_code(error)};
    if (rd_kafka_error_is_fatal(error))
        result.outcome = FATAL;
    else if (rd_kafka_error_txn_requires_abort(error))
        result.outcome = ABORTABLE;
    else if (rd_kafka_error_is_retriable(error))
        result.outcome = RETRIABLE;
    rd_kafka_error_destroy(error);
    return result;
}

void scene_write(struct scene *scene, rd_kafka_t *producer, const char *value)
{
    assert_int_equal(scene_result(rd_kafka_begin_transaction(producer)).code, 0);
    assert_int_equal(rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(scene->state), RD_KAFKA_V_PARTITION(0),
                                       RD_KAFKA_V_VALUE((void *)value, strlen(value)), RD_KAFKA_V_END),
                     0);
    assert_int_equal(rd_kafka_flush(producer, PATIENCE_MS), 0);
}

struct result scene_send_offset(struct scene *scene, rd_kafka_t *producer, const membership *sender, int32_t partition,
                                int64_t offset)
{
    rd_kafka_topic_partition_list_t *offsets = one_partition(scene->requests, partition, offset);
    rd_kafka_error_t *error = rd_kafka_send_offsets_to_transaction(producer, offsets, sender, PATIENCE_MS);

    rd_kafka_topic_partition_list_destroy(offsets);
    return scene_result(error);
}

rd_kafka_resp_err_t scene_committed(struct scene *scene, rd_kafka_t *consumer, int32_t partition, int timeout_ms,
                                    int64_t *offset)
{
    rd_kafka_topic_partition_list_t *list = one_partition(scene->requests, partition, RD_KAFKA_OFFSET_INVALID);
    rd_kafka_resp_err_t code = rd_kafka_committed(consumer, list, timeout_ms);

    if (!code)
        code = list->elems[0].err;
    *offset = list->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(list);
    return code;
}

int64_t scene_high_watermark(struct scene *scene, const char *isolation)
{
    rd_kafka_t *consumer = scene_consumer(scene, (const char *[]){"isolation.level", isolation, NULL});
    int64_t low;
    int64_t high;

    assert_int_equal(rd_kafka_query_watermark_offsets(consumer, scene->state, 0, &low, &high, PATIENCE_MS), 0);
    return high;
}

const char *scene_read(struct scene *scene, const char *last)
{
    static char text[256];
    rd_kafka_t *reader = scene_consumer(scene, (const char *[]){"enable.partition.eof", last ? "false" : "true", NULL});
    rd_kafka_topic_partition_list_t *start = one_partition(scene->state, 0, 0);

    assert_null(rd_kafka_incremental_assign(reader, start));
    text[0] = '\0';
    for (bool done = false; !done;) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(reader, PATIENCE_MS);
        size_t used = strlen(text);
        assert_non_null(message);
        done = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
        if (!done) {
            assert_int_equal(message->err, 0);
            snprintf(text + used, sizeof text - used, "%s%.*s", used ? " " : "", (int)message->len,
                     (const char *)message->payload);
            done = last && strcmp(text + used + (used > 0), last) == 0;
        }
        rd_kafka_message_destroy(message);
    }
    assert_null(rd_kafka_incremental_unassign(reader, start));
    rd_kafka_topic_partition_list_destroy(start);
    return text;
}
