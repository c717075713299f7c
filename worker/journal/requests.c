/* Reading requests. Shard i reads each partition p with p mod N = i of every request topic. */
#include "common/log.h"
#include "worker/journal/internal.h"

enum { SLICE_RECORDS = 2000 };

int requests_open(struct journal *journal, struct error *err)
{
    /* A partition that is assigned during a fetch waits for that fetch to end. The mock cluster never ends one early.
     */
    /* clang-format off */
    const char *const tuning[] = {
        "fetch.wait.max.ms", journal->options.alone ? "10" : "250",
        "fetch.error.backoff.ms", "100",
        "queued.max.messages.kbytes", "16384",
        NULL,
    };
    const char *const fixed[] = {
        "group.id", journal->options.kafka->prefix,
        "enable.auto.commit", "false",
        "enable.auto.offset.store", "false",
        "enable.partition.eof", "true",
        "isolation.level", "read_committed",
        "auto.offset.reset", "error",
        NULL,
    };
    /* clang-format on */

    journal->reader = consumer_open(journal, kafka_conf_new(journal->options.kafka, tuning, fixed, err), err);
    return journal->reader ? 0 : -1;
}

static void stop_reading(struct journal *journal, struct cursor *cursor)
{
    if (cursor->mode != CURSOR_IDLE)
        consumer_unassign(journal->reader, cursor->topic, cursor->partition);
    cursor->mode = CURSOR_IDLE;
    landmark_stop_looking(journal, cursor);
}

static void read_from(struct journal *journal, struct cursor *cursor, int64_t offset, int mode)
{
    stop_reading(journal, cursor);
    consumer_assign(journal->reader, cursor->topic, cursor->partition, offset);
    cursor->mode = mode;
}

void requests_assign(struct journal *journal, int shard)
{
    struct lease *lease = &journal->leases[shard];

    for (int i = 0; i < journal->request_topic_count; i++) {
        const struct request_topic *topic = &journal->request_topics[i];

        for (int partition = shard; partition < topic->partitions; partition += journal->options.pool->shards) {
            struct cursor *cursor = cursor_find(lease, topic->name, partition);

            if (!cursor)
                cursor = cursor_add(lease, topic->name, partition);
            if (cursor->mode == CURSOR_IDLE && cursor->next)
                read_from(journal, cursor, cursor->next - 1, CURSOR_CHECKING);
            else if (cursor->mode == CURSOR_IDLE)
                read_from(journal, cursor, 0, CURSOR_READING);
            else
                landmark_look(journal, cursor);
        }
    }
}

void requests_note_markers(struct journal *journal, int shard)
{
    struct lease *lease = &journal->leases[shard];

    for (size_t i = 0; i < lease->cursor_count; i++)
        lease->cursors_moved = lease->cursors_moved || lease->cursors[i].clear_moved;
}

void requests_unassign(struct journal *journal, int shard)
{
    struct lease *lease = &journal->leases[shard];

    for (size_t i = 0; i < lease->cursor_count; i++)
        stop_reading(journal, &lease->cursors[i]);
}

static void forget_place(struct lease *lease, struct cursor *cursor, const char *what_happened)
{
    log_error("partition %d of %s was read up to offset %lld, but %s. Reading starts again at its beginning; a request "
              "that is still remembered is answered as a duplicate",
              cursor->partition, cursor->topic, (long long)cursor->next, what_happened);
    cursor->next = 0;
    cursor->clear = 0;
    cursor->landmark.next = 0;
    lease->cursors_moved = true;
}

/* offset is the first that the log has, or its end. */
static void find_bearings(struct lease *lease, struct cursor *cursor, int64_t offset)
{
    if (offset < cursor->next)
        forget_place(lease, cursor, "it is now shorter: the topic was recreated or truncated");
    else if (cursor->next && offset > cursor_position(cursor))
        forget_place(lease, cursor, "it now starts later: any requests in between expired unread");
    cursor->mode = CURSOR_READING;
}

void requests_start_over(struct journal *journal, struct lease *lease, struct cursor *cursor)
{
    forget_place(lease, cursor,
                 "a record that was read is not the one there now: the topic was recreated or truncated");
    read_from(journal, cursor, RD_KAFKA_OFFSET_BEGINNING, CURSOR_READING);
}

static void take_notice(struct journal *journal, struct lease *lease, struct cursor *cursor,
                        const rd_kafka_message_t *notice)
{
    if (notice->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
        read_from(journal, cursor, RD_KAFKA_OFFSET_BEGINNING, CURSOR_ASTRAY);
    } else if (notice->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        /* The topic may come back as another. It is assigned, and so checked, when it is next seen. */
        log_warn("partition %d of %s: %s", cursor->partition, cursor->topic, rd_kafka_message_errstr(notice));
        stop_reading(journal, cursor);
    } else if (cursor->mode == CURSOR_CHECKING) {
        requests_start_over(journal, lease, cursor);
    } else if (cursor->mode == CURSOR_ASTRAY) {
        find_bearings(lease, cursor, notice->offset);
    } else if (cursor->next && notice->offset > cursor_position(cursor)) {
        cursor->clear = notice->offset;
        cursor->clear_moved = true;
    }
}

static void take_record(struct journal *journal, int shard, struct cursor *cursor, const rd_kafka_message_t *message)
{
    struct lease *lease = &journal->leases[shard];

    if (cursor->mode == CURSOR_CHECKING) {
        struct landmark last = cursor_last(cursor);

        if (landmark_is(&last, message))
            cursor->mode = CURSOR_READING;
        else
            requests_start_over(journal, lease, cursor);
        return;
    }
    if (cursor->mode == CURSOR_ASTRAY)
        find_bearings(lease, cursor, message->offset);
    if (message->offset < cursor->next)
        return;
    cursor_pass(cursor, message);
    lease->cursors_moved = true;
    envelope_deliver(journal, shard, message);
}

static void take(struct journal *journal, const rd_kafka_message_t *message)
{
    if (!message->rkt || message->partition < 0) {
        log_warn("reading requests: %s", rd_kafka_message_errstr(message));
        return;
    }
    int shard = message->partition % journal->options.pool->shards;
    struct lease *lease = &journal->leases[shard];
    struct cursor *cursor = cursor_find(lease, rd_kafka_topic_name(message->rkt), message->partition);

    /* A shard that is leaving never stays, so the next owner reads what is passed over here. */
    if (lease->state != LEASE_SERVING || lease->leave_by || !cursor || cursor->mode == CURSOR_IDLE)
        return;
    if (message->err)
        take_notice(journal, lease, cursor, message);
    else
        take_record(journal, shard, cursor, message);
}

bool requests_serve(struct journal *journal)
{
    for (int i = 0; i < SLICE_RECORDS && !journal_batch_is_full(journal); i++) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(journal->reader, 0);

        if (!message)
            return false;
        take(journal, message);
        rd_kafka_message_destroy(message);
    }
    return true;
}
