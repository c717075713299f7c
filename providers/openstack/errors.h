/* Gives OpenStack's refusals and faults their kinds. Often only the text tells them apart. */
#pragma once

#include "providers/shared/http.h"

/* Sets call->error from a failing reply of any service. Returns -1. */
int openstack_refused(struct call *call, const char *service, const struct http_request *request,
                      const struct http_reply *reply);
/* Why a server is in ERROR. */
void openstack_fault(const json_t *server, struct error *cause);
