/* In place of worker/journal: it keeps the promises of journal.h and no others. */
#include <stdlib.h>
#include <utlist.h>

#include "tests/simulation/ledger.h"
#include "tests/simulation/log.h"

enum { HANDOVER_MS = 200, NOTICE_MS = 300 };

struct entry {
    enum { ENTRY_RECORD, ENTRY_EVENT, ENTRY_SNAPSHOT, ENTRY_LETTER } kind;
    int shard;
    int to_shard;
    char *key;
    char *text;
    json_t *body;
    json_t *origin;
    struct entry *prev;
    struct entry *next;
};

struct claim {
    enum { UNCLAIMED, RESTORING, SERVING } state;
    int generation;
    size_t offset;
    int64_t ready_at;
    int64_t leave_at; /* 0 unless it is to be handed over, or has been lost. */
};

struct journal {
    struct node *node;
    const struct journal_listener *listener;
    void *context;
    struct claim claims[SHARDS];
    struct entry *batch;
    size_t batch_size;
    size_t batch_limit;
};

int journal_open(const struct journal_options *options, struct journal **out, struct error *err)
{
    (void)err;
    *out = xcalloc(1, sizeof **out);
    **out = (struct journal){node_running, options->listener, options->context, .batch_limit = one_in(4) ? 2 : 1000};
    return 0;
}

static void discard(struct journal *journal, struct entry *entry)
{
    DL_DELETE(journal->batch, entry);
    journal->batch_size--;
    free(entry->key);
    free(entry->text);
    json_decref(entry->body);
    json_decref(entry->origin);
    free(entry);
}

static void drop(struct journal *journal, int shard)
{
    struct entry *entry;
    struct entry *next;

    if (journal->claims[shard].state == UNCLAIMED)
        return;
    trace("drops shard %d", shard);
    journal->claims[shard] = (struct claim){0};
    DL_FOREACH_SAFE (journal->batch, entry, next) {
        if (entry->shard == shard)
            discard(journal, entry);
    }
    journal->listener->dropped(journal->context, shard);
    node_wake(journal->node, between(1, 50));
}

static void drop_all(struct journal *journal)
{
    for (int shard = 0; shard < SHARDS; shard++)
        drop(journal, shard);
}

void journal_close(struct journal *journal)
{
    drop_all(journal);
    free(journal);
}

static bool is_lost(const struct journal *journal, int shard)
{
    return journal->claims[shard].state != UNCLAIMED &&
           journal->claims[shard].generation != partitions[shard].generation;
}

static bool has_written(const struct journal *journal, int shard)
{
    for (const struct entry *entry = journal->batch; entry; entry = entry->next) {
        if (entry->shard == shard)
            return true;
    }
    return false;
}

/* A worker that has lost a shard goes on for a while before it hears of that. */
static void follow_group(struct journal *journal, int shard)
{
    struct claim *claim = &journal->claims[shard];
    const struct partition *partition = &partitions[shard];
    bool lost = is_lost(journal, shard);
    bool leaving = partition->owner == journal->node && partition->heir;

    /* As in the real journal, a shard that has begun to leave never stays, even if the group hands it straight back. */
    if (!lost && !leaving && !claim->leave_at)
        return;
    if (!claim->leave_at)
        claim->leave_at = world.story.now + (lost ? between(0, NOTICE_MS) : HANDOVER_MS);
    bool idle = !lost && !has_written(journal, shard) && journal->listener->is_idle(journal->context, shard);
    if (!idle && world.story.now < claim->leave_at) {
        node_wake(journal->node, claim->leave_at - world.story.now);
        return;
    }
    drop(journal, shard);
    claim->leave_at = 0;
    if (leaving)
        group_assign(shard, partition->heir);
    else
        node_wake(journal->node, 0);
}

static void restore(struct journal *journal, int shard)
{
    struct claim *claim = &journal->claims[shard];
    const struct partition *partition = &partitions[shard];

    if (claim->state == UNCLAIMED && partition->owner == journal->node) {
        *claim = (struct claim){RESTORING, partition->generation, partition->offset,
                                .ready_at = world.story.now + (one_in(4) ? between(1, 100) : 0)};
        journal->listener->restoring(journal->context, shard);
        for (size_t i = 0; i < partition->record_count; i++) {
            const char *value = partition->records[i].value;

            journal->listener->restored_record(journal->context, shard, partition->records[i].key, value,
                                               value ? strlen(value) : 0);
        }
    }
    if (claim->state == RESTORING && world.story.now < claim->ready_at) {
        node_wake(journal->node, claim->ready_at - world.story.now);
    } else if (claim->state == RESTORING) {
        trace("serves shard %d", shard);
        claim->state = SERVING;
        journal->listener->serving(journal->context, shard);
    }
}

/* Returns whether more are waiting. */
static bool read_letters(struct journal *journal, int shard)
{
    struct claim *claim = &journal->claims[shard];
    const struct partition *partition = &partitions[shard];

    if (claim->state != SERVING || journal_is_leaving(journal, shard))
        return false;
    if (world.story.now < partition->slow_until) {
        node_wake(journal->node, partition->slow_until - world.story.now);
        return false;
    }
    while (claim->offset < partition->letter_count && !journal_batch_is_full(journal)) {
        const struct letter *letter = &partition->letters[claim->offset++];
        struct incoming incoming = {.record = {.value = letter->text, .size = letter->text ? strlen(letter->text) : 0},
                                    .origin = letter->origin};

        if (letter->message)
            journal->listener->message(journal->context, shard, letter->message);
        else
            journal->listener->request(journal->context, shard, &incoming);
    }
    return claim->offset < partition->letter_count;
}

