/* A growing byte string. A zeroed one is empty; once written to, data is always followed by a NUL. */
#pragma once

#include <stddef.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

/* `auto_buffer text = {0};` is freed when it goes out of scope. */
#define auto_buffer __attribute__((cleanup(buffer_free))) struct buffer

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char c);
void buffer_printf(struct buffer *buffer, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Makes the buffer size bytes longer and returns where they start. */
char *buffer_extend(struct buffer *buffer, size_t size);
void buffer_truncate(struct buffer *buffer, size_t size);
const char *buffer_text(const struct buffer *buffer); /* "" if empty. */
char *buffer_take(struct buffer *buffer);             /* The caller frees it. Never NULL; leaves the buffer empty. */
void buffer_free(struct buffer *buffer);
