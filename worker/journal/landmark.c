/* A request topic that is recreated and refilled between two fetches raises no error: the reader carries on from its
 * old offset, past records that it never saw. So the restore reader looks, now and then, for a record that was read
 * earlier. If that is still there, so is all that was read since. */
#include "common/clock.h"
#include "worker/journal/internal.h"

enum { IDLE_LOOK_MS = 60000 };

void landmark_look(struct journal *journal, struct cursor *cursor)
{
    bool due = cursor->next != cursor->landmark.next || clock_mono_ms() >= cursor->look_at;

    if (cursor->mode != CURSOR_READING || !cursor->landmark.next || cursor->looking || !due)
        return;
    cursor->looking = true;
    cursor->look_at = clock_mono_ms() + IDLE_LOOK_MS;
    cursor->next_landmark = cursor_last(cursor);
    consumer_assign(journal->restorer, cursor->topic, cursor->partition, cursor->landmark.next - 1);
}

void landmark_stop_looking(struct journal *journal, struct cursor *cursor)
{
    if (cursor->looking)
        consumer_unassign(journal->restorer, cursor->topic, cursor->partition);
    cursor->looking = false;
}

static bool has_expired(struct journal *journal, const struct cursor *cursor)
{
    int64_t low;
    int64_t high;

    return !rd_kafka_get_watermark_offsets(journal->restorer, cursor->topic, cursor->partition, &low, &high) &&
           low >= cursor->landmark.next;
}

void landmark_take(struct journal *journal, const rd_kafka_message_t *message)
{
    struct lease *lease = &journal->leases[message->partition % journal->options.pool->shards];
    struct cursor *cursor = cursor_find(lease, rd_kafka_topic_name(message->rkt), message->partition);

    if (!cursor || !cursor->looking)
        return;
    bool sound = (!message->err && landmark_is(&cursor->landmark, message)) || has_expired(journal, cursor);
    landmark_stop_looking(journal, cursor);
    if (sound)
        cursor->landmark = cursor->next_landmark;
    else if (!message->err) /* An early end proves nothing: a new leader may not show all of its log yet. */
        requests_start_over(journal, lease, cursor);
}
