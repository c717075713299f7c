#include "cli/serve.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

#include "common/log.h"
#include "common/text.h"

static struct worker *_Atomic running;
static atomic_bool signalled;

static enum log_level level_named(const char *name)
{
    if (text_equal(name, "debug"))
        return LOG_LEVEL_DEBUG;
    if (text_equal(name, "warn"))
        return LOG_LEVEL_WARN;
    return text_equal(name, "error") ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO;
}

int serve_load(const struct args *args, const char *fallback, struct configuration *config, struct error *err)
{
    const char *path = cli_config_path(args);

    *config = (struct configuration){0};
    if (!path && !fallback)
        return error_invalid(err, "a configuration is needed: give --config FILE, or set DROVER_CONFIG");
    if ((path ? configuration_load(path, config, err) : configuration_load_text("built-in", fallback, config, err)) < 0)
        return -1;
    log_configure(level_named(config->worker.log_level), text_equal(config->worker.log_format, "json"));
    return cli_override_kafka(args, &config->kafka, err);
}

static void on_signal(int number)
{
    struct worker *worker = running;
    int saved = errno;

    (void)number;
    signalled = true;
    if (worker)
        worker_stop(worker);
    errno = saved;
}

void serve_catch_signals(struct worker *worker)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    running = worker;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    if (worker && signalled)
        worker_stop(worker);
}

bool serve_was_signalled(void)
{
    return signalled;
}
