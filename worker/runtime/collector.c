/* Posts home the facts that a provider finds outside any call, and lets it forget them only once that is committed. */
#include <stdlib.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "worker/runtime/runtime.h"

enum { COLLECT_EVERY_MS = 1000 };

struct collection {
    struct trip trip;
    struct station *station;
    json_t *found;
    int shard; /* Whose transaction carries them. */
    uint64_t epoch;
};

static void run_collect(struct trip *trip, struct http *http)
{
    struct collection *collection = (struct collection *)trip;
    struct cloud *cloud = collection->station->cloud;
    struct call call = {cloud, http, .deadline_ms = clock_mono_ms() + cloud->call_timeout_ms};

    if (cloud->provider->collect(&call, &collection->found) < 0)
        log_write(LOG_LEVEL_WARN, &(struct log_subject){.cloud = cloud->name}, "%s", call.error.message);
}

static void end_collection(struct collection *collection)
{
    collection->station->collecting = false;
    collection->station->collected = NULL;
    collection->station->collect_at = clock_mono_ms() + COLLECT_EVERY_MS;
    json_decref(collection->found);
    free(collection);
}

/* Pools may share a spool. */
static bool is_ours(const struct worker *worker, const json_t *found)
{
    return text_equal(json_get_text(json_object_get(found, "marker"), MARK_POOL), worker->pool->id);
}

static void finish_collect(struct trip *trip, struct worker *worker)
{
    struct collection *collection = (struct collection *)trip;
    int shard = 0;

    while (worker && shard < worker->pool->shards &&
           (!worker->seats[shard].serving || journal_is_leaving(worker->journal, shard)))
        shard++;
    if (!worker || shard == worker->pool->shards) {
        end_collection(collection);
        return;
    }
    collection->shard = shard;
    collection->epoch = worker->seats[shard].epoch;
    collection->station->collected = collection;
    json_each_item (found, collection->found) {
        if (is_ours(worker, found))
            engine_post_facts(worker->seats[shard].shard, collection->station->site, found);
    }
}

int64_t station_collect(struct worker *worker, struct station *station)
{
    if (!station->cloud->provider->collect || station->collecting)
        return NEVER;
    if (worker->engine.now.mono < station->collect_at)
        return station->collect_at;
    struct collection *collection = xcalloc(1, sizeof *collection);
    collection->trip = (struct trip){.run = run_collect, .finish = finish_collect};
    collection->station = station;
    station->collecting = true;
    crew_send(station->crew, &collection->trip);
    return NEVER;
}

void station_acknowledge(struct worker *worker, struct station *station)
{
    struct collection *collection = station->collected;

    if (!collection)
        return;
    json_each_item (found, worker->seats[collection->shard].epoch == collection->epoch ? collection->found : NULL) {
        if (is_ours(worker, found))
            station->cloud->provider->acknowledge(station->cloud, json_get_text(found, "ticket"));
    }
    end_collection(collection);
}
