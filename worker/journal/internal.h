/* What the journal's own files share. */
#pragma once

#include "worker/journal/batch.h"
#include "worker/journal/journal.h"

#define CLAIM_KEY "claim"
#define OFFSETS_KEY "offsets"

enum { DIGEST_SIZE = 17, NONCE_SIZE = 33 };

/* What a record of a request topic is known again by. */
struct landmark {
    int64_t next; /* The offset after it, or 0 for none. */
    int64_t timestamp;
    char digest[DIGEST_SIZE];
};

/* How far one partition of a request topic has been read. */
struct cursor {
    char *topic;
    int32_t partition;
    int64_t next;      /* 0 if nothing has been read. */
    int64_t timestamp; /* These two describe the record before next. */
    char digest[DIGEST_SIZE];
    int64_t clear; /* If beyond next: up to here there are only transaction markers and aborted records. */
    bool clear_moved;
    struct landmark landmark;      /* Up to this record, nothing was skipped. */
    struct landmark next_landmark; /* Takes its place once a look has found it. */
    bool looking;
    int64_t look_at; /* If nothing is read before then. */
    enum {
        CURSOR_IDLE,     /* Not assigned. */
        CURSOR_CHECKING, /* Assigned at the last record, to see that it is the same. */
        CURSOR_ASTRAY,   /* That offset is outside the log: assigned at the beginning, to see what is there. */
        CURSOR_READING,
    } mode;
};

/* This worker's hold on a shard. A new owner waits until the former one's transactions are decided, commits a claim,
 * and reads the log until it meets that claim. */
struct lease {
    enum { LEASE_NONE, LEASE_WAITING, LEASE_CLAIMING, LEASE_RESTORING, LEASE_SERVING } state;
    bool assigned;    /* By the group. */
    int64_t leave_by; /* If it is to be handed over, when at the latest; else 0. */
    uint64_t epoch;   /* Raised whenever it starts afresh. */
    char nonce[NONCE_SIZE];
    int64_t fence; /* The offset of PREFIX.requests that goes to the group until the cursor has a later one. */
    struct cursor *cursors;
    size_t cursor_count;
    bool cursors_moved;
};

struct request_topic {
    char *name;
    int partitions; /* As last seen. */
};

struct journal {
    struct journal_options options;
    struct lease *leases;
    struct batch batch;

    char **topics; /* Indexed as a batch_record's topic. */
    int topic_count;
    int64_t *broken_until;                /* For each topic of copies, likewise indexed. */
    struct request_topic *request_topics; /* PREFIX.requests is the first. */
    int request_topic_count;

    rd_kafka_t *member;
    rd_kafka_t *reader;
    rd_kafka_t *restorer;
    struct writer *writer;
    struct scout *scout;

    rd_kafka_topic_partition_list_t *revoked; /* The group awaits our answer about these. */
    bool joined;
    bool winding_down;
    bool closing;
};

/* Dead letters and replies are copies: where their topic is broken they are dropped, loudly, so that nothing else
 * waits. */
static inline bool topic_holds_copies(int topic)
{
    return topic >= TOPIC_DEAD_LETTER;
}

/* ownership.c */
int member_open(struct journal *journal, struct error *err);
void member_serve(struct journal *journal);
void member_close(struct journal *journal);
/* Hands over the shards whose time has come. Call it only with an empty batch. */
void leases_hand_over(struct journal *journal);
void leases_claim(struct journal *journal);
/* Memory may be ahead of the log, so each shard is dropped and taken afresh. */
void leases_restart(struct journal *journal);

/* consumer.c */
rd_kafka_t *consumer_open(struct journal *journal, rd_kafka_conf_t *conf, struct error *err);
void consumer_assign(rd_kafka_t *consumer, const char *topic, int32_t partition, int64_t offset);
void consumer_unassign(rd_kafka_t *consumer, const char *topic, int32_t partition);
void consumer_close(rd_kafka_t *consumer);

/* restore.c */
int restorer_open(struct journal *journal, struct error *err);
void restore_start(struct journal *journal, int shard);
bool restore_serve(struct journal *journal); /* Whether more is waiting. */

/* cursors.c */
struct cursor *cursor_find(struct lease *lease, const char *topic, int32_t partition);
struct cursor *cursor_add(struct lease *lease, const char *topic, int32_t partition); /* Moves the others. */
void cursor_pass(struct cursor *cursor, const rd_kafka_message_t *message);
int64_t cursor_position(const struct cursor *cursor); /* Nothing before it is unread. */
struct landmark cursor_last(const struct cursor *cursor);
bool landmark_is(const struct landmark *landmark, const rd_kafka_message_t *message);
void cursors_load(struct lease *lease, int shard, const char *record, size_t size);
void cursors_save(struct journal *journal, int shard);
void cursors_free(struct lease *lease);

/* requests.c */
int requests_open(struct journal *journal, struct error *err);
void requests_assign(struct journal *journal,
                     int shard); /* Whatever it should be reading and is not; checks the rest. */
/* Has the next commit record the markers that were passed, or their expiry would look like that of unread requests. */
void requests_note_markers(struct journal *journal, int shard);
void requests_unassign(struct journal *journal, int shard);
void requests_start_over(struct journal *journal, struct lease *lease, struct cursor *cursor);
bool requests_serve(struct journal *journal); /* Whether more is waiting. */

/* landmark.c */
void landmark_look(struct journal *journal, struct cursor *cursor); /* If it is time to. */
void landmark_stop_looking(struct journal *journal, struct cursor *cursor);
void landmark_take(struct journal *journal, const rd_kafka_message_t *message); /* From the restore reader. */

/* envelope.c */
void envelope_deliver(struct journal *journal, int shard, const rd_kafka_message_t *message);
