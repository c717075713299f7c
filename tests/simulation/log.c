#include "tests/simulation/log.h"

#include <stdlib.h>

struct partition partitions[SHARDS];

void log_post(int shard, struct letter letter)
{
    struct partition *partition = &partitions[shard];

    partition->letters = xrealloc(partition->letters, (partition->letter_count + 1) * sizeof letter);
    partition->letters[partition->letter_count++] = letter;
    if (strikes(SLOW_SHARD))
        partition->slow_until = world.story.now + between(100, 1500);
    node_wake(partition->owner, between(1, 10));
}

static bool is_superseded(const struct partition *partition, size_t i)
{
    for (size_t later = i + 1; later < partition->record_count; later++) {
        if (text_equal(partition->records[later].key, partition->records[i].key))
            return true;
    }
    return false;
}

void log_compact(struct partition *partition, size_t up_to)
{
    size_t kept = 0;

    for (size_t i = 0; i < partition->record_count; i++) {
        struct state_record record = partition->records[i];

        if (i >= up_to || (record.value && !is_superseded(partition, i))) {
            partition->records[kept++] = record;
            continue;
        }
        free(record.key);
        free(record.value);
    }
    partition->record_count = kept;
}

void log_save(int shard, const char *key, const char *value)
{
    struct partition *partition = &partitions[shard];

    partition->records = xrealloc(partition->records, (partition->record_count + 1) * sizeof *partition->records);
    partition->records[partition->record_count++] = (struct state_record){xstrdup(key), xstrdup(value)};
    if (one_in(8)) {
        log_compact(partition, (size_t)between(0, (int64_t)partition->record_count));
        saw(COMPACTION);
    }
}

const char *log_find(const char *key)
{
    for (const struct partition *partition = partitions; partition < partitions + SHARDS; partition++) {
        for (size_t i = partition->record_count; i-- > 0;) {
            if (text_equal(partition->records[i].key, key))
                return partition->records[i].value;
        }
    }
    return NULL;
}

void log_clear(void)
{
    for (struct partition *partition = partitions; partition < partitions + SHARDS; partition++) {
        for (size_t i = 0; i < partition->letter_count; i++) {
            free(partition->letters[i].text);
            json_decref(partition->letters[i].origin);
            json_decref(partition->letters[i].message);
        }
        for (size_t i = 0; i < partition->record_count; i++) {
            free(partition->records[i].key);
            free(partition->records[i].value);
        }
        free(partition->letters);
        free(partition->records);
        *partition = (struct partition){0};
    }
}

void group_assign(int shard, struct node *node)
{
    struct partition *partition = &partitions[shard];

    partition->owner = node;
    partition->heir = NULL;
    partition->generation++;
    node_wake(node, between(1, 30));
}

void group_move(int shard, struct node *node)
{
    struct partition *partition = &partitions[shard];

    if (!partition->owner) {
        group_assign(shard, node);
        return;
    }
    partition->heir = node == partition->owner ? NULL : node;
    node_wake(partition->owner, 1);
}

void group_balance(void)
{
    struct node *members[MOST_NODES];
    int count = 0;

    for (struct node *node = nodes; node < nodes + MOST_NODES; node++) {
        if (node_is_awake(node))
            members[count++] = node;
    }
    for (int shard = 0; count && shard < SHARDS; shard++)
        group_move(shard, members[shard % count]);
}

static void expire_sessions(void *argument, bool happens)
{
    (void)argument;
    if (!happens)
        return;
    for (int shard = 0; shard < SHARDS; shard++) {
        if (partitions[shard].owner && !node_is_awake(partitions[shard].owner))
            group_assign(shard, NULL);
    }
    group_balance();
}

void group_miss(struct node *node)
{
    world_later(SESSION_MS, expire_sessions, node);
}
