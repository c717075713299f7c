/* What `inspect` can learn from EC2. */
#include "common/json.h"
#include "common/text.h"
#include "providers/ec2/catalogue.h"
#include "providers/ec2/query.h"
#include "providers/shared/inspect.h"

static int list_architectures(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *types = NULL;

    (void)task;
    if (catalogue_types(call, NULL, &types) < 0)
        return -1;
    json_each_member (name, type, types) {
        const char *arch = json_get_text(type, "arch");
        (void)name;
        if (arch && !json_has_text(items, arch))
            json_array_append_new(items, json_string(arch));
    }
    return 0;
}

static bool is_available(const json_t *record)
{
    return text_equal(json_get_text(record, "state"), "available");
}

static int list_zones(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *zones = NULL;

    (void)task;
    if (catalogue_zones(call, &zones) < 0)
        return -1;
    json_each_item (zone, zones)
        json_array_append_new(items, json_pack("{s:s*, s:b, s:s*}", "name", json_get_text(zone, "name"), "available",
                                               is_available(zone), "type", json_get_text(zone, "type")));
    return 0;
}

static void add_subnet(json_t *record, void *items)
{
    json_t *subnet = json_object();

    json_put(subnet, "id", json_object_get(record, "id"));
    json_put(subnet, "cidr", json_object_get(record, "cidr"));
    json_put_new(subnet, "zones", json_pack("[s*]", json_get_text(record, "zone")));
    json_put(subnet, "vpc", json_object_get(record, "vpc"));
    json_put_bool(subnet, "default", text_equal(json_get_text(record, "default"), "true"));
    json_put_bool(subnet, "available", is_available(record));
    json_array_append_new(items, subnet);
}

/* EC2 is asked, since interfaces can be attached after the launch. Sets *count to the number of filter values. */
static int filter_by_machine(struct call *call, const struct attempt *machine, struct query *query, size_t *count)
{
    struct instance instance = {0};
    int result = ec2_poll(call, 1, machine, &instance);
    json_auto_t *facts = instance.facts;

    query_filter(query, 1, "subnet-id");
    json_each_item (interface, json_object_get(facts, "interfaces"))
        query_filter_value(query, 1, ++*count, json_get_text_or(interface, "subnet", ""));
    if (result == 0 && instance.state != INST_RUNNING)
        return error_set(&call->error, ERR_PERMANENT, "conflict", "instance %s is not running",
                         json_get_text(machine->facts, "instance_id"));
    return result;
}

static int list_subnets(struct call *call, const struct task *task, json_t *items)
{
    static const struct xml_field fields[] = {
        {"subnetId", .key = "id"},
        {"cidrBlock", .key = "cidr"},
        {"availabilityZone", .key = "zone"},
        {"vpcId", .key = "vpc"},
        {"defaultForAz", .key = "default"},
        {"state", .key = "state"},
        {0},
    };
    auto_query query = query_read(call, "DescribeSubnets");
    size_t count = 0;

    if (task->machine && filter_by_machine(call, task->machine, &query, &count) < 0)
        return -1;
    if (task->machine && count == 0)
        return 0;
    buffer_add_text(&query.form, "&MaxResults=1000");
    return query_each(call, &query, "subnetSet/item", fields, add_subnet, items);
}

int ec2_inspect(struct call *call, const struct task *task, struct task_outcome *out)
{
    static const struct subjects subjects = {
        .support = &ec2_support,
        .architectures = list_architectures,
        .zones = list_zones,
        .subnets = list_subnets,
        .instances = inspect_instances,
    };
    return inspect_answer(call, task, &subjects, out);
}
