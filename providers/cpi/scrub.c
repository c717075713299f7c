#include "providers/cpi/scrub.h"

#include <string.h>
#include <strings.h>

#include "common/encode.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/redact.h"
#include "common/text.h"

#define HIDDEN "[redacted]"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static void hide_spellings(char *text, const json_t *secret)
{
    auto_buffer quoted = {0};
    auto_buffer base64 = {0};
    auto_buffer percent = {0};
    const char *plain = json_string_value(secret);

    json_write(&quoted, secret);
    base64_encode(&base64, plain, strlen(plain));
    percent_encode(&percent, plain);
    redact_echoes(text, plain, strlen(plain));
    redact_echoes(text, buffer_text(&base64), base64.size);
    if (quoted.size - 2 != strlen(plain))
        redact_echoes(text, quoted.data + 1, quoted.size - 2);
    if (percent.size != strlen(plain))
        redact_echoes(text, buffer_text(&percent), percent.size);
}

static void hide_known(char *text, const json_t *secrets)
{
    if (json_is_string(secrets))
        hide_spellings(text, secrets);
    json_each_item (item, secrets)
        hide_known(text, item);
    json_each_member (key, value, secrets) {
        (void)key;
        hide_known(text, value);
    }
}

static bool names_a_secret(const char *name, size_t size)
{
    static const char *const endings[] = {"password", "passwd", "passphrase", "pwd",         "secret",       "token",
                                          "key",      "key_id", "credential", "credentials", "authorization"};

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if (size >= length && strncasecmp(name + size - length, endings[i], length) == 0)
            return true;
    }
    return false;
}

/* Where the value starts in `name: value`, `"name":"value"`, `name=value` or `"name"=>"value"`; or NULL. */
static const char *value_after(const char *name_end)
{
    const char *at = name_end + strspn(name_end, "\\\"' ");

    if ((*at != ':' && *at != '=') || at[1] == ':')
        return NULL;
    at += text_starts(at, "=>") ? 2 : 1;
    return at + strspn(at, " \t");
}

/* A quoted value ends at a quote with as many backslashes as its first, since JSON is often quoted inside JSON. */
static const char *value_end(const char *value)
{
    size_t depth = strspn(value, "\\");
    char quote = value[depth];

    if (quote != '"' && quote != '\'')
        return value + strcspn(value, "\r\n");
    const char *at = value + depth + 1;
    for (size_t slashes = 0; *at; at++) {
        if (*at == quote && slashes == depth)
            return at + 1;
        slashes = *at == '\\' ? slashes + 1 : 0;
    }
    return at;
}

static const char *pem_end(const char *text)
{
    const char *end = strstr(text, "-----END ");

    return end ? end : text + strlen(text);
}

static char *hide_labelled(const char *at)
{
    auto_buffer out = {0};

    while (*at) {
        size_t size = strspn(at, NAME_CHARACTERS);
        const char *value = names_a_secret(at, size) ? value_after(at + size) : NULL;
        const char *pem = size ? memmem(at, size, "-----BEGIN", strlen("-----BEGIN")) : NULL;

        if (!value && !pem) {
            buffer_add(&out, at, size ? size : 1);
            at += size ? size : 1;
            continue;
        }
        value = pem ? pem : value;
        buffer_add(&out, at, value - at);
        buffer_add_text(&out, HIDDEN);
        at = text_starts(value, "-----BEGIN") ? pem_end(value) : value_end(value);
    }
    return buffer_take(&out);
}

char *cpi_scrub(const char *text, size_t size, const json_t *secrets)
{
    auto_free char *raw = xmemdup(size ? text : "", size);
    auto_free char *valid = xmalloc(size + 1);

    for (size_t i = 0; i < size; i++)
        if (!raw[i])
            raw[i] = ' ';
    text_copy(valid, size + 1, raw);
    hide_known(valid, secrets);
    redact(valid);
    return hide_labelled(valid);
}
