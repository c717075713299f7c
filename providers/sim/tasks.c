#include "providers/sim/sim.h"

#include "common/json.h"
#include "common/text.h"
#include "providers/shared/tags.h"

/* Nothing is stored, so the tags that a machine has are those of its request. */
int sim_tag(struct call *call, const struct task *task, struct task_outcome *out)
{
    json_auto_t *present = task->machine ? tags_for_instance(task->machine) : NULL;

    (void)call;
    out->result = json_pack("{s:o}", "changed", tags_missing(json_object_get(task->request, "tags"), present));
    return 0;
}

static const char *zone_of_machine(const struct task *task)
{
    return task->machine ? json_get_text(task->machine->plan, "zone") : NULL;
}

static json_t *zones(void)
{
    json_t *list = json_array();
    for (const char *const *zone = sim_zones; *zone; zone++)
        json_array_append_new(list, json_pack("{s:s, s:b}", "name", *zone, "available", true));
    return list;
}

static json_t *subnets(const char *only_zone)
{
    json_t *list = json_array();
    for (const char *const *zone = sim_zones; *zone; zone++)
        if (!only_zone || text_equal(*zone, only_zone))
            json_array_append_new(list, sim_subnet(*zone));
    return list;
}

/* A new array; NULL for a subject that the sim cannot answer. */
static json_t *answer(const struct task *task, const char *what)
{
    if (text_equal(what, "capabilities"))
        return json_pack("[s, s, s, s, s]", "tags", "user-data", "volumes", "zones", "public-addresses");
    if (text_equal(what, "architectures"))
        return json_pack("[s, s, s, s, s]", "amd64", "arm64", "ppc64el", "s390x", "riscv64");
    if (text_equal(what, "zones"))
        return zones();
    if (text_equal(what, "subnets"))
        return subnets(zone_of_machine(task));
    if (text_equal(what, "spaces") || text_equal(what, "domains"))
        return json_array();
    if (text_equal(what, "instances") && task->machine)
        return json_pack("[o]", sim_identity(task->machine));
    return NULL;
}

static const char *id_of(const json_t *item)
{
    const char *id = json_get_text_or(item, "instance_id", json_get_text_or(item, "id", json_get_text(item, "name")));
    return id ? id : json_string_value(item);
}

static json_t *narrow(const char *what, const json_t *items, const json_t *ids)
{
    json_t *found = json_array();
    json_t *missing = json_array();

    json_each_item (id, ids) {
        size_t before = json_array_size(found);
        json_each_item (item, items)
            if (text_equal(id_of(item), json_string_value(id)))
                json_array_append(found, item);
        if (json_array_size(found) == before)
            json_array_append(missing, id);
    }
    return json_pack("{s:o, s:o}", what, found, "missing", missing);
}

int sim_inspect(struct call *call, const struct task *task, struct task_outcome *out)
{
    const char *what = json_get_text_or(task->request, "what", "");
    const json_t *ids = json_object_get(task->request, "ids");
    json_auto_t *items = answer(task, what);

    if (!items)
        return error_set(&call->error, ERR_PERMANENT, "not-supported",
                         "cloud %s (sim) keeps no state, so it cannot list %s", call->cloud->name, what);
    out->result = json_array_size(ids) > 0 ? narrow(what, items, ids) : json_pack("{s:O}", what, items);
    return 0;
}
