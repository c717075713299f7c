#include <stdio.h>

#include "cli/serve.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/shared/http.h"

static const struct flag check_flags[] = {
    {"offline", .help = "Check only the file: contact no broker and no cloud"},
    {0},
};

static void print_line(bool good, const char *what, const char *name, const char *detail)
{
    auto_buffer line = {0};

    text_add_printable(&line, detail);
    printf("%-6s %s %s: %s\n", good ? "ok" : "FAILED", what, name, buffer_text(&line));
    fflush(stdout);
}

static int check_pool(const struct kafka_settings *kafka, struct pool *pool)
{
    struct error err;

    if (pool_find(kafka, pool, &err) < 0) {
        print_line(false, "pool", kafka->prefix, err.message);
        return err.kind == ERR_CLOUD_DOWN ? EXIT_NO_ANSWER : EXIT_ENDED_BADLY;
    }
    auto_free char *detail = xasprintf("id %s, %d shards", pool->id, pool->shards);
    print_line(true, "pool", kafka->prefix, detail);
    return EXIT_DONE;
}

/* A passing fault is repeated under `short`, as a worker's call would be. */
static int probe(struct call *call, char **account)
{
    const struct cloud *cloud = call->cloud;
    int64_t give_up_ms = clock_mono_ms() + cloud->retry.brief.max_duration_ms;

    for (int64_t failures = 1;; failures++) {
        call->deadline_ms = clock_mono_ms() + cloud->call_timeout_ms;
        if (cloud->provider->check(call, account) == 0)
            return 0;
        if (call->error.kind != ERR_TRANSIENT || clock_mono_ms() >= give_up_ms)
            return -1;
        clock_sleep_ms(retry_pause_ms(&cloud->retry.brief, failures, 0));
    }
}

static bool check_cloud(struct cloud *cloud)
{
    struct call call = {.cloud = cloud, .http = http_new()};
    auto_free char *account = NULL;
    bool good = probe(&call, &account) == 0;
    auto_free char *detail = good ? xstrdup(account) : xasprintf("%s: %s", call.error.code, call.error.message);

    print_line(good, "cloud", cloud->name, detail);
    http_free(call.http);
    return good;
}

static int check(const struct args *args, struct configuration *config)
{
    struct pool pool = {.id = "0000000000000000"}; /* The clouds are checked even without one. */

    print_line(true, "file", cli_config_path(args), "valid");
    if (args_has(args, "offline"))
        return EXIT_DONE;
    int status = check_pool(&config->kafka, &pool);
    for (size_t i = 0; i < config->cloud_count; i++) {
        config->clouds[i].pool_id = pool.id;
        if (!check_cloud(&config->clouds[i]) && status == EXIT_DONE)
            status = EXIT_ENDED_BADLY;
        config->clouds[i].pool_id = NULL;
    }
    return status;
}

static int run(const struct args *args)
{
    struct configuration config;
    struct error err;
    int status = serve_load(args, NULL, &config, &err) < 0 ? cli_fail(&err) : check(args, &config);

    configuration_free(&config);
    return status;
}

const struct command check_command = {
    .name = "check",
    .summary = "Check a configuration, the topics and each cloud's credentials",
    .details = "It changes nothing. Exit status: 1 if a check failed, 2 for a bad file, 3 if no broker answered.\n",
    .flags = {check_flags, pool_flags},
    .run = run,
};
