/* `drover generate man|bash|settings` prints what the build and scripts/update-docs make from the tables. It is not in
 * the help, and no part of the public interface. */
#pragma once

#include "cli/cli.h"

#define GENERATE_COMMAND "generate"

int generate_main(const char *what, const struct command *const *commands); /* Returns the exit status. */

void generate_man(const struct command *const *commands);
void generate_bash(const struct command *const *commands);
int generate_settings(struct error *err); /* The tables of docs/configuration.md. */
