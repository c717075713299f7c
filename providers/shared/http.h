/* HTTP for every provider: one request function that keeps to the call's deadline and rate buckets, and that says of a
 * failure whether the request may have landed. It speaks only http and https, and never follows a redirect. */
#pragma once

#include "common/buffer.h"
#include "providers/provider.h"

#define BUCKET_NONE BUCKET_COUNT /* For token endpoints, which the cloud's limits do not cover. */

enum { HTTP_MAX_REPLY = 64 * 1024 * 1024 };

/* How a server is reached. Any member may be left out. */
struct http_route {
    const char *ca_file; /* Trusted in place of the system's authorities. */
    const char *cert_file;
    const char *key_file;
    const char *unix_socket;
    bool no_proxy; /* Ignore the environment's proxy. */
};

/* A field of multipart/form-data. */
struct http_part {
    const char *name;
    const void *data;
    size_t size;
    const char *filename; /* Makes it a file upload. */
};

struct http_request {
    const char *method; /* NULL means GET. */
    const char *url;
    const char *const *headers; /* "Name: value"; the list ends with NULL. */
    const void *body;
    size_t body_size;
    const struct http_part *parts; /* In place of body; the list ends with a NULL name. */
    struct http_route route;

    enum bucket bucket;
    bool changes; /* Without a reply, its outcome is unknown. */
    /* libcurl sends a request again when a kept-alive connection closes before any reply. This forbids that. */
    bool send_once;
    size_t max_reply;   /* 0 means HTTP_MAX_REPLY. */
    int64_t timeout_ms; /* A limit tighter than the call's deadline, or 0. */
};

struct http_reply {
    int status;
    struct buffer body;
    struct buffer headers; /* Read these with http_header. */
    bool resent;           /* It was sent twice, so a refusal says nothing about the first time. */
};

/* `auto_reply reply = {0};` is freed when it goes out of scope. */
#define auto_reply __attribute__((cleanup(http_reply_free))) struct http_reply
void http_reply_free(struct http_reply *reply);

/* One for each thread. It keeps connections alive between requests. */
struct http *http_new(void);
void http_free(struct http *http);

/* Returns 0 once a whole reply has come, whatever its status; what reply held before is dropped. Otherwise:
 *   ERR_THROTTLED        not sent: the bucket has no token soon enough
 *   ERR_CLOUD_DOWN       not sent: no connection
 *   ERR_PERMANENT        not sent: a malformed URL or header
 *   ERR_TRANSIENT        not sent, as the deadline had passed; or perhaps sent, but it changes nothing
 *   ERR_OUTCOME_UNKNOWN  perhaps sent, and it changes something */
int http_send(struct call *call, const struct http_request *request, struct http_reply *reply);

bool http_succeeded(const struct http_reply *reply);                       /* Any 2xx. */
const char *http_header(const struct http_reply *reply, const char *name); /* Points into reply; NULL if absent. */
int64_t http_retry_after_ms(const struct http_reply *reply);               /* 0 if the server named no time. */

/* What a failing status usually means: 401 is credentials and 429 throttled; 408 and 5xx are as if no reply had come;
 * the rest are permanent. */
enum error_kind http_status_kind(const struct http_request *request, const struct http_reply *reply);
/* Sets call->error to kind with the reply's Retry-After, and tells the bucket if kind is ERR_THROTTLED. Returns -1. */
int http_fail(struct call *call, const struct http_request *request, const struct http_reply *reply,
              enum error_kind kind, const char *fmt, ...) __attribute__((format(printf, 5, 6)));

/* Appends name=value to a form or a query string, encoded, with & before it unless form is empty or ends with ?. */
void http_form_add(struct buffer *form, const char *name, const char *value);

/* The parts of an http or https URL. */
struct http_url {
    bool secure;
    char *host;      /* An IPv6 address keeps its brackets. */
    char *authority; /* As in a Host header: with the port, unless that is the scheme's own. */
    char *path;      /* Still encoded; at least "/". */
    char *query;     /* NULL without one. */
};
/* Refuses other schemes, and a user name or password. Even after a failure the caller calls http_url_free. */
int http_url_parse(const char *text, struct http_url *url, struct error *err);
void http_url_free(struct http_url *url);
