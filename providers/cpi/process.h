/* Child processes, started without a shell, each in a session of its own with default signals. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"

#define CPI_NO_DEADLINE INT64_MAX

enum { CPI_MOST_FDS = 8 };

struct cpi_output {
    struct buffer out;
    struct buffer err; /* Only the end of it. */
    char ending[96];   /* Such as "exited with status 1". */
    bool cut_short;    /* We killed it, and ending says why. */
};

/* A descriptor of an unnamed file in memory that holds value, or -1. Secrets travel this way and touch no disk. */
int cpi_memory_file(const json_t *value);
/* The child has fds[i] as its descriptor i, and no others. Returns -1 and sets errno if it did not start. */
pid_t cpi_spawn(const char *path, char *const *argv, char *const *envp, const int *fds, int count);
/* Runs a program to its end. environment is an object of strings. It fails only if the program did not start. */
int cpi_run(const char *path, const json_t *environment, const json_t *input, int64_t deadline_ms,
            struct cpi_output *output, struct error *err);
void cpi_output_free(struct cpi_output *output);

/* `auto_close int fd = ...;` is closed when it goes out of scope, unless it is negative. */
#define auto_close __attribute__((cleanup(cpi_close_at)))
void cpi_close_at(const int *fd);
