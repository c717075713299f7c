#include "common/settings/secret.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/memory.h"
#include "common/redact.h"
#include "common/text.h"

enum { FILE_LIMIT = 1024 * 1024 };

struct secret {
    pthread_mutex_t lock;
    char *source; /* The text before expansion; NULL unless it names a file. */
    char *value;
};

static int add_file(struct buffer *out, const char *path, struct error *err)
{
    auto_buffer content = {0};

    if (file_read(path, FILE_LIMIT, &content, err) < 0)
        return -1;
    if (strlen(content.data) != content.size)
        return error_invalid(err, "%s is not a UTF-8 text file", path);
    /* Editors add a byte-order mark and a last line break, which are no part of the value. */
    while (content.size && strchr("\r\n", content.data[content.size - 1]))
        buffer_truncate(&content, content.size - 1);
    buffer_add_text(out, text_after_bom(content.data));
    return 0;
}

static int add_reference(struct buffer *out, const char *name, struct error *err)
{
    if (text_starts(name, "file:"))
        return add_file(out, name + strlen("file:"), err);
    const char *value = getenv(name);
    if (!value)
        return error_invalid(err, "the environment variable %s is not set", name);
    buffer_add_text(out, value);
    return 0;
}

int expand_text(const char *text, char **out, struct error *err)
{
    auto_buffer result = {0};

    *out = NULL;
    while (*text) {
        if (text_starts(text, "$${")) {
            buffer_add_text(&result, "${");
            text += 3;
        } else if (text_starts(text, "${")) {
            const char *end = strchr(text, '}');
            if (!end)
                return error_invalid(err, "a \"${\" is never closed; write \"$${\" to mean those two characters");
            auto_free char *name = xmemdup(text + 2, end - text - 2);
            if (add_reference(&result, name, err) < 0)
                return -1;
            text = end + 1;
        } else {
            buffer_add_char(&result, *text++);
        }
    }
    *out = buffer_take(&result);
    return 0;
}

int secret_new(const char *text, struct secret **out, struct error *err)
{
    char *value;

    *out = NULL;
    if (expand_text(text, &value, err) < 0)
        return -1;
    redact_remember(value);
    struct secret *secret = xcalloc(1, sizeof *secret);
    pthread_mutex_init(&secret->lock, NULL);
    secret->source = text_contains(text, "${file:") ? xstrdup(text) : NULL;
    secret->value = value;
    *out = secret;
    return 0;
}

/* At every use: a small file costs little beside the call to a cloud that needs it. */
static void reread(struct secret *secret)
{
    struct error ignored;
    char *value;

    /* A file that is being rewritten in place is empty for a moment. */
    if (expand_text(secret->source, &value, &ignored) < 0 || text_equal(value, "")) {
        free(value);
        return;
    }
    redact_remember(value);
    free(secret->value);
    secret->value = value;
}

char *secret_get(struct secret *secret)
{
    if (!secret)
        return NULL;
    pthread_mutex_lock(&secret->lock);
    if (secret->source)
        reread(secret);
    char *value = xstrdup(secret->value);
    pthread_mutex_unlock(&secret->lock);
    return value;
}

void secret_free(struct secret *secret)
{
    if (!secret)
        return;
    pthread_mutex_destroy(&secret->lock);
    free(secret->source);
    free(secret->value);
    free(secret);
}
