/* Reads every partition of one topic, with no consumer group. Private to this folder. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdint.h>

#include "common/error.h"

/* A zeroed one is closed. */
struct reader {
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *queue;
    int partitions; /* How many have been started. */
};

/* Fills offsets with each partition's RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END, in one question a broker. */
int reader_ask_offsets(rd_kafka_t *client, const char *topic, int partitions, int64_t which, int64_t *offsets,
                       struct error *err);

void reader_open(struct reader *reader, rd_kafka_t *client, rd_kafka_topic_t *topic); /* Takes topic. */
void reader_start_next_partition(struct reader *reader, int64_t offset);
/* *message is a record, the end of a partition (it has an err), or NULL if neither came. The caller destroys it. */
int reader_poll(struct reader *reader, int timeout_ms, rd_kafka_message_t **message, struct error *err);
void reader_close(struct reader *reader);

char *reader_key(const rd_kafka_message_t *message); /* The caller frees it. */
