/* Which machines are ours, and the owner data that says so. A machine is an attempt's while it has an owner, and its
 * owner data or its agent_name holds the token. Each is needed: owner data is written only after the allocation, and a
 * failed release erases agent_name. */
#pragma once

#include "providers/maas/api.h"

/* The id of the machine that the attempt has allocated, or else planned. */
const char *maas_attempt_id(const struct attempt *attempt);
/* Gives the attempt's machine, or leaves *machine NULL. seen is MAAS's description of maas_attempt_id, or NULL. */
int maas_recognise(struct call *call, const struct attempt *attempt, const json_t *seen, json_t **machine);
/* The same, having read that description. */
int maas_find(struct call *call, const struct attempt *attempt, json_t **machine);
/* For a task's machine, where one that is no longer ours is a conflict. */
int maas_find_host(struct call *call, const struct task *task, json_t **machine);
/* Appends to machines those of these ids that the user can see. */
int maas_read_machines(struct call *call, const json_t *ids, json_t *machines);

/* POSTs request's op to the machine. */
int maas_operate(struct call *call, const json_t *machine, struct maas_request *request, json_t **reply);

/* Refuses tags that owner data cannot hold. */
int maas_check_tags(const json_t *tags, struct error *err);
/* Writes those of tags that the machine's owner data lacks, if there are any. */
int maas_label(struct call *call, const json_t *machine, const json_t *tags);
task_fn maas_tag;
