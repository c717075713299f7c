/* Sends a transaction's offsets from a thread of its own. While the group's coordinator is away, librdkafka's call
 * ignores its timeout (librdkafka issue 5456), and would hold the loop for as long. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

struct courier;

struct courier *courier_start(rd_kafka_t *producer, const rd_kafka_topic_partition_list_t *offsets,
                              const rd_kafka_consumer_group_metadata_t *group, int timeout_ms);
/* Whether the call has returned within wait_ms. If so, gives its error or NULL, and frees the courier. */
bool courier_wait(struct courier *courier, int64_t wait_ms, rd_kafka_error_t **error);
/* Takes the courier and its producer, and destroys both once the call returns. The transaction never commits. */
void courier_abandon(struct courier *courier);
