/* AWS Signature Version 4. libcurl's own signer is wrong for several shapes of request in the versions that
 * distributions ship, cannot presign, and takes no clock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/buffer.h"

enum { SIGV4_MAX_HEADERS = 16 };

struct sigv4_key {
    const char *id;
    const char *secret;
    const char *session_token; /* Or NULL. */
};

struct sigv4_request {
    const char *region;
    const char *service;
    int64_t now_ms; /* Since 1970. */
    const char *method;
    const char *authority;      /* The Host header. */
    const char *path;           /* Encoded as it is sent, without dot segments. */
    const char *query;          /* Encoded with percent_encode, in any order; or NULL. */
    const char *const *headers; /* "Name: value", each name once; the list ends with NULL. All are signed. */
    const void *body;
    size_t body_size;
};

/* The headers to send: the request's own, borrowed, and those that signing adds. */
struct sigv4_headers {
    const char *lines[SIGV4_MAX_HEADERS + 1];
    char *date;
    char *token;
    char *content_hash;
    char *authorization;
};

void sigv4_sign(const struct sigv4_request *request, const struct sigv4_key *key, struct sigv4_headers *out);
void sigv4_headers_free(struct sigv4_headers *headers);
/* Appends the whole query string of a URL that works without credentials for that long. */
void sigv4_presign(const struct sigv4_request *request, const struct sigv4_key *key, int64_t lifetime_s,
                   struct buffer *query);
