/* Some librdkafka calls can ignore their timeouts. A worker may die at any moment, so the answer to one is to end the
 * process. Time in which the whole process was frozen does not count. */
#pragma once

#include <stdint.h>

struct watchdog *watchdog_start(int64_t longest_turn_ms, int64_t shutdown_ms);
void watchdog_stop(struct watchdog *watchdog);
void watchdog_feed(struct watchdog *watchdog); /* Once in each turn of the loop. */
/* Starts the time in which the process must exit. Safe in a signal handler. */
void watchdog_expect_exit(struct watchdog *watchdog);
/* Everything is handed over: if freeing it hangs, exit with this status. */
void watchdog_allow_exit(struct watchdog *watchdog, int status);
