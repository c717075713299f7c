/* Kafka as the only database: who owns which shard, what it has read, and one fenced transaction for each batch.
 * One thread makes all these calls. */
#pragma once

#include "schemas/request.h"
#include "worker/journal/pool.h"

struct journal;

/* A record of a request topic. */
struct incoming {
    struct request_record record;
    const void *key;
    size_t key_size;
    const char *traceparent; /* May be NULL. */
    json_t *origin;          /* Where its producer wrote it. */
};

/* What the journal tells its user, from within journal_serve, journal_commit and journal_close. */
struct journal_listener {
    void (*restoring)(void *context, int shard);
    void (*restored_record)(void *context, int shard, const char *key, const char *value, size_t size);
    void (*serving)(void *context, int shard);
    /* Ends what `restoring` began. Whatever was added for the shard and not yet committed may or may not be in the log.
     */
    void (*dropped)(void *context, int shard);
    /* Whether a shard that is to be handed over has no changing call in flight. */
    bool (*is_idle)(void *context, int shard);
    void (*request)(void *context, int shard, const struct incoming *incoming);
    void (*message)(void *context, int shard, const json_t *message);
};

struct journal_options {
    const struct kafka_settings *kafka;
    const struct pool *pool;
    const char *worker;
    int64_t session_timeout_ms;
    int64_t transaction_timeout_ms;
    bool alone;  /* For `drover dev` only: join no group, own every shard, and so have no fencing. */
    int wake_fd; /* An eventfd, written when there may be something to serve. */
    const struct journal_listener *listener;
    void *context;
};

int journal_open(const struct journal_options *options, struct journal **out, struct error *err);
/* Leaves the group, so that others take the shards over at once. */
void journal_close(struct journal *journal);

/* Serves the group, a slice of any restore, and as many requests as the batch has room for. Never waits for input.
 * Returns 1 if more is waiting, 0 if not, and -1 if this worker cannot go on. */
int journal_serve(struct journal *journal, struct error *err);
/* Afterwards the batch is empty, and all that it held for each shard that has not been dropped is committed. Returns
 * whether there was a transaction. */
bool journal_commit(struct journal *journal);
bool journal_batch_is_full(const struct journal *journal);

/* Takes no more shards or requests; each shard is dropped once it is idle, or after a short wait. */
void journal_wind_down(struct journal *journal);
/* A shard that is about to be handed over should start no call. */
bool journal_is_leaving(const struct journal *journal, int shard);

struct shard_counts {
    int claiming;
    int restoring;
    int serving;
};
struct shard_counts journal_count_shards(const struct journal *journal);
/* Whether it has joined the group and can write. */
bool journal_is_connected(const struct journal *journal);

/* These add to the batch, on behalf of a shard that is being served. A NULL value or snapshot removes the key. */
void journal_save(struct journal *journal, int shard, const char *key, const char *value, size_t size);
void journal_publish(struct journal *journal, int shard, const char *subject, const json_t *event,
                     const char *traceparent, const char *reply_to);
void journal_show(struct journal *journal, int shard, const char *subject, const json_t *snapshot);
void journal_send(struct journal *journal, int shard, int to_shard, const json_t *message);
void journal_forward(struct journal *journal, int shard, int to_shard, const struct incoming *incoming);
void journal_dead_letter(struct journal *journal, int shard, const struct incoming *incoming, const struct error *why);
