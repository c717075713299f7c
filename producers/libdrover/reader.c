#include "producers/libdrover/reader.h"

#include <assert.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "producers/libdrover/handle.h"

static rd_kafka_resp_err_t ask_once(rd_kafka_t *client, const char *topic, int partitions, int64_t which,
                                    int64_t *offsets, int timeout_ms)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(partitions);

    for (int i = 0; i < partitions; i++)
        rd_kafka_topic_partition_list_add(list, topic, i)->offset = which;
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client, list, timeout_ms);
    for (int i = 0; !code && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *answer = &list->elems[i];
        code = !answer->err && answer->offset < 0 ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : answer->err;
        offsets[answer->partition] = answer->offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return code;
}

static int refuse(const char *topic, rd_kafka_resp_err_t code, struct error *err)
{
    return error_set(err, ERR_PERMANENT, "unavailable", "cannot read %s: %s", topic, rd_kafka_err2str(code));
}

int reader_ask_offsets(rd_kafka_t *client, const char *topic, int partitions, int64_t which, int64_t *offsets,
                       struct error *err)
{
    enum { PAUSE_MS = 50 };
    int64_t deadline_ms = clock_mono_ms() + ANSWER_MS;
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__TIMED_OUT;

    /* Just after `drover init` or a broker's restart, a partition has no leader for a moment. */
    for (int64_t left_ms; (left_ms = deadline_ms - clock_mono_ms()) > 0; clock_sleep_ms(PAUSE_MS)) {
        code = ask_once(client, topic, partitions, which, offsets, (int)left_ms);
        if (!code)
            return 0;
        if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
            return refuse(topic, code, err);
    }
    kafka_unreachable(client, err);
    return error_prefix(err, "cannot read %s (%s)", topic, rd_kafka_err2str(code));
}

void reader_open(struct reader *reader, rd_kafka_t *client, rd_kafka_topic_t *topic)
{
    *reader = (struct reader){.client = client, .topic = topic, .queue = rd_kafka_queue_new(client)};
}

void reader_start_next_partition(struct reader *reader, int64_t offset)
{
    int failed = rd_kafka_consume_start_queue(reader->topic, reader->partitions++, offset, reader->queue);

    assert(!failed); /* Only a stored offset or a group can make it fail, and we have neither. */
}

int reader_poll(struct reader *reader, int timeout_ms, rd_kafka_message_t **message, struct error *err)
{
    rd_kafka_message_t *got = rd_kafka_consume_queue(reader->queue, timeout_ms);
    const char *topic = rd_kafka_topic_name(reader->topic);
    int status = 0;

    *message = NULL;
    if (!got || !got->err || got->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        *message = got;
        return 0;
    }
    if (got->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        status = refuse(topic, got->err, err);
    else /* librdkafka goes on trying. */
        log_warn("reading %s: %s", topic, rd_kafka_message_errstr(got));
    rd_kafka_message_destroy(got);
    return status;
}

void reader_close(struct reader *reader)
{
    if (!reader->topic)
        return;
    for (int i = 0; i < reader->partitions; i++)
        rd_kafka_consume_stop(reader->topic, i);
    rd_kafka_queue_destroy(reader->queue);
    rd_kafka_topic_destroy(reader->topic);
    *reader = (struct reader){0};
}

char *reader_key(const rd_kafka_message_t *message)
{
    return xmemdup(message->key, message->key ? message->key_len : 0);
}
