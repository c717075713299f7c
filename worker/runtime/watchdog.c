#include "worker/runtime/watchdog.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/thread.h"

enum { TICK_MS = 200, FREEING_MS = 10000 };

struct watchdog {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool stopping;
    int64_t longest_turn_ms;
    int64_t shutdown_ms;
    atomic_bool fed;
    atomic_bool exiting;
    atomic_bool freeing;
    atomic_int status;
};

static volatile sig_atomic_t last_status;

static void exit_now(int number)
{
    (void)number;
    _exit(last_status);
}

/* What is stuck may be the log itself, so the last words get only a second. */
static void end_process(enum log_level level, const char *why, int status)
{
    last_status = status;
    signal(SIGALRM, exit_now);
    alarm(1);
    log_write(level, NULL, "%s", why);
    _exit(status);
}

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    int64_t hungry_ms = 0;
    int64_t exiting_ms = 0;

    pthread_mutex_lock(&watchdog->lock);
    while (!watchdog->stopping) {
        thread_wait_ms(&watchdog->stopped, &watchdog->lock, TICK_MS);
        hungry_ms = atomic_exchange(&watchdog->fed, false) ? 0 : hungry_ms + TICK_MS;
        exiting_ms += watchdog->exiting ? TICK_MS : 0;
        if (exiting_ms >= watchdog->shutdown_ms - TICK_MS || (watchdog->freeing && hungry_ms >= FREEING_MS))
            end_process(LOG_LEVEL_WARN, "exiting without waiting any longer for Kafka", watchdog->status);
        if (hungry_ms >= watchdog->longest_turn_ms)
            end_process(LOG_LEVEL_ERROR, "exiting: a call to Kafka has overrun its own timeout", EXIT_FAILURE);
    }
    pthread_mutex_unlock(&watchdog->lock);
    return NULL;
}

struct watchdog *watchdog_start(int64_t longest_turn_ms, int64_t shutdown_ms)
{
    struct watchdog *watchdog = xcalloc(1, sizeof *watchdog);

    watchdog->longest_turn_ms = longest_turn_ms;
    watchdog->shutdown_ms = shutdown_ms;
    pthread_mutex_init(&watchdog->lock, NULL);
    thread_cond_init(&watchdog->stopped);
    watchdog->thread = thread_start("watchdog", watch, watchdog);
    return watchdog;
}

void watchdog_stop(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->lock);
    watchdog->stopping = true;
    pthread_cond_signal(&watchdog->stopped);
    pthread_mutex_unlock(&watchdog->lock);
    pthread_join(watchdog->thread, NULL);
    pthread_cond_destroy(&watchdog->stopped);
    pthread_mutex_destroy(&watchdog->lock);
    free(watchdog);
}

void watchdog_feed(struct watchdog *watchdog)
{
    watchdog->fed = true;
}

void watchdog_expect_exit(struct watchdog *watchdog)
{
    watchdog->exiting = true;
}

void watchdog_allow_exit(struct watchdog *watchdog, int status)
{
    watchdog->status = status;
    watchdog->fed = true;
    watchdog->freeing = true;
}
