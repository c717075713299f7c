/* A text file as a stream of UTF-8 bytes: UTF-16 is converted, and every kind of line end becomes '\n'. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "common/error.h"

enum { SOURCE_AHEAD = 4 };

struct source {
    int byte;            /* The present one, or EOF. */
    size_t line;         /* Of that byte, from 1. */
    size_t column;       /* In characters, from 1. */
    bool starts_line;    /* Nothing but blanks is before it on its line. */
    const char *failure; /* Why the stream ended early, or NULL. */

    FILE *stream;
    enum { SOURCE_UTF8, SOURCE_UTF16_LITTLE, SOURCE_UTF16_BIG } encoding;
    int first[2]; /* The bytes that told the encoding, to be read again. */
    size_t first_used;
    unsigned char ahead[SOURCE_AHEAD]; /* The rest of a converted character, last byte first. */
    size_t ahead_size;
    bool after_return;
};

/* "-" is standard input. On failure the message names the path. */
int source_open(struct source *source, const char *path, struct error *err);
void source_advance(struct source *source);
void source_close(struct source *source);
