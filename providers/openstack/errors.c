#include "providers/openstack/errors.h"

#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"

/* The first row whose status and words match decides. The words may be in the type or the message. */
static const struct rule {
    int status;
    enum error_kind kind;
    const char *words;
} rules[] = {
    {403, ERR_PERMANENT, "metadata"}, /* A limit for each server, which no wait lifts. */
    {403, ERR_QUOTA, "Quota exceeded"},
    {403, ERR_QUOTA, "over the limit"},
    {403, ERR_QUOTA, "is over limit"},
    {403, ERR_QUOTA, "Maximum number of ports"},
    {403, ERR_CREDENTIALS, "Policy doesn't allow"},
    {403, ERR_CREDENTIALS, "PolicyNotAuthorized"},
    {409, ERR_QUOTA, "OverQuota"},
    {409, ERR_QUOTA, "IpAddressGenerationFailure"},
    {400, ERR_QUOTA, "ExternalIpAddressExhausted"},
    {400, ERR_NO_CAPACITY, "availability zone is not available"},
    {400, ERR_TRANSIENT, "marker ["}, /* The last server of a page has gone; the listing must start again. */
    {409, ERR_TRANSIENT, ""},
    {413, ERR_THROTTLED, "rate-limited"},
    {498, ERR_THROTTLED, ""}, /* Swift's rate limit. */
};

static enum error_kind kind_of(int status, const char *type, const char *message, enum error_kind usual)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].status == status && (text_contains(type, rules[i].words) || strstr(message, rules[i].words)))
            return rules[i].kind;
    return usual;
}

/* Nova's schema errors go on to quote the value, which may be the whole request. */
static int publishable_size(const char *message)
{
    const char *quote = strstr(message, ". Value: ");

    return (int)(quote && text_contains(message, "user_data") ? (size_t)(quote - message) : strnlen(message, 400));
}

int openstack_refused(struct call *call, const char *service, const struct http_request *request,
                      const struct http_reply *reply)
{
    json_auto_t *body = json_loadb(buffer_text(&reply->body), reply->body.size, 0, NULL);
    const char *type = NULL;
    const char *message = "";

    /* Each service wraps the error in one key, and in Nova that key is the type. */
    json_each_member (key, error, body) {
        if (!json_get_text(error, "message"))
            continue;
        type = json_get_text_or(error, "type", json_get_text_or(error, "title", key));
        message = json_get_text(error, "message");
    }
    enum error_kind kind = kind_of(reply->status, type, message, http_status_kind(request, reply));
    http_fail(call, request, reply, kind, "%s answered %d%s%.*s", service, reply->status, *message ? ": " : "",
              publishable_size(message), message);
    return type ? error_set_provider_code(&call->error, type) : -1;
}

void openstack_fault(const json_t *server, struct error *cause)
{
    const json_t *fault = json_object_get(server, "fault");
    const char *message = json_get_text_or(fault, "message", "Nova gives no reason");
    bool no_host = text_starts(message, "No valid host");
    enum error_kind kind = no_host ? ERR_NO_CAPACITY : ERR_INSTANCE_FAILED;

    if (json_get_int(fault, "code") == 413 || text_contains(message, "Quota exceeded") ||
        text_contains(message, "VolumeLimitExceeded") || text_contains(message, "ExceedsAvailableQuota"))
        kind = ERR_QUOTA;
    error_set(cause, kind, NULL, "server %s is in ERROR: %s", json_get_text(server, "id"), message);
    if (no_host)
        error_set_provider_code(cause, "NoValidHost");
}
