/* Access tokens from Entra ID, for a client secret or a workload identity. */
#include <assert.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/redact.h"
#include "common/text.h"
#include "providers/azure/azure.h"
#include "providers/shared/cache.h"

enum { MOST_TOKEN_BYTES = 64 * 1024, MOST_HEADERS = 12, LONGEST_LIFE_S = 7 * 24 * 3600 };

/* The platform replaces a federated token long before the worker ends, so its file is read each time. */
static int add_proof(struct buffer *form, const struct azure_settings *settings, struct error *err)
{
    if (settings->client_secret) {
        auto_free char *secret = secret_get(settings->client_secret);
        http_form_add(form, "client_secret", secret);
        return 0;
    }
    auto_buffer file = {0};
    if (file_read(settings->federated_token_file, MOST_TOKEN_BYTES, &file, err) < 0)
        return error_set(err, ERR_CREDENTIALS, NULL, "cannot read the federated token: %s", err->message);
    const char *assertion = file.size ? text_trim(file.data) : "";
    redact_remember(assertion);
    http_form_add(form, "client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    http_form_add(form, "client_assertion", assertion);
    return 0;
}

static int fail_sign_in(struct call *call, const struct http_request *request, const struct http_reply *reply,
                        const json_t *answer)
{
    enum error_kind kind = http_status_kind(request, reply);
    const char *code = json_get_text(answer, "error");
    if (kind == ERR_PERMANENT)
        kind = code ? ERR_CREDENTIALS : ERR_CLOUD_DOWN;
    else if (kind == ERR_TRANSIENT)
        kind = ERR_CLOUD_DOWN; /* Without tokens no call can work, so no machine should pay for it. */
    http_fail(call, request, reply, kind, "Entra ID gave no token (HTTP %d): %s", reply->status,
              json_get_text_or(answer, "error_description", "the reply gives no reason"));
    return code ? error_set_provider_code(&call->error, code) : -1;
}

static void keep_token(const json_t *answer, struct cache_item *out)
{
    const char *as_text = json_get_text(answer, "expires_in");
    int64_t life_s = as_text ? strtoll(as_text, NULL, 10) : json_get_int(answer, "expires_in");
    int64_t life_ms = (life_s < 0 ? 0 : life_s > LONGEST_LIFE_S ? LONGEST_LIFE_S : life_s) * SECOND_MS;
    redact_remember(json_get_text(answer, "access_token"));
    *out = (struct cache_item){json_share(json_object_get(answer, "access_token")), life_ms / 2, life_ms / 10 * 9};
}

static int fetch_token(struct call *call, const void *scope, struct cache_item *out)
{
    const struct azure_settings *settings = call->cloud->settings;
    auto_free char *url = xasprintf("%s/%s/oauth2/v2.0/token", settings->authority_host, settings->tenant_id);
    auto_buffer form = {0};
    http_form_add(&form, "grant_type", "client_credentials");
    http_form_add(&form, "client_id", settings->client_id);
    http_form_add(&form, "scope", scope);
    if (add_proof(&form, settings, &call->error) < 0)
        return -1;

    struct http_request request = {.method = "POST",
                                   .url = url,
                                   .body = form.data,
                                   .body_size = form.size,
                                   .route.ca_file = settings->ca_file,
                                   .bucket = BUCKET_NONE,
                                   .max_reply = MOST_TOKEN_BYTES};
    auto_reply reply = {0};
    if (http_send(call, &request, &reply) < 0)
        return -1;
    json_auto_t *answer = json_loadb(buffer_text(&reply.body), reply.body.size, 0, NULL);
    if (!http_succeeded(&reply) || !json_get_text(answer, "access_token"))
        return fail_sign_in(call, &request, &reply, answer);
    keep_token(answer, out);
    return 0;
}

static int send_once(struct call *call, const char *scope, const struct http_request *request, struct http_reply *reply)
{
    const struct azure *azure = call->cloud->state;
    auto_free char *key = xasprintf("the token for %s", scope);
    json_auto_t *token = NULL;
    if (cache_get(azure->cache, call, key, fetch_token, scope, &token) < 0)
        return -1;

    auto_free char *authorization = xasprintf("Authorization: Bearer %s", json_string_value(token));
    const char *headers[MOST_HEADERS + 2] = {authorization};
    for (size_t i = 0; request->headers && request->headers[i]; i++) {
        assert(i < MOST_HEADERS);
        headers[i + 1] = request->headers[i];
    }
    struct http_request authorised = *request;
    authorised.headers = headers;
    if (http_send(call, &authorised, reply) < 0)
        return -1;
    if (reply->status == 401)
        cache_forget(azure->cache, key, token);
    return 0;
}

int azure_send_with_token(struct call *call, const char *scope, const struct http_request *request,
                          struct http_reply *reply)
{
    if (send_once(call, scope, request, reply) < 0)
        return -1;
    /* If libcurl sent it twice, the caller must learn that the first send may have landed. */
    if (reply->status != 401 || (reply->resent && request->changes))
        return 0;
    return send_once(call, scope, request, reply);
}
