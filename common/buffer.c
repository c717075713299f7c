#include "common/buffer.h"

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

char *buffer_extend(struct buffer *buffer, size_t size)
{
    assert(size < SIZE_MAX / 4 - buffer->size);
    size_t needed = buffer->size + size + 1;

    if (!buffer->data || needed > buffer->capacity) {
        size_t doubled = buffer->capacity ? 2 * buffer->capacity : 128;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = xrealloc(buffer->data, buffer->capacity);
    }
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return buffer->data + buffer->size - size;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    char *to = buffer_extend(buffer, size);

    if (size)
        memcpy(to, bytes, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char c)
{
    *buffer_extend(buffer, 1) = c;
}

void buffer_printf(struct buffer *buffer, const char *fmt, ...)
{
    char small[256];
    va_list args;

    va_start(args, fmt);
    int size = vsnprintf(small, sizeof small, fmt, args);
    va_end(args);
    assert(size >= 0);
    if ((size_t)size < sizeof small) {
        buffer_add(buffer, small, size);
        return;
    }
    /* Formatted aside, since an argument may point into the buffer. */
    va_start(args, fmt);
    char *large = xvasprintf(fmt, args);
    va_end(args);
    buffer_add(buffer, large, size);
    free(large);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size >= buffer->size)
        return;
    buffer->size = size;
    buffer->data[size] = '\0';
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *data = buffer->data ? buffer->data : xcalloc(1, 1);

    *buffer = (struct buffer){0};
    return data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
