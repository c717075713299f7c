/* The subjects of `inspect`. Each is read afresh. */
#include "providers/shared/inspect.h"

#include "common/json.h"
#include "common/text.h"
#include "providers/maas/machine.h"
#include "providers/maas/owner.h"
#include "providers/maas/site.h"
#include "providers/maas/spaces.h"
#include "providers/maas/status.h"
#include "providers/shared/tags.h"

static bool is_boot_loader(const json_t *resource)
{
    const char *name = json_get_text(resource, "name");

    return text_starts(name, "grub-") || text_starts(name, "pxelinux");
}

static int list_architectures(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *resources = NULL;

    (void)task;
    if (maas_get_list(call, "boot-resources/", NULL, &resources) < 0)
        return -1;
    json_each_item (resource, resources) {
        json_auto_t *arch = maas_arch(resource);

        /* Boot loaders are imported for architectures that have no image. */
        if (arch && !json_has_text(items, json_string_value(arch)) && !is_boot_loader(resource))
            json_array_append(items, arch);
    }
    return 0;
}

/* MAAS's zones are only labels, and never unavailable. */
static int list_zones(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *zones = NULL;

    (void)task;
    if (maas_get_list(call, "zones/", NULL, &zones) < 0)
        return -1;
    json_each_item (zone, zones)
        json_array_append_new(items, json_pack("{s:s, s:b}", "name", json_get_text(zone, "name"), "available", true));
    return 0;
}

static int list_domains(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *domains = NULL;

    (void)task;
    if (maas_get_list(call, "domains/", NULL, &domains) < 0)
        return -1;
    json_each_item (domain, domains)
        json_array_append_new(items, json_pack("{s:s, s:b}", "name", json_get_text(domain, "name"), "default",
                                               json_get_bool(domain, "is_default")));
    return 0;
}

static void add_subnets(json_t *items, const json_t *subnets)
{
    json_each_item (subnet, subnets)
        json_array_append_new(items, maas_subnet(subnet));
}

static int list_spaces(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *all = NULL;

    (void)task;
    if (maas_get_list(call, "spaces/", NULL, &all) < 0)
        return -1;
    json_auto_t *spaces = maas_real_spaces(all);
    json_each_item (space, spaces) {
        json_auto_t *subnets = json_array();

        add_subnets(subnets, json_object_get(space, "subnets"));
        if (json_array_size(subnets) > 0)
            json_array_append_new(items, json_pack("{s:o, s:s, s:O}", "id", maas_number(space), "name",
                                                   json_get_text(space, "name"), "subnets", subnets));
    }
    return 0;
}

static int list_subnets(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *machine = NULL;
    json_auto_t *subnets = NULL;

    if (task->machine ? maas_find_host(call, task, &machine) < 0 : maas_get_list(call, "subnets/", NULL, &subnets) < 0)
        return -1;
    if (machine)
        subnets = maas_linked_subnets(machine);
    add_subnets(items, subnets);
    return 0;
}

static bool is_asked_for(const struct task *task, const json_t *marker)
{
    const char *controller = json_get_text(task->request, "controller");

    return text_equal(json_get_text(marker, MARK_POOL), json_get_text(task->marker, MARK_POOL)) &&
           text_equal(json_get_text(marker, MARK_ENV), json_get_text(task->request, "env")) &&
           (!controller || text_equal(json_get_text(marker, MARK_CONTROLLER), controller)) &&
           (!task->machine || text_equal(json_get_text(marker, MARK_TOKEN), task->machine->token));
}

/* Machines that are named are read by id, which spares MAAS a listing of all that we hold. */
static int list_instances(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *ids = task->machine ? json_pack("[s]", maas_attempt_id(task->machine))
                                     : json_share(json_object_get(task->request, "ids"));
    json_auto_t *machines = json_array();

    if (json_array_size(ids) == 0)
        return inspect_instances(call, task, items);
    if (maas_read_machines(call, ids, machines) < 0)
        return -1;
    json_each_item (machine, machines) {
        json_auto_t *marker = tags_marker(json_object_get(machine, "owner_data"));
        json_auto_t *facts = maas_summary(machine);

        if (is_asked_for(task, marker) && maas_state(machine) != INST_GONE)
            json_array_append_new(items, inspect_instance(marker, facts, maas_state(machine)));
    }
    return 0;
}

/* Beside drover's capabilities come MAAS's own, and its version. */
static int list_capabilities(struct call *call, const struct task *task, json_t *capabilities)
{
    json_auto_t *version = NULL;

    (void)task;
    if (maas_version(call, &version) < 0)
        return -1;
    json_array_append_new(capabilities, json_sprintf("maas-version:%s", json_get_text(version, "version")));
    json_each_item (name, json_object_get(version, "capabilities"))
        if (json_is_string(name))
            json_array_append_new(capabilities, json_sprintf("maas:%s", json_string_value(name)));
    return 0;
}

int maas_inspect(struct call *call, const struct task *task, struct task_outcome *out)
{
    static const struct subjects subjects = {
        .support = &maas_support,
        .capabilities = list_capabilities,
        .architectures = list_architectures,
        .zones = list_zones,
        .spaces = list_spaces,
        .subnets = list_subnets,
        .domains = list_domains,
        .instances = list_instances,
    };

    return inspect_answer(call, task, &subjects, out);
}
