#include "worker/journal/pool.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/random.h"
#include "common/redact.h"
#include "common/text.h"

enum { ANSWER_MS = 7000, WRITE_MS = 30000, READ_MS = 30000 };

void pool_invent(struct pool *pool, int shards)
{
    random_hex(pool->id, sizeof pool->id - 1);
    random_hex(pool->secret, sizeof pool->secret - 1);
    pool->shards = shards;
}

static rd_kafka_t *open_reader(const struct kafka_settings *kafka, struct error *err)
{
    /* clang-format off */
    const char *const fixed[] = {
        "group.id", kafka->prefix,
        "enable.auto.commit", "false",
        "enable.partition.eof", "true",
        "isolation.level", "read_uncommitted", /* So that the end is the real end. */
        "auto.offset.reset", "earliest",
        "fetch.wait.max.ms", "10",
        "queued.min.messages", "1",
        NULL,
    };
    /* clang-format on */

    return kafka_client_new(RD_KAFKA_CONSUMER, kafka_conf_new(kafka, NULL, fixed, err), err);
}

static int parse_pool(const rd_kafka_message_t *message, struct pool *pool, struct error *err)
{
    json_auto_t *record = json_loadb(message->payload, message->len, 0, NULL);
    const char *id = json_get_text_or(record, "id", "");
    const char *secret = json_get_text_or(record, "secret", "");
    int64_t shards = json_get_int(record, "shards");

    if (json_get_int(record, "v") > 1)
        return error_invalid(err, "the pool was made by a newer drover");
    if (strlen(id) != sizeof pool->id - 1 || strlen(secret) != sizeof pool->secret - 1 || shards < 1 ||
        shards > INT16_MAX)
        return error_invalid(err, "the pool record, at offset %lld of the state topic's partition 0, is damaged",
                             (long long)message->offset);
    text_copy(pool->id, sizeof pool->id, id);
    text_copy(pool->secret, sizeof pool->secret, secret);
    pool->shards = (int)shards;
    redact_remember(secret);
    return 1;
}

static bool is_pool_record(const rd_kafka_message_t *message)
{
    size_t length = strlen(POOL_KEY_PREFIX);

    return !message->err && message->payload && message->key_len > length &&
           memcmp(message->key, POOL_KEY_PREFIX, length) == 0;
}

static int scan(rd_kafka_t *reader, const char *topic, struct pool *pool, struct error *err)
{
    for (int64_t deadline = clock_mono_ms() + READ_MS; clock_mono_ms() < deadline;) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(reader, 100);

        if (!message)
            continue;
        rd_kafka_resp_err_t code = message->err;
        int found = is_pool_record(message) ? parse_pool(message, pool, err) : 0;
        rd_kafka_message_destroy(message);
        if (found || code == RD_KAFKA_RESP_ERR__PARTITION_EOF)
            return found;
        if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
            return error_invalid(err, "topic %s: %s", topic, rd_kafka_err2str(code));
    }
    return error_set(err, ERR_CLOUD_DOWN, NULL, "no broker answered a read of topic %s", topic);
}

/* Returns 1 if there is a record, and 0 if there is none. */
static int read_pool(rd_kafka_t *reader, const char *topic, struct pool *pool, struct error *err)
{
    int partitions = kafka_partition_count(reader, topic, ANSWER_MS, err);

    if (partitions <= 0)
        return partitions;
    rd_kafka_topic_partition_list_t *first = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(first, topic, 0)->offset = 0;
    rd_kafka_assign(reader, first);
    rd_kafka_topic_partition_list_destroy(first);
    int found = scan(reader, topic, pool, err);
    rd_kafka_assign(reader, NULL);
    return found;
}

static void note_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *opaque)
{
    (void)producer;
    (void)opaque;
    *(rd_kafka_resp_err_t *)message->_private = message->err;
}

