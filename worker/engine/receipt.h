/* A shard's note that it has taken up its machines for a fan-out, so that no repeat of the message takes up more. */
#pragma once

#include "worker/engine/job.h"

extern const struct job_kind receipt_kind;

/* Notes the fan-out with this key, for as long as it is remembered. Returns whether that is news. */
bool receipt_give(struct shard *shard, const char *fanout_key, const json_t *request);
