/* A pool's topics. */
#pragma once

#include "common/kafka/client.h"

enum topic { TOPIC_STATE, TOPIC_REQUESTS, TOPIC_STATUS, TOPIC_MACHINES, TOPIC_DEAD_LETTER, TOPIC_COUNT };

enum {
    DEFAULT_SHARDS = 32,
    MOST_RECORD_BYTES = 1000000, /* What every topic of the pool must accept. */
};

char *topic_name(const struct kafka_settings *kafka, enum topic topic); /* The caller frees it. */

struct topic_plan {
    int partitions;              /* 0: those of the state topic if it exists, else the default. */
    int replication_factor;      /* 0: three, or as many brokers as there are. */
    int64_t status_retention_ms; /* 0: for ever. */
};

/* Makes the topics that are missing, marking them in created, and gives the state topic's partition count. */
int topics_create(rd_kafka_t *client, const struct kafka_settings *kafka, const struct topic_plan *plan,
                  bool created[TOPIC_COUNT], int *shards, struct error *err);
/* Refuses topics on which the promises would not hold. */
int topics_check(rd_kafka_t *client, const struct kafka_settings *kafka, int shards, struct error *err);
/* The value of one of a topic's settings, which the caller frees. */
int topic_setting(rd_kafka_t *client, const char *topic, const char *key, char **value, struct error *err);
