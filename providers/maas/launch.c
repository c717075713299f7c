/* Allocates the planned machine, labels it and deploys it. Each step looks first, so a repeat carries on. */
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/maas/machine.h"
#include "providers/maas/owner.h"
#include "providers/maas/status.h"
#include "providers/maas/stock.h"
#include "providers/shared/tags.h"

/* MAAS puts a machine back to Allocated when it cannot power it on. After this many times, the machine is at fault. */
enum { MOST_DEPLOYS = 3 };

/* The form names the machine, so no resend takes a second one. */
static int allocate(struct call *call, const struct attempt *attempt, json_t **machine)
{
    const struct maas *maas = call->cloud->state;
    const char *id = maas_id(attempt->plan);
    json_auto_t *fields = json_overlay(json_object_get(attempt->plan, "allocate"), NULL);
    struct maas_request request = {"POST", "machines/", "allocate", fields, .bucket = BUCKET_CREATE};

    json_put_text(fields, "agent_name", attempt->token);
    json_put_new(fields, "comment",
                 json_sprintf("drover %s/%s %s", json_get_text(attempt->marker, MARK_ENV),
                              json_get_text(attempt->marker, MARK_MACHINE), attempt->token));
    int result = maas_send(call, &request, machine);
    if (request.refusal)
        maas_stock_settle(maas->stock, id, request.refusal == 409);
    if (result == 0 && !maas_id(*machine))
        return error_set(&call->error, ERR_OUTCOME_UNKNOWN, NULL, "allocate: the reply names no machine");
    if (result == 0 || request.refusal != 409)
        return result;
    /* It is taken, perhaps by an earlier send of ours. */
    if (attempt->resumed && maas_find(call, attempt, machine) < 0)
        return -1;
    return *machine ? 0 : error_set(&call->error, ERR_CONTENDED, NULL, "machine %s has just been taken", id);
}

/* Leaves *machine NULL if the attempt had it, and someone has released it. */
static int take(struct call *call, const struct attempt *attempt, json_t **machine)
{
    bool allocated = json_get_text(attempt->facts, "instance_id") != NULL;

    if ((allocated || attempt->resumed) && maas_find(call, attempt, machine) < 0)
        return -1;
    return *machine || allocated ? 0 : allocate(call, attempt, machine);
}

static const json_t *disks_of(const struct attempt *attempt, const json_t *machine)
{
    const json_t *disks = json_get_path(machine, "constraints_by_type.storage");

    if (json_object_get(machine, "constraints_by_type"))
        return disks;
    disks = json_object_get(attempt->facts, "disks");
    return disks ? disks : json_object_get(attempt->plan, "disks");
}

/* MAAS has been known to compose a VM that ignores what was asked. Gives a new string that says how, or NULL. */
static char *mismatch(const struct attempt *attempt, const json_t *machine, const json_t *disks)
{
    static const char *const checked[][2] = {{"system_id", "system_id"}, {"zone", "zone.name"}, {"pool", "pool.name"}};
    const json_t *asked = json_object_get(attempt->plan, "allocate");
    json_auto_t *volumes = maas_volumes(machine, attempt->request, disks);
    size_t wanted = json_array_size(json_object_get(attempt->request, "volumes"));

    for (size_t i = 0; i < COUNT_OF(checked); i++) {
        const char *want = json_get_text(asked, checked[i][0]);
        const char *got = json_string_value(json_get_path(machine, checked[i][1]));

        if (want && !text_equal(want, got))
            return xasprintf("MAAS gave machine %s, whose %s is %s and not %s", maas_id(machine), checked[i][0],
                             got ? got : "unknown", want);
    }
    if (json_array_size(volumes) < wanted)
        return xasprintf("MAAS gave machine %s with disks for %zu of the %zu volumes", maas_id(machine),
                         json_array_size(volumes), wanted);
    return NULL;
}

static int deploy_refused(struct call *call, const struct attempt *attempt, const json_t *machine, int refusal,
                          struct instance *out)
{
    const char *message = call->error.message;

    /* Its status has changed since the look, perhaps by an earlier send of ours. */
    if (refusal == 404 || refusal == 409) {
        out->state = INST_UNFINISHED;
        return 0;
    }
    if (refusal != 400)
        return -1;
    if (text_contains(message, "distro_series") || text_contains(message, "is unavailable")) {
        call->error.code = "no-matching-image";
        return -1;
    }
    /* Other hardware would refuse it too. */
    if (text_contains(message, "hwe_kernel") && json_get_path(attempt->request, "options.kernel")) {
        call->error.code = "invalid-request";
        return -1;
    }
    maas_report_failure(call, attempt, machine, message, out);
    return 0;
}

/* agent_name is sent because a deploy allocates a machine that is Ready, as one released behind our back would be. */
static int deploy(struct call *call, const struct attempt *attempt, const json_t *machine, struct instance *out)
{
    json_auto_t *fields = json_pack("{s:s}", "agent_name", attempt->token);
    struct maas_request request = {.op = "deploy", .fields = fields, .bucket = BUCKET_WRITE};
    json_auto_t *deploying = NULL;

    json_put(fields, "distro_series", json_object_get(attempt->plan, "image"));
    json_put(fields, "user_data", json_object_get(attempt->plan, "user_data"));
    if (json_string_length(json_get_path(attempt->request, "options.kernel")) > 0)
        json_put(fields, "hwe_kernel", json_get_path(attempt->request, "options.kernel"));
    int result = maas_operate(call, machine, &request, &deploying);
    if (result == 0 || request.refusal == 500 || request.refusal == 503)
        json_put_int(out->facts, "deploys", json_get_int(attempt->facts, "deploys") + 1);
    if (request.refusal == 500 || request.refusal == 503)
        json_put_text(out->facts, "progress", call->error.message);
    if (result < 0)
        return deploy_refused(call, attempt, machine, request.refusal, out);
    out->state = INST_BOOTING;
    return 0;
}

static void report_fallbacks(struct call *call, const struct attempt *attempt, const json_t *machine,
                             struct instance *out)
{
    auto_free char *story = maas_story(call, machine);
    const char *last = json_get_text_or(attempt->facts, "progress", "");
    auto_free char *what = xasprintf("no deployment began in %d tries (%s); %s", MOST_DEPLOYS, last, story);

    maas_report_failure(call, attempt, machine, what, out);
}

int maas_create(struct call *call, const struct attempt *attempt, struct instance *out)
{
    const struct maas *maas = call->cloud->state;
    json_auto_t *machine = NULL;

    if (take(call, attempt, &machine) < 0)
        return -1;
    if (machine) {
        maas_stock_settle(maas->stock, maas_id(attempt->plan), false);
        out->facts = maas_identity(machine);
        if (json_array_size(json_object_get(attempt->request, "volumes")) > 0)
            json_put(out->facts, "disks", disks_of(attempt, machine));
    }
    if (!machine || maas_status(machine) != MAAS_ALLOCATED) {
        out->state = INST_BOOTING; /* An earlier send has deployed it, or it is gone; poll says which. */
        return 0;
    }
    auto_free char *wrong = mismatch(attempt, machine, json_object_get(out->facts, "disks"));
    json_auto_t *tags = tags_for_instance(attempt);
    if (wrong)
        maas_report_failure(call, attempt, machine, wrong, out);
    else if (json_get_int(attempt->facts, "deploys") >= MOST_DEPLOYS)
        report_fallbacks(call, attempt, machine, out);
    else if (maas_label(call, machine, tags) < 0 || deploy(call, attempt, machine, out) < 0)
        return -1;
    return 0;
}
