#include "cli/client.h"
#include "common/json.h"

static const struct flag inspect_flags[] = {
    {"env", "ENV", .help = "The environment of the instances or the machine; default \"default\"", .letter = 'e'},
    {"machine", "NAME", .help = "Only this machine's instance or subnets"},
    {"controller", "ID", .help = "Only this controller's instances"},
    {0},
};

static int run(const struct args *args)
{
    json_auto_t *fields = json_pack("{s:s, s:o}", "op", "inspect", "what", json_text(args->operands[0]));
    json_auto_t *ids = json_array();

    for (char **id = args->operands + 1; *id; id++)
        json_array_append_new(ids, json_text(*id));
    if (json_array_size(ids) > 0)
        json_put(fields, "ids", ids);
    return request_flags_send_one(args, fields, true);
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "Ask a cloud what it has",
    .operands = "WHAT [ID...]",
    .least = 1,
    .most = ANY_NUMBER,
    .details = "WHAT is capabilities, architectures, zones, spaces, subnets, domains, instances or controllers.\n"
               "IDs narrow the answer, and those that are not found are listed as missing. Always waits.\n",
    .flags = {inspect_flags, sender_flags, call_flags, deadline_flags, timeout_flags, json_flags, pool_flags},
    .run = run,
};
