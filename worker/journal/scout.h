/* A thread for the questions to Kafka that can block, so that the loop never waits for them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct journal;

/* It reads only what is constant in the journal. */
struct scout *scout_start(const struct journal *journal);
void scout_stop(struct scout *scout); /* Returns at once; scout_free waits for the thread. */
void scout_free(struct scout *scout);

/* Asks for the shard's committed offset, which the broker gives only once no open transaction holds one. An epoch of 0
 * withdraws the question. */
void scout_ask(struct scout *scout, int shard, uint64_t epoch);
bool scout_answer(struct scout *scout, int shard, uint64_t epoch, int64_t *offset);

/* Every few seconds it counts the partitions of the request topics and then the reply topics. Returns the counts if
 * there has been a round since the last call, else NULL: 0 for a topic that is missing or forbidden, -1 where there was
 * no answer. The caller frees them. */
int *scout_take_counts(struct scout *scout);
