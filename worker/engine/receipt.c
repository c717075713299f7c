#include "worker/engine/receipt.h"

#include "common/memory.h"
#include "worker/engine/judge.h"

struct receipt {
    int64_t forget_at;
};

static const struct field receipt_fields[] = {
    {FIELD(receipt, forget_at, FIELD_INT), .required = true},
    {0},
};

static int receipt_read(const json_t *record, void *state, struct error *err)
{
    return fields_read(receipt_fields, record, state, err);
}

static void receipt_write(const void *state, json_t *record)
{
    fields_write(receipt_fields, state, record);
}

static void receipt_clear(void *state)
{
    fields_clear(receipt_fields, state);
}

static void receipt_wait(struct job *job)
{
    (void)job;
}

static struct agenda receipt_agenda(struct job *job)
{
    const struct receipt *receipt = job->state;

    return (struct agenda){
        .want_at = NEVER, .wake_at = receipt->forget_at, .expired = job_now(job) >= receipt->forget_at};
}

const struct job_kind receipt_kind = {
    .prefix = "receipt/",
    .state_size = sizeof(struct receipt),
    .read = receipt_read,
    .write = receipt_write,
    .clear = receipt_clear,
    .resume = receipt_wait,
    .advance = receipt_wait,
    .agenda = receipt_agenda,
};

bool receipt_give(struct shard *shard, const char *fanout_key, const json_t *request)
{
    auto_free char *key = xasprintf("%s%s", receipt_kind.prefix, fanout_key);

    if (job_find(shard, key))
        return false;
    struct job *job = job_new(shard, &receipt_kind, fanout_key);
    *(struct receipt *)job->state = (struct receipt){request_deadline(job, request) + shard->engine->remember_ms};
    job_close(job);
    return true;
}
