/* A VM's NICs, public IPs and disks. The VM itself holds no address. */
#include <string.h>
#include <strings.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/azure/vm.h"

static const struct {
    const char *type;
    const char *query;
    const char *holder; /* The path to the id of what it is attached to. */
} kinds[PART_KINDS] = {
    [PART_NIC] = {"Microsoft.Network/networkInterfaces", NETWORK_API, "properties.virtualMachine.id"},
    [PART_IP] = {"Microsoft.Network/publicIPAddresses", NETWORK_API, "properties.ipConfiguration.id"},
    [PART_DISK] = {"Microsoft.Compute/disks", DISKS_API, "managedBy"},
};

void parts_free(struct parts *parts)
{
    for (size_t i = 0; i < PART_KINDS; i++)
        json_decref(parts->by_id[i]);
}

static int load(struct call *call, struct parts *parts, enum part_kind kind)
{
    json_auto_t *resources = NULL;
    if (parts->by_id[kind])
        return 0;
    if (arm_list_group(call, kinds[kind].type, kinds[kind].query, &resources) < 0)
        return -1;
    parts->by_id[kind] = arm_index(resources, "id");
    return 0;
}

static const char *text_at(const json_t *resource, const char *path)
{
    return json_string_value(json_get_path(resource, path));
}

/* What is found of one VM's network. */
struct wiring {
    json_t *addresses;
    json_t *interfaces;
    bool incomplete;
};

static void note_address(struct wiring *wiring, const char *address, const char *scope)
{
    if (address)
        json_array_append_new(wiring->addresses, json_pack("{s:s, s:s}", "address", address, "scope", scope));
    else
        wiring->incomplete = true;
}

/* Azure writes 00-0D-3A-12-34-56. */
static void note_interface(struct wiring *wiring, const json_t *nic, const json_t *first)
{
    auto_free char *mac = arm_lower(json_get_text_or(json_object_get(nic, "properties"), "macAddress", ""));
    for (char *dash = mac; (dash = strchr(dash, '-'));)
        *dash = ':';
    json_array_append_new(wiring->interfaces,
                          json_pack("{s:s*, s:s*, s:s*, s:s*}", "id", json_get_text(nic, "name"), "mac",
                                    *mac ? mac : NULL, "subnet", text_at(first, "properties.subnet.id"), "address",
                                    text_at(first, "properties.privateIPAddress")));
}

static int read_nic(struct call *call, struct parts *parts, const json_t *nic, struct wiring *wiring)
{
    const json_t *configurations = json_get_path(nic, "properties.ipConfigurations");
    wiring->incomplete = wiring->incomplete || json_array_size(configurations) == 0;
    note_interface(wiring, nic, json_array_get(configurations, 0));
    json_each_item (configuration, configurations) {
        const char *ip = text_at(configuration, "properties.publicIPAddress.id");
        note_address(wiring, text_at(configuration, "properties.privateIPAddress"), "private");
        if (ip && load(call, parts, PART_IP) < 0)
            return -1;
        if (ip)
            note_address(wiring, text_at(arm_lookup(parts->by_id[PART_IP], ip), "properties.ipAddress"), "public");
    }
    return 0;
}

int parts_add_addresses(struct call *call, struct parts *parts, const json_t *vm, json_t *facts)
{
    json_auto_t *addresses = json_array();
    json_auto_t *interfaces = json_array();
    struct wiring wiring = {addresses, interfaces, false};
    if (load(call, parts, PART_NIC) < 0)
        return -1;
    json_each_item (nic, json_get_path(vm, "properties.networkProfile.networkInterfaces"))
        if (read_nic(call, parts, arm_lookup(parts->by_id[PART_NIC], json_get_text(nic, "id")), &wiring) < 0)
            return -1;
    if (!wiring.incomplete && json_array_size(addresses) > 0) {
        json_put(facts, "addresses", addresses);
        json_put(facts, "interfaces", interfaces);
    }
    return 0;
}

/* A disk has exactly the name that we gave it, so somebody's copy is safe. Azure may lengthen the other two. */
static bool is_our_ending(enum part_kind kind, const char *ending)
{
    static const char data[] = "-data-";

    if (kind != PART_DISK)
        return text_starts(ending, kind == PART_NIC ? "-nic" : "-ip");
    if (!text_starts(ending, data))
        return text_equal(ending, "-os");
    const char *lun = ending + strlen(data);
    return *lun && !lun[strspn(lun, "0123456789")];
}

/* One that somebody has attached to another VM is theirs now. */
static bool is_left_by(const json_t *resource, enum part_kind kind, const char *name)
{
    const char *holder = text_at(resource, kinds[kind].holder);
    const char *own = json_get_text_or(resource, "name", "");
    size_t length = strlen(name);
    return strncasecmp(own, name, length) == 0 && is_our_ending(kind, own + length) &&
           (!holder || strcasestr(holder, name));
}

int parts_left_by(struct call *call, struct parts *parts, const char *name, enum part_kind *kind, json_t **left)
{
    *left = json_array();
    for (enum part_kind next = 0; next < PART_KINDS && json_array_size(*left) == 0; next++) {
        *kind = next;
        if (load(call, parts, next) < 0)
            return -1;
        json_each_member (id, resource, parts->by_id[next]) {
            (void)id;
            if (is_left_by(resource, next, name))
                json_array_append(*left, resource);
        }
    }
    return 0;
}

int parts_delete(struct call *call, enum part_kind kind, const json_t *resource)
{
    auto_free char *id = arm_id(call->cloud, kinds[kind].type, json_get_text_or(resource, "name", ""));
    auto_arm_reply reply = {0};
    if (vm_is(resource, "Deleting") ||
        arm_send(call, &(struct arm_request){"DELETE", id, .query = kinds[kind].query}, &reply) == 0)
        return 0;
    return arm_said_absent(call) ? 0 : -1;
}
