/* One request to MAAS's API 2.0, with its failure classified. */
#pragma once

#include "providers/maas/maas.h"
#include "providers/shared/http.h"

struct maas_request {
    const char *method; /* NULL means GET. */
    const char *path;   /* Below api/2.0/, encoded, and with the last slash that MAAS insists on. */
    const char *op;
    const json_t *fields; /* Strings, integers, or arrays of them for a repeated key. They are a GET's query. */
    const struct http_part *parts;
    enum bucket bucket;
    bool dry_run;    /* A POST that changes nothing. */
    bool anonymous;  /* Not signed. */
    const char *key; /* In place of the present one. */

    /* After a failure: the status if MAAS answered, but 0 for a database conflict, which says nothing about the
     * request. So 409 means a taken machine or a wrong state. */
    int refusal;
};

/* A request that changes something is sent once, signed to expire at the call's deadline. *reply is an object or an
 * array; pass NULL for a reply that is empty or not wanted. */
int maas_send(struct call *call, struct maas_request *request, json_t **reply);
/* A GET that must give an array. */
int maas_get_list(struct call *call, const char *path, const json_t *fields, json_t **list);
/* A new string: the path of one member of a collection, followed by rest. */
char *maas_path(const char *collection, const char *id, const char *rest);
/* Appends fields for people to read, as `name=value name=value`. */
void maas_fields_describe(struct buffer *out, const json_t *fields);
