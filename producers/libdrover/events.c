#include "common/clock.h"
#include "common/memory.h"
#include "producers/libdrover/handle.h"

enum { SLICE_MS = 500, RECOUNT_MS = 5000 };

int events_start(struct drover *pool, bool from_beginning)
{
    rd_kafka_topic_t *topic;

    if (pool->status.topic)
        return 0;
    int partitions = handle_make_consumer(pool);
    if (partitions < 0 || (partitions = handle_open_topic(pool, pool->consumer, "status", &topic)) < 0)
        return partitions;
    reader_open(&pool->status, pool->consumer, topic);

    /* Numbers, since librdkafka would look up a logical "end" only later, perhaps after our first event. */
    auto_free int64_t *offsets = xcalloc(partitions, sizeof *offsets);
    if (reader_ask_offsets(pool->consumer, rd_kafka_topic_name(topic), partitions,
                           from_beginning ? RD_KAFKA_OFFSET_BEGINNING : RD_KAFKA_OFFSET_END, offsets,
                           &pool->error) < 0) {
        reader_close(&pool->status);
        return handle_failure(pool);
    }
    for (int i = 0; i < partitions; i++)
        reader_start_next_partition(&pool->status, offsets[i]);
    pool->counted_at_ms = clock_mono_ms();
    return 0;
}

int drover_watch(struct drover *pool, bool from_beginning)
{
    if (from_beginning && pool->status.topic) {
        error_invalid(&pool->error, "this handle is reading events already, so it cannot start from the beginning");
        return DROVER_INVALID;
    }
    int result = events_start(pool, from_beginning);
    pool->watching = result == 0;
    return result;
}

/* All that a partition added since the start holds is new, so it is read from its beginning. */
static void start_added_partitions(struct drover *pool, int timeout_ms)
{
    struct reader *status = &pool->status;
    struct error ignored;

    if (clock_mono_ms() - pool->counted_at_ms < RECOUNT_MS)
        return;
    int partitions = kafka_partition_count(status->client, rd_kafka_topic_name(status->topic), timeout_ms, &ignored);
    while (status->partitions < partitions)
        reader_start_next_partition(status, RD_KAFKA_OFFSET_BEGINNING);
    pool->counted_at_ms = clock_mono_ms();
}

/* Returns whether the record is an event that the caller wants; if so, it is in pool->view. */
static bool take_record(struct drover *pool, const rd_kafka_message_t *message)
{
    auto_free char *key = reader_key(message);
    json_auto_t *fields = view_parse(key, message->payload, message->len);
    size_t ended;

    if (!fields || !(followed_apply(&pool->followed, fields, &ended) || pool->watching))
        return false;
    view_set(&pool->view, json_incref(fields));
    pool->view.event.ended = ended;
    return true;
}

/* Returns 1 if an event is in pool->view, 0 if not, or a DROVER_ code. */
static int poll_once(struct drover *pool, int timeout_ms)
{
    rd_kafka_message_t *message;

    start_added_partitions(pool, SLICE_MS);
    if (reader_poll(&pool->status, timeout_ms, &message, &pool->error) < 0)
        return handle_failure(pool);
    if (!message)
        return 0;
    bool wanted = !message->err && take_record(pool, message);
    rd_kafka_message_destroy(message);
    return wanted;
}

int drover_next(struct drover *pool, int timeout_ms, const struct drover_event **event)
{
    int64_t deadline_ms = timeout_ms < 0 ? INT64_MAX : clock_mono_ms() + timeout_ms;
    /* An event is recognised by its request's offset, which is known only after the flush. */
    int result = submit_flush(pool, timeout_ms);

    *event = NULL;
    if (result < 0 || (!pool->watching && !pool->followed.names))
        return result;
    do {
        int64_t left_ms = deadline_ms - clock_mono_ms();
        result = poll_once(pool, left_ms < 0 ? 0 : left_ms < SLICE_MS ? (int)left_ms : SLICE_MS);
    } while (!result && clock_mono_ms() < deadline_ms);
    if (!result) {
        error_set(&pool->error, ERR_TRANSIENT, "timeout", "no event came in time");
        return DROVER_TIMED_OUT;
    }
    if (result > 0)
        *event = &pool->view.event;
    return result;
}
