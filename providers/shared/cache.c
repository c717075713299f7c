#include "providers/shared/cache.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/thread.h"

/* Keys can come from requests, so their number is bounded. */
enum { MAX_ENTRIES = 2048, REFETCH_PAUSE_MS = 10000 };

struct entry {
    char *key;
    json_t *value;
    int64_t fresh_until_ms;
    int64_t usable_until_ms;
    bool fetching;
    unsigned fetches;   /* How many have ended. */
    struct error error; /* Of the last fetch; ERR_NONE if it succeeded. */
    unsigned users;     /* An entry in use is not evicted. */
    UT_hash_handle hh;
};

struct cache {
    pthread_mutex_t lock;
    pthread_cond_t fetched;
    struct entry *entries;
};

struct cache *cache_new(void)
{
    struct cache *cache = xcalloc(1, sizeof *cache);
    thread_cond_init(&cache->fetched);
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

static void remove_entry(struct cache *cache, struct entry *entry)
{
    HASH_DEL(cache->entries, entry); // NOLINT(clang-analyzer-unix.Malloc): it loses track of uthash's head.
    json_decref(entry->value);
    free(entry->key);
    free(entry);
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    while (cache->entries)
        remove_entry(cache, cache->entries);
    pthread_cond_destroy(&cache->fetched);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static struct entry *find_or_add(struct cache *cache, const char *key)
{
    struct entry *entry;
    HASH_FIND_STR(cache->entries, key, entry);
    if (entry)
        return entry;
    entry = xcalloc(1, sizeof *entry);
    entry->key = xstrdup(key);
    HASH_ADD_KEYPTR(hh, cache->entries, entry->key, strlen(key), entry);
    if (HASH_COUNT(cache->entries) > MAX_ENTRIES) {
        struct entry *oldest = cache->entries;
        while (oldest->users > 0)
            oldest = oldest->hh.next;
        if (oldest != entry)
            remove_entry(cache, oldest);
    }
    return entry;
}

static bool usable(const struct entry *entry)
{
    return entry->value && clock_mono_ms() < entry->usable_until_ms;
}

/* Lets go of the lock while it fetches. */
static void refresh(struct cache *cache, struct entry *entry, struct call *call, cache_fetch_fn *fetch,
                    const void *argument)
{
    struct cache_item item = {0};
    entry->fetching = true;
    pthread_mutex_unlock(&cache->lock);
    int result = fetch(call, argument, &item);
    int64_t now_ms = clock_mono_ms();
    pthread_mutex_lock(&cache->lock);

    if (result == 0) {
        assert(item.value);
        json_decref(entry->value);
        entry->value = item.value;
        entry->fresh_until_ms = now_ms + item.fresh_ms;
        entry->usable_until_ms = now_ms + (item.usable_ms > item.fresh_ms ? item.usable_ms : item.fresh_ms);
        entry->error.kind = ERR_NONE;
    } else {
        json_decref(item.value);
        entry->fresh_until_ms = now_ms + REFETCH_PAUSE_MS;
        entry->error = call->error;
        if (usable(entry))
            log_warn("cloud %s: cannot refresh %s yet: %s", call->cloud->name, entry->key, call->error.message);
    }
    entry->fetching = false;
    entry->fetches++;
    pthread_cond_broadcast(&cache->fetched);
}

static int await_fetch(struct cache *cache, const struct entry *entry, struct call *call)
{
    for (unsigned before = entry->fetches; entry->fetches == before;) {
        int64_t left_ms = call->deadline_ms - clock_mono_ms();
        if (left_ms <= 0)
            return error_set(&call->error, ERR_TRANSIENT, NULL, "the call ran out of time waiting for %s", entry->key);
        thread_wait_ms(&cache->fetched, &cache->lock, left_ms + 1);
    }
    return 0;
}

/* On success the entry has a value to give. */
static int settle(struct cache *cache, struct entry *entry, struct call *call, cache_fetch_fn *fetch,
                  const void *argument)
{
    if (usable(entry) && (entry->fetching || clock_mono_ms() < entry->fresh_until_ms))
        return 0;
    do {
        if (!entry->fetching)
            refresh(cache, entry, call, fetch, argument);
        else if (await_fetch(cache, entry, call) < 0)
            return -1;
        if (entry->error.kind != ERR_NONE && !usable(entry)) {
            call->error = entry->error;
            return -1;
        }
    } while (!entry->value); /* It was forgotten before this thread woke. */
    return 0;
}

int cache_get(struct cache *cache, struct call *call, const char *key, cache_fetch_fn *fetch, const void *argument,
              json_t **value)
{
    pthread_mutex_lock(&cache->lock);
    struct entry *entry = find_or_add(cache, key);
    entry->users++;
    int result = settle(cache, entry, call, fetch, argument);
    if (result == 0)
        *value = json_incref(entry->value);
    entry->users--;
    pthread_mutex_unlock(&cache->lock);
    return result;
}

void cache_forget(struct cache *cache, const char *key, const json_t *value)
{
    pthread_mutex_lock(&cache->lock);
    struct entry *entry;
    HASH_FIND_STR(cache->entries, key, entry);
    if (entry && (!value || value == entry->value)) {
        json_decref(entry->value);
        entry->value = NULL;
    }
    pthread_mutex_unlock(&cache->lock);
}
