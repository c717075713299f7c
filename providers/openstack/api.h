/* Requests to the services of Keystone's catalogue. A refused token is replaced once, unseen by the caller. */
#pragma once

#include "providers/openstack/openstack.h"
#include "providers/shared/http.h"

enum openstack_service { SERVICE_NOVA, SERVICE_GLANCE, SERVICE_NEUTRON, SERVICE_SWIFT };

struct openstack_request {
    enum openstack_service service;
    const char *method; /* NULL means GET; any other is taken to change something. */
    const char *path;   /* Below the service's version, encoded, with any query. */
    const json_t *json; /* The body; or */
    const char *text;
    const char *header; /* One more, or NULL. */
    enum bucket bucket;
    bool send_once;
    int expected; /* A failing status that is an answer, not an error; or 0. */
};

/* Succeeds on a 2xx or the expected status. */
int openstack_send(struct call *call, const struct openstack_request *request, struct http_reply *reply);
/* The same, giving the reply's JSON object. *out stays NULL on the expected status; out may be NULL. */
int openstack_ask(struct call *call, const struct openstack_request *request, json_t **out);
int openstack_get(struct call *call, enum openstack_service service, const char *path, json_t **out);
/* A new array of the items under key, from every page. */
int openstack_get_all(struct call *call, enum openstack_service service, const char *path, const char *key,
                      json_t **items);

/* The service's URL in this session. The caller frees it. */
int openstack_service_url(struct call *call, const json_t *session, enum openstack_service service, char **url);
/* A new string: before, then name percent-encoded, then after. */
char *openstack_path(const char *before, const char *name, const char *after);
