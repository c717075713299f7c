#include "providers/openstack/flavors.h"

#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "providers/openstack/catalogue.h"
#include "providers/shared/support.h"

enum { MEM, CORES, DISK, MEASURES };
static const char *const measures[MEASURES] = {"ram", "vcpus", "disk"};

static void find_needs(const json_t *request, const json_t *image, int64_t needs[MEASURES])
{
    int64_t mem = constraint_int(request, "mem");

    needs[MEM] = mem > json_get_int(image, "min_ram") ? mem : json_get_int(image, "min_ram");
    needs[CORES] = constraint_int(request, "cores");
    /* At least 1, since Nova keeps a flavor without a disk for servers that boot from a volume. */
    needs[DISK] = openstack_boots_from_volume(request) ? 0 : openstack_root_gib(request, image);
}

static bool meets(const json_t *flavor, const int64_t needs[MEASURES])
{
    for (size_t i = 0; i < MEASURES; i++)
        if (json_get_int(flavor, measures[i]) < needs[i])
            return false;
    return true;
}

static bool is_smaller(const json_t *a, const json_t *b)
{
    for (size_t i = 0; i < MEASURES; i++)
        if (json_get_int(a, measures[i]) != json_get_int(b, measures[i]))
            return json_get_int(a, measures[i]) < json_get_int(b, measures[i]);
    return strcmp(json_get_text_or(a, "name", ""), json_get_text_or(b, "name", "")) < 0;
}

static bool is_candidate(const json_t *flavor, const char *named, const json_t *permitted)
{
    if (!json_get_text(flavor, "id") || json_get_bool(flavor, "OS-FLV-DISABLED:disabled"))
        return false;
    if (named)
        return openstack_is_called(flavor, named);
    json_each_item (name, permitted)
        if (openstack_is_called(flavor, json_string_value(name)))
            return true;
    return json_array_size(permitted) == 0;
}

int openstack_choose_flavor(const json_t *flavors, const json_t *request, const json_t *image, const json_t **flavor,
                            struct error *err)
{
    const char *named = constraint_text(request, "instance-type");
    const json_t *permitted = json_get_path(request, "options.flavors");
    int64_t needs[MEASURES];
    bool any = false;

    find_needs(request, image, needs);
    *flavor = NULL;
    json_each_item (candidate, flavors) {
        if (!is_candidate(candidate, named, permitted))
            continue;
        any = true;
        if (meets(candidate, needs) && (!*flavor || is_smaller(candidate, *flavor)))
            *flavor = candidate;
    }
    if (*flavor)
        return 0;
    if (named && !any)
        return error_invalid(err, "instance-type: there is no flavor \"%s\"", named);

    auto_free char *subject = named ? xasprintf("flavor \"%s\" does not have", named)
                                    : xasprintf("no flavor%s has", permitted ? " in the option flavors" : "");
    return error_invalid(err, "%s what the request and its image need: cores=%lld mem=%lldM root-disk=%lldG", subject,
                         (long long)needs[CORES], (long long)needs[MEM], (long long)needs[DISK]);
}
