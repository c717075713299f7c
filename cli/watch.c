#include <stdio.h>

#include "cli/client.h"

enum { SUBJECT_WIDTH = 24 };

static const struct flag watch_flags[] = {
    {"from-beginning", .help = "Start with every event that is still kept"},
    {0},
};

static int watch(const struct args *args, struct drover *pool, void *context)
{
    const struct scope *scope = context;
    const struct drover_event *event;
    int result = drover_watch(pool, args_has(args, "from-beginning"));

    if (result == 0)
        cli_say("watching for events; Ctrl-C stops");
    while (result >= 0 && (result = drover_next(pool, -1, &event)) > 0) {
        if (!client_in_scope(scope, event))
            continue;
        describe_print(event, args_has(args, "json"), SUBJECT_WIDTH);
        if (fflush(stdout) != 0)
            return EXIT_ENDED_BADLY;
    }
    return client_fail(pool, result);
}

static int run(const struct args *args)
{
    struct scope scope = client_scope(args);

    return client_run(args, watch, &scope);
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Show events as they come",
    .operands = "[ENV[/MACHINE]]",
    .most = 1,
    .details = "One machine's events are in order; different machines' are not.\n",
    .flags = {watch_flags, json_flags, pool_flags},
    .run = run,
};
