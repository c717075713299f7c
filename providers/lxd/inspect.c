/* Zones are cluster members, and subnets are those of managed networks. */
#include "providers/shared/inspect.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/lxd/api.h"
#include "providers/lxd/record.h"

static int architectures(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *server = NULL;

    (void)task;
    if (lxd_server(call, &server) < 0)
        return -1;
    json_array_extend(items, json_object_get(server, "architectures"));
    return 0;
}

static int zones(struct call *call, const struct task *task, json_t *items)
{
    json_auto_t *server = NULL;

    (void)task;
    if (lxd_server(call, &server) < 0)
        return -1;
    json_each_item (member, json_object_get(server, "members"))
        json_array_append_new(items, json_pack("{s:s, s:b}", "name", json_get_text(member, "name"), "available",
                                               json_get_bool(member, "online")));
    return 0;
}

/* A network's address is its gateway's, as in 10.0.3.1/24; or a word such as "none", which gives NULL. */
static json_t *cidr_of(const char *gateway)
{
    auto_free char *address = xmemdup(gateway, strcspn(gateway, "/"));
    int family = strchr(address, ':') ? AF_INET6 : AF_INET;
    unsigned char bytes[16] = {0};
    char text[INET6_ADDRSTRLEN];

    if (!strchr(gateway, '/') || inet_pton(family, address, bytes) != 1)
        return NULL;
    unsigned long prefix = strtoul(strchr(gateway, '/') + 1, NULL, 10);
    for (unsigned long bit = prefix; bit < 8 * sizeof bytes; bit++)
        bytes[bit / 8] &= (unsigned char)~(0x80U >> (bit % 8));
    return json_sprintf("%s/%lu", inet_ntop(family, bytes, text, sizeof text), prefix);
}

static void add_subnet(json_t *items, const json_t *network, const char *key)
{
    const char *name = json_get_text_or(network, "name", "");
    json_auto_t *cidr = cidr_of(json_get_text_or(json_object_get(network, "config"), key, ""));

    if (cidr)
        json_array_append_new(items, json_pack("{s:s++, s:O, s:s}", "id", name, ":", json_string_value(cidr), "cidr",
                                               cidr, "name", name));
}

static bool is_attached(const json_t *record, const char *network)
{
    json_each_member (name, device, json_object_get(record, "expanded_devices")) {
        (void)name;
        if (text_equal(json_get_text_or(device, "network", json_get_text(device, "parent")), network))
            return true;
    }
    return false;
}

static int subnets(struct call *call, const struct task *task, json_t *items)
{
    auto_free char *name = task->machine ? lxd_name_of(task->machine) : NULL;
    json_auto_t *record = NULL;
    json_auto_t *networks = NULL;

    if (name && lxd_look_up(call, "instances", name, &record) < 0)
        return -1;
    if (lxd_send(call, &(struct lxd_request){.collection = "networks", .query = "recursion=1"}, &networks) < 0)
        return -1;
    json_each_item (network, networks) {
        if (name && !is_attached(record, json_get_text(network, "name")))
            continue;
        add_subnet(items, network, "ipv4.address");
        add_subnet(items, network, "ipv6.address");
    }
    return 0;
}

int lxd_inspect(struct call *call, const struct task *task, struct task_outcome *out)
{
    static const struct subjects subjects = {
        .support = &lxd_support,
        .architectures = architectures,
        .zones = zones,
        .subnets = subnets,
        .instances = inspect_instances,
    };

    return inspect_answer(call, task, &subjects, out);
}
