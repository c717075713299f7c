/* What the tests of common/ share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        if (!text_contains(text, part))                                                                                \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                                               \
    } while (0)

static inline void assert_written(const json_t *value, const char *expected)
{
    auto_buffer text = {0};

    json_write(&text, value);
    assert_string_equal(text.data, expected);
}

/* Standard error goes to a file from capture_start until capture_end, which appends what was written to out. */
struct capture {
    FILE *file;
    int saved;
};

static inline struct capture capture_start(void)
{
    struct capture capture = {tmpfile(), dup(STDERR_FILENO)};

    dup2(fileno(capture.file), STDERR_FILENO);
    return capture;
}

static inline void capture_end(struct capture capture, struct buffer *out)
{
    struct error err;

    dup2(capture.saved, STDERR_FILENO);
    close(capture.saved);
    lseek(fileno(capture.file), 0, SEEK_SET);
    assert_int_equal(file_read_fd(fileno(capture.file), "capture", 1 << 20, out, &err), 0);
    fclose(capture.file);
}
