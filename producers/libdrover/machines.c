/* The machines view: the last snapshot under each key of a compacted topic. */
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "producers/libdrover/handle.h"

struct search {
    const char *env;
    const char *machine;
    json_t *latest; /* Key to the record's bytes, which take far less room than a tree. */
};

static bool is_wanted(const struct search *search, const char *key)
{
    const char *slash = strchr(key, '/');

    if (!slash || (search->machine && !text_equal(slash + 1, search->machine)))
        return false;
    return !search->env || (text_starts(key, search->env) && key + strlen(search->env) == slash);
}

static void keep_latest(const struct drover_record *record, void *context)
{
    struct search *search = context;

    if (!is_wanted(search, record->key))
        return;
    if (record->value)
        json_object_set_new_nocheck(search->latest, record->key, json_stringn_nocheck(record->value, record->size));
    else
        json_object_del(search->latest, record->key);
}

static int compare_keys(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static int visit_in_order(struct view *view, const json_t *latest, void (*visit)(const struct drover_event *, void *),
                          void *context)
{
    auto_free const char **keys = xcalloc(json_object_size(latest), sizeof *keys);
    size_t count = 0;
    int visited = 0;

    json_each_member (key, value, latest)
        keys[count++] = key;
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        const json_t *bytes = json_object_get(latest, keys[i]);
        json_t *fields = view_parse(keys[i], json_string_value(bytes), json_string_length(bytes));
        if (!fields)
            continue;
        view_set(view, fields);
        visit(&view->event, context);
        visited++;
    }
    return visited;
}

int drover_read_machines(struct drover *pool, const char *env, const char *machine,
                         void (*visit)(const struct drover_event *snapshot, void *context), void *context)
{
    json_auto_t *latest = json_object();
    struct search search = {env, machine, latest};
    int result = scan_topic(pool, "machines", keep_latest, &search);

    return result < 0 ? result : visit_in_order(&pool->view, latest, visit, context);
}
