/* In place of worker/runtime/watchdog.c, which needs a thread and a real clock. */
#include <stddef.h>

#include "worker/runtime/watchdog.h"

struct watchdog *watchdog_start(int64_t longest_turn_ms, int64_t shutdown_ms)
{
    (void)longest_turn_ms;
    (void)shutdown_ms;
    return NULL;
}

void watchdog_stop(struct watchdog *watchdog)
{
    (void)watchdog;
}

void watchdog_feed(struct watchdog *watchdog)
{
    (void)watchdog;
}

void watchdog_expect_exit(struct watchdog *watchdog)
{
    (void)watchdog;
}

void watchdog_allow_exit(struct watchdog *watchdog, int status)
{
    (void)watchdog;
    (void)status;
}
