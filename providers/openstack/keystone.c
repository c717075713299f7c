#include "providers/openstack/keystone.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/encode.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/redact.h"
#include "common/text.h"
#include "providers/openstack/errors.h"
#include "providers/shared/cache.h"

#define SESSION "session"
#define PROFILE "profile"
#define PROFILE_LIFE_MS (2 * SECOND_MS)

/* A new {"id"}, or {"name", "domain"}. kind is "user" or "project". */
static json_t *reference(const json_t *profile, const char *kind, const char *name_key)
{
    auto_free char *id_key = xasprintf("%s_id", kind);
    auto_free char *domain_id_key = xasprintf("%s_domain_id", kind);
    auto_free char *domain_name_key = xasprintf("%s_domain_name", kind);
    const char *domain_id = json_get_text(profile, domain_id_key);
    const char *domain_name = json_get_text(profile, domain_name_key);

    if (json_get_text(profile, id_key))
        return json_pack("{s:s}", "id", json_get_text(profile, id_key));
    json_t *domain = domain_name && !domain_id ? json_pack("{s:s}", "name", domain_name)
                                               : json_pack("{s:s}", "id", domain_id ? domain_id : "default");
    return json_pack("{s:s, s:o}", "name", json_get_text(profile, name_key), "domain", domain);
}

static json_t *password_login(const json_t *profile)
{
    json_t *user = reference(profile, "user", "username");

    json_put(user, "password", json_object_get(profile, "password"));
    return json_pack("{s:{s:{s:[s], s:{s:o}}, s:{s:o}}}", "auth", "identity", "methods", "password", "password", "user",
                     user, "scope", "project", reference(profile, "project", "project_name"));
}

/* The credential has a project of its own, and Keystone refuses a login that names one. */
static json_t *credential_login(const json_t *profile)
{
    json_t *credential = json_object();

    json_put(credential, "secret", json_object_get(profile, "application_credential_secret"));
    json_put(credential, "id", json_object_get(profile, "application_credential_id"));
    if (!json_object_get(credential, "id")) {
        json_put(credential, "name", json_object_get(profile, "application_credential_name"));
        json_put_new(credential, "user", reference(profile, "user", "username"));
    }
    return json_pack("{s:{s:{s:[s], s:o}}}", "auth", "identity", "methods", "application_credential",
                     "application_credential", credential);
}

static char *without_last_slashes(const char *url)
{
    char *copy = xstrdup(url);

    text_cut_suffix(copy, "/");
    return copy;
}

static struct http_route route_of(const json_t *profile)
{
    return (struct http_route){
        .ca_file = json_get_text(profile, "ca_file"),
        .cert_file = json_get_text(profile, "cert_file"),
        .key_file = json_get_text(profile, "key_file"),
    };
}

struct http_route keystone_route(const json_t *session)
{
    return route_of(json_object_get(session, "profile"));
}

static int send_login(struct call *call, const json_t *profile, struct http_reply *reply)
{
    json_auto_t *login =
        json_get_text(profile, "application_credential_secret") ? credential_login(profile) : password_login(profile);
    auto_free char *base = without_last_slashes(json_get_text(profile, "auth_url"));
    auto_free char *url = xasprintf("%s%s/auth/tokens", base, text_ends(base, "/v3") ? "" : "/v3");
    auto_buffer body = {0};

    json_write(&body, login);
    struct http_request request = {
        .method = "POST",
        .url = url,
        .headers = (const char *const[]){"Content-Type: application/json", "Accept: application/json", NULL},
        .body = body.data,
        .body_size = body.size,
        .route = route_of(profile),
        .bucket = BUCKET_NONE,
    };
    if (http_send(call, &request, reply) < 0)
        return error_prefix(&call->error, "Keystone");
    if (http_succeeded(reply))
        return 0;
    openstack_refused(call, "Keystone", &request, reply);
    /* No machine is to blame for a login that fails, so the cloud must pause. */
    if (call->error.kind == ERR_PERMANENT)
        error_set(&call->error, ERR_CREDENTIALS, NULL, "%s", call->error.message);
    return -1;
}

/* Older tools write "publicURL". */
static bool has_interface(const json_t *endpoint, const json_t *profile)
{
    return text_starts(json_get_text_or(profile, "interface", "public"), json_get_text_or(endpoint, "interface", "?"));
}

static const char *region_of(const json_t *endpoint)
{
    return json_get_text_or(endpoint, "region_id", json_get_text_or(endpoint, "region", ""));
}

/* The region that the profile names, or else the only one with a Nova. */
static int choose_region(const json_t *catalogue, const json_t *profile, const char **region, struct error *err)
{
    const char *wanted = json_get_text(profile, "region_name");
    json_auto_t *seen = json_object();
    auto_buffer known = {0};

    json_each_item (service, catalogue) {
        json_each_item (endpoint, json_object_get(service, "endpoints")) {
            if (!text_equal(json_get_text(service, "type"), "compute") || !has_interface(endpoint, profile) ||
                json_object_get(seen, region_of(endpoint)))
                continue;
            *region = region_of(endpoint);
            if (text_equal(*region, wanted))
                return 0;
            json_put_bool(seen, *region, true);
            buffer_printf(&known, "%s%s", known.size ? ", " : "", *region);
        }
    }
    if (!wanted && json_object_size(seen) == 1)
        return 0;
    return error_set(err, ERR_CREDENTIALS, NULL,
                     "region_name must be a region whose compute service has the %s "
                     "interface; Keystone lists %s",
                     json_get_text_or(profile, "interface", "public"), known.size ? known.data : "none");
}

