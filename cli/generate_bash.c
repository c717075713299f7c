#include <stdio.h>

#include "cli/generate.h"
#include "common/text.h"

/* Bash makes three words of --flag=value, so a "=" is stepped over. */
static const char closing[] =
    "    esac\n"
    "    [[ $word != = ]] || word=\n"
    "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    COMPREPLY=()\n"
    "    if ((COMP_CWORD == 1)); then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$commands help --help --version\" -- \"$word\")\n"
    "    elif [[ ${COMP_WORDS[1]} == help ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$commands\" -- \"$word\")\n"
    "    elif [[ \" $values \" == *\" $before \"* ]]; then\n"
    "        return\n"
    "    elif [[ \" $files \" == *\" $before \"* || ($reads_files && $word != -*) ]]; then\n"
    "        compopt -o default 2>/dev/null\n"
    "    elif [[ $word == -* ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$flags --help\" -- \"$word\")\n"
    "    fi\n"
    "}\n"
    "complete -F _drover drover\n";

static void add_spellings(struct buffer *words, const struct flag *flag)
{
    buffer_printf(words, " --%s", flag->name);
    if (flag->letter)
        buffer_printf(words, " -%c", flag->letter);
}

static void print_case(const struct command *command)
{
    auto_buffer flags = {0};
    auto_buffer files = {0};
    auto_buffer values = {0};

    for (size_t i = 0; i < COMMAND_TABLES; i++) {
        for (const struct flag *flag = command->flags[i]; flag && flag->name; flag++) {
            buffer_printf(&flags, " --%s", flag->name);
            if (flag->value)
                add_spellings(text_equal(flag->value, "FILE") ? &files : &values, flag);
        }
    }
    printf("    %s)\n        flags='%s'\n        files='%s'\n        values='%s'\n", command->name, buffer_text(&flags),
           buffer_text(&files), buffer_text(&values));
    if (command->operands && text_contains(command->operands, "FILE"))
        puts("        reads_files=yes");
    puts("        ;;");
}

void generate_bash(const struct command *const *commands)
{
    printf("# Bash completion for drover, made from its tables of commands.\n"
           "_drover() {\n"
           "    local word=$2 before=$3 flags='' files='' values='' reads_files=''\n"
           "    local commands='");
    for (const struct command *const *command = commands; *command; command++)
        printf(" %s", (*command)->name);
    puts("'\n    case ${COMP_WORDS[1]} in");
    for (; *commands; commands++)
        print_case(*commands);
    fputs(closing, stdout);
}
