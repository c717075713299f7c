/* A cloud's threads. The loop hands them trips that it has reserved room for, and finds them again in its inbox. */
#pragma once

#include <pthread.h>

#include "providers/provider.h"

struct crew;
struct worker;

/* Embedded first in a struct of the sender's. */
struct trip {
    void (*run)(struct trip *trip, struct http *http); /* On one of the crew's threads. */
    /* On the loop's thread; it frees the trip. With a NULL worker, that is all it does. */
    void (*finish)(struct trip *trip, struct worker *worker);
    struct trip *prev;
    struct trip *next;
};

struct inbox {
    pthread_mutex_t lock;
    struct trip *trips;
    int wake_fd;
};

void inbox_init(struct inbox *inbox, int wake_fd);
struct trip *inbox_take(struct inbox *inbox); /* The oldest, or NULL. */
void inbox_destroy(struct inbox *inbox);

struct crew *crew_new(struct inbox *inbox);
/* Starts at once, on a new thread if none is free: the sender bounds how many are under way. */
void crew_send(struct crew *crew, struct trip *trip);
/* Joins the crew's one queue, which up to `threads` threads work through in order. */
void crew_queue(struct crew *crew, struct trip *trip, size_t threads);
void crew_withdraw(struct crew *crew); /* Moves the queue's trips to the inbox, without running them. */
/* Returns false, and frees nothing, if a call is still running after wait_ms. The process must then exit at once. */
bool crew_dismiss(struct crew *crew, int64_t wait_ms);
