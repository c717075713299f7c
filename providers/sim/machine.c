#include "providers/sim/sim.h"

#include "common/encode.h"
#include "common/json.h"
#include "common/text.h"
#include "providers/shared/support.h"
#include "schemas/size.h"

const char *const sim_zones[SIM_ZONE_COUNT + 1] = {"sim-a", "sim-b", "sim-c", NULL};

static int zone_number(const char *zone)
{
    int number = 0;
    while (sim_zones[number] && !text_equal(sim_zones[number], zone))
        number++;
    return number + 1;
}

static int64_t at_least(const json_t *request, const char *constraint, int64_t usual)
{
    int64_t wanted = constraint_int(request, constraint);
    return wanted > 0 ? wanted : usual;
}

json_t *sim_hardware(const json_t *request)
{
    json_t *hardware = json_object();

    json_put_text(hardware, "arch", constraint_arch(request));
    json_put_int(hardware, "cores", at_least(request, "cores", 2));
    json_put_int(hardware, "mem_mib", at_least(request, "mem", 4096));
    json_put_int(hardware, "root_disk_mib", at_least(request, "root-disk", 20480));
    json_put(hardware, "cpu_power", constraint_get(request, "cpu-power"));
    json_put(hardware, "instance_type", constraint_get(request, "instance-type"));
    return hardware;
}

json_t *sim_identity(const struct attempt *attempt)
{
    json_t *facts = json_object();

    json_put_new(facts, "instance_id", json_sprintf("sim-%.12s", attempt->token));
    json_put(facts, "zone", json_object_get(attempt->plan, "zone"));
    json_put(facts, "hostname", json_object_get(attempt->request, "machine"));
    return facts;
}

json_t *sim_subnet(const char *zone)
{
    int number = zone_number(zone);
    return json_pack("{s:o, s:o, s:[s]}", "id", json_sprintf("subnet-%d", number), "cidr",
                     json_sprintf("10.%d.0.0/16", number), "zones", zone);
}

/* The public one is from the block that is reserved for benchmarks, and routed nowhere. */
static json_t *addresses(const struct attempt *attempt)
{
    uint8_t digest[SHA256_SIZE];

    sha256(attempt->token, TOKEN_SIZE - 1, digest);
    int zone = zone_number(json_get_text(attempt->plan, "zone"));
    int host = digest[1] % 250 + 4;
    json_t *list =
        json_pack("[{s:o, s:s}]", "address", json_sprintf("10.%d.%d.%d", zone, digest[0], host), "scope", "private");
    if (json_is_true(constraint_get(attempt->request, "allocate-public-ip")))
        json_array_append_new(
            list, json_pack("{s:o, s:s}", "address", json_sprintf("198.18.%d.%d", digest[0], host), "scope", "public"));
    return list;
}

static json_t *volumes(const json_t *request)
{
    json_t *list = json_array();

    json_each_item (wanted, json_object_get(request, "volumes")) {
        json_t *volume = json_object();
        json_put(volume, "name", json_object_get(wanted, "name"));
        json_put_new(volume, "device", json_sprintf("/dev/nvme%zun1", json_array_size(list) + 1));
        json_put_int(volume, "size_mib", size_in_units(request_volume_bytes(wanted), MIB_BYTES));
        json_array_append_new(list, volume);
    }
    return list;
}

json_t *sim_running_facts(const struct attempt *attempt)
{
    json_t *facts = json_object();

    json_put_new(facts, "addresses", addresses(attempt));
    json_put(facts, "hardware", json_object_get(attempt->plan, "hardware"));
    if (json_array_size(json_object_get(attempt->request, "volumes")) > 0)
        json_put_new(facts, "volumes", volumes(attempt->request));
    return facts;
}
