/* The life cycle. The engine does no I/O and reads no clock: its caller sets engine->now, hands it one input, and is
 * told the effects. Effects on the log must be committed together, in order, before any call begun with them is sent.
 * If they are not committed, the shard must be freed and loaded again. One thread makes all these calls. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/random.h"
#include "providers/provider.h"
#include "schemas/event.h"
#include "schemas/request.h"
#include "worker/engine/order.h"

#define NEVER INT64_MAX

struct shard;

struct moment {
    int64_t wall; /* Stored and published times. */
    int64_t mono; /* This worker's own waits. */
};

/* A cloud as the engine sees it. */
struct site {
    const struct cloud *cloud;
    char *account;                  /* What its check last reported; NULL before that. */
    int64_t machines[STATUS_COUNT]; /* In this worker's shards. */
    int64_t unfinished;             /* Provisions and tasks under way, and the size of their records. */
    int64_t unfinished_bytes;
};

/* The part of a job that its caller schedules. Times are on the monotonic clock. */
struct job_slot {
    struct shard *shard;
    struct site *site; /* NULL if the job has no cloud here. */
    enum action want;  /* From want_at on, pass the job to engine_begin_call when there is room for this call. */
    int64_t want_at;
    int64_t wake_at; /* At this time, pass it to engine_wake. */
    bool told;       /* engine_blocked has nothing more to say. */

    /* The caller's own; zeroed at first. */
    struct job_slot *prev;
    struct job_slot *next;
    uint32_t timer;
    uint8_t lane;
};

struct event {
    const char *subject;
    const char *reply_to;    /* May be NULL, */
    const char *traceparent; /* as may this. */
    const json_t *body;
    int64_t age_ms; /* On deployed: how long ago the request was accepted. */
};

/* Everything passed is borrowed for the call. None of these may call back into the engine. */
struct effects {
    void (*save)(void *context, int shard, const char *key, const char *record, size_t size); /* NULL removes it. */
    void (*publish)(void *context, int shard, const struct event *event);
    void (*show)(void *context, int shard, const char *subject, const json_t *snapshot); /* NULL removes it. */
    void (*send)(void *context, int shard, int to_shard, const json_t *message);         /* For engine_message. */
    void (*schedule)(void *context, struct job_slot *job);                               /* Its times have changed. */
    void (*forget)(void *context, struct job_slot *job);                                 /* It is about to be freed. */
    /* A record is held or, with a NULL key, a message is dropped. */
    void (*report)(void *context, const char *key, const char *problem);
};

struct engine {
    const struct effects *effects;
    void *context;
    struct moment now;
    struct prng prng;

    const char *pool_id;
    const char *worker;
    int shard_count;
    int32_t (*partition_of)(const char *key, int32_t partitions);
    struct site *sites;
    size_t site_count;
    const char *default_cloud; /* May be NULL. */
    const json_t *reply_topics;
    int64_t remember_ms;
    int64_t max_job_bytes;

    int64_t held_jobs; /* The engine keeps these two. */
    int64_t parsed_jobs;
};

/* A shard is loaded with the records of its log, in order, and then resumed. Only then does it take other inputs. */
struct shard *shard_new(struct engine *engine, int number);
void shard_load(struct shard *shard, const char *key, const char *record, size_t size); /* NULL is a tombstone. */
void shard_resume(struct shard *shard);
void shard_free(struct shard *shard);
int shard_number(const struct shard *shard);

struct arrival {
    const json_t *request; /* From request_read, with an id. */
    const json_t *origin;
    const char *traceparent; /* May be NULL. */
};

int engine_home(const struct engine *engine, const json_t *request);
/* Takes a request at its home. Returns -1 if it proved invalid there: it has been rejected, and err says why. */
int engine_request(struct shard *shard, const struct arrival *arrival, struct error *err);
/* Rejects, at any shard, a request that could not be read. */
void engine_reject(struct shard *shard, const struct arrival *arrival, const struct error *err);
void engine_message(struct shard *shard, const json_t *message);

void engine_wake(struct job_slot *slot);
/* There is room for the call that the job wants. Returns false if it wants it no longer. Otherwise the job stays alive,
 * and wants nothing, until engine_end_call or the end of its shard; and the caller clears the order in the end. */
bool engine_begin_call(struct job_slot *slot, struct order *order);
void engine_end_call(struct job_slot *slot, const struct order *order, const struct outcome *outcome);
/* The job wants a call, but its cloud is paused for this reason. */
void engine_blocked(struct job_slot *slot, const struct error *why);

/* Records who the cloud takes us for. If that is news, returns true, and each shard must be reviewed. */
bool site_set_account(struct site *site, const char *account);
void shard_review(struct shard *shard, const struct site *site);

/* One listing of a cloud. */
struct sweep {
    struct site *site;
    int64_t began_at; /* On the wall clock. */
    int64_t removals_left;
    bool report_only;
};

/* instances is every one that the listing had for this shard, in the form that a provider's list gives. */
void shard_sweep(struct shard *shard, struct sweep *sweep, const json_t *instances);
/* The shard that a marker names; 0 if it names none. */
int engine_shard_marked(const struct engine *engine, const json_t *marker);
/* Sends facts that a provider's collect found to their home, by way of any shard. */
void engine_post_facts(struct shard *shard, const struct site *site, const json_t *found);
