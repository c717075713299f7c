/* What the project may use, cached briefly. Each function gives a new reference to a value that nobody may change. */
#pragma once

#include "providers/openstack/openstack.h"

int openstack_flavors(struct call *call, json_t **flavors);
int openstack_zones(struct call *call, json_t **zones); /* [{"name", "available"}] */
int openstack_networks(struct call *call, json_t **networks);

/* These take a name or an id. One that matches nothing, or several things, is a permanent error. */
int openstack_image(struct call *call, const char *name, json_t **image);
int openstack_network(struct call *call, const char *name, json_t **network);
int openstack_security_group(struct call *call, const char *name, json_t **group);
int openstack_check_key_pair(struct call *call, const char *name);

bool openstack_is_called(const json_t *item, const char *name_or_id);
