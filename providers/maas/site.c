#include "providers/maas/site.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/maas/api.h"
#include "providers/maas/signer.h"
#include "providers/shared/cache.h"

#define CATALOGUE_LIFE_MS MINUTE_MS

/* Earlier versions cannot list by owner, and may compose a VM in place of a machine that is named. */
enum { LEAST_MAJOR = 3, LEAST_MINOR = 3 };

static int fail_endpoint(struct call *call, const char *why)
{
    const struct maas *maas = call->cloud->state;

    return error_set(&call->error, ERR_CLOUD_DOWN, NULL, "%s is not a MAAS endpoint (%s)%s", maas->root, why,
                     text_ends(maas->root, "/MAAS") ? "" : "; it normally ends with /MAAS");
}

static bool is_new_enough(const char *version)
{
    char *end;
    long major = strtol(version, &end, 10);
    long minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;

    return major > LEAST_MAJOR || (major == LEAST_MAJOR && minor >= LEAST_MINOR);
}

int maas_version(struct call *call, json_t **version)
{
    const struct maas *maas = call->cloud->state;
    struct maas_request request = {.path = "version/", .anonymous = true};

    if (maas_send(call, &request, version) < 0) {
        /* MAAS redirects from the root of its server, and from a plain port once it has TLS. */
        bool is_astray = request.refusal / 100 == 3 ? !text_ends(maas->root, "/MAAS") : request.refusal < 500;
        auto_free char *why = request.refusal == 401 ? xstrdup("it asks for a login") : xstrdup(call->error.message);

        return request.refusal && request.refusal != 429 && is_astray ? fail_endpoint(call, why) : -1;
    }
    const char *number = json_get_text(*version, "version");
    if (!number || !json_is_array(json_object_get(*version, "capabilities")))
        return fail_endpoint(call, "version/ names no version and capabilities");
    if (!is_new_enough(number))
        return error_set(&call->error, ERR_PERMANENT, "not-supported", "%s is MAAS \"%s\"; drover needs %d.%d or later",
                         maas->root, number, LEAST_MAJOR, LEAST_MINOR);
    return 0;
}

static int ask_who(struct call *call, const char *key, json_t **user)
{
    struct maas_request request = {.path = "users/", .op = "whoami", .key = key};

    if (maas_send(call, &request, user) < 0)
        return -1;
    if (!json_get_text(*user, "username"))
        return error_set(&call->error, ERR_TRANSIENT, NULL, "whoami: the reply names no user");
    return 0;
}

static int fetch_user(struct call *call, const void *argument, struct cache_item *out)
{
    (void)argument;
    out->fresh_ms = DAY_MS; /* Each check forgets it. */
    return ask_who(call, NULL, &out->value);
}

int maas_user(struct call *call, json_t **user)
{
    const struct maas *maas = call->cloud->state;

    return cache_get(maas->cache, call, "user", fetch_user, NULL, user);
}

/* The version comes first: it needs no key, and its Date sets the clock that signs. */
int maas_check(struct call *call, char **account)
{
    const struct maas_settings *settings = call->cloud->settings;
    const struct maas *maas = call->cloud->state;
    auto_free char *key = secret_get(settings->api_key);
    json_auto_t *version = NULL;
    json_auto_t *user = NULL;

    if (maas_version(call, &version) < 0 || ask_who(call, key, &user) < 0)
        return -1;
    cache_forget(maas->cache, "user", NULL);
    maas_signer_vouch(maas->signer, key);
    *account = xasprintf("MAAS user %s at %s", json_get_text(user, "username"), maas->root);
    return 0;
}

static int fetch_catalogue(struct call *call, const void *path, struct cache_item *out)
{
    out->fresh_ms = CATALOGUE_LIFE_MS;
    return maas_get_list(call, path, NULL, &out->value);
}

static int maas_catalogue(struct call *call, const char *path, json_t **list)
{
    const struct maas *maas = call->cloud->state;

    return cache_get(maas->cache, call, path, fetch_catalogue, path, list);
}

int maas_consult(struct call *call, const char *path, maas_use_fn *use, void *context)
{
    const struct maas *maas = call->cloud->state;
    json_auto_t *recent = NULL;
    json_auto_t *fresh = NULL;

    if (maas_catalogue(call, path, &recent) < 0)
        return -1;
    if (use(recent, context, &call->error) == 0)
        return 0;
    cache_forget(maas->cache, path, recent);
    return maas_catalogue(call, path, &fresh) < 0 ? -1 : use(fresh, context, &call->error);
}

const json_t *maas_item_with(const json_t *list, const char *key, const char *text)
{
    json_each_item (item, list)
        if (text_equal(json_get_text(item, key), text))
            return item;
    return NULL;
}

void maas_list_names(struct buffer *out, const json_t *list)
{
    json_each_item (item, list)
        buffer_printf(out, "%s%s", item_index ? ", " : "", json_get_text_or(item, "name", "?"));
    if (json_array_size(list) == 0)
        buffer_add_text(out, "none");
}
