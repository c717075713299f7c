/* The `inspect` operation. A provider says how each subject is listed; dispatch, narrowing and the result are here.
 * docs/requests.md gives the shape of each subject's items. */
#pragma once

#include "providers/provider.h"
#include "providers/shared/support.h"

/* Appends every item of a subject to items; for subnets, only those of task->machine if there is one. An item is a
 * string, or an object that `ids` finds by its "instance_id", "id" or "name". */
typedef int subject_fn(struct call *, const struct task *, json_t *items);

/* A subject left NULL is not-supported. `capabilities` follows from the provider's table and this one. */
struct subjects {
    const struct support *support;
    subject_fn *capabilities; /* Optional: what the cloud adds of its own. */
    subject_fn *architectures;
    subject_fn *zones;
    subject_fn *spaces;
    subject_fn *subnets;
    subject_fn *domains;
    subject_fn *instances; /* Usually inspect_instances. */
};

/* The body of a provider's inspect. Gives {WHAT: [...], "missing": [...]}. */
int inspect_answer(struct call *call, const struct task *task, const struct subjects *subjects,
                   struct task_outcome *out);

/* From provider->list: the instances of the request's env, narrowed by its machine and controller. */
subject_fn inspect_instances;
/* A new item for `instances`, with only those facts that events publish. */
json_t *inspect_instance(const json_t *marker, const json_t *facts, enum instance_state state);