static int write_pool(const struct kafka_settings *kafka, const char *topic, int shards, struct error *err)
{
    rd_kafka_conf_t *conf = kafka_conf_new(kafka, NULL, (const char *const[]){"acks", "all", NULL}, err);
    rd_kafka_resp_err_t delivery = RD_KAFKA_RESP_ERR__TIMED_OUT;
    auto_buffer value = {0};
    struct pool pool;

    if (conf)
        rd_kafka_conf_set_dr_msg_cb(conf, note_delivery);
    rd_kafka_t *producer = kafka_client_new(RD_KAFKA_PRODUCER, conf, err);
    if (!producer)
        return -1;
    pool_invent(&pool, shards);
    auto_free char *key = xasprintf(POOL_KEY_PREFIX "%s", pool.id);
    json_auto_t *record =
        json_pack("{s:i, s:s, s:s, s:i}", "v", 1, "id", pool.id, "secret", pool.secret, "shards", shards);
    json_write(&value, record);
    kafka_partition_count(producer, topic, ANSWER_MS, err); /* Or the first record waits a second for metadata. */
    rd_kafka_resp_err_t code =
        rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_PARTITION(0), RD_KAFKA_V_KEY(key, strlen(key)),
                          RD_KAFKA_V_VALUE(value.data, value.size), RD_KAFKA_V_OPAQUE(&delivery), RD_KAFKA_V_END);
    if (!code) {
        rd_kafka_flush(producer, WRITE_MS);
        code = delivery;
    }
    rd_kafka_destroy(producer);
    return code ? error_invalid(err, "cannot write to topic %s: %s", topic, rd_kafka_err2str(code)) : 0;
}

static int find_and_check(rd_kafka_t *reader, const struct kafka_settings *kafka, struct pool *pool, struct error *err)
{
    auto_free char *topic = topic_name(kafka, TOPIC_STATE);
    int found = read_pool(reader, topic, pool, err);

    if (found < 0)
        return -1;
    if (!found)
        return error_invalid(err, "there is no pool named %s: run drover init", kafka->prefix);
    return topics_check(reader, kafka, pool->shards, err);
}

/* init never alters a topic, so it must not seem to have. */
static int check_retention(rd_kafka_t *reader, const struct kafka_settings *kafka, int64_t wanted_ms, struct error *err)
{
    auto_free char *topic = topic_name(kafka, TOPIC_STATUS);
    auto_free char *retention = NULL;

    if (topic_setting(reader, topic, "retention.ms", &retention, err) < 0)
        return -1;
    if (strtoll(retention, NULL, 10) != wanted_ms)
        return error_invalid(err, "topic %s already has retention.ms=%s; change it with Kafka's own tools", topic,
                             retention);
    return 0;
}

static int init(rd_kafka_t *reader, const struct kafka_settings *kafka, const struct topic_plan *plan,
                bool created[TOPIC_COUNT], struct pool *pool, struct error *err)
{
    auto_free char *topic = topic_name(kafka, TOPIC_STATE);
    int shards;

    if (topics_create(reader, kafka, plan, created, &shards, err) < 0)
        return -1;
    if (plan->status_retention_ms && check_retention(reader, kafka, plan->status_retention_ms, err) < 0)
        return -1;
    int found = read_pool(reader, topic, pool, err);
    if (found < 0)
        return -1;
    if (!found && (topics_check(reader, kafka, shards, err) < 0 || write_pool(kafka, topic, shards, err) < 0))
        return -1;
    return find_and_check(reader, kafka, pool, err);
}

static int close_reader(rd_kafka_t *reader, int result)
{
    rd_kafka_consumer_close(reader);
    rd_kafka_destroy(reader);
    return result;
}

int pool_init(const struct kafka_settings *kafka, const struct topic_plan *plan, bool created[TOPIC_COUNT],
              struct pool *pool, struct error *err)
{
    rd_kafka_t *reader = open_reader(kafka, err);

    return reader ? close_reader(reader, init(reader, kafka, plan, created, pool, err)) : -1;
}

int pool_find(const struct kafka_settings *kafka, struct pool *pool, struct error *err)
{
    rd_kafka_t *reader = open_reader(kafka, err);

    return reader ? close_reader(reader, find_and_check(reader, kafka, pool, err)) : -1;
}
