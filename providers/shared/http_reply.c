/* What a reply means. */
#include <curl/curl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/memory.h"
#include "providers/shared/http.h"
#include "providers/shared/rate.h"

enum { LONGEST_RETRY_AFTER_S = 3600 }; /* So that one mistaken header cannot stop a cloud for days. */

bool http_succeeded(const struct http_reply *reply)
{
    return reply->status / 100 == 2;
}

const char *http_header(const struct http_reply *reply, const char *name)
{
    size_t length = strlen(name);
    for (size_t at = 0; at < reply->headers.size; at += strlen(reply->headers.data + at) + 1) {
        const char *line = reply->headers.data + at;
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

int64_t http_retry_after_ms(const struct http_reply *reply)
{
    const char *text = http_header(reply, "Retry-After");
    if (!text)
        return 0;
    char *end;
    int64_t seconds = strtoll(text, &end, 10);
    if (*end && *end != '.')
        seconds = curl_getdate(text, NULL) - clock_wall_ms() / SECOND_MS;
    if (seconds < 0)
        return 0;
    return (seconds < LONGEST_RETRY_AFTER_S ? seconds : LONGEST_RETRY_AFTER_S) * SECOND_MS;
}

enum error_kind http_status_kind(const struct http_request *request, const struct http_reply *reply)
{
    if (reply->status == 401)
        return ERR_CREDENTIALS;
    if (reply->status == 429)
        return ERR_THROTTLED;
    if (reply->status == 408 || reply->status >= 500)
        return request->changes ? ERR_OUTCOME_UNKNOWN : ERR_TRANSIENT;
    return ERR_PERMANENT;
}

int http_fail(struct call *call, const struct http_request *request, const struct http_reply *reply,
              enum error_kind kind, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    auto_free char *message = xvasprintf(fmt, args);
    va_end(args);
    error_set(&call->error, kind, NULL, "%s", message);
    call->error.retry_after_ms = http_retry_after_ms(reply);
    if (kind == ERR_THROTTLED && request->bucket != BUCKET_NONE)
        rates_throttled(call->cloud->rates, request->bucket, call->error.retry_after_ms, clock_mono_ms());
    return -1;
}
