/* Logs in to Keystone v3. A session is {"token", "account", "project", "endpoints": {TYPE: URL}, "profile"}. */
#pragma once

#include "providers/openstack/openstack.h"
#include "providers/shared/http.h"

/* A new reference to a session whose token is good for a while yet. */
int keystone_session(struct call *call, json_t **session);
/* The same after rereading the credentials. From now on keystone_session accepts only the account that they lead to. */
int keystone_identify(struct call *call, json_t **session);
/* For a session whose token a service has refused. */
void keystone_forget(struct call *call, const json_t *session);
/* Its members point into the session. */
struct http_route keystone_route(const json_t *session);
