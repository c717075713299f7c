/* Floating IPs. One is made only for a server whose id is committed, and its description names that and the token. */
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/openstack/api.h"
#include "providers/openstack/server.h"

static char *description(const struct attempt *attempt, const char *server_id)
{
    return xasprintf(MARK_TOKEN "=%s server=%s", attempt->token, server_id);
}

/* A Neutron without routers answers 404, and has none. */
static int find_ours(struct call *call, const char *described, json_t **ours)
{
    auto_free char *path = openstack_path("/floatingips?description=", described, "");
    struct openstack_request request = {.service = SERVICE_NEUTRON, .path = path, .expected = 404};
    json_auto_t *reply = NULL;

    if (openstack_ask(call, &request, &reply) < 0)
        return -1;
    *ours = json_array();
    json_each_item (ip, json_object_get(reply, "floatingips"))
        if (json_get_text(ip, "id") && text_equal(json_get_text(ip, "description"), described))
            json_array_append(*ours, ip);
    return 0;
}

int openstack_ports(struct call *call, const char *server_id, json_t **ports)
{
    auto_free char *path = openstack_path("/ports?device_id=", server_id, "");

    return openstack_get_all(call, SERVICE_NEUTRON, path, "ports", ports);
}

/* The server's port on the first of its networks. */
static int find_port(struct call *call, const json_t *plan, const char *server_id, json_t **port_id)
{
    const json_t *network = json_array_get(json_object_get(plan, "networks"), 0);
    json_auto_t *ports = NULL;

    if (openstack_ports(call, server_id, &ports) < 0)
        return -1;
    json_each_item (port, ports) {
        if (text_equal(json_get_text(port, "device_id"), server_id) && json_get_text(port, "id") &&
            json_equal(json_object_get(port, "network_id"), network)) {
            *port_id = json_incref(json_object_get(port, "id"));
            return 0;
        }
    }
    return error_set(&call->error, ERR_TRANSIENT, NULL, "server %s has no port for its floating IP", server_id);
}

static int allocate(struct call *call, const json_t *plan, const char *server_id, const char *described, json_t **reply)
{
    json_auto_t *port_id = NULL;

    if (find_port(call, plan, server_id, &port_id) < 0)
        return -1;
    json_auto_t *body =
        json_pack("{s:{s:s, s:O, s:s}}", "floatingip", "floating_network_id", json_get_text(plan, "external_network"),
                  "port_id", port_id, "description", described);
    struct openstack_request request = {
        SERVICE_NEUTRON, "POST", "/floatingips", .json = body, .bucket = BUCKET_CREATE, .send_once = true,
    };
    return openstack_ask(call, &request, reply);
}

int openstack_attach_floating_ip(struct call *call, const struct attempt *attempt, json_t *facts)
{
    const char *server_id = json_get_text(facts, "instance_id");
    auto_free char *described = description(attempt, server_id);
    json_auto_t *ours = NULL;
    json_auto_t *made = NULL;

    if (find_ours(call, described, &ours) < 0)
        return -1;
    if (json_array_size(ours) == 0 && allocate(call, attempt->plan, server_id, described, &made) < 0)
        return -1;
    const json_t *ip = made ? json_object_get(made, "floatingip") : json_array_get(ours, 0);
    const char *address = json_get_text(ip, "floating_ip_address");
    if (!address)
        return error_set(&call->error, ERR_OUTCOME_UNKNOWN, NULL, "Neutron gave a floating IP without an address");
    json_put_text(facts, "floating_ip", address);
    nova_add_address(facts, address, "public");
    return 0;
}

/* One that somebody has moved to another server is theirs now. */
static bool serves_another(const json_t *ip, const json_t *own_ports)
{
    const char *port_id = json_get_text(ip, "port_id");

    json_each_item (port, own_ports)
        if (text_equal(json_get_text(port, "id"), port_id))
            return false;
    return port_id != NULL;
}

int openstack_release_floating_ips(struct call *call, const struct attempt *attempt, const char *server_id)
{
    auto_free char *described = description(attempt, server_id);
    json_auto_t *ours = NULL;

    /* A surplus server has no plan to say whether it got one. */
    if (attempt->plan && !json_object_get(attempt->plan, "external_network"))
        return 0;
    json_auto_t *ports = NULL;
    if (find_ours(call, described, &ours) < 0 ||
        (json_array_size(ours) && openstack_ports(call, server_id, &ports) < 0))
        return -1;
    json_each_item (ip, ours) {
        auto_free char *path = openstack_path("/floatingips/", json_get_text(ip, "id"), "");
        struct openstack_request request = {SERVICE_NEUTRON, "DELETE", path, .bucket = BUCKET_DESTROY, .expected = 404};

        if (!serves_another(ip, ports) && openstack_ask(call, &request, NULL) < 0)
            return -1;
    }
    return 0;
}
