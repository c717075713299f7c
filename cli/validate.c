#include <stdio.h>

#include "cli/client.h"
#include "common/json.h"

struct tally {
    bool as_json;
    size_t valid;
};

static int take(void *context, json_t *request, struct error *err)
{
    struct tally *tally = context;
    auto_buffer understood = {0};
    auto_outbox trial = {0};

    json_write(&understood, request);
    /* What submit would refuse is not valid either. */
    if (outbox_add(&trial, request, err) < 0)
        return -1;
    if (tally->as_json)
        puts(understood.data);
    tally->valid++;
    return 0;
}

static int run(const struct args *args)
{
    struct tally tally = {.as_json = args_has(args, "json")};
    size_t faults = outbox_read_files(args, take, &tally);

    if (!faults && !tally.valid) {
        cli_say("there are no requests to check");
        return EXIT_BAD_INPUT;
    }
    if (faults)
        cli_say("%zu valid, %zu invalid", tally.valid, faults);
    else if (!tally.as_json)
        printf("%zu %s valid\n", tally.valid, tally.valid == 1 ? "request is" : "requests are");
    return faults ? EXIT_BAD_INPUT : EXIT_DONE;
}

const struct command validate_command = {
    .name = "validate",
    .summary = "Check files of requests, offline",
    .operands = "FILE...",
    .least = 1,
    .most = ANY_NUMBER,
    .details = "Takes the same files as submit. With --json, prints each request as it was understood.\n"
               "Only a worker can check clouds, images and options: see `drover precheck`.\n",
    .flags = {json_flags},
    .run = run,
};
