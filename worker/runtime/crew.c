#include "worker/runtime/crew.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"
#include "providers/shared/http.h"

/* The hand that was last busy is used first, since its connections are the ones still open. */
struct hand {
    struct crew *crew;
    pthread_t thread;
    pthread_cond_t called;
    struct trip *trip;
    bool on_queue;
    struct hand *next_idle;
    struct hand *next;
};

struct crew {
    struct inbox *inbox;
    pthread_mutex_t lock;
    pthread_cond_t all_idle;
    struct hand *hands;
    struct hand *idle;
    size_t busy;
    struct trip *queue;
    size_t on_queue; /* Hands. */
    bool dismissed;
};

void inbox_init(struct inbox *inbox, int wake_fd)
{
    *inbox = (struct inbox){.wake_fd = wake_fd};
    pthread_mutex_init(&inbox->lock, NULL);
}

static void inbox_put(struct inbox *inbox, struct trip *trip)
{
    pthread_mutex_lock(&inbox->lock);
    bool was_empty = !inbox->trips;
    DL_APPEND(inbox->trips, trip);
    pthread_mutex_unlock(&inbox->lock);
    if (was_empty)
        eventfd_write(inbox->wake_fd, 1);
}

struct trip *inbox_take(struct inbox *inbox)
{
    pthread_mutex_lock(&inbox->lock);
    struct trip *trip = inbox->trips;
    if (trip)
        DL_DELETE(inbox->trips, trip);
    pthread_mutex_unlock(&inbox->lock);
    return trip;
}

void inbox_destroy(struct inbox *inbox)
{
    for (struct trip *trip; (trip = inbox_take(inbox));)
        trip->finish(trip, NULL);
    pthread_mutex_destroy(&inbox->lock);
}

static struct trip *await_trip(struct hand *hand)
{
    struct crew *crew = hand->crew;

    pthread_mutex_lock(&crew->lock);
    while (!hand->trip && !crew->dismissed)
        pthread_cond_wait(&hand->called, &crew->lock);
    struct trip *trip = hand->trip;
    pthread_mutex_unlock(&crew->lock);
    return trip;
}

static void move_on(struct hand *hand)
{
    struct crew *crew = hand->crew;

    pthread_mutex_lock(&crew->lock);
    hand->trip = hand->on_queue ? crew->queue : NULL;
    if (hand->trip) {
        DL_DELETE(crew->queue, hand->trip);
    } else {
        crew->on_queue -= hand->on_queue;
        hand->next_idle = crew->idle;
        crew->idle = hand;
        if (--crew->busy == 0)
            pthread_cond_signal(&crew->all_idle);
    }
    pthread_mutex_unlock(&crew->lock);
}

static void *work(void *argument)
{
    struct hand *hand = argument;
    struct http *http = http_new();

    for (struct trip *trip; (trip = await_trip(hand));) {
        trip->run(trip, http);
        /* Idle before the loop hears of it, so that the loop never starts a thread too many. */
        move_on(hand);
        inbox_put(hand->crew->inbox, trip);
    }
    http_free(http);
    return NULL;
}

struct crew *crew_new(struct inbox *inbox)
{
    struct crew *crew = xcalloc(1, sizeof *crew);

    crew->inbox = inbox;
    pthread_mutex_init(&crew->lock, NULL);
    thread_cond_init(&crew->all_idle);
    return crew;
}

/* Called with the lock, which it lets go of. */
static void call_hand(struct crew *crew, struct trip *trip, bool on_queue)
{
    struct hand *hand = crew->idle;

    if (hand) {
        crew->idle = hand->next_idle;
    } else {
        hand = xcalloc(1, sizeof *hand);
        hand->crew = crew;
        pthread_cond_init(&hand->called, NULL);
        LL_PREPEND(crew->hands, hand);
        hand->thread = thread_start("call", work, hand);
    }
    hand->trip = trip;
    hand->on_queue = on_queue;
    crew->on_queue += on_queue;
    crew->busy++;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&hand->called);
}

void crew_send(struct crew *crew, struct trip *trip)
{
    pthread_mutex_lock(&crew->lock);
    call_hand(crew, trip, false);
}

void crew_queue(struct crew *crew, struct trip *trip, size_t threads)
{
    pthread_mutex_lock(&crew->lock);
    DL_APPEND(crew->queue, trip);
    if (crew->on_queue >= threads) {
        pthread_mutex_unlock(&crew->lock);
        return;
    }
    struct trip *first = crew->queue;
    DL_DELETE(crew->queue, first);
    call_hand(crew, first, true);
}

void crew_withdraw(struct crew *crew)
{
    struct trip *trip;
    struct trip *next;

    pthread_mutex_lock(&crew->lock);
    struct trip *withdrawn = crew->queue;
    crew->queue = NULL;
    pthread_mutex_unlock(&crew->lock);
    DL_FOREACH_SAFE (withdrawn, trip, next)
        inbox_put(crew->inbox, trip);
}

bool crew_dismiss(struct crew *crew, int64_t wait_ms)
{
    int64_t deadline = clock_mono_ms() + wait_ms;
    struct hand *hand;
    struct hand *next;

    pthread_mutex_lock(&crew->lock);
    while (crew->busy && clock_mono_ms() < deadline)
        thread_wait_ms(&crew->all_idle, &crew->lock, deadline - clock_mono_ms());
    crew->dismissed = crew->busy == 0;
    bool dismissed = crew->dismissed;
    pthread_mutex_unlock(&crew->lock);
    if (!dismissed)
        return false;
    LL_FOREACH_SAFE (crew->hands, hand, next) {
        pthread_cond_signal(&hand->called);
        pthread_join(hand->thread, NULL);
        pthread_cond_destroy(&hand->called);
        free(hand);
    }
    pthread_cond_destroy(&crew->all_idle);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
    return true;
}
