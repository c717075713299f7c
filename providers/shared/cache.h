/* JSON values by key, each with an expiry and one fetch at a time: for catalogues and tokens. Thread-safe. */
#pragma once

#include "providers/provider.h"

struct cache_item {
    json_t *value;     /* The cache takes it, even after a failure. */
    int64_t fresh_ms;  /* How long it is used without another fetch. */
    int64_t usable_ms; /* If longer: how long it may stand in while another fetch runs or fails. */
};
typedef int cache_fetch_fn(struct call *call, const void *argument, struct cache_item *out);

struct cache *cache_new(void);
void cache_free(struct cache *cache);

/* Gives a new reference to a value that nobody may change. With no usable value, one caller fetches, and the others
 * wait within their deadlines and share its result or its error. A fetch may get other keys, but not its own. */
int cache_get(struct cache *cache, struct call *call, const char *key, cache_fetch_fn *fetch, const void *argument,
              json_t **value);
/* Drops a value that has proved wrong, unless a fetch has already replaced it. A NULL value drops whatever is there. */
void cache_forget(struct cache *cache, const char *key, const json_t *value);
