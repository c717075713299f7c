#include "worker/journal/batch.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "worker/journal/topics.h"

enum { FRAMING_BYTES = 1024, KEPT_BYTES = 8 << 20 };

bool batch_add(struct batch *batch, const struct batch_record *record, const char *const *headers)
{
    struct batch_entry entry = {
        .shard = record->shard,
        .topic = record->topic,
        .partition = record->partition,
        .has_key = record->key != NULL,
        .has_value = record->value != NULL,
        .key_size = (uint32_t)record->key_size,
        .size = (uint32_t)record->size,
        .at = batch->bytes.size,
    };

    buffer_add(&batch->bytes, record->key ? record->key : "", record->key_size);
    buffer_add(&batch->bytes, record->value ? record->value : "", record->size);
    for (; headers && *headers; headers += 2) {
        if (!headers[1])
            continue;
        buffer_add(&batch->bytes, headers[0], strlen(headers[0]) + 1);
        buffer_add(&batch->bytes, headers[1], strlen(headers[1]) + 1);
        entry.header_count++;
    }
    if (batch->bytes.size - entry.at > MOST_RECORD_BYTES - FRAMING_BYTES) {
        buffer_truncate(&batch->bytes, entry.at);
        return false;
    }
    if (batch->count == batch->capacity) {
        batch->capacity = batch->capacity * 2 + 64;
        batch->entries = xrealloc(batch->entries, batch->capacity * sizeof entry);
    }
    batch->entries[batch->count++] = entry;
    return true;
}

static size_t remove_matching(struct batch *batch, int shard, int topic)
{
    size_t before = batch->count;

    batch->count = 0;
    for (size_t i = 0; i < before; i++) {
        if (batch->entries[i].shard != shard && batch->entries[i].topic != topic)
            batch->entries[batch->count++] = batch->entries[i];
    }
    return before - batch->count;
}

size_t batch_remove_shard(struct batch *batch, int shard)
{
    return remove_matching(batch, shard, -1);
}

size_t batch_remove_topic(struct batch *batch, int topic)
{
    return remove_matching(batch, -1, topic);
}

void batch_clear(struct batch *batch)
{
    batch->count = 0;
    if (batch->bytes.capacity > KEPT_BYTES)
        buffer_free(&batch->bytes);
    else if (batch->bytes.size)
        buffer_truncate(&batch->bytes, 0);
}

void batch_free(struct batch *batch)
{
    free(batch->entries);
    buffer_free(&batch->bytes);
}
