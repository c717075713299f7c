#include "worker/config/lists.h"

#include <string.h>

#include "common/json.h"
#include "common/text.h"
#include "schemas/arch.h"
#include "schemas/version.h"
#include "worker/config/tables.h"

typedef int entry_fn(const config_setting_t *group, json_t *entry, struct error *err);

static int load_list(const config_setting_t *list, entry_fn *load, json_t **out, struct error *err)
{
    if (!list)
        return 0;
    if (!config_setting_is_list(list) && !(config_setting_is_array(list) && !config_setting_length(list))) {
        error_invalid(err, "must be a list: ( { ... }, { ... } )");
        return settings_blame(list, err);
    }
    *out = json_array();
    for (int i = 0; i < config_setting_length(list); i++) {
        json_t *entry = json_object();

        json_array_append_new(*out, entry);
        if (load(config_setting_get_elem(list, (unsigned)i), entry, err) < 0)
            return -1;
    }
    return 0;
}

static int check_tools(const config_setting_t *group, struct tools_entry *tools, struct error *err)
{
    struct binary_version version;

    if (version_parse_binary(tools->version, &version, err) < 0)
        return settings_blame(settings_member(group, "version"), err);
    if (!text_starts(tools->url, "https://") && !text_starts(tools->url, "http://")) {
        error_invalid(err, "must start with https:// or http://");
        return settings_blame(settings_member(group, "url"), err);
    }
    text_lower(tools->sha256);
    if (strlen(tools->sha256) != 64 || tools->sha256[strspn(tools->sha256, "0123456789abcdef")]) {
        error_invalid(err, "must be 64 hexadecimal digits");
        return settings_blame(settings_member(group, "sha256"), err);
    }
    return 0;
}

static int load_tools_entry(const config_setting_t *group, json_t *entry, struct error *err)
{
    struct tools_entry tools = {0};
    int result = settings_load(group, tools_rows, NULL, &tools, err) < 0 ? -1 : check_tools(group, &tools, err);

    json_put_text(entry, "version", tools.version);
    json_put_text(entry, "url", tools.url);
    json_put_text(entry, "sha256", tools.sha256);
    settings_free(tools_rows, &tools);
    return result;
}

int tools_load(const config_setting_t *list, json_t **tools, struct error *err)
{
    return load_list(list, load_tools_entry, tools, err);
}

static int describe_image(const config_setting_t *group, const struct image_entry *image, json_t *entry,
                          struct error *err)
{
    char base[BASE_SIZE];

    if (base_parse(image->base, base, err) < 0)
        return settings_blame(settings_member(group, "base"), err);
    if (image->arch && !arch_parse(image->arch)) {
        error_invalid(err, "must be " ARCH_NAMES);
        return settings_blame(settings_member(group, "arch"), err);
    }
    json_put_text(entry, "base", base);
    json_put_text(entry, "arch", arch_parse(image->arch));
    json_put_text(entry, "id", image->id);
    return 0;
}

static int load_image(const config_setting_t *group, json_t *entry, struct error *err)
{
    struct image_entry image = {0};
    int result =
        settings_load(group, image_rows, NULL, &image, err) < 0 ? -1 : describe_image(group, &image, entry, err);

    settings_free(image_rows, &image);
    return result;
}

int images_load(const config_setting_t *list, json_t **images, struct error *err)
{
    return load_list(list, load_image, images, err);
}
