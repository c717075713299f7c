/* Where an instance's image comes from: the server's own store, or a remote that the server downloads it from. */
#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/lxd/api.h"
#include "providers/shared/images.h"
#include "schemas/arch.h"

enum { SHORTEST_FINGERPRINT = 12 };

static const struct option_row remote_rows[] = {
    {"url", OPTION_TEXT, .help = "The image server."},
    {"protocol", OPTION_TEXT, .help = "What it speaks.",
     .choices = (const char *const[]){"simplestreams", "lxd", "incus", NULL}},
    {"certificate", OPTION_TEXT, .help = "Its certificate in PEM, if no authority has signed it."},
    {0},
};

static int check_remote(const json_t *remote, struct error *err)
{
    json_auto_t *read = NULL;
    struct http_url url;

    if (!json_get_text(remote, "url"))
        return error_invalid(err, "it must be a group with a url");
    if (options_read(remote_rows, remote, &read, err) < 0)
        return -1;
    int result = http_url_parse(json_get_text(remote, "url"), &url, err);
    http_url_free(&url);
    return result;
}

int lxd_check_remotes(const json_t *remotes, struct error *err)
{
    json_each_member (name, remote, remotes)
        if (check_remote(remote, err) < 0)
            return error_prefix(err, "remotes.%s", name);
    return 0;
}

static bool is_fingerprint(const char *id)
{
    return strlen(id) >= SHORTEST_FINGERPRINT && id[strspn(id, "0123456789abcdef")] == '\0';
}

static int remote_source(struct call *call, const char *id, json_t *source)
{
    const struct lxd_settings *settings = call->cloud->settings;
    const char *image = strchr(id, ':') + 1;
    auto_free char *name = xmemdup(id, (size_t)(image - id) - 1);
    const json_t *remote = json_object_get(settings->remotes, name);

    if (!remote)
        return error_set(&call->error, ERR_PERMANENT, "no-matching-image",
                         "image \"%s\": cloud %s has no \"%s\" among its remotes", id, call->cloud->name, name);
    if (!*image)
        return error_set(&call->error, ERR_PERMANENT, "no-matching-image", "\"%s\" names a remote but no image", id);
    json_put_text(source, "mode", "pull");
    json_put_text(source, "server", json_get_text(remote, "url"));
    json_put_text(source, "protocol", json_get_text_or(remote, "protocol", "simplestreams"));
    json_put_text(source, "certificate", json_get_text(remote, "certificate"));
    json_put_text(source, is_fingerprint(image) ? "fingerprint" : "alias", image);
    return 0;
}

static int find_image(struct call *call, const char *id, json_t **image)
{
    json_auto_t *alias = NULL;

    if (id[strspn(id, "./")] && lxd_look_up(call, "images/aliases", id, &alias) < 0)
        return -1;
    if ((alias || is_fingerprint(id)) && lxd_look_up(call, "images", json_get_text_or(alias, "target", id), image) < 0)
        return -1;
    if (!json_get_text(*image, "fingerprint"))
        return error_set(&call->error, ERR_PERMANENT, "no-matching-image",
                         "the server has no image with the alias or fingerprint \"%s\"", id);
    return 0;
}

/* The plan keeps the fingerprint, so that a repeated create is the same even if the alias has moved. */
static int local_source(struct call *call, const char *id, const char *arch, const char *type, json_t *source)
{
    json_auto_t *image = NULL;

    if (find_image(call, id, &image) < 0)
        return -1;
    const char *its_type = json_get_text_or(image, "type", "container");
    const char *its_arch = json_get_text_or(image, "architecture", "");
    if (!text_equal(its_type, type) || !text_equal(arch_parse(its_arch), arch))
        return error_set(&call->error, ERR_PERMANENT, "no-matching-image",
                         "image \"%s\" is for a %s on %s, not a %s on %s", id, its_type, its_arch, type,
                         arch_kernel_name(arch));
    json_put(source, "fingerprint", json_object_get(image, "fingerprint"));
    return 0;
}

int lxd_plan_image(struct call *call, const json_t *request, const char *arch, json_t *plan)
{
    json_t *instance = json_object_get(plan, "instance");
    json_t *source = json_pack("{s:s}", "type", "image");
    const char *id;

    json_put_new(instance, "source", source);
    if (images_choose(call->cloud, request, arch, &id, &call->error) < 0)
        return -1;
    json_put_text(plan, "image", id);
    if (strchr(id, ':'))
        return remote_source(call, id, source);
    return local_source(call, id, arch, json_get_text(instance, "type"), source);
}
