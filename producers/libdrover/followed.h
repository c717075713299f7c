/* The requests whose events a handle waits for. Private to this folder.
 *
 * An id alone does not say whose an event is: the first send of a resent request, and a stranger's request that clashes
 * with ours, have the same one. So a request is first known by its place in the topic, which its first event gives as
 * `origin`; only from then on are events with its id its own. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct sent {
    int32_t partition;
    int64_t offset; /* Negative if the broker did not say. */
    bool answered;  /* Its first event has come. */
    struct name *name;
    struct sent *prev;
    struct sent *next;
};

/* A zeroed one is empty. */
struct followed {
    struct name *names;
};

struct sent *followed_add(struct followed *followed, const json_t *request);
void followed_remove(struct followed *followed, struct sent *sent);
void followed_clear(struct followed *followed);
/* Whether the event is about any followed request. Those that it ends are removed, and counted in *ended. */
bool followed_apply(struct followed *followed, const json_t *event, size_t *ended);
