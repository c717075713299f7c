/* A server's root disk and volumes. Nova makes the volumes, and deletes them with the server. */
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/openstack/api.h"
#include "providers/shared/support.h"
#include "schemas/size.h"

enum { USUAL_ROOT_VOLUME_GIB = 20, MIB_IN_GIB = 1024 };

static const char *root_source(const json_t *request)
{
    const char *named = constraint_text(request, "root-disk-source");

    if (named)
        return named;
    return json_is_true(json_get_path(request, "options.boot_from_volume")) ? "volume" : "local";
}

bool openstack_boots_from_volume(const json_t *request)
{
    return text_equal(root_source(request), "volume");
}

int64_t openstack_root_gib(const json_t *request, const json_t *image)
{
    int64_t asked = size_in_units(constraint_int(request, "root-disk"), MIB_IN_GIB);
    int64_t floors[] = {
        asked,
        json_get_int(image, "min_disk"),
        size_in_units(json_get_int(image, "size"), GIB_BYTES),
        size_in_units(json_get_int(image, "virtual_size"), GIB_BYTES),
    };
    int64_t gib = !asked && openstack_boots_from_volume(request) ? USUAL_ROOT_VOLUME_GIB : 1;

    for (size_t i = 0; i < COUNT_OF(floors); i++)
        gib = floors[i] > gib ? floors[i] : gib;
    return gib;
}

int openstack_plan_disks(const json_t *request, const json_t *image, json_t *plan, struct error *err)
{
    json_auto_t *volumes = json_array();

    if (openstack_boots_from_volume(request))
        json_put_int(plan, "root_volume_gib", openstack_root_gib(request, image));
    else if (!text_equal(root_source(request), "local"))
        return error_set(err, ERR_PERMANENT, "not-supported", "root-disk-source: on OpenStack it is local or volume");
    json_each_item (volume, json_object_get(request, "volumes")) {
        if (json_array_size(json_object_get(volume, "tags")) > 0)
            return error_set(err, ERR_PERMANENT, "not-supported",
                             "volume \"%s\": tags are not supported on OpenStack, where it gets the default type",
                             json_get_text_or(volume, "name", ""));
        json_int_t gib = size_in_units(request_volume_bytes(volume), GIB_BYTES);
        json_array_append_new(volumes, json_pack("{s:s*, s:I}", "name", json_get_text(volume, "name"), "gib", gib));
    }
    if (json_array_size(volumes) > 0)
        json_put(plan, "volumes", volumes);
    return 0;
}

static json_t *add_device(json_t *devices, const char *source, const char *destination, int boot_index)
{
    json_t *device = json_pack("{s:s, s:s, s:i, s:b}", "source_type", source, "destination_type", destination,
                               "boot_index", boot_index, "delete_on_termination", true);

    json_array_append_new(devices, device);
    return device;
}

void openstack_write_disks(const json_t *plan, json_t *server)
{
    const json_t *image = json_object_get(plan, "image");
    const json_t *root_gib = json_object_get(plan, "root_volume_gib");
    const json_t *volumes = json_object_get(plan, "volumes");

    if (!root_gib)
        json_put(server, "imageRef", image);
    if (!root_gib && !volumes)
        return;
    json_t *devices = json_array();
    json_t *root = add_device(devices, "image", root_gib ? "volume" : "local", 0);
    json_put(root, "uuid", image);
    json_put(root, "volume_size", root_gib);
    json_each_item (volume, volumes)
        json_put(add_device(devices, "blank", "volume", -1), "volume_size", json_object_get(volume, "gib"));
    json_put_new(server, "block_device_mapping_v2", devices);
}

/* /dev/vdz comes before /dev/vdaa. */
static int compare_devices(const void *a, const void *b)
{
    const char *first = json_get_text_or(*(const json_t *const *)a, "device", "");
    const char *second = json_get_text_or(*(const json_t *const *)b, "device", "");

    return strlen(first) != strlen(second) ? (int)strlen(first) - (int)strlen(second) : strcmp(first, second);
}

/* Nova names devices in the order that they were asked for, after the root. */
static json_t *name_volumes(const json_t *planned, const json_t *attached, size_t roots)
{
    size_t count = json_array_size(attached);
    auto_free const json_t **sorted = (const json_t **)xcalloc(count + 1, sizeof(const json_t *));
    json_t *volumes = json_array();

    json_each_item (attachment, attached)
        sorted[attachment_index] = attachment;
    qsort((void *)sorted, count, sizeof(const json_t *), compare_devices);
    json_each_item (wanted, planned) {
        const json_t *attachment = count == roots + json_array_size(planned) ? sorted[roots + wanted_index] : NULL;
        json_t *volume = json_object();

        json_put(volume, "name", json_object_get(wanted, "name"));
        json_put_int(volume, "size_mib", json_get_int(wanted, "gib") * MIB_IN_GIB);
        json_put_text(volume, "id", json_get_text(attachment, "volumeId"));
        json_put_text(volume, "device", json_get_text(attachment, "device"));
        json_array_append_new(volumes, volume);
    }
    return volumes;
}

int openstack_read_volumes(struct call *call, const struct attempt *attempt, json_t *facts)
{
    const json_t *planned = json_object_get(attempt->plan, "volumes");
    json_auto_t *attached = NULL;

    if (!planned || json_object_get(attempt->facts, "volumes"))
        return 0;
    auto_free char *path = openstack_path("/servers/", json_get_text(facts, "instance_id"), "/os-volume_attachments");
    if (openstack_get_all(call, SERVICE_NOVA, path, "volumeAttachments", &attached) < 0)
        return -1;
    size_t roots = json_object_get(attempt->plan, "root_volume_gib") ? 1 : 0;
    json_put_new(facts, "volumes", name_volumes(planned, attached, roots));
    return 0;
}
