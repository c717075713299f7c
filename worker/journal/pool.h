/* The pool record fixes what must never change. Each is written under a key of its own, and the first in partition 0 of
 * the state topic is the one that counts, so neither a second init nor compaction can replace it. */
#pragma once

#include "worker/journal/topics.h"

#define POOL_KEY_PREFIX "pool/"

struct pool {
    char id[17];
    char secret[65]; /* Signs the workers' messages to each other. */
    int shards;
};

void pool_invent(struct pool *pool, int shards);
/* Creates whatever is missing of the topics and the record, and then does as pool_find. */
int pool_init(const struct kafka_settings *kafka, const struct topic_plan *plan, bool created[TOPIC_COUNT],
              struct pool *pool, struct error *err);
/* Reads the record and checks the topics. ERR_CLOUD_DOWN means that no broker answered. */
int pool_find(const struct kafka_settings *kafka, struct pool *pool, struct error *err);
