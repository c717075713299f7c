/* Errors carry a decision: the engine acts on the kind, never on the text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum error_kind {
    ERR_NONE,
    ERR_TRANSIENT,       /* Nothing changed; worth another try. */
    ERR_OUTCOME_UNKNOWN, /* A changing request may have landed, or may yet land. */
    ERR_NO_CAPACITY,     /* Nothing changed; another zone, size or machine may do. */
    ERR_CONTENDED,       /* A neighbour took the planned machine first. Uses no attempt. */
    ERR_THROTTLED,
    ERR_QUOTA,
    ERR_CREDENTIALS,
    ERR_CLOUD_DOWN,      /* Nothing was sent: no route, no listener, no TLS. */
    ERR_INSTANCE_FAILED, /* The instance is no good; a replacement may be. */
    ERR_CREATE_FAILED,   /* The create failed for good; a new attempt may not. */
    ERR_PERMANENT,
    ERR_KIND_COUNT
};

struct error {
    enum error_kind kind;
    const char *code;       /* The contract's code, as a static string. */
    int64_t retry_after_ms; /* The least wait that the cloud asked for, or 0. */
    char provider_code[64]; /* This and the message are published, so they hold no secrets. */
    char message[512];
};

/* Fills in err, with known secrets redacted and the text cut to valid UTF-8. A NULL code stands for the kind's usual
 * one. The arguments may point into err. Returns -1. */
int error_set(struct error *err, enum error_kind kind, const char *code, const char *fmt, ...)
    __attribute__((format(printf, 4, 5)));
/* A permanent invalid-request. Returns -1. */
int error_invalid(struct error *err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Puts "TEXT: " before the message. Returns -1. */
int error_prefix(struct error *err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Call after error_set, which clears it. Returns -1. */
int error_set_provider_code(struct error *err, const char *provider_code);

const char *error_kind_name(enum error_kind kind);  /* "no-capacity" */
enum error_kind error_kind_parse(const char *name); /* ERR_NONE if unknown. */
