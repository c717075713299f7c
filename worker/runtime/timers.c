#include "worker/runtime/timers.h"

#include <stdlib.h>

#include "common/memory.h"

struct timer {
    int64_t at;
    struct job_slot *job;
};

static void place(struct timers *timers, uint32_t index, struct timer timer)
{
    timers->heap[index] = timer;
    timer.job->timer = index;
}

/* Puts timer where it belongs, starting from the hole at index. */
static void settle(struct timers *timers, uint32_t index, struct timer timer)
{
    for (; index > 1 && timers->heap[index / 2].at > timer.at; index /= 2)
        place(timers, index, timers->heap[index / 2]);
    for (uint32_t child; (child = index * 2) <= timers->count; index = child) {
        if (child < timers->count && timers->heap[child + 1].at < timers->heap[child].at)
            child++;
        if (timers->heap[child].at >= timer.at)
            break;
        place(timers, index, timers->heap[child]);
    }
    place(timers, index, timer);
}

static void remove_job(struct timers *timers, struct job_slot *job)
{
    uint32_t hole = job->timer;
    struct timer last = timers->heap[timers->count--];

    job->timer = 0;
    if (hole <= timers->count)
        settle(timers, hole, last);
}

void timers_set(struct timers *timers, struct job_slot *job, int64_t at)
{
    if (at == NEVER) {
        if (job->timer)
            remove_job(timers, job);
        return;
    }
    if (!job->timer && timers->count + 1 >= timers->capacity) {
        timers->capacity = timers->capacity * 2 + 64;
        timers->heap = xrealloc(timers->heap, timers->capacity * sizeof *timers->heap);
    }
    settle(timers, job->timer ? job->timer : ++timers->count, (struct timer){at, job});
}

int64_t timers_next(const struct timers *timers)
{
    return timers->count ? timers->heap[1].at : NEVER;
}

struct job_slot *timers_pop(struct timers *timers, int64_t now)
{
    if (timers_next(timers) > now)
        return NULL;
    struct job_slot *job = timers->heap[1].job;
    remove_job(timers, job);
    return job;
}

void timers_free(struct timers *timers)
{
    free(timers->heap);
}
