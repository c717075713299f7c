#include "worker/journal/courier.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"

struct courier {
    rd_kafka_t *producer;
    rd_kafka_topic_partition_list_t *offsets;
    rd_kafka_consumer_group_metadata_t *group;
    int timeout_ms;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    rd_kafka_error_t *error;
    bool returned;
    bool abandoned;
};

static void courier_free(struct courier *courier)
{
    rd_kafka_topic_partition_list_destroy(courier->offsets);
    rd_kafka_consumer_group_metadata_destroy(courier->group);
    pthread_cond_destroy(&courier->changed);
    pthread_mutex_destroy(&courier->lock);
    free(courier);
}

static void discard(struct courier *courier)
{
    if (courier->error)
        rd_kafka_error_destroy(courier->error);
    rd_kafka_destroy(courier->producer);
    courier_free(courier);
}

static void *run(void *argument)
{
    struct courier *courier = argument;
    rd_kafka_error_t *error =
        rd_kafka_send_offsets_to_transaction(courier->producer, courier->offsets, courier->group, courier->timeout_ms);

    pthread_mutex_lock(&courier->lock);
    courier->error = error;
    courier->returned = true;
    bool abandoned = courier->abandoned;
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
    if (abandoned)
        discard(courier);
    return NULL;
}

/* librdkafka has no other way to copy it. Neither step can fail on metadata that it made itself. */
static rd_kafka_consumer_group_metadata_t *copy_group(const rd_kafka_consumer_group_metadata_t *group)
{
    rd_kafka_consumer_group_metadata_t *copy;
    void *bytes;
    size_t size;

    if (rd_kafka_consumer_group_metadata_write(group, &bytes, &size) ||
        rd_kafka_consumer_group_metadata_read(&copy, bytes, size))
        abort();
    rd_kafka_mem_free(NULL, bytes);
    return copy;
}

struct courier *courier_start(rd_kafka_t *producer, const rd_kafka_topic_partition_list_t *offsets,
                              const rd_kafka_consumer_group_metadata_t *group, int timeout_ms)
{
    struct courier *courier = xcalloc(1, sizeof *courier);

    courier->producer = producer;
    courier->offsets = rd_kafka_topic_partition_list_copy(offsets);
    courier->group = copy_group(group);
    courier->timeout_ms = timeout_ms;
    pthread_mutex_init(&courier->lock, NULL);
    thread_cond_init(&courier->changed);
    courier->thread = thread_start("courier", run, courier);
    return courier;
}

bool courier_wait(struct courier *courier, int64_t wait_ms, rd_kafka_error_t **error)
{
    int64_t deadline = clock_mono_ms() + wait_ms;

    pthread_mutex_lock(&courier->lock);
    while (!courier->returned && clock_mono_ms() < deadline)
        thread_wait_ms(&courier->changed, &courier->lock, deadline - clock_mono_ms());
    bool returned = courier->returned;
    pthread_mutex_unlock(&courier->lock);
    if (!returned)
        return false;
    pthread_join(courier->thread, NULL);
    *error = courier->error;
    courier_free(courier);
    return true;
}

void courier_abandon(struct courier *courier)
{
    pthread_detach(courier->thread);
    pthread_mutex_lock(&courier->lock);
    courier->abandoned = true;
    bool returned = courier->returned;
    pthread_mutex_unlock(&courier->lock);
    if (returned)
        discard(courier);
}
