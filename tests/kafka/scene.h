/* One test's own topics, group and clients on the broker at DROVER_BROKERS. The scene owns every handle that it gives
 * out. Functions that return no error fail the test instead. */
#ifndef TESTS_KAFKA_SCENE_H
#define TESTS_KAFKA_SCENE_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

enum { PATIENCE_MS = 60000, SCENE_MAX = 12 };

typedef rd_kafka_consumer_group_metadata_t membership;

struct scene {
    char group[48];
    char state[64];    /* One partition. Members subscribe to it, and transactions write to it. */
    char requests[64]; /* Two partitions. Nobody subscribes to it; transactions send its offsets. */
    rd_kafka_t *clients[SCENE_MAX];
    membership *memberships[SCENE_MAX];
    size_t n_clients;
    size_t n_memberships;
};

enum outcome { PASSED, ABORTABLE, RETRIABLE, FATAL, OTHER_FAILURE };

struct result {
    enum outcome outcome;
    rd_kafka_resp_err_t code;
};

int scene_setup(void **state);
int scene_teardown(void **state);

/* Settings are key, value, ..., NULL. */
rd_kafka_t *scene_producer(struct scene *, const char *name, const char *const settings[]);
rd_kafka_t *scene_consumer(struct scene *, const char *const settings[]);

/* Subscribes, and returns once the member holds the state partition, which it has paused. */
rd_kafka_t *scene_member(struct scene *, const char *const settings[]);
/* Adds another member, and returns once both are in the new generation. */
void scene_rebalance(struct scene *, rd_kafka_t *member);
membership *scene_membership(struct scene *, rd_kafka_t *consumer);

/* Begins a transaction, and returns once value is in the state partition's log. */
void scene_write(struct scene *, rd_kafka_t *producer, const char *value);
struct result scene_send_offset(struct scene *, rd_kafka_t *producer, const membership *, int32_t partition,
                                int64_t offset);
struct result scene_result(rd_kafka_error_t *); /* Takes the error. */

/* The group's offset for a requests partition; RD_KAFKA_OFFSET_INVALID if it has none. */
rd_kafka_resp_err_t scene_committed(struct scene *, rd_kafka_t *consumer, int32_t partition, int timeout_ms,
                                    int64_t *offset);
int64_t scene_high_watermark(struct scene *, const char *isolation);

/* Reads the state partition as read_committed, joining the values with spaces, up to the value `last` or, if that is
 * NULL, the first EOF. The text lasts until the next call. */
const char *scene_read(struct scene *, const char *last);

#endif
