/* Writes a MIME multipart message that cloud-init reads back byte for byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/buffer.h"

/* A part is its headers, an empty line and its body. This makes one of any text; each of headers ends with "\n". */
void mime_write_part(struct buffer *part, const char *headers, const char *text, size_t size);
/* Whether cloud-init would take the text for a MIME message, which can then serve as a part as it is. */
bool mime_is_message(const char *text, size_t size);
/* Appends a message of those parts that are not empty. */
void mime_write_message(struct buffer *out, size_t n, const struct buffer *parts);