int journal_serve(struct journal *journal, struct error *err)
{
    bool more = false;

    (void)err;
    for (int shard = 0; shard < SHARDS; shard++) {
        follow_group(journal, shard);
        restore(journal, shard);
        more = read_letters(journal, shard) || more;
    }
    return more;
}

static void apply(const struct entry *entry)
{
    switch (entry->kind) {
    case ENTRY_RECORD:
        log_save(entry->shard, entry->key, entry->text);
        ledger_record(entry->key, entry->text);
        break;
    case ENTRY_EVENT:
        ledger_event(entry->key, entry->body);
        break;
    case ENTRY_SNAPSHOT:
        ledger_snapshot(entry->key, entry->body);
        break;
    case ENTRY_LETTER:
        trace("sends %s to shard %d", json_get_text_or(entry->body, "kind", "a request"), entry->to_shard);
        log_post(entry->to_shard,
                 (struct letter){xstrdup(entry->text), json_incref(entry->origin), json_incref(entry->body)});
        break;
    }
}

static void write_batch(struct journal *journal)
{
    while (journal->batch) {
        apply(journal->batch);
        discard(journal, journal->batch);
    }
    for (int shard = 0; shard < SHARDS; shard++) {
        if (journal->claims[shard].state == SERVING && journal->claims[shard].offset > partitions[shard].offset)
            partitions[shard].offset = journal->claims[shard].offset;
    }
}

static bool has_news(const struct journal *journal, int shard)
{
    const struct claim *claim = &journal->claims[shard];

    return has_written(journal, shard) || (claim->state == SERVING && claim->offset > partitions[shard].offset);
}

/* Returns whether there is anything left to commit. */
static bool fence(struct journal *journal)
{
    bool left = false;

    for (int shard = 0; shard < SHARDS; shard++) {
        if (!has_news(journal, shard))
            continue;
        if (is_lost(journal, shard) && world.sabotage != WITHOUT_FENCING) {
            saw(FENCED_COMMIT);
            drop(journal, shard);
        } else if (strikes(ABORTED_BATCH)) {
            drop(journal, shard);
        } else {
            left = true;
        }
    }
    return left;
}

bool journal_commit(struct journal *journal)
{
    if (world.sabotage == WITHOUT_COMMIT_FIRST) {
        calls_release(journal->node->worker);
        node_send_calls_now(journal->node);
    }
    bool writes = fence(journal) && node_survives();
    bool unknown = writes && strikes(UNKNOWN_COMMIT);

    if (writes && (!unknown || one_in(2)))
        write_batch(journal);
    if (unknown || journal->node->dying || (writes && !node_survives()))
        drop_all(journal);
    if (writes && strikes(REBALANCE)) {
        struct node *heir = &nodes[between(0, MOST_NODES - 1)];

        if (node_is_awake(heir))
            group_move((int)between(0, SHARDS - 1), heir);
    }
    return writes;
}

bool journal_batch_is_full(const struct journal *journal)
{
    return journal->batch_size >= journal->batch_limit;
}

void journal_wind_down(struct journal *journal)
{
    drop_all(journal);
}

bool journal_is_leaving(const struct journal *journal, int shard)
{
    return journal->claims[shard].leave_at && !is_lost(journal, shard);
}

struct shard_counts journal_count_shards(const struct journal *journal)
{
    struct shard_counts counts = {0};

    for (int shard = 0; shard < SHARDS; shard++) {
        counts.restoring += journal->claims[shard].state == RESTORING;
        counts.serving += journal->claims[shard].state == SERVING;
    }
    return counts;
}

bool journal_is_connected(const struct journal *journal)
{
    return node_is_awake(journal->node);
}

static struct entry *add(struct journal *journal, int kind, int shard, const char *key, const json_t *body)
{
    struct entry *entry = xmalloc(sizeof *entry);

    if (journal->claims[shard].state != SERVING)
        breach("fencing", "a write to shard %d, which is not being served", shard);
    node_survives();
    *entry = (struct entry){kind, shard, .key = xstrdup(key), .body = json_share(body)};
    DL_APPEND(journal->batch, entry);
    journal->batch_size++;
    return entry;
}

void journal_save(struct journal *journal, int shard, const char *key, const char *value, size_t size)
{
    add(journal, ENTRY_RECORD, shard, key, NULL)->text = value ? xmemdup(value, size) : NULL;
}

void journal_publish(struct journal *journal, int shard, const char *subject, const json_t *event,
                     const char *traceparent, const char *reply_to)
{
    (void)traceparent;
    (void)reply_to;
    add(journal, ENTRY_EVENT, shard, subject, event);
}

void journal_show(struct journal *journal, int shard, const char *subject, const json_t *snapshot)
{
    add(journal, ENTRY_SNAPSHOT, shard, subject, snapshot);
}

void journal_send(struct journal *journal, int shard, int to_shard, const json_t *message)
{
    add(journal, ENTRY_LETTER, shard, NULL, message)->to_shard = to_shard;
}

void journal_forward(struct journal *journal, int shard, int to_shard, const struct incoming *incoming)
{
    struct entry *entry = add(journal, ENTRY_LETTER, shard, NULL, NULL);

    entry->to_shard = to_shard;
    entry->text = xmemdup(incoming->record.value, incoming->record.size);
    entry->origin = json_incref(incoming->origin);
    saw(FORWARDED);
}

void journal_dead_letter(struct journal *journal, int shard, const struct incoming *incoming, const struct error *why)
{
    (void)journal;
    trace("shard %d has a dead letter of %zu bytes: %s", shard, incoming->record.size, why->message);
}
