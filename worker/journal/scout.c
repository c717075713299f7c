#include "worker/journal/scout.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"
#include "worker/journal/internal.h"

enum { TOGETHER_MS = 500, ALONE_MS = 100, QUERY_MS = 1000, COUNT_EVERY_MS = 5000, RETRY_MS = 50 };

struct question {
    uint64_t epoch;
    bool answered;
    int64_t offset;
};

struct scout {
    const struct journal *journal;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct question *questions;
    int *counts;
    bool stopping;
};

static bool is_stopping(struct scout *scout)
{
    pthread_mutex_lock(&scout->lock);
    bool stopping = scout->stopping;
    pthread_mutex_unlock(&scout->lock);
    return stopping;
}

static void post_answer(struct scout *scout, const rd_kafka_topic_partition_t *partition, uint64_t epoch)
{
    int64_t offset = partition->offset;
    int64_t high;

    if (partition->err)
        return;
    if (offset < 0 && rd_kafka_query_watermark_offsets(scout->journal->member, partition->topic, partition->partition,
                                                       &offset, &high, QUERY_MS))
        return;
    pthread_mutex_lock(&scout->lock);
    if (scout->questions[partition->partition].epoch == epoch)
        scout->questions[partition->partition] = (struct question){epoch, true, offset};
    pthread_mutex_unlock(&scout->lock);
}

/* Asks about those shards from first to before end whose epoch is not 0. */
static bool ask(struct scout *scout, const uint64_t *epochs, int first, int end, int timeout_ms)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(end - first);

    for (int shard = first; shard < end; shard++) {
        if (epochs[shard])
            rd_kafka_topic_partition_list_add(list, scout->journal->topics[TOPIC_REQUESTS], shard);
    }
    bool answered = list->cnt == 0 || !rd_kafka_committed(scout->journal->member, list, timeout_ms);
    for (int i = 0; answered && i < list->cnt; i++)
        post_answer(scout, &list->elems[i], epochs[list->elems[i].partition]);
    if (answered && list->cnt)
        eventfd_write(scout->journal->options.wake_fd, 1);
    rd_kafka_topic_partition_list_destroy(list);
    return answered;
}

static void ask_all(struct scout *scout, const uint64_t *epochs)
{
    int shards = scout->journal->options.pool->shards;

    if (ask(scout, epochs, 0, shards, TOGETHER_MS))
        return;
    /* One open transaction holds up the whole question, though it may concern only one shard. */
    for (int shard = 0; shard < shards && !is_stopping(scout); shard++)
        ask(scout, epochs, shard, shard + 1, ALONE_MS);
}

static void count_partitions(struct scout *scout)
{
    const struct journal *journal = scout->journal;
    int total = journal->request_topic_count + journal->topic_count - TOPIC_COUNT;
    int *counts = xcalloc((size_t)total, sizeof *counts);

    for (int i = 0; i < total && !is_stopping(scout); i++) {
        int reply = i - journal->request_topic_count;
        const char *topic = reply < 0 ? journal->request_topics[i].name : journal->topics[TOPIC_COUNT + reply];
        struct error err;

        counts[i] = kafka_partition_count(journal->reader, topic, QUERY_MS, &err);
        if (counts[i] < 0 && err.kind == ERR_PERMANENT)
            counts[i] = 0;
    }
    pthread_mutex_lock(&scout->lock);
    free(scout->counts);
    scout->counts = counts;
    pthread_mutex_unlock(&scout->lock);
    eventfd_write(journal->options.wake_fd, 1);
}

static bool open_questions(const struct scout *scout, uint64_t *epochs)
{
    bool any = false;

    for (int shard = 0; shard < scout->journal->options.pool->shards; shard++) {
        epochs[shard] = scout->questions[shard].answered ? 0 : scout->questions[shard].epoch;
        any = any || epochs[shard];
    }
    return any;
}

static void *run(void *argument)
{
    struct scout *scout = argument;
    auto_free uint64_t *epochs = xcalloc((size_t)scout->journal->options.pool->shards, sizeof *epochs);
    int64_t count_at = 0;

    pthread_mutex_lock(&scout->lock);
    while (!scout->stopping) {
        bool asked = open_questions(scout, epochs);

        if (!asked && clock_mono_ms() < count_at) {
            thread_wait_ms(&scout->changed, &scout->lock, count_at - clock_mono_ms());
            continue;
        }
        pthread_mutex_unlock(&scout->lock);
        if (asked)
            ask_all(scout, epochs);
        if (clock_mono_ms() >= count_at) {
            count_partitions(scout);
            count_at = clock_mono_ms() + COUNT_EVERY_MS;
        }
        pthread_mutex_lock(&scout->lock);
        if (asked && !scout->stopping && open_questions(scout, epochs))
            thread_wait_ms(&scout->changed, &scout->lock, RETRY_MS);
    }
    pthread_mutex_unlock(&scout->lock);
    return NULL;
}

struct scout *scout_start(const struct journal *journal)
{
    struct scout *scout = xcalloc(1, sizeof *scout);

    scout->journal = journal;
    scout->questions = xcalloc((size_t)journal->options.pool->shards, sizeof *scout->questions);
    pthread_mutex_init(&scout->lock, NULL);
    thread_cond_init(&scout->changed);
    scout->thread = thread_start("scout", run, scout);
    return scout;
}

void scout_stop(struct scout *scout)
{
    pthread_mutex_lock(&scout->lock);
    scout->stopping = true;
    pthread_cond_signal(&scout->changed);
    pthread_mutex_unlock(&scout->lock);
}

void scout_free(struct scout *scout)
{
    scout_stop(scout);
    pthread_join(scout->thread, NULL);
    pthread_cond_destroy(&scout->changed);
    pthread_mutex_destroy(&scout->lock);
    free(scout->questions);
    free(scout->counts);
    free(scout);
}

void scout_ask(struct scout *scout, int shard, uint64_t epoch)
{
    pthread_mutex_lock(&scout->lock);
    scout->questions[shard] = (struct question){.epoch = epoch};
    pthread_cond_signal(&scout->changed);
    pthread_mutex_unlock(&scout->lock);
}

bool scout_answer(struct scout *scout, int shard, uint64_t epoch, int64_t *offset)
{
    pthread_mutex_lock(&scout->lock);
    struct question question = scout->questions[shard];
    pthread_mutex_unlock(&scout->lock);
    if (question.epoch != epoch || !question.answered)
        return false;
    *offset = question.offset;
    return true;
}

int *scout_take_counts(struct scout *scout)
{
    pthread_mutex_lock(&scout->lock);
    int *counts = scout->counts;
    scout->counts = NULL;
    pthread_mutex_unlock(&scout->lock);
    return counts;
}
