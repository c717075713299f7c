/* What a region offers, cached so that a plan normally makes no call. Each function gives a new reference to a value
 * that must not be changed. */
#pragma once

#include "common/clock.h"
#include "providers/ec2/ec2.h"

#define CATALOGUE_FRESH_MS (5 * MINUTE_MS)

/* [{name, state, type?}] */
int catalogue_zones(struct call *call, json_t **zones);
/* [{id, zone, cidr?, state?}]: each of ids, where a missing one is an error; with no ids, the zones' default subnets.
 */
int catalogue_subnets(struct call *call, const json_t *ids, json_t **subnets);
/* {arch, root_device?, disks?: [{device, size_gib?}]}. Only EBS disks have a size, which is a string. */
int catalogue_image(struct call *call, const char *id, json_t **image);
/* Instance types by name, each {instance_type, arch, cores, mem_mib, spot, zones}: the named one; or, for NULL, every
 * current general-purpose one. */
int catalogue_types(struct call *call, const char *name, json_t **types);
