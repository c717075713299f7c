/* Threads, and waits on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* Ends the process if it cannot, as allocation does. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
void thread_cond_init(pthread_cond_t *cond);
/* For a condition made by thread_cond_init. */
void thread_wait_ms(pthread_cond_t *cond, pthread_mutex_t *lock, int64_t ms);
