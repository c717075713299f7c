#include "providers/ec2/sigv4.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "common/clock.h"
#include "common/encode.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/shared/http.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

enum { DAY_LENGTH = 8 };

/* The parts of a signature in the making. */
struct signing {
    const struct sigv4_request *request;
    char time[sizeof "20150830T123600Z"];
    char payload[SHA256_HEX_SIZE];
    struct buffer scope;
    struct buffer names;   /* "host;x-amz-date" */
    struct buffer headers; /* In canonical form. */
};

static bool is_s3(const struct sigv4_request *request)
{
    return text_equal(request->service, "s3");
}

static void signing_start(struct signing *signing, const struct sigv4_request *request)
{
    *signing = (struct signing){.request = request};
    time_t seconds = request->now_ms / SECOND_MS;
    struct tm parts;
    strftime(signing->time, sizeof signing->time, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
    buffer_printf(&signing->scope, "%.*s/%s/%s/aws4_request", DAY_LENGTH, signing->time, request->region,
                  request->service);
    sha256_hex(request->body ? request->body : "", request->body_size, signing->payload);
}

static void signing_free(struct signing *signing)
{
    buffer_free(&signing->scope);
    buffer_free(&signing->names);
    buffer_free(&signing->headers);
}

/* By name alone, so that a name sorts before a longer one that it begins. */
static int compare_headers(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    size_t a_length = strcspn(a, ":");
    size_t b_length = strcspn(b, ":");
    int order = strncasecmp(a, b, a_length < b_length ? a_length : b_length);
    return order ? order : (int)a_length - (int)b_length;
}

static void add_header(struct signing *signing, const char *line)
{
    if (signing->names.size > 0)
        buffer_add_char(&signing->names, ';');
    for (; *line != ':'; line++) {
        assert(*line);
        buffer_add_char(&signing->names, (char)tolower((unsigned char)*line));
        buffer_add_char(&signing->headers, (char)tolower((unsigned char)*line));
    }
    buffer_add_char(&signing->headers, ':');
    for (line += 1 + strspn(line + 1, " \t"); *line;) {
        size_t word = strcspn(line, " \t");
        buffer_add(&signing->headers, line, word);
        line += word + strspn(line + word, " \t");
        if (*line)
            buffer_add_char(&signing->headers, ' ');
    }
    buffer_add_char(&signing->headers, '\n');
}

static void add_headers(struct signing *signing, const char *const *lines)
{
    auto_free char *host = xasprintf("host:%s", signing->request->authority);
    const char *sorted[SIGV4_MAX_HEADERS + 1] = {host};
    size_t count = 1;
    for (; lines && *lines; lines++) {
        assert(count < COUNT_OF(sorted));
        sorted[count++] = *lines;
    }
    qsort(sorted, count, sizeof *sorted, compare_headers);
    for (size_t i = 0; i < count; i++)
        add_header(signing, sorted[i]);
}

/* Every service but S3 signs the path encoded a second time. */
static void add_path(struct buffer *out, const struct sigv4_request *request)
{
    for (const char *c = request->path; *c; c++) {
        if (*c == '/' || is_s3(request))
            buffer_add_char(out, *c);
        else
            percent_encode(out, (char[]){*c, '\0'});
    }
}

/* By name, and then by value. */
static int compare_parameters(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    for (; *a && *a == *b; a++, b++)
        continue;
    return (*a == '=' ? 1 : *a) - (*b == '=' ? 1 : *b);
}

static void add_query(struct buffer *out, const char *query)
{
    if (!query)
        return;
    auto_free char *copy = xstrdup(query);
    auto_free char **parameters = xcalloc(strlen(query) / 2 + 1, sizeof *parameters);
    size_t count = 0;
    for (char *rest, *parameter = strtok_r(copy, "&", &rest); parameter; parameter = strtok_r(NULL, "&", &rest))
        parameters[count++] = parameter;
    qsort(parameters, count, sizeof *parameters, compare_parameters);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%s%s", i > 0 ? "&" : "", parameters[i], strchr(parameters[i], '=') ? "" : "=");
}

static void compute(const struct signing *signing, const char *query, const char *secret, char out[SHA256_HEX_SIZE])
{
    const struct sigv4_request *request = signing->request;
    auto_buffer canonical = {0};
    buffer_printf(&canonical, "%s\n", request->method);
    add_path(&canonical, request);
    buffer_add_char(&canonical, '\n');
    add_query(&canonical, query);
    buffer_printf(&canonical, "\n%s\n%s\n%s", signing->headers.data, signing->names.data, signing->payload);
    char digest[SHA256_HEX_SIZE];
    sha256_hex(canonical.data, canonical.size, digest);

    auto_free char *seed = xasprintf("AWS4%s", secret);
    auto_free char *text = xasprintf(ALGORITHM "\n%s\n%s\n%s", signing->time, signing->scope.data, digest);
    const char *const steps[] = {request->region, request->service, "aws4_request", text};
    uint8_t keys[COUNT_OF(steps) + 1][SHA256_SIZE];
    hmac_sha256(seed, strlen(seed), signing->time, DAY_LENGTH, keys[0]);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        hmac_sha256(keys[i], SHA256_SIZE, steps[i], strlen(steps[i]), keys[i + 1]);
    hex_write(out, keys[COUNT_OF(steps)], SHA256_SIZE);
}

void sigv4_sign(const struct sigv4_request *request, const struct sigv4_key *key, struct sigv4_headers *out)
{
    struct signing signing;
    signing_start(&signing, request);
    *out = (struct sigv4_headers){0};
    size_t count = 0;
    for (const char *const *line = request->headers; line && *line; line++) {
        assert(count + 4 < SIGV4_MAX_HEADERS);
        out->lines[count++] = *line;
    }
    out->lines[count++] = out->date = xasprintf("X-Amz-Date: %s", signing.time);
    if (key->session_token)
        out->lines[count++] = out->token = xasprintf("X-Amz-Security-Token: %s", key->session_token);
    if (is_s3(request))
        out->lines[count++] = out->content_hash = xasprintf("X-Amz-Content-SHA256: %s", signing.payload);
    add_headers(&signing, out->lines);

    char signature[SHA256_HEX_SIZE];
    compute(&signing, request->query, key->secret, signature);
    out->lines[count] = out->authorization =
        xasprintf("Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s", key->id,
                  signing.scope.data, signing.names.data, signature);
    signing_free(&signing);
}

void sigv4_headers_free(struct sigv4_headers *headers)
{
    free(headers->date);
    free(headers->token);
    free(headers->content_hash);
    free(headers->authorization);
}

void sigv4_presign(const struct sigv4_request *request, const struct sigv4_key *key, int64_t lifetime_s,
                   struct buffer *query)
{
    struct signing signing;
    signing_start(&signing, request);
    if (is_s3(request))
        text_copy(signing.payload, sizeof signing.payload, "UNSIGNED-PAYLOAD");
    add_headers(&signing, request->headers);

    auto_free char *credential = xasprintf("%s/%s", key->id, signing.scope.data);
    auto_buffer form = {0};
    buffer_add_text(&form, request->query ? request->query : "");
    http_form_add(&form, "X-Amz-Algorithm", ALGORITHM);
    http_form_add(&form, "X-Amz-Credential", credential);
    buffer_printf(&form, "&X-Amz-Date=%s&X-Amz-Expires=%" PRId64, signing.time, lifetime_s);
    http_form_add(&form, "X-Amz-SignedHeaders", signing.names.data);
    if (key->session_token)
        http_form_add(&form, "X-Amz-Security-Token", key->session_token);

    char signature[SHA256_HEX_SIZE];
    compute(&signing, form.data, key->secret, signature);
    buffer_printf(query, "%s&X-Amz-Signature=%s", form.data, signature);
    signing_free(&signing);
}
