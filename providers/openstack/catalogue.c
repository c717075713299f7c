#include "providers/openstack/catalogue.h"

#include <string.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/openstack/api.h"
#include "providers/shared/cache.h"

#define FRESH_MS MINUTE_MS

/* A collection, or with a name one of its members. */
struct lookup {
    enum openstack_service service;
    const char *path;
    const char *key;
    const char *noun;
    const char *code; /* For a name that matches nothing. */
    const char *name;
};

bool openstack_is_called(const json_t *item, const char *name_or_id)
{
    return text_equal(json_get_text(item, "id"), name_or_id) || text_equal(json_get_text(item, "name"), name_or_id);
}

static int cached(struct call *call, cache_fetch_fn *fetch, const struct lookup *lookup, json_t **value)
{
    const struct openstack *openstack = call->cloud->state;
    auto_free char *key = xasprintf("%s %s", lookup->path, lookup->name ? lookup->name : "");

    return cache_get(openstack->catalogue, call, key, fetch, lookup, value);
}

static int fetch_all(struct call *call, const void *argument, struct cache_item *out)
{
    const struct lookup *lookup = argument;

    out->fresh_ms = FRESH_MS;
    return openstack_get_all(call, lookup->service, lookup->path, lookup->key, &out->value);
}

static bool is_uuid(const char *text)
{
    return strlen(text) == 36 && text[8] == '-' && !text[strspn(text, "0123456789abcdef-")];
}

static int find_by(struct call *call, const struct lookup *lookup, const char *field, json_t *matches)
{
    auto_free char *before = xasprintf("%s?%s=", lookup->path, field);
    auto_free char *path = openstack_path(before, lookup->name, "");
    json_auto_t *items = NULL;

    if (openstack_get_all(call, lookup->service, path, lookup->key, &items) < 0)
        return -1;
    json_each_item (item, items)
        if (json_get_text(item, "id") && openstack_is_called(item, lookup->name))
            json_array_append(matches, item);
    return 0;
}

/* Glance lists neither hidden nor community images, but shows them by id. */
static int find_by_id(struct call *call, const struct lookup *lookup, json_t *matches)
{
    if (lookup->service != SERVICE_GLANCE)
        return find_by(call, lookup, "id", matches);

    auto_free char *path = openstack_path("/images/", lookup->name, "");
    struct openstack_request request = {.service = SERVICE_GLANCE, .path = path, .expected = 404};
    json_auto_t *image = NULL;
    if (openstack_ask(call, &request, &image) < 0)
        return -1;
    if (json_get_text(image, "id"))
        json_array_append(matches, image);
    return 0;
}

static int fetch_named(struct call *call, const void *argument, struct cache_item *out)
{
    const struct lookup *lookup = argument;
    json_auto_t *matches = json_array();

    if (is_uuid(lookup->name) && find_by_id(call, lookup, matches) < 0)
        return -1;
    if (json_array_size(matches) == 0 && find_by(call, lookup, "name", matches) < 0)
        return -1;
    if (json_array_size(matches) == 0)
        return error_set(&call->error, ERR_PERMANENT, lookup->code, "cloud %s has no %s \"%s\"", call->cloud->name,
                         lookup->noun, lookup->name);
    if (json_array_size(matches) > 1)
        return error_set(&call->error, ERR_PERMANENT, lookup->code, "cloud %s has %zu %ss named \"%s\"; give an id",
                         call->cloud->name, json_array_size(matches), lookup->noun, lookup->name);
    out->value = json_incref(json_array_get(matches, 0));
    /* An image that is still being uploaded must be looked at again. */
    bool settled = lookup->service != SERVICE_GLANCE || text_equal(json_get_text(out->value, "status"), "active");
    out->fresh_ms = settled ? FRESH_MS : 1;
    return 0;
}

static int fetch_zones(struct call *call, const void *argument, struct cache_item *out)
{
    struct cache_item all = {0};
    int result = fetch_all(call, argument, &all);

    *out = (struct cache_item){.value = json_array(), .fresh_ms = FRESH_MS};
    json_each_item (zone, all.value)
        if (json_get_text(zone, "zoneName"))
            json_array_append_new(out->value,
                                  json_pack("{s:s, s:b}", "name", json_get_text(zone, "zoneName"), "available",
                                            json_is_true(json_get_path(zone, "zoneState.available"))));
    json_decref(all.value);
    return result;
}

static int fetch_key_pair(struct call *call, const void *argument, struct cache_item *out)
{
    const struct lookup *lookup = argument;
    auto_free char *path = openstack_path(lookup->path, lookup->name, "");
    struct openstack_request request = {.service = SERVICE_NOVA, .path = path, .expected = 404};

    out->fresh_ms = FRESH_MS;
    if (openstack_ask(call, &request, &out->value) < 0)
        return -1;
    if (!json_object_get(out->value, "keypair"))
        return error_invalid(&call->error, "cloud %s has no key pair \"%s\"", call->cloud->name, lookup->name);
    return 0;
}

int openstack_flavors(struct call *call, json_t **flavors)
{
    return cached(call, fetch_all, &(struct lookup){SERVICE_NOVA, "/flavors/detail", .key = "flavors"}, flavors);
}

int openstack_zones(struct call *call, json_t **zones)
{
    struct lookup lookup = {SERVICE_NOVA, "/os-availability-zone", .key = "availabilityZoneInfo"};

    return cached(call, fetch_zones, &lookup, zones);
}

int openstack_networks(struct call *call, json_t **networks)
{
    return cached(call, fetch_all, &(struct lookup){SERVICE_NEUTRON, "/networks", .key = "networks"}, networks);
}

int openstack_image(struct call *call, const char *name, json_t **image)
{
    struct lookup lookup = {SERVICE_GLANCE, "/images", "images", "image", "no-matching-image", name};

    return cached(call, fetch_named, &lookup, image);
}

int openstack_network(struct call *call, const char *name, json_t **network)
{
    struct lookup lookup = {SERVICE_NEUTRON, "/networks", "networks", "network", "invalid-request", name};

    return cached(call, fetch_named, &lookup, network);
}

int openstack_security_group(struct call *call, const char *name, json_t **group)
{
    struct lookup lookup = {SERVICE_NEUTRON,  "/security-groups", "security_groups",
                            "security group", "invalid-request",  name};

    return cached(call, fetch_named, &lookup, group);
}

int openstack_check_key_pair(struct call *call, const char *name)
{
    json_auto_t *pair = NULL;

    return cached(call, fetch_key_pair, &(struct lookup){SERVICE_NOVA, "/os-keypairs/", .name = name}, &pair);
}
