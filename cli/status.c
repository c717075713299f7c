#include <stdio.h>
#include <string.h>

#include "cli/client.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"

enum { ENV, MACHINE, STATUS, CLOUD, BASE, INSTANCE, ADDRESS, AGENT, MESSAGE, COLUMNS };
enum { GAP = 2 };

static const char *const headings[COLUMNS] = {"ENV",      "MACHINE", "STATUS", "CLOUD",  "BASE",
                                              "INSTANCE", "ADDRESS", "AGENT",  "MESSAGE"};

struct table {
    struct buffer cells; /* Row by row, each followed by a NUL. */
    size_t widths[COLUMNS];
};

static void add_row(struct table *table, const char *const cells[COLUMNS])
{
    for (int column = 0; column < COLUMNS; column++) {
        size_t start = table->cells.size;
        text_add_printable(&table->cells, cells[column] ? cells[column] : column == MESSAGE ? "" : "-");
        if (table->cells.size - start > table->widths[column])
            table->widths[column] = table->cells.size - start;
        buffer_add_char(&table->cells, '\0');
    }
}

static char *message_of(const struct drover_event *snapshot, const json_t *fields)
{
    const char *held = json_get_text(fields, "held");
    const char *cause = snapshot->error_message ? snapshot->error_message : json_get_text(fields, "reason");

    if (held && cause)
        return xasprintf("held: %s; %s", held, cause);
    return held ? xasprintf("held: %s", held) : xstrdup(cause);
}

static void add_machine(const struct drover_event *snapshot, void *table)
{
    json_auto_t *fields = describe_fields(snapshot);
    auto_free char *message = message_of(snapshot, fields);
    bool is_over = text_equal(snapshot->status, "stopping") || text_equal(snapshot->status, "destroyed");
    const char *const cells[COLUMNS] = {
        [ENV] = snapshot->env,
        [MACHINE] = snapshot->machine,
        [STATUS] = snapshot->status,
        [CLOUD] = json_get_text(fields, "cloud"),
        [BASE] = json_get_text(fields, "base"),
        [INSTANCE] = snapshot->instance_id || is_over ? snapshot->instance_id : "pending",
        [ADDRESS] = snapshot->address,
        [AGENT] = json_get_text(fields, "agent_version"),
        [MESSAGE] = message,
    };

    add_row(table, cells);
}

static void print_table(const struct table *table)
{
    const char *end = table->cells.data + table->cells.size;

    for (const char *cell = table->cells.data; cell < end;) {
        auto_buffer line = {0};
        for (int column = 0; column < COLUMNS; column++, cell += strlen(cell) + 1) {
            size_t width = column == MESSAGE ? 0 : table->widths[column] + GAP;
            (column == STATUS ? describe_status : describe_padded)(&line, cell, width);
        }
        puts(text_trim(line.data));
    }
}

static void print_json(const struct drover_event *snapshot, void *table)
{
    (void)table;
    puts(snapshot->json);
}

static int say_none(const struct scope *scope)
{
    if (scope->machine) {
        cli_say("there is no machine %s/%s", scope->env ? scope->env : "", scope->machine);
        return EXIT_ENDED_BADLY;
    }
    if (scope->env)
        cli_say("there are no machines in the environment %s; one machine is named as ENV/MACHINE", scope->env);
    else
        cli_say("there are no machines");
    return EXIT_DONE;
}

static int show(const struct args *args, struct drover *pool, void *context)
{
    const struct scope *scope = context;
    bool as_json = args_has(args, "json");
    struct table table = {0};

    add_row(&table, headings);
    int count = drover_read_machines(pool, scope->env, scope->machine, as_json ? print_json : add_machine, &table);
    if (count > 0 && !as_json)
        print_table(&table);
    buffer_free(&table.cells);
    if (count < 0)
        return client_fail(pool, count);
    return count ? EXIT_DONE : say_none(scope);
}

static int run(const struct args *args)
{
    struct scope scope = client_scope(args);

    return client_run(args, show, &scope);
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the machines as they are now",
    .operands = "[ENV[/MACHINE]]",
    .most = 1,
    .details = "Needs no worker. Exits with 1 if the machine that is named does not exist.\n",
    .flags = {json_flags, pool_flags},
    .run = run,
};