static json_t *endpoints_in(const json_t *catalogue, const json_t *profile, const char *region)
{
    json_t *urls = json_object();

    json_each_item (service, catalogue) {
        const char *type = json_get_text_or(service, "type", "");

        json_each_item (endpoint, json_object_get(service, "endpoints")) {
            auto_free char *url = without_last_slashes(json_get_text_or(endpoint, "url", ""));

            if (has_interface(endpoint, profile) && text_equal(region_of(endpoint), region) &&
                !json_object_get(urls, type))
                json_put_text(urls, type, url);
        }
    }
    return urls;
}

/* Both times are Keystone's, so our own clock may be wrong. */
static int64_t lifetime_ms(const json_t *token)
{
    int64_t issued;
    int64_t expires;

    if (time_parse(json_get_text(token, "issued_at"), &issued) < 0 ||
        time_parse(json_get_text(token, "expires_at"), &expires) < 0 || expires <= issued)
        return MINUTE_MS;
    return expires - issued;
}

static int log_in(struct call *call, const void *profile, struct cache_item *out)
{
    auto_reply reply = {0};
    const char *region = NULL;

    if (send_login(call, profile, &reply) < 0)
        return -1;
    json_auto_t *body = json_loadb(buffer_text(&reply.body), reply.body.size, 0, NULL);
    const json_t *token = json_object_get(body, "token");
    const json_t *catalogue = json_object_get(token, "catalog");
    const char *secret = http_header(&reply, "X-Subject-Token");
    const char *project = json_string_value(json_get_path(token, "project.id"));

    /* To a token without a project, Nova shows no servers and no error. */
    if (!secret || !project)
        return error_set(&call->error, ERR_CREDENTIALS, NULL, "Keystone: the reply has no token for a project");
    redact_remember(secret);
    if (choose_region(catalogue, profile, &region, &call->error) < 0)
        return -1;
    out->value = json_pack("{s:o, s:s, s:o, s:o, s:o}", "token", json_text(secret), "project", project, "account",
                           json_sprintf("OpenStack project %s in region %s", project, region), "endpoints",
                           endpoints_in(catalogue, profile, region), "profile", json_deep_copy(profile));
    /* Nova goes on using the token while it builds a server, so it is renewed early. */
    out->fresh_ms = lifetime_ms(token) / 2;
    out->usable_ms = lifetime_ms(token) * 9 / 10;
    return 0;
}

static int read_profile(struct call *call, const void *settings, struct cache_item *out)
{
    out->fresh_ms = PROFILE_LIFE_MS;
    if (openstack_profile(settings, &out->value, &call->error) < 0)
        return error_set(&call->error, ERR_CREDENTIALS, NULL, "%s", call->error.message);
    return 0;
}

/* A session ends when the credentials that opened it are replaced. */
static int current_session(struct call *call, json_t **session)
{
    struct openstack *openstack = call->cloud->state;
    json_auto_t *profile = NULL;
    json_auto_t *cached = NULL;

    if (cache_get(openstack->sessions, call, PROFILE, read_profile, call->cloud->settings, &profile) < 0 ||
        cache_get(openstack->sessions, call, SESSION, log_in, profile, &cached) < 0)
        return -1;
    if (json_equal(json_object_get(cached, "profile"), profile)) {
        *session = json_incref(cached);
        return 0;
    }
    keystone_forget(call, cached);
    return cache_get(openstack->sessions, call, SESSION, log_in, profile, session);
}

static uint64_t account_digest(const json_t *session)
{
    const char *account = json_get_text(session, "account");
    uint8_t digest[SHA256_SIZE];
    uint64_t start;

    sha256(account, strlen(account), digest);
    memcpy(&start, digest, sizeof start);
    return start;
}

int keystone_session(struct call *call, json_t **session)
{
    struct openstack *openstack = call->cloud->state;

    if (current_session(call, session) < 0)
        return -1;
    /* In another project every server would seem gone. This error brings a check, which tells the engine. */
    uint64_t checked = atomic_load(&openstack->account);
    if (checked && checked != account_digest(*session))
        return error_set(&call->error, ERR_CREDENTIALS, NULL, "the credentials now lead to %s",
                         json_get_text(*session, "account"));
    return 0;
}

int keystone_identify(struct call *call, json_t **session)
{
    struct openstack *openstack = call->cloud->state;

    cache_forget(openstack->sessions, PROFILE, NULL);
    if (current_session(call, session) < 0)
        return -1;
    atomic_store(&openstack->account, account_digest(*session));
    return 0;
}

void keystone_forget(struct call *call, const json_t *session)
{
    struct openstack *openstack = call->cloud->state;

    cache_forget(openstack->sessions, SESSION, session);
}
