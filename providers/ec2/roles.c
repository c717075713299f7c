/* Temporary credentials from STS. */
#include "common/json.h"
#include "common/memory.h"
#include "providers/ec2/credentials.h"
#include "providers/ec2/query.h"

static const struct xml_field credential_fields[] = {
    {"AccessKeyId", .key = "AccessKeyId"},
    {"SecretAccessKey", .key = "SecretAccessKey"},
    {"SessionToken", .key = "Token"},
    {"Expiration", .key = "Expiration"},
    {0},
};

static int assume(struct call *call, struct query *query, const struct role *role, const json_t *source,
                  json_t **credentials)
{
    http_form_add(&query->form, "RoleArn", role->arn);
    http_form_add(&query->form, "RoleSessionName", role->session_name ? role->session_name : "drover");
    if (role->duration_s)
        http_form_add(&query->form, "DurationSeconds", role->duration_s);

    auto_free char *path = xasprintf("%sResult/Credentials", query->action);
    const struct xml_field fields[] = {{path, "found", XML_RECORDS, credential_fields}, {0}};
    json_auto_t *reply = NULL;
    if (query_send_as(call, query, source, fields, &reply) < 0)
        return -1;
    *credentials = json_incref(json_array_get(json_object_get(reply, "found"), 0));
    return 0;
}

int role_assume(struct call *call, const struct role *role, const json_t *source, json_t **credentials)
{
    auto_query query = query_sts(call, "AssumeRole");
    if (role->external_id)
        http_form_add(&query.form, "ExternalId", role->external_id);
    return assume(call, &query, role, source, credentials);
}

int role_assume_with_token(struct call *call, const struct role *role, const char *token_file, json_t **credentials)
{
    auto_free char *token = NULL; /* Read each time, since the file is rotated. */
    if (credentials_read_token(token_file, &token, &call->error) < 0)
        return -1;
    auto_query query = query_sts(call, "AssumeRoleWithWebIdentity");
    http_form_add(&query.form, "WebIdentityToken", token);
    return assume(call, &query, role, NULL, credentials);
}
