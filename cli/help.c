#include <stdio.h>

#include "cli/cli.h"
#include "common/buffer.h"

void help_print_overview(const struct command *const *commands)
{
    printf("Usage: drover COMMAND [FLAGS] [ARGUMENTS]\n\nTurns Kafka messages into machines.\n\nCommands:\n");
    for (; *commands; commands++)
        printf("  %-12s %s\n", (*commands)->name, (*commands)->summary);
    printf("\nTry it with no broker or account:  drover dev -- drover provision web-1 --wait\n"
           "`drover COMMAND --help` describes a command; `drover --version` gives the version.\n"
           "Exit status: 0 done, 1 a request ended badly, 2 bad usage or input, 3 no broker or no answer in time.\n");
}

static void print_flag(const struct flag *flag)
{
    auto_buffer form = {0};

    if (flag->letter)
        buffer_printf(&form, "-%c, ", flag->letter);
    buffer_printf(&form, "--%s %s", flag->name, flag->value ? flag->value : "");
    printf("  %-27s %s%s\n", form.data, flag->help, flag->repeats ? " (repeatable)" : "");
}

void help_print_command(const struct command *command)
{
    printf("Usage: drover %s [FLAGS]%s%s\n\n%s.\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    if (command->details)
        printf("\n%s", command->details);
    printf("\nFlags:\n");
    for (size_t i = 0; i < COMMAND_TABLES; i++) {
        for (const struct flag *flag = command->flags[i]; flag && flag->name; flag++)
            print_flag(flag);
    }
    print_flag(&(struct flag){"help", .help = "Show this help", .letter = 'h'});
}
