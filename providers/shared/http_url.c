/* URLs and forms. */
#include <curl/curl.h>
#include <stdlib.h>

#include "common/encode.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/shared/http.h"

void http_form_add(struct buffer *form, const char *name, const char *value)
{
    if (form->size > 0 && form->data[form->size - 1] != '?')
        buffer_add_char(form, '&');
    percent_encode(form, name);
    buffer_add_char(form, '=');
    percent_encode(form, value);
}

static char *url_part(CURLU *parsed, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(parsed, which, &part, CURLU_NO_DEFAULT_PORT);
    char *copy = xstrdup(part);
    curl_free(part);
    return copy;
}

/* The messages do not quote the URL, which can hold a secret. */
static int split_url(CURLU *parsed, const char *text, struct http_url *url, struct error *err)
{
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, text, 0);
    auto_free char *scheme = url_part(parsed, CURLUPART_SCHEME);
    auto_free char *user = url_part(parsed, CURLUPART_USER);
    auto_free char *port = url_part(parsed, CURLUPART_PORT);
    url->secure = text_equal(scheme, "https");
    if (code != CURLUE_OK && code != CURLUE_BAD_SCHEME && code != CURLUE_UNSUPPORTED_SCHEME)
        return error_set(err, ERR_PERMANENT, NULL, "not a valid URL: %s", curl_url_strerror(code));
    if (!url->secure && !text_equal(scheme, "http"))
        return error_set(err, ERR_PERMANENT, NULL, "a URL must start with http:// or https://");
    if (user)
        return error_set(err, ERR_PERMANENT, NULL, "a URL must not hold a user name or password");
    url->host = url_part(parsed, CURLUPART_HOST);
    url->authority = port ? xasprintf("%s:%s", url->host, port) : xstrdup(url->host);
    url->path = url_part(parsed, CURLUPART_PATH);
    url->query = url_part(parsed, CURLUPART_QUERY);
    return 0;
}

int http_url_parse(const char *text, struct http_url *url, struct error *err)
{
    *url = (struct http_url){0};
    CURLU *parsed = curl_url();
    if (!parsed)
        abort();
    int result = split_url(parsed, text, url, err);
    curl_url_cleanup(parsed);
    return result;
}

void http_url_free(struct http_url *url)
{
    free(url->host);
    free(url->authority);
    free(url->path);
    free(url->query);
    *url = (struct http_url){0};
}
