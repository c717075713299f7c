#include <stdio.h>

#include "cli/cli.h"
#include "common/memory.h"
#include "common/redact.h"
#include "common/text.h"

void cli_say(const char *fmt, ...)
{
    auto_buffer line = {0};
    va_list args;

    va_start(args, fmt);
    auto_free char *text = xvasprintf(fmt, args);
    va_end(args);
    redact(text);
    text_add_printable(&line, text);
    fflush(stdout);
    fprintf(stderr, "drover: %s\n", line.data);
}

int cli_fail(const struct error *err)
{
    cli_say("%s", err->message);
    return err->kind == ERR_CLOUD_DOWN ? EXIT_NO_ANSWER : EXIT_BAD_INPUT;
}
