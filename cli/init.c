#include <stdio.h>

#include "cli/cli.h"
#include "common/memory.h"
#include "worker/journal/pool.h"

static const struct flag init_flags[] = {
    {"partitions", "N", .help = "Shards, and so the most workers that can be busy; fixed for good (default 32)"},
    {"replication-factor", "N", .help = "Copies of each partition (default 3, or as many as there are brokers)"},
    {"status-retention", "DURATION", .help = "How long events are kept (default: for ever)"},
    {0},
};

static int read_plan(const struct args *args, struct topic_plan *plan, struct error *err)
{
    int64_t partitions = 0;
    int64_t replication = 0;

    if (args_count(args, "partitions", 1, 4096, &partitions, err) < 0 ||
        args_count(args, "replication-factor", 1, 100, &replication, err) < 0 ||
        args_duration(args, "status-retention", &plan->status_retention_ms, err) < 0)
        return -1;
    if (args_has(args, "status-retention") && !plan->status_retention_ms)
        return error_invalid(err, "--status-retention must be longer than 0");
    plan->partitions = (int)partitions;
    plan->replication_factor = (int)replication;
    return 0;
}

static int init(const struct args *args, struct kafka_settings *kafka, struct error *err)
{
    struct topic_plan plan = {0};
    bool created[TOPIC_COUNT] = {false};
    struct pool pool;

    if (cli_load_kafka(args, kafka, err) < 0 || read_plan(args, &plan, err) < 0 ||
        pool_init(kafka, &plan, created, &pool, err) < 0)
        return -1;
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++) {
        auto_free char *name = topic_name(kafka, topic);

        printf("%s %s\n", created[topic] ? "created" : "checked", name);
    }
    printf("pool %s is ready: id %s, %d shards\n", kafka->prefix, pool.id, pool.shards);
    return 0;
}

static int run(const struct args *args)
{
    struct kafka_settings kafka = {0};
    struct error err;
    int status = init(args, &kafka, &err) < 0 ? cli_fail(&err) : EXIT_DONE;

    settings_free(kafka_setting_rows, &kafka);
    return status;
}

const struct command init_command = {
    .name = "init",
    .summary = "Create the pool's topics, or check existing ones",
    .details = "It is safe to repeat, and never alters a topic that exists.\n",
    .flags = {init_flags, pool_flags},
    .run = run,
};
