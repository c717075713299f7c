#include "tests/unit/http/scripted_server.h"

#include <assert.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text.h"

struct scripted_server {
    int listener;
    char *url;
    const char *const *script;
    pthread_t thread;
    struct server_log log;
};

static bool is_whole(const struct buffer *request)
{
    const char *head_end = strstr(buffer_text(request), "\r\n\r\n");
    const char *length = strcasestr(buffer_text(request), "Content-Length:");
    size_t body_size = length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;
    return head_end && request->size >= (size_t)(head_end + 4 - request->data) + body_size;
}

static bool read_request(int connection, struct server_log *log)
{
    auto_buffer request = {0};
    while (!is_whole(&request)) {
        char bytes[4096];
        ssize_t size = read(connection, bytes, sizeof bytes);
        if (size <= 0)
            return false;
        buffer_add(&request, bytes, (size_t)size);
    }
    log->requests++;
    buffer_free(&log->last_request);
    buffer_add(&log->last_request, request.data, request.size);
    return true;
}

static void *serve(void *context)
{
    struct scripted_server *server = context;
    for (int connection; (connection = accept(server->listener, NULL, NULL)) >= 0; close(connection)) {
        server->log.connections++;
        while (read_request(connection, &server->log) && *server->script) {
            const char *step = *server->script++;
            if (text_equal(step, STEP_CLOSE))
                break;
            if (!text_equal(step, STEP_HANG))
                send(connection, step, strlen(step), MSG_NOSIGNAL);
        }
    }
    return NULL;
}

struct scripted_server *server_start(const char *unix_path, const char *const *script)
{
    struct scripted_server *server = xcalloc(1, sizeof *server);
    struct sockaddr_in internet = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    text_copy(local.sun_path, sizeof local.sun_path, unix_path ? unix_path : "");
    struct sockaddr *address = unix_path ? (struct sockaddr *)&local : (struct sockaddr *)&internet;
    socklen_t size = unix_path ? sizeof local : sizeof internet;

    server->script = script;
    server->listener = socket(address->sa_family, SOCK_STREAM, 0);
    assert(server->listener >= 0);
    if (bind(server->listener, address, size) || listen(server->listener, 8) ||
        getsockname(server->listener, address, &size) || pthread_create(&server->thread, NULL, serve, server))
        abort();
    server->url =
        unix_path ? xstrdup("http://localhost/") : xasprintf("http://127.0.0.1:%d/", ntohs(internet.sin_port));
    return server;
}

const char *server_url(const struct scripted_server *server)
{
    return server->url;
}

void server_stop(struct scripted_server *server, struct server_log *log)
{
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->listener);
    *log = server->log;
    free(server->url);
    free(server);
}
