/* What is sent to the CPI, and the calls that only read. */
#include <string.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/random.h"
#include "common/settings/secret.h"
#include "common/text.h"
#include "providers/cpi/cpi.h"
#include "providers/shared/cache.h"

#define FIXED_PATH "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { NEWEST_API_VERSION = 2, USUAL_STEMCELL_API_VERSION = 2, REQUEST_ID_DIGITS = 12, LOGGED_BYTES = 600 };

const char *cpi_director(const struct cloud *cloud)
{
    const struct cpi_settings *own = cloud->settings;

    return own->director_uuid ? own->director_uuid : cloud->pool_id;
}

static json_t *environment(const struct cpi_settings *own)
{
    json_auto_t *fixed = json_pack("{s:s, s:o, s:o}", "PATH", FIXED_PATH, "BOSH_JOBS_DIR", json_text(own->jobs_dir),
                                   "BOSH_PACKAGES_DIR", json_text(own->packages_dir));

    return json_overlay(fixed, own->environment);
}

/* A request has no say in these: CPIs take endpoints and credentials from them. */
static json_t *properties(const struct cpi_settings *own, struct error *err)
{
    auto_free char *text = secret_get(own->credentials);
    json_auto_t *credentials = text ? json_loads(text_after_bom(text), 0, NULL) : NULL;

    if (!text || json_is_object(credentials))
        return json_overlay(own->context, credentials);
    error_set(err, ERR_CREDENTIALS, NULL, "the setting credentials does not hold a JSON object");
    return NULL;
}

static json_t *request_new(const struct cloud *cloud, const struct cpi_step *step, const json_t *configured,
                           const json_t *options, int64_t api_version)
{
    json_int_t stemcell_version = json_get_int(options, "stemcell_api_version");
    json_t *context = json_overlay(configured, NULL);
    json_t *sent = json_pack("{s:s, s:o, s:o}", "method", step->method, "arguments",
                             step->arguments ? json_share(step->arguments) : json_array(), "context", context);
    char id[REQUEST_ID_DIGITS + 1];

    random_hex(id, REQUEST_ID_DIGITS);
    json_put_text(context, "director_uuid", cpi_director(cloud));
    json_put_new(context, "request_id", json_sprintf("drover-%s", id));
    if (api_version < 2)
        return sent;
    json_put_int(sent, "api_version", api_version);
    json_put_new(context, "vm",
                 json_pack("{s:{s:I}}", "stemcell", "api_version",
                           stemcell_version ? stemcell_version : USUAL_STEMCELL_API_VERSION));
    return sent;
}

/* NULL after a failure. Without info, it speaks version 1. */
static json_t *job_new(struct call *call, const json_t *request, const struct cpi_step *step, const json_t *info)
{
    const struct cpi_settings *own = call->cloud->settings;
    const json_t *options = request ? json_object_get(request, "options") : call->cloud->options;
    auto_free char *program = xasprintf("%s/bin/cpi", own->job_dir);
    json_auto_t *configured = properties(own, &call->error);

    if (!configured)
        return NULL;
    json_t *sent = request_new(call->cloud, step, configured, options, json_get_int(info, "api_version"));
    json_t *job = json_pack("{s:o, s:o, s:o, s:[O, O?, O?]}", "program", json_text(program), "environment",
                            environment(own), "request", sent, "secrets", configured, own->environment, options);
    if (step->stemcell) {
        json_t *source = json_overlay(step->stemcell, NULL);
        json_put(source, "formats", json_object_get(info, "stemcell_formats"));
        json_put_int(source, "max_mib", own->max_stemcell_mib);
        json_put_new(job, "stemcell", source);
    }
    return job;
}

static json_t *perform(struct call *call, const json_t *job)
{
    json_t *reply = cpi_perform(job, call->deadline_ms);
    const char *log = json_get_text(reply, "log");

    /* With an error there is a message to go by. Without one, only the log says what is wrong. */
    if (log && cpi_reply_state(reply) == CPI_UNKNOWN) {
        json_auto_t *end = json_text(strlen(log) > LOGGED_BYTES ? log + strlen(log) - LOGGED_BYTES : log);
        log_write(LOG_LEVEL_WARN, &(struct log_subject){.cloud = call->cloud->name}, "the CPI's log of %s ends: %s",
                  json_get_text(reply, "method"), json_string_value(end));
    }
    return reply;
}

/* CPIs written in Go answer NotImplemented to everything while they cannot set themselves up. One that is only too old
 * for info still knows has_vm. */
static bool predates_info(struct call *call, const json_t *reply)
{
    if (!cpi_reply_unimplemented(reply))
        return false;
    json_auto_t *arguments = json_pack("[s]", "drover-probe");
    json_auto_t *job = job_new(call, NULL, &(struct cpi_step){.method = "has_vm", .arguments = arguments}, NULL);
    json_auto_t *probe = job ? perform(call, job) : NULL;
    return cpi_reply_state(probe) == CPI_DONE ||
           (cpi_reply_state(probe) == CPI_ERROR && !cpi_reply_unimplemented(probe));
}

static int fetch_info(struct call *call, const void *argument, struct cache_item *out)
{
    json_auto_t *job = job_new(call, NULL, &(struct cpi_step){.method = "info"}, NULL);

    (void)argument;
    if (!job)
        return -1;
    json_auto_t *reply = perform(call, job);
    const json_t *result = json_object_get(reply, "result");
    int64_t version = json_get_int(result, "api_version");
    if (!result && !predates_info(call, reply))
        return cpi_reply_error(reply, ERR_CLOUD_DOWN, &call->error);
    out->value = json_object();
    json_put_int(out->value, "api_version", version >= NEWEST_API_VERSION ? NEWEST_API_VERSION : 1);
    json_put(out->value, "stemcell_formats", json_object_get(result, "stemcell_formats"));
    out->fresh_ms = result ? 2 * MINUTE_MS : 0;
    return 0;
}

static int cached_info(struct call *call, json_t **info)
{
    const struct cpi_cloud *state = call->cloud->state;

    return cache_get(state->cache, call, "info", fetch_info, NULL, info);
}

int cpi_info(struct call *call, json_t **info)
{
    const struct cpi_cloud *state = call->cloud->state;

    cache_forget(state->cache, "info", NULL);
    return cached_info(call, info);
}

int cpi_job(struct call *call, const json_t *request, const struct cpi_step *step, json_t **job)
{
    json_auto_t *info = NULL;

    if (cached_info(call, &info) < 0)
        return -1;
    *job = job_new(call, request, step, info);
    return *job ? 0 : -1;
}

int cpi_ask(struct call *call, const json_t *request, const char *method, json_t *arguments, json_t **result)
{
    json_auto_t *owned = arguments;
    json_auto_t *job = NULL;

    if (cpi_job(call, request, &(struct cpi_step){.method = method, .arguments = owned}, &job) < 0)
        return -1;
    json_auto_t *reply = perform(call, job);
    bool late = clock_mono_ms() >= call->deadline_ms;
    if (cpi_reply_state(reply) != CPI_DONE)
        return cpi_reply_error(reply, late ? ERR_TRANSIENT : ERR_PERMANENT, &call->error);
    *result = json_incref(json_object_get(reply, "result"));
    return 0;
}

int cpi_exists(struct call *call, const json_t *request, const char *method, const char *id, bool *exists)
{
    json_auto_t *result = NULL;

    if (cpi_ask(call, request, method, json_pack("[s]", id), &result) < 0)
        return -1;
    *exists = json_is_true(result);
    return 0;
}
