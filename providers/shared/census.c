#include "providers/shared/census.h"

#include <assert.h>
#include <stdio.h>
#include <uthash.h>

#include "common/json.h"
#include "common/memory.h"
#include "providers/provider.h"

enum { KEY_SIZE = 512 };

/* One group in one zone. It exists while its count is above 0. */
struct census_tally {
    UT_hash_handle hh;
    size_t count;
    char key[];
};

struct census_machine {
    UT_hash_handle hh;
    struct census_tally *tally;
    int64_t planned_at_ms;
    unsigned token_hash; /* Tells the planned instance from an earlier one of the same machine. */
    bool listed;
    char key[];
};

static void tally_key(const json_t *marker, const char *zone, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%s\n%s\n%s", json_get_text_or(marker, MARK_ENV, ""),
             json_get_text_or(marker, MARK_GROUP, ""), zone);
}

static void machine_key(const json_t *marker, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%s/%s", json_get_text_or(marker, MARK_ENV, ""),
             json_get_text_or(marker, MARK_MACHINE, ""));
}

static unsigned token_hash(const json_t *marker)
{
    const char *token = json_get_text_or(marker, MARK_TOKEN, "");
    unsigned hash = 0;

    HASH_VALUE(token, strlen(token), hash);
    return hash;
}

static struct census_tally *find_tally(const struct census *census, const char *key)
{
    struct census_tally *tally = NULL;
    HASH_FIND_STR(census->tallies, key, tally);
    return tally;
}

static struct census_machine *find_machine(const struct census *census, const json_t *marker)
{
    struct census_machine *machine = NULL;
    char key[KEY_SIZE];

    machine_key(marker, key);
    HASH_FIND_STR(census->machines, key, machine);
    return machine;
}

static struct census_tally *count_one(struct census *census, const json_t *marker, const char *zone)
{
    char key[KEY_SIZE];

    tally_key(marker, zone, key);
    struct census_tally *tally = find_tally(census, key);
    if (!tally) {
        tally = xcalloc(1, sizeof *tally + strlen(key) + 1);
        memcpy(tally->key, key, strlen(key) + 1);
        HASH_ADD_STR(census->tallies, key, tally);
    }
    tally->count++;
    return tally;
}

static void remove_machine(struct census *census, struct census_machine *machine)
{
    struct census_tally *tally = machine->tally;

    assert(census->machines && census->tallies);
    HASH_DEL(census->machines, machine);
    free(machine);
    if (--tally->count == 0) {
        HASH_DEL(census->tallies, tally);
        free(tally);
    }
}

static struct census_machine *put_machine(struct census *census, const json_t *marker, const char *zone)
{
    char key[KEY_SIZE];

    census_forget(census, marker);
    machine_key(marker, key);
    struct census_machine *machine = xcalloc(1, sizeof *machine + strlen(key) + 1);
    memcpy(machine->key, key, strlen(key) + 1);
    machine->tally = count_one(census, marker, zone);
    machine->token_hash = token_hash(marker);
    HASH_ADD_STR(census->machines, key, machine);
    return machine;
}

void census_clear(struct census *census)
{
    census_update(census, NULL, INT64_MAX);
}

size_t census_size(const struct census *census)
{
    return HASH_COUNT(census->machines);
}

size_t census_count(const struct census *census, const json_t *marker, const char *zone)
{
    char key[KEY_SIZE];

    tally_key(marker, zone, key);
    const struct census_tally *tally = find_tally(census, key);
    return tally ? tally->count : 0;
}

void census_plan(struct census *census, const json_t *marker, const char *zone, int64_t now_ms)
{
    put_machine(census, marker, zone)->planned_at_ms = now_ms;
}

void census_forget(struct census *census, const json_t *marker)
{
    struct census_machine *machine = find_machine(census, marker);
    if (machine)
        remove_machine(census, machine);
}

static void note_instance(struct census *census, const json_t *instance)
{
    const json_t *marker = json_object_get(instance, "marker");
    const char *zone = json_string_value(json_get_path(instance, "facts.zone"));
    int64_t state = json_get_int(instance, "state");
    const struct census_machine *known = find_machine(census, marker);

    if (known && known->token_hash != token_hash(marker))
        return;
    if (state == INST_FAILED || state == INST_GOING)
        census_forget(census, marker);
    else if (zone)
        put_machine(census, marker, zone)->listed = true;
}

void census_update(struct census *census, const json_t *instances, int64_t trust_since_ms)
{
    struct census_machine *machine = NULL;
    struct census_machine *next = NULL;

    HASH_ITER (hh, census->machines, machine, next)
        if (machine->listed || machine->planned_at_ms < trust_since_ms)
            remove_machine(census, machine);
    json_each_item (instance, instances)
        note_instance(census, instance);
}
