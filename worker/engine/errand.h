/* What tasks and fan-outs share: one request that ends in `completed` or `failed`, and is then only remembered. */
#pragma once

#include "worker/engine/judge.h"

struct errand {
    json_t *request;
    json_t *asker;
    json_t *error; /* The last, in the event's form. */
    char outcome[16];
    int64_t accepted_at;
    int64_t deadline;
    int64_t ended_at;
};

/* A kind's state starts with its errand. These four serve as, or inside, the kind's own functions. */
int errand_read(const json_t *record, struct errand *errand, struct error *err);
void errand_write(const struct errand *errand, json_t *record);
void errand_clear(struct errand *errand);
const char *errand_recall(struct job *job, const char *request_id, const char **digest);

/* Makes an open job whose key ends in the given token, and publishes `pending`. Takes the stored request. */
struct job *errand_start(struct shard *shard, const struct job_kind *kind, const char *token, json_t *stored,
                         const json_t *asker);
void errand_index(struct job *job);
void errand_say_retrying(struct job *job, int64_t due);
/* With an error it has failed. The result may be NULL. */
void errand_end(struct job *job, const json_t *result, const struct error *err);
/* Its deadline, or the time to forget it. */
struct agenda errand_agenda(struct job *job);
