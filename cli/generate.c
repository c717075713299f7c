#include "cli/generate.h"

#include "common/text.h"

int generate_main(const char *what, const struct command *const *commands)
{
    struct error err;
    int result = 0;

    if (text_equal(what, "man"))
        generate_man(commands);
    else if (text_equal(what, "bash"))
        generate_bash(commands);
    else if (text_equal(what, "settings"))
        result = generate_settings(&err);
    else
        result = error_invalid(&err, GENERATE_COMMAND " needs man, bash or settings");
    return result < 0 ? cli_fail(&err) : EXIT_DONE;
}
