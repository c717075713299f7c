/* Profiles in AWS's shared credentials and config files. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/ec2/credentials.h"

enum { MAX_FILE_BYTES = 4 * 1024 * 1024, LONGEST_CHAIN = 8 };

static const char *const usable_keys[] = {"aws_access_key_id", "role_arn", NULL};
static const char *const unsupported_keys[] = {
    "sso_session", "sso_start_url", "login_session", "credential_process", "credential_source", "mfa_serial", NULL,
};

static const char *first_key(const json_t *profile, const char *const *keys)
{
    while (*keys && !json_object_get(profile, *keys))
        keys++;
    return *keys;
}

/* In the config file, every profile but the default is headed "profile NAME". */
static bool heads_profile(char *heading, const char *name, bool prefixed)
{
    heading[strcspn(heading, "]")] = '\0';
    heading = text_trim(heading);
    if (!prefixed || text_equal(heading, "default"))
        return text_equal(heading, name);
    if (!text_starts(heading, "profile ") && !text_starts(heading, "profile\t"))
        return false;
    char *rest = text_trim(heading + strlen("profile"));
    return text_equal(*rest == '"' ? strtok_r(rest, "\"", &heading) : rest, name);
}

static void read_setting(char *line, json_t *profile)
{
    char *separator = strpbrk(line, "=:");
    if (!separator)
        return;
    *separator = '\0';
    text_lower(line);
    const char *value = text_trim(separator + 1);
    if (*value)
        json_put_text(profile, text_trim(line), value);
}

static void read_section(char *text, const char *name, bool prefixed, json_t *profile)
{
    bool inside = false;
    size_t setting_indent = SIZE_MAX; /* What is indented further than a setting is part of its value. */
    text = (char *)text_after_bom(text);
    for (char *rest, *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        size_t indent = strspn(line, " \t");
        line = text_trim(line);
        if (!*line || *line == '#' || *line == ';' || indent > setting_indent)
            continue;
        setting_indent = *line == '[' ? SIZE_MAX : indent;
        if (*line == '[')
            inside = heads_profile(line + 1, name, prefixed);
        else if (inside)
            read_setting(line, profile);
    }
}

static char *file_path(const char *variable, const char *usual)
{
    const char *path = credentials_variable(variable) ? credentials_variable(variable) : usual;
    if (!text_starts(path, "~/"))
        return xstrdup(path);
    const char *home = credentials_variable("HOME");
    return home ? xasprintf("%s%s", home, path + 1) : NULL;
}

static int read_file(const char *path, const char *name, bool prefixed, json_t *profile, struct error *err)
{
    auto_buffer text = {0};
    if (!path || (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)))
        return 0;
    if (file_read(path, MAX_FILE_BYTES, &text, err) < 0)
        return -1;
    if (text.size > 0)
        read_section(text.data, name, prefixed, profile);
    return 0;
}

/* Adds the profile's settings from both files; the credentials file wins. */
static int read_profile(const char *name, json_t *profile, struct error *err)
{
    auto_free char *config = file_path("AWS_CONFIG_FILE", "~/.aws/config");
    auto_free char *credentials = file_path("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    if (read_file(config, name, true, profile, err) < 0)
        return -1;
    return read_file(credentials, name, false, profile, err);
}

/* A default profile that sets only a region or the like is no source. One that cannot be read is, and fails. */
bool profile_is_present(const struct ec2_settings *settings)
{
    (void)settings;
    json_auto_t *profile = json_object();
    struct error err;
    return read_profile("default", profile, &err) < 0 || first_key(profile, usable_keys) ||
           first_key(profile, unsupported_keys);
}

static json_t *own_key(const json_t *profile)
{
    return credentials_new(json_get_text(profile, "aws_access_key_id"), json_get_text(profile, "aws_secret_access_key"),
                           json_get_text(profile, "aws_session_token"));
}

// NOLINTNEXTLINE(misc-no-recursion): LONGEST_CHAIN bounds it.
static int resolve(struct call *call, const char *name, int depth, json_t **credentials)
{
    struct error *err = &call->error;
    json_auto_t *profile = json_object();
    if (depth == LONGEST_CHAIN)
        return error_set(err, ERR_CREDENTIALS, NULL, "source_profile goes round in a circle at \"%s\"", name);
    if (read_profile(name, profile, err) < 0)
        return -1;
    if (first_key(profile, unsupported_keys))
        return error_set(err, ERR_CREDENTIALS, NULL, "profile \"%s\" uses %s, which drover does not support", name,
                         first_key(profile, unsupported_keys));
    if (!first_key(profile, usable_keys))
        return error_set(err, ERR_CREDENTIALS, NULL, "profile \"%s\" does not exist, or has no key and no role", name);

    struct role role = {json_get_text(profile, "role_arn"), json_get_text(profile, "role_session_name"),
                        json_get_text(profile, "external_id"), json_get_text(profile, "duration_seconds")};
    /* As in the SDKs, a source profile's key comes before its role. That lets a profile be its own source. */
    if (!role.arn || (depth > 0 && json_object_get(profile, "aws_access_key_id"))) {
        *credentials = own_key(profile);
        return 0;
    }
    const char *token_file = json_get_text(profile, "web_identity_token_file");
    if (token_file)
        return role_assume_with_token(call, &role, token_file, credentials);
    const char *source_name = json_get_text(profile, "source_profile");
    if (!source_name)
        return error_set(err, ERR_CREDENTIALS, NULL, "profile \"%s\" has a role_arn but no source_profile", name);
    json_auto_t *source = NULL;
    if (resolve(call, source_name, depth + 1, &source) < 0 || credentials_check(source, err) < 0)
        return -1;
    return role_assume(call, &role, source, credentials);
}

int profile_credentials(struct call *call, json_t **credentials)
{
    const struct ec2_settings *settings = call->cloud->settings;
    const char *name = settings->profile ? settings->profile : credentials_variable("AWS_PROFILE");
    return resolve(call, name ? name : "default", 0, credentials);
}
