#include "worker/engine/late_facts.h"

#include "common/json.h"
#include "common/text.h"
#include "worker/engine/machine.h"
#include "worker/engine/orphan.h"
#include "worker/engine/task.h"

void engine_post_facts(struct shard *shard, const struct site *site, const json_t *found)
{
    struct engine *engine = shard->engine;
    json_t *marker = json_object_get(found, "marker");
    json_auto_t *message = json_pack("{s:s, s:s, s:O*, s:O*}", "kind", "facts", "cloud", site->cloud->name, "marker",
                                     marker, "facts", json_object_get(found, "facts"));

    engine->effects->send(engine->context, shard->number, engine_shard_marked(engine, marker), message);
}

static void give_to_trial(struct machine *m, struct trial *trial, const json_t *facts)
{
    const char *id = json_get_text(facts, "instance_id");
    bool given_up = trial->stage == STAGE_UNKNOWN || (trial->stage == STAGE_ENDED && id && !trial_instance_id(trial));
    bool waiting = trial->stage == STAGE_CREATING || trial->stage == STAGE_UNDOING || trial->stage == STAGE_UNSEEN;

    if ((!given_up && !waiting) || !facts_merge(&trial->facts, facts))
        return;
    if (given_up)
        trial->stage = STAGE_UNDOING;
    trial->due = 0;
    trial->unfinished = 0;
    job_save(m->job);
}

void take_late_facts(struct shard *shard, const json_t *message)
{
    const json_t *marker = json_object_get(message, "marker");
    const json_t *facts = json_object_get(message, "facts");
    struct site *site = site_find(shard->engine, json_get_text(message, "cloud"));
    struct trial *trial;
    bool unreadable;

    if (task_take_facts(shard, json_get_text_or(marker, MARK_TOKEN, ""), facts))
        return;
    struct machine *m = machine_open_marked(shard, marker, &trial, &unreadable);
    if (m) {
        give_to_trial(m, trial, facts);
        job_close(m->job);
    } else if (site && json_get_text(facts, "instance_id")) {
        orphan_report(shard, site, marker, facts);
    }
}
