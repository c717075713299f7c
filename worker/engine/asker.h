/* An asker is what is kept of a request in order to answer it: a JSON object of id, op, digest, cause, requested_by,
 * metadata, reply_to and traceparent. Every event is published on behalf of one. */
#pragma once

#include "worker/engine/job.h"

json_t *asker_new(const struct arrival *arrival);
/* The same asker, for work that it did not ask for directly. Such events are never final. */
json_t *asker_with_cause(const json_t *asker, const char *op, const char *cause);
int asker_check(const json_t *asker, struct error *err);

/* The fields that every event has. `about` gives env and machine; asker may be NULL for an event of the sweep. Without
 * an id, the event gets a random one. */
json_t *event_new(struct shard *shard, const json_t *asker, const json_t *about, enum status status, const char *id);
/* final counts only if the asker's cause is its request. */
void event_publish(struct shard *shard, const json_t *asker, json_t *body, bool final, int64_t age_ms);
void event_put_time(json_t *body, const char *key, int64_t wall_ms);
