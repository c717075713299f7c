/* The machines view: the last snapshot under each key of a compacted topic. */
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "producers/libdrover/handle.h"

/* How long to wait for a transaction that is open. A healthy one ends in milliseconds. */
enum { OPEN_TRANSACTION_MS = 2000, POLL_MS = 100 };

enum progress { READING, HELD_UP, READ, PROGRESS_COUNT };

struct scan {
    const char *env;
    const char *machine;
    struct reader reader;
    int64_t *ends;
    enum progress *progress;    /* Of each partition. */
    int counts[PROGRESS_COUNT]; /* Of the partitions at each stage. */
    json_t *latest;             /* Key to the record's bytes, which take far less room than a tree. */
};

static bool is_wanted(const struct scan *scan, const char *key)
{
    const char *slash = strchr(key, '/');

    if (!slash || (scan->machine && !text_equal(slash + 1, scan->machine)))
        return false;
    return !scan->env || (text_starts(key, scan->env) && key + strlen(scan->env) == slash);
}

static void set_progress(struct scan *scan, int partition, enum progress progress)
{
    if (scan->progress[partition] == READ)
        return;
    scan->counts[scan->progress[partition]]--;
    scan->counts[progress]++;
    scan->progress[partition] = progress;
}

static void take_message(struct scan *scan, const rd_kafka_message_t *message)
{
    int64_t end = scan->ends[message->partition];

    if (message->err) {
        set_progress(scan, message->partition, message->offset >= end ? READ : HELD_UP);
        return;
    }
    set_progress(scan, message->partition, message->offset + 1 >= end ? READ : READING);
    auto_free char *key = reader_key(message);
    if (!is_wanted(scan, key))
        return;
    if (message->payload)
        json_object_set_new_nocheck(scan->latest, key, json_stringn_nocheck(message->payload, message->len));
    else
        json_object_del(scan->latest, key);
}

/* The ends come from the producer, which counts open transactions in. A snapshot's transaction may still be open here
 * when its event can be read already, and whoever saw that event must see the snapshot. */
static int start_scan(struct drover *pool, struct scan *scan)
{
    rd_kafka_topic_t *topic;
    int partitions;

    if (handle_make_consumer(pool) < 0 || handle_make_producer(pool) < 0)
        return DROVER_INVALID;
    if ((partitions = handle_open_topic(pool, pool->consumer, "machines", &topic)) < 0)
        return partitions;
    reader_open(&scan->reader, pool->consumer, topic);
    const char *name = rd_kafka_topic_name(topic);
    auto_free int64_t *starts = xcalloc(partitions, sizeof *starts);
    scan->ends = xcalloc(partitions, sizeof *scan->ends);
    scan->progress = xcalloc(partitions, sizeof *scan->progress);
    scan->counts[READING] = partitions;
    if (kafka_partition_count(pool->producer, name, ANSWER_MS, &pool->error) < 0 ||
        reader_ask_offsets(pool->producer, name, partitions, RD_KAFKA_OFFSET_END, scan->ends, &pool->error) < 0 ||
        reader_ask_offsets(pool->consumer, name, partitions, RD_KAFKA_OFFSET_BEGINNING, starts, &pool->error) < 0)
        return handle_failure(pool);
    for (int i = 0; i < partitions; i++) {
        reader_start_next_partition(&scan->reader, starts[i]);
        if (starts[i] >= scan->ends[i])
            set_progress(scan, i, READ);
    }
    return 0;
}

static int finish_scan(struct drover *pool, struct scan *scan)
{
    int64_t heard_at_ms = clock_mono_ms();

    while (scan->counts[READING] || scan->counts[HELD_UP]) {
        rd_kafka_message_t *message;
        if (reader_poll(&scan->reader, POLL_MS, &message, &pool->error) < 0)
            return handle_failure(pool);
        if (message) {
            if (scan->progress[message->partition] != READ)
                heard_at_ms = clock_mono_ms();
            take_message(scan, message);
            rd_kafka_message_destroy(message);
        }
        int64_t quiet_ms = clock_mono_ms() - heard_at_ms;
        if (!scan->counts[READING] && quiet_ms > OPEN_TRANSACTION_MS) {
            log_warn("a worker has left a transaction open, so some machines may be shown as they were before it");
            break;
        }
        if (quiet_ms > ANSWER_MS) {
            kafka_unreachable(pool->consumer, &pool->error);
            return DROVER_NO_BROKER;
        }
    }
    return 0;
}

static int compare_keys(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static int visit_in_order(struct view *view, const json_t *latest, void (*visit)(const struct drover_event *, void *),
                          void *context)
{
    auto_free const char **keys = xcalloc(json_object_size(latest), sizeof *keys);
    size_t count = 0;
    int visited = 0;

    json_each_member (key, value, latest)
        keys[count++] = key;
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        const json_t *bytes = json_object_get(latest, keys[i]);
        json_t *fields = view_parse(keys[i], json_string_value(bytes), json_string_length(bytes));
        if (!fields)
            continue;
        view_set(view, fields);
        visit(&view->event, context);
        visited++;
    }
    return visited;
}

int drover_read_machines(struct drover *pool, const char *env, const char *machine,
                         void (*visit)(const struct drover_event *snapshot, void *context), void *context)
{
    struct scan scan = {.env = env, .machine = machine, .latest = json_object()};
    int result = start_scan(pool, &scan);

    if (result == 0)
        result = finish_scan(pool, &scan);
    reader_close(&scan.reader);
    if (result == 0)
        result = visit_in_order(&pool->view, scan.latest, visit, context);
    json_decref(scan.latest);
    free(scan.progress);
    free(scan.ends);
    return result;
}
