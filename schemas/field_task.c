#include "schemas/field.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/encode.h"
#include "common/text.h"
#include "schemas/scan.h"

enum { MAX_IDS = 1000, MAX_CLOUD_ID = 1024, MAX_INTERFACES = 64, MAX_MACS = 256, MAX_URL = 8192, MAC_LENGTH = 17 };

int field_what(const json_t *in, json_t **out, struct error *err)
{
    static const char *const subjects[] = {
        "capabilities", "architectures", "zones", "spaces", "subnets", "domains", "instances", "controllers", NULL,
    };
    return value_choice(in, subjects, out, err);
}

static int read_cloud_id(const json_t *in, json_t **out, struct error *err)
{
    return value_line(in, MAX_CLOUD_ID, out, err);
}

int field_ids(const json_t *in, json_t **out, struct error *err)
{
    return value_list(in, read_cloud_id, MAX_IDS, out, err);
}

static int read_resource_type(const json_t *in, json_t **out, struct error *err)
{
    static const char *const types[] = {"ec2", "load-balancer", NULL};
    return value_choice(in, types, out, err);
}

int field_resource(const json_t *in, json_t **out, struct error *err)
{
    static const struct value_member members[] = {
        {.key = "type", .read = read_resource_type, .needed = true},
        {.key = "id", .read = read_cloud_id, .needed = true},
        {0},
    };
    return value_object(in, members, "field", out, err);
}

/* A name, or Juju's 3/lxd/0. */
int field_container(const json_t *in, json_t **out, struct error *err)
{
    const char *text = json_string_value(in);
    if (text && text[strspn(text, TEXT_NAME_CHARACTERS "/")])
        return error_invalid(err, "%s may hold only A-Z a-z 0-9 . _ - /", QUOTED(text));
    return value_label(in, NAME_SIZE - 1, out, err);
}

static int read_mac(const json_t *in, json_t **out, struct error *err)
{
    char word[WORD_SIZE];
    char mac[MAC_LENGTH + 1] = {0};
    if (value_word(in, word, err) < 0)
        return -1;
    bool good = strlen(word) == MAC_LENGTH;
    for (size_t i = 0; good && i < MAC_LENGTH; i++) {
        bool is_gap = i % 3 == 2;
        good = is_gap ? word[i] == ':' || word[i] == '-' : isxdigit((unsigned char)word[i]);
        mac[i] = (char)(is_gap ? ':' : tolower((unsigned char)word[i]));
    }
    if (!good)
        return error_invalid(err, "%s is not a MAC address, such as 52:54:00:12:34:56", QUOTED(word));
    *out = json_string_nocheck(mac);
    return 0;
}

int field_macs(const json_t *in, json_t **out, struct error *err)
{
    return value_list(in, read_mac, MAX_MACS, out, err);
}

static json_t *parse_cidr(const char *text)
{
    char address[INET6_ADDRSTRLEN];
    struct in6_addr bytes;
    const char *slash = strchr(text, '/');
    if (!slash || slash - text >= INET6_ADDRSTRLEN || !slash[1] || slash[1 + strspn(slash + 1, SCAN_DIGITS)])
        return NULL;
    text_copy(address, (size_t)(slash - text) + 1, text);
    int family = strchr(address, ':') ? AF_INET6 : AF_INET;
    long bits = strtol(slash + 1, NULL, 10);
    if (inet_pton(family, address, &bytes) != 1 || bits > (family == AF_INET ? 32 : 128))
        return NULL;
    return json_sprintf("%s/%ld", inet_ntop(family, &bytes, address, sizeof address), bits);
}

static int read_cidr(const json_t *in, json_t **out, struct error *err)
{
    char word[WORD_SIZE];
    if (value_word(in, word, err) < 0)
        return -1;
    *out = parse_cidr(word);
    return *out ? 0 : error_invalid(err, "%s is not a subnet, such as 10.0.3.0/24", QUOTED(word));
}

static int read_interface(const json_t *in, json_t **out, struct error *err)
{
    static const struct value_member members[] = {
        {.key = "name", .read = value_name, .needed = true},
        {.key = "mac", .read = read_mac, .needed = true},
        {.key = "cidr", .read = read_cidr},
        {.key = "space", .read = field_space},
        {0},
    };
    return value_object(in, members, "field", out, err);
}

int field_interfaces(const json_t *in, json_t **out, struct error *err)
{
    json_auto_t *interfaces = NULL;
    if (value_array(in, read_interface, MAX_INTERFACES, &interfaces, err) < 0 ||
        field_check_unique(interfaces, "name", err) < 0 || field_check_unique(interfaces, "mac", err) < 0)
        return -1;
    *out = json_incref(interfaces);
    return 0;
}

/* A URL may be signed, so no message quotes it. Other schemes would let a sender read a worker's own files. */
static int read_url(const json_t *in, json_t **out, struct error *err)
{
    const char *text = json_is_string(in) ? json_string_value(in) : "";
    size_t scheme = strncasecmp(text, "https", strlen("https")) == 0 ? strlen("https") : strlen("http");
    if (strncasecmp(text, "https", scheme) != 0 || !text_starts(text + scheme, "://") ||
        strcspn(text + scheme + strlen("://"), "/?#") == 0 || strchr(text, ' '))
        return error_invalid(err, "must be an http or https URL");
    return value_line(in, MAX_URL, out, err);
}

static int read_sha256(const json_t *in, json_t **out, struct error *err)
{
    char word[WORD_SIZE];
    if (value_word(in, word, err) < 0)
        return -1;
    text_lower(word);
    if (strlen(word) != SHA256_HEX_SIZE - 1 || word[strspn(word, SCAN_DIGITS "abcdef")])
        return error_invalid(err, "must be 64 hexadecimal digits");
    *out = json_string_nocheck(word);
    return 0;
}

int field_stemcell(const json_t *in, json_t **out, struct error *err)
{
    static const struct value_member members[] = {
        {.key = "url", .read = read_url},
        {.key = "sha256", .read = read_sha256},
        {.key = "id", .read = read_cloud_id},
        {0},
    };
    return value_object(in, members, "field", out, err);
}
