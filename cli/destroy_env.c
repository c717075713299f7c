#include <stdio.h>
#include <unistd.h>

#include "cli/client.h"
#include "common/memory.h"
#include "common/text.h"

static const struct flag confirming_flags[] = {
    {"yes", .help = "Do not ask; required without a terminal", .letter = 'y'},
    {0},
};

/* Asks for the name rather than a yes, which fingers type before the eyes have read which environment it is. */
static int confirm(const char *env)
{
    auto_free char *answer = NULL;
    size_t size = 0;

    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        cli_say("there is no terminal to ask on; give --yes to destroy every machine of \"%s\"", env);
        return EXIT_BAD_INPUT;
    }
    fprintf(stderr, "This destroys every machine of \"%s\", on every cloud, and cannot be undone.\n", env);
    fputs("Type the environment's name to go on: ", stderr);
    if (getline(&answer, &size, stdin) < 0)
        fputc('\n', stderr);
    else if (text_equal(text_trim(answer), env))
        return EXIT_DONE;
    cli_say("not confirmed; nothing was sent");
    return EXIT_ENDED_BADLY;
}

static int run(const struct args *args)
{
    json_auto_t *fields = request_flags_for_env(args, "destroy-env");
    auto_outbox outbox = {0};
    struct error err;

    if (request_flags_add(args, fields, &outbox, &err) < 0)
        return cli_fail(&err);
    int status = args_has(args, "yes") ? EXIT_DONE : confirm(args->operands[0]);
    return status == EXIT_DONE ? send_outbox(args, &outbox, false) : status;
}

const struct command destroy_env_command = {
    .name = "destroy-env",
    .summary = "Destroy every machine of an environment",
    .operands = "ENV",
    .least = 1,
    .most = 1,
    .details = "Asks you to type the environment's name first, unless --yes is given.\n",
    .flags = {confirming_flags, force_flags, sender_flags, deadline_flags, wait_flags, timeout_flags, json_flags,
              pool_flags},
    .run = run,
};
