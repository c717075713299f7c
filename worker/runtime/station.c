/* Sharing a cloud's threads and rate tokens among the jobs that are due for a call. */
#include <utlist.h>

#include "providers/shared/rate.h"
#include "worker/runtime/perform.h"
#include "worker/runtime/runtime.h"

/* A plan goes stale while its create waits, so planning keeps only this far ahead, in multiples of max_calls. */
enum { PLANS_AHEAD = 4 };

struct station *station_of(const struct worker *worker, const struct site *site)
{
    return &worker->stations[site - worker->engine.sites];
}

void lane_leave(struct station *station, struct job_slot *job)
{
    if (job->lane == ACTION_NONE)
        return;
    DL_DELETE(station->lanes[job->lane].jobs, job);
    station->lanes[job->lane].waiting--;
    job->lane = ACTION_NONE;
}

void lane_join(struct station *station, struct job_slot *job, int lane)
{
    if (job->lane == lane)
        return;
    lane_leave(station, job);
    DL_APPEND(station->lanes[lane].jobs, job);
    station->lanes[lane].waiting++;
    job->lane = (uint8_t)lane;
}

static int64_t quarters(const struct station *station, int count)
{
    int64_t threads = station->cloud->max_calls * count / 4;

    return threads > 0 ? threads : 1;
}

/* No kind of call can take every thread, so none starves behind another that is slow. */
static bool has_thread(const struct station *station, enum action action)
{
    const struct lane *lanes = station->lanes;
    int64_t most = station->cloud->max_calls;

    if (station->calls >= most || lanes[action].calls >= quarters(station, action == ACTION_POLL ? 2 : 3))
        return false;
    if (action != ACTION_POLL && most > 1 && station->calls - lanes[ACTION_POLL].calls >= most - 1)
        return false;
    return action != ACTION_PLAN ||
           lanes[ACTION_CREATE].waiting + (size_t)lanes[ACTION_PLAN].calls * station->plan_batch <
               (size_t)(most * PLANS_AHEAD + station->queue.room);
}

/* Only with all the threads that creates may have, so that one which hangs cannot hold up the queue. */
static bool can_queue(const struct station *station, enum action action)
{
    return action == ACTION_CREATE && station->lanes[action].calls == quarters(station, 3) &&
           station->queue.length < station->queue.room;
}

static void take_room(struct station *station, enum action action, int64_t now)
{
    if (has_thread(station, action)) {
        station->calls++;
        station->lanes[action].calls++;
    } else {
        station->queue.length++;
        station->queue.moved_at = now;
    }
}

void station_free_room(struct station *station, enum action action)
{
    if (action == ACTION_CREATE && station->queue.length > 0) {
        station->queue.length--;
    } else {
        station->calls--;
        station->lanes[action].calls--;
    }
}

static size_t batch_size(const struct station *station, enum action action)
{
    if (action == ACTION_POLL && station->cloud->provider->poll_batch)
        return station->cloud->provider->poll_batch;
    return action == ACTION_PLAN ? station->plan_batch : 1;
}

static bool serve_lane(struct worker *worker, struct station *station, enum action action)
{
    enum bucket bucket = action_bucket(action);
    int64_t now = worker->engine.now.mono;

    if (!station->lanes[action].waiting || !(has_thread(station, action) || can_queue(station, action)))
        return false;
    int64_t wait = bucket == BUCKET_COUNT ? 0 : rates_take(station->cloud->rates, bucket, now);
    if (wait > 0) {
        if (now + wait < station->token_at)
            station->token_at = now + wait;
        return false;
    }
    take_room(station, action, now);
    call_stage(worker, station, action, batch_size(station, action));
    return true;
}

/* Returns whether any are left to tell. */
static bool park_waiting_jobs(struct worker *worker, struct station *station)
{
    for (int lane = ACTION_NONE + 1; lane < ACTION_COUNT; lane++) {
        for (struct job_slot *job; (job = station->lanes[lane].jobs);) {
            if (journal_batch_is_full(worker->journal))
                return true;
            lane_join(station, job, LANE_PARKED);
            engine_blocked(job, &station->pause_cause);
        }
    }
    return false;
}

int64_t station_dispatch(struct worker *worker, struct station *station)
{
    enum { LANES = ACTION_COUNT - 1 };

    if (station->paused)
        return park_waiting_jobs(worker, station) ? worker->engine.now.mono : NEVER;
    if (!station->site->account)
        return NEVER;
    station->token_at = NEVER;
    for (int idle = 0; idle < LANES; station->turn = (station->turn + 1) % LANES) {
        if (journal_batch_is_full(worker->journal))
            return worker->engine.now.mono;
        idle = serve_lane(worker, station, ACTION_NONE + 1 + station->turn) ? 0 : idle + 1;
    }
    return station->token_at;
}
