/* Reading a shard's state, up to this worker's own claim. Neither a watermark nor the end of the partition would do: an
 * open transaction hides committed records behind it. */
#include <string.h>

#include "common/json.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"
#include "worker/journal/internal.h"

enum { SLICE_RECORDS = 5000 };

int restorer_open(struct journal *journal, struct error *err)
{
    /* clang-format off */
    const char *const tuning[] = {
        "fetch.wait.max.ms", "10",
        "fetch.error.backoff.ms", "50",
        "queued.max.messages.kbytes", "65536",
        "queued.min.messages", "1000000",
        "fetch.max.bytes", "8388608",
        NULL,
    };
    const char *const fixed[] = {
        "group.id", journal->options.kafka->prefix,
        "enable.auto.commit", "false",
        "enable.auto.offset.store", "false",
        "enable.partition.eof", "true",
        "isolation.level", "read_committed",
        "auto.offset.reset", "earliest",
        NULL,
    };
    /* clang-format on */

    journal->restorer = consumer_open(journal, kafka_conf_new(journal->options.kafka, tuning, fixed, err), err);
    return journal->restorer ? 0 : -1;
}

void restore_start(struct journal *journal, int shard)
{
    journal->leases[shard].state = LEASE_RESTORING;
    journal->options.listener->restoring(journal->options.context, shard);
    /* Compaction leaves the log's start at 0, and a real offset saves asking for it. */
    consumer_assign(journal->restorer, journal->topics[TOPIC_STATE], shard, 0);
}

static void meet_claim(struct journal *journal, int shard, const rd_kafka_message_t *message)
{
    struct lease *lease = &journal->leases[shard];
    json_auto_t *claim = message->payload ? json_loadb(message->payload, message->len, 0, NULL) : NULL;

    if (!text_equal(json_get_text(claim, "nonce"), lease->nonce))
        return;
    consumer_unassign(journal->restorer, journal->topics[TOPIC_STATE], shard);
    lease->state = LEASE_SERVING;
    journal->options.listener->serving(journal->options.context, shard);
    requests_assign(journal, shard);
}

static void restore_record(struct journal *journal, const rd_kafka_message_t *message)
{
    int shard = message->partition;
    struct lease *lease = &journal->leases[shard];

    if (lease->state != LEASE_RESTORING || !message->key)
        return;
    auto_free char *key = xmemdup(message->key, message->key_len);
    if (text_equal(key, CLAIM_KEY))
        meet_claim(journal, shard, message);
    else if (text_equal(key, OFFSETS_KEY))
        cursors_load(lease, shard, message->payload, message->len);
    else if (!text_starts(key, POOL_KEY_PREFIX))
        journal->options.listener->restored_record(journal->options.context, shard, key, message->payload,
                                                   message->len);
}

static void take(struct journal *journal, const rd_kafka_message_t *message)
{
    bool has_place = message->rkt && message->partition >= 0;

    if (has_place && !text_equal(rd_kafka_topic_name(message->rkt), journal->topics[TOPIC_STATE]))
        landmark_take(journal, message);
    else if (!message->err)
        restore_record(journal, message);
    else if (message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        log_warn("restoring: %s", rd_kafka_message_errstr(message));
}

bool restore_serve(struct journal *journal)
{
    for (int i = 0; i < SLICE_RECORDS; i++) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(journal->restorer, 0);

        if (!message)
            return false;
        take(journal, message);
        rd_kafka_message_destroy(message);
    }
    return true;
}
