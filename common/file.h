#pragma once

#include <stddef.h>

#include "common/buffer.h"
#include "common/error.h"

/* Appends the file's bytes to out. One of more than limit bytes is an error. The message names the path. */
int file_read(const char *path, size_t limit, struct buffer *out, struct error *err);
int file_read_fd(int fd, const char *name, size_t limit, struct buffer *out, struct error *err);
/* Checks the path that the setting `key` gives, unless it is NULL. */
int file_check_readable(const char *key, const char *path, struct error *err);
