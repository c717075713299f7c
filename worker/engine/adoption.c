/* One machine's part in an adopt: its request names the new controller from now on, and its instance is retagged. */
#include "common/json.h"
#include "common/text.h"
#include "worker/engine/machine.h"

void adoption_start(struct machine *m, const char *controller)
{
    json_replace(&m->adoption, json_pack("{s:s}", "controller", controller));
    job_save(m->job);
}

static bool is_under_way(const struct machine *m)
{
    return m->adoption && !json_get_bool(m->adoption, "done");
}

static bool names_new_controller(const struct machine *m)
{
    return json_equal(json_object_get(m->request, "controller"), json_object_get(m->adoption, "controller"));
}

static void finish(struct machine *m, const struct error *err)
{
    json_put_bool(m->adoption, "done", true);
    if (err)
        json_put_new(m->adoption, "error", event_error(err));
    m->chore = (struct chore){.calling = m->chore.calling};
    job_save(m->job);
}

static void name_new_controller(struct machine *m)
{
    if (names_new_controller(m))
        return;
    json_replace(&m->request, json_overlay(m->request, NULL));
    json_put(m->request, "controller", json_object_get(m->adoption, "controller"));
    job_save(m->job);
}

void adoption_advance(struct machine *m)
{
    const struct trial *trial = machine_live_trial(m);
    struct error err;

    /* A create must be repeated exactly, marks and all. */
    if (!is_under_way(m) || (trial && trial->stage == STAGE_CREATING && !m->held))
        return;
    if (m->held) {
        error_set(&err, ERR_PERMANENT, "unavailable", "it is held: %s", json_string_value(m->held));
        finish(m, &err);
        return;
    }
    name_new_controller(m);
    if (!trial || !trial_instance_id(trial) || m->status == STATUS_LOST) {
        finish(m, NULL);
    } else if (!m->job->slot.site->cloud->provider->tag) {
        error_set(&err, ERR_PERMANENT, "not-supported", "its cloud cannot change tags");
        finish(m, &err);
    }
}

enum action adoption_need(const struct machine *m)
{
    const struct trial *trial = machine_live_trial(m);

    return is_under_way(m) && trial && trial->stage != STAGE_CREATING ? ACTION_TASK : ACTION_NONE;
}

void adoption_begin_call(struct machine *m, struct order *order)
{
    json_auto_t *request = json_pack(
        "{s:s, s:O, s:O, s:{s:O}}", "op", op_name(OP_TAG), "env", json_object_get(m->request, "env"), "machine",
        json_object_get(m->request, "machine"), "tags", MARK_CONTROLLER, json_object_get(m->adoption, "controller"));

    machine_copy_trial(m, machine_live_trial(m), &order->target);
    memcpy(order->attempt.token, order->target.token, TOKEN_SIZE);
    order->attempt.marker = json_incref(order->target.marker);
    order->attempt.request = site_request(m->job->slot.site, request);
}

void adoption_end_call(struct machine *m, const struct order *order, const struct outcome *outcome)
{
    const json_t *written = json_object_get(json_object_get(order->attempt.request, "tags"), MARK_CONTROLLER);
    struct trial *trial = machine_live_trial(m);

    /* Meanwhile a later adopt may have named yet another controller, or the instance may have been given up. */
    if (!is_under_way(m) || !json_equal(written, json_object_get(m->adoption, "controller")) || !trial ||
        !text_equal(trial->token, order->target.token))
        return;
    if (!outcome->failed && outcome->result) {
        finish(m, NULL);
    } else if (!outcome->failed) {
        m->chore.due = unfinished_due(m->job, ++m->chore.patience.waits);
    } else {
        const struct retry_strategies *retry = &m->job->slot.site->cloud->retry;
        struct ruling ruling = judge(m->job, retry, &m->chore.patience, &outcome->error, outcome->cloud_paused);

        m->chore.due = ruling.due;
        if (ruling.verdict != RULING_REPEAT)
            finish(m, &outcome->error);
    }
}
