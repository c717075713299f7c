#pragma once

#include "providers/provider.h"

/* The request's instance-type, or the smallest flavor that meets its constraints and the image's needs: the least
 * memory, then cores, then disk. *flavor is borrowed from flavors. */
int openstack_choose_flavor(const json_t *flavors, const json_t *request, const json_t *image, const json_t **flavor,
                            struct error *err);
