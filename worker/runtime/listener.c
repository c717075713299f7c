/* Passes what the journal reads to the engine. */
#include "common/clock.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "worker/runtime/runtime.h"

enum { LONGEST_ID_TOPIC = 64 };

static void restoring(void *context, int shard)
{
    struct worker *worker = context;

    worker->seats[shard].shard = shard_new(&worker->engine, shard);
}

static void restored_record(void *context, int shard, const char *key, const char *value, size_t size)
{
    shard_load(((struct worker *)context)->seats[shard].shard, key, value, size);
}

static void serving(void *context, int shard)
{
    struct worker *worker = context;

    worker_read_clock(worker);
    worker->seats[shard].serving = true;
    shard_resume(worker->seats[shard].shard);
}

static void dropped(void *context, int shard)
{
    struct worker *worker = context;
    struct seat *seat = &worker->seats[shard];

    for (size_t i = 0; seat->changing_calls && i < worker->engine.site_count; i++)
        queue_close(&worker->stations[i]);
    shard_free(seat->shard);
    *seat = (struct seat){.epoch = seat->epoch + 1};
}

static bool is_idle(void *context, int shard)
{
    return ((struct worker *)context)->seats[shard].changing_calls == 0;
}

/* The time is part of it, so that a recreated topic's offsets name other requests. */
static void name_after_origin(json_t *request, const json_t *origin)
{
    int64_t timestamp = 0;

    time_parse(json_get_text_or(origin, "timestamp", ""), &timestamp);
    auto_free char *id = xasprintf("%.*s-%lld-%lld-%lld", LONGEST_ID_TOPIC, json_get_text_or(origin, "topic", ""),
                                   (long long)json_get_int(origin, "partition"),
                                   (long long)json_get_int(origin, "offset"), (long long)timestamp);
    json_put_text(request, "id", id);
}

static void request(void *context, int shard, const struct incoming *incoming)
{
    struct worker *worker = context;
    struct shard *own = worker->seats[shard].shard;
    json_auto_t *parsed = NULL;
    struct error err;

    int status = request_read(&incoming->record, &parsed, &err);
    int home = status < 0 ? shard : engine_home(&worker->engine, parsed);
    if (home != shard) {
        journal_forward(worker->journal, shard, home, incoming);
        return;
    }
    if (!json_object_get(parsed, "id"))
        name_after_origin(parsed, incoming->origin);
    struct arrival arrival = {parsed, incoming->origin, incoming->traceparent};
    worker_read_clock(worker);
    if (status < 0)
        engine_reject(own, &arrival, &err);
    else
        status = engine_request(own, &arrival, &err);
    if (status < 0)
        journal_dead_letter(worker->journal, shard, incoming, &err);
}

static void message(void *context, int shard, const json_t *body)
{
    struct worker *worker = context;

    worker_read_clock(worker);
    engine_message(worker->seats[shard].shard, body);
}

const struct journal_listener worker_listener = {restoring, restored_record, serving, dropped,
                                                 is_idle,   request,         message};
