#include "cli/client.h"

static const struct flag adopt_flags[] = {
    {"controller", "ID", .help = "The new controller; required"},
    {0},
};

static int run(const struct args *args)
{
    json_auto_t *fields = request_flags_for_env(args, "adopt");
    return request_flags_send_one(args, fields, false);
}

const struct command adopt_command = {
    .name = "adopt",
    .summary = "Retag every machine of an environment with a new controller",
    .operands = "ENV",
    .least = 1,
    .most = 1,
    .flags = {adopt_flags, sender_flags, deadline_flags, wait_flags, timeout_flags, json_flags, pool_flags},
    .run = run,
};
