/* Juju's constraints. The canonical form is an object with these keys, each only if it was given a value:
 *
 *   arch                  as arch_parse gives it
 *   cores, cpu-power      integers
 *   mem, root-disk        integers, in MiB
 *   tags, spaces, zones   arrays of strings, never empty; in tags and spaces, "^x" means "not x"
 *   instance-type, image-id, root-disk-source, instance-role, virt-type   strings that belong to the cloud
 *   container             "lxd"; "none" is left out
 *   allocate-public-ip    a boolean
 */
#pragma once

#include <jansson.h>

#include "common/buffer.h"
#include "common/error.h"

/* Reads Juju's string, or an object of the same keys. The caller owns *out, which is set only on success. */
int constraints_read(const json_t *input, json_t **out, struct error *err);
/* Appends canonical constraints as Juju's string. */
void constraints_format(struct buffer *out, const json_t *constraints);
