/* Undoing an attempt. Absence proves nothing: an attempt ends only on a look that began after every unanswered call had
 * run out of time, and, if nothing was found, after a new instance would have become visible. */
#include "common/json.h"
#include "worker/engine/machine.h"

static void look_again(struct trial *trial, enum stage stage, int64_t due)
{
    trial->stage = stage;
    trial->due = due;
}

static void found_nothing(struct machine *m, struct trial *trial)
{
    const struct cloud *cloud = m->job->slot.site->cloud;
    int64_t now = job_now(m->job);
    int64_t visible_at = trial->sent_at + cloud->visibility_window_ms;
    bool may_exist = trial->resumed || trial_instance_id(trial);

    if (!may_exist || now >= visible_at) {
        trial_end(m, trial);
        return;
    }
    /* The longer it has been absent, the rarer the looks. */
    int64_t pause = latest(cloud->retry.lengthy.delay_ms, (now - trial->sent_at) / 4);
    look_again(trial, trial->stage, earliest(now + pause, visible_at));
}

static void say_stuck(struct machine *m, const struct error *err, int64_t due)
{
    if (m->status != STATUS_STOPPING && !machine_is_provisioning(m))
        return;
    json_replace(&m->error, event_error(err));
    /* The plan that waits for this attempt keeps its own time. */
    int64_t plan_due = m->due;
    machine_say_retrying(m, due);
    m->due = plan_due ? plan_due : due;
}

/* Nothing ends a removal but the cloud's word, so even a permanent error is tried again, rarely. */
int64_t machine_removal_failed(struct machine *m, struct patience *patience, const struct outcome *outcome)
{
    struct retry_strategies retry = m->job->slot.site->cloud->retry;
    struct error err = outcome->error;

    if (err.kind != ERR_THROTTLED)
        err.kind = ERR_TRANSIENT;
    retry.launch.attempts = NEVER;
    struct ruling ruling = judge(m->job, &retry, patience, &err, outcome->cloud_paused);
    bool waiting = err.kind == ERR_THROTTLED || outcome->cloud_paused;
    if (ruling.announce && (waiting || patience_announce(patience, err.code)))
        say_stuck(m, &err, ruling.due);
    return latest(ruling.due, job_now(m->job) + retry.brief.delay_ms);
}

static void destroy_failed(struct machine *m, struct trial *trial, const struct outcome *outcome)
{
    struct error err = outcome->error;

    if (err.kind == ERR_OUTCOME_UNKNOWN && m->job->slot.site->cloud->provider->resume == RESUME_NEVER &&
        !trial_instance_id(trial)) {
        err.code = "outcome-unknown";
        trial->stage = STAGE_UNKNOWN;
        say_stuck(m, &err, job_now(m->job));
        return;
    }
    trial->due = machine_removal_failed(m, &trial->patience, outcome);
}

void machine_destroyed(struct machine *m, struct trial *trial, const struct order *order, const struct outcome *outcome)
{
    enum instance_state state = outcome->instance.state;

    if (outcome->failed) {
        destroy_failed(m, trial, outcome);
    } else if (state == INST_GOING) {
        look_again(trial, STAGE_GOING, machine_next_poll(m));
    } else if (state != INST_GONE && state != INST_NOT_VISIBLE) {
        bool news = !json_equal(order->attempt.facts, trial->facts) && trial->facts;

        trial->unfinished = news ? 0 : trial->unfinished + 1;
        look_again(trial, STAGE_UNDOING, unfinished_due(m->job, trial->unfinished));
    } else if (order->attempt.unanswered) {
        look_again(trial, state == INST_GONE ? STAGE_UNSEEN : trial->stage, job_quiet_time(m->job));
    } else if (state == INST_GONE) {
        trial_end(m, trial);
    } else {
        found_nothing(m, trial);
    }
}

void machine_polled_going(struct machine *m, struct trial *trial, const struct order *order,
                          const struct outcome *outcome)
{
    enum instance_state state = outcome->instance.state;

    if (outcome->failed || state == INST_GOING) {
        trial->due = latest(machine_next_poll(m), job_now(m->job) + outcome->error.retry_after_ms);
    } else if (state == INST_GONE && !order->attempt.unanswered && !trial->resumed) {
        trial_end(m, trial);
    } else {
        /* Only destroy looks for everything that the attempt may have made. */
        look_again(trial, STAGE_UNSEEN, 0);
        job_save(m->job);
    }
}
