/* Building a shard from its log. */
#include <stdlib.h>

#include "common/memory.h"
#include "common/text.h"
#include "worker/engine/fanout.h"
#include "worker/engine/machine.h"
#include "worker/engine/orphan.h"
#include "worker/engine/receipt.h"
#include "worker/engine/task.h"

static const struct job_kind *const kinds[] = {&machine_kind, &task_kind, &fanout_kind, &receipt_kind, &orphan_kind};

struct shard *shard_new(struct engine *engine, int number)
{
    struct shard *shard = xcalloc(1, sizeof *shard);

    shard->engine = engine;
    shard->number = number;
    return shard;
}

int shard_number(const struct shard *shard)
{
    return shard->number;
}

void shard_load(struct shard *shard, const char *key, const char *record, size_t size)
{
    struct job *job = job_find(shard, key);

    if (!record) {
        if (job)
            job_free(job);
        return;
    }
    if (!job)
        job = job_add(shard, key);
    free(job->record);
    job->record = xmemdup(record, size);
    job->size = (uint32_t)size;
}

static int read_job(struct job *job, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (text_starts(job->key, kinds[i]->prefix)) {
            job->kind = kinds[i];
            return job_parse(job, err);
        }
    }
    return error_invalid(err, "its record is of a kind that this worker does not know");
}

/* The record stays in the log untouched, for a newer worker or an operator. */
static void hold_unreadable(struct job *job, const struct error *why)
{
    struct engine *engine = job_engine(job);

    job->kind = NULL;
    job_hold(job, true);
    engine->effects->report(engine->context, job->key, why->message);
    machine_hold_unreadable(job, why->message);
}

void shard_resume(struct shard *shard)
{
    struct job *job;
    struct job *next;

    HASH_ITER (hh, shard->jobs, job, next) {
        struct error err;

        if (read_job(job, &err) < 0) {
            hold_unreadable(job, &err);
            continue;
        }
        job->kind->resume(job);
        /* Which life of a name is the present one is not known until all are indexed, so nothing advances yet. */
        job_rest(job);
    }
}

void shard_review(struct shard *shard, const struct site *site)
{
    struct job *job;
    struct job *next;

    HASH_ITER (hh, shard->jobs, job, next) {
        if (job->kind == &machine_kind && job->slot.site == site)
            engine_wake(&job->slot);
    }
}

void shard_free(struct shard *shard)
{
    struct job *job;
    struct job *next;

    if (!shard)
        return;
    HASH_ITER (hh, shard->jobs, job, next)
        job_free(job);
    free(shard);
}
