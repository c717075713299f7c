#include "cli/client.h"

static const struct flag tag_flags[] = {
    {"tag", "KEY=VALUE", .help = "A label to set", .repeats = true},
    {"resource", "TYPE=ID", .help = "In place of machines: ec2=ID, or load-balancer=NAME or ARN"},
    {0},
};

static int run(const struct args *args)
{
    json_auto_t *fields = json_pack("{s:s}", "op", "tag");

    if (args->count > 0)
        return request_flags_send(args, "tag", true);
    return request_flags_send_one(args, fields, true);
}

const struct command tag_command = {
    .name = "tag",
    .summary = "Set tags on machines, or on another resource of a cloud",
    .operands = "[[ENV/]NAME...]",
    .most = ANY_NUMBER,
    .details = "Writes only the tags that are missing or differ, leaves the others, and always waits.\n",
    .flags = {tag_flags, naming_flags, sender_flags, uid_flags, call_flags, deadline_flags, timeout_flags, json_flags,
              pool_flags},
    .run = run,
};
