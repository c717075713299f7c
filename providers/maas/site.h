/* What a MAAS is and has, apart from its machines. Values are new references that nobody may change. */
#pragma once

#include "common/buffer.h"
#include "providers/maas/maas.h"

int maas_check(struct call *call, char **account);
/* {"version", "capabilities"}, read now. Fails for a wrong endpoint, and for a MAAS that is too old. */
int maas_version(struct call *call, json_t **version);
/* {"username", ...} of the key's user. */
int maas_user(struct call *call, json_t **user);

/* Gives what use makes of a recent answer to GET path, such as "zones/". If that fails, it is tried on a new one: an
 * operator may have just added what it lacked. */
typedef int maas_use_fn(const json_t *list, void *context, struct error *err);
int maas_consult(struct call *call, const char *path, maas_use_fn *use, void *context);

/* The first item whose key has that text; or NULL. */
const json_t *maas_item_with(const json_t *list, const char *key, const char *text);
/* Appends the items' names, with commas; or "none". */
void maas_list_names(struct buffer *out, const json_t *list);
