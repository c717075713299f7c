/* Which call a machine needs next, and what goes into it. */
#include "common/json.h"
#include "worker/engine/machine.h"

static const struct {
    enum action call;
    bool blocks_next_attempt;
} stages[STAGE_COUNT] = {
    [STAGE_CREATING] = {ACTION_CREATE, true}, [STAGE_BOOTING] = {ACTION_POLL, true},
    [STAGE_RUNNING] = {ACTION_NONE, true},    [STAGE_KEPT] = {ACTION_NONE, true},
    [STAGE_UNDOING] = {ACTION_DESTROY, true}, [STAGE_GOING] = {ACTION_POLL, false},
    [STAGE_UNSEEN] = {ACTION_DESTROY, false}, [STAGE_UNKNOWN] = {ACTION_NONE, false},
    [STAGE_ENDED] = {ACTION_NONE, false},
};

struct need {
    enum action call;
    int64_t due;
    struct trial *trial;
};

static void consider(struct need *first, enum action call, int64_t due, struct trial *trial)
{
    if (call != ACTION_NONE && due < first->due)
        *first = (struct need){call, due, trial};
}

static int64_t trial_due(const struct machine *m, const struct trial *trial)
{
    const struct site *site = m->job->slot.site;

    if (trial->stage == STAGE_CREATING && trial->resumed && m->doubt && site &&
        site->cloud->provider->resume == RESUME_WAIT_AND_LOOK)
        return latest(trial->due, job_quiet_time(m->job));
    return trial->due;
}

static struct need first_need(const struct machine *m)
{
    struct need first = {ACTION_NONE, NEVER, NULL};
    bool may_plan = machine_is_provisioning(m);

    machine_each_trial (trial, m) {
        consider(&first, stages[trial->stage].call, trial_due(m, trial), trial);
        may_plan = may_plan && (trial->surplus || !stages[trial->stage].blocks_next_attempt);
    }
    if (may_plan)
        consider(&first, ACTION_PLAN, m->due, NULL);
    return first;
}

struct agenda machine_agenda(struct job *job)
{
    struct machine *m = machine_open(job);
    struct need need = first_need(m);
    struct agenda agenda = {.want = need.call, .want_at = need.due, .wake_at = NEVER};
    char why[1];

    if (machine_is_provisioning(m))
        agenda.wake_at = m->deadline;
    else if (m->expires_at && !m->stopper)
        agenda.wake_at = m->expires_at;
    if (m->status == STATUS_DESTROYED && !machine_has_open_trials(m)) {
        int64_t forget_at = m->ended_at + job_engine(job)->remember_ms;

        agenda.expired = job_now(job) >= forget_at;
        agenda.wake_at = agenda.expired ? NEVER : forget_at;
    }
    bool answered = !job->slot.site || job->slot.site->account;
    if (answered && machine_is_held(m, why, sizeof why) != (m->held != NULL))
        agenda.wake_at = job_now(job);
    return agenda;
}

static json_t *places_to_avoid(const struct machine *m)
{
    json_t *avoid = json_object();

    json_each_member (place, until, m->avoid) {
        if (json_integer_value(until) == 0)
            json_put_text(avoid, place, "failed");
        else if (json_integer_value(until) > job_now(m->job))
            json_put_text(avoid, place, "capacity");
    }
    return avoid;
}

static void copy_request(const struct machine *m, struct attempt_copy *copy)
{
    copy->marker = site_marker(m->job->slot.shard, m->request, copy->token);
    copy->request = site_request(m->job->slot.site, m->request);
}

void machine_copy_trial(const struct machine *m, const struct trial *trial, struct attempt_copy *copy)
{
    memcpy(copy->token, trial->token, TOKEN_SIZE);
    copy_request(m, copy);
    copy->plan = json_incref(trial->plan);
    copy->facts = json_incref(trial->facts);
    copy->resumed = trial->resumed;
    copy->unanswered = m->doubt;
    copy->surplus = trial->surplus;
}

void machine_begin_call(struct job *job, struct order *order)
{
    struct machine *m = machine_open(job);
    struct trial *trial = first_need(m).trial;

    order->asker = json_share(machine_asker(m));
    if (!trial) {
        prng_hex(&job_engine(job)->prng, order->attempt.token, TOKEN_SIZE - 1);
        copy_request(m, &order->attempt);
        order->avoid = places_to_avoid(m);
        order->serial = m->seq;
        return;
    }
    machine_copy_trial(m, trial, &order->attempt);
    order->serial = trial->serial;
    if (order->action == ACTION_CREATE)
        trial->sent_at = job_now(job);
    if (action_changes(order->action)) {
        trial->calling = true;
        job_save(job);
    }
}
