/* A server on loopback or a unix socket that answers each request with the next step of a script. */
#pragma once

#include <stddef.h>

#include "common/buffer.h"

/* Any other step is sent as it stands. */
#define STEP_CLOSE "close" /* Takes the request and closes the connection. */
#define STEP_HANG "hang"   /* Takes the request and says nothing. */

struct server_log {
    size_t connections;
    size_t requests;
    struct buffer last_request;
};

/* The script ends with NULL. With a NULL path the server listens on loopback. */
struct scripted_server *server_start(const char *unix_path, const char *const *script);
const char *server_url(const struct scripted_server *server);
/* Close every client first. The caller frees log->last_request. */
void server_stop(struct scripted_server *server, struct server_log *log);
