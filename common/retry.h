/* Retry strategies. */
#pragma once

#include <stdint.h>

struct retry_strategy {
    int64_t delay_ms;
    double factor;
    int64_t max_delay_ms;
    double jitter;           /* A pause is shortened by up to this fraction. */
    int64_t max_duration_ms; /* For short and long. */
    int64_t attempts;        /* For launch: plans and creates that may fail. */
    int64_t replacements;    /* For launch: instances that may fail after started. */
};

struct retry_strategies {
    struct retry_strategy brief; /* `short`: one call; eventual consistency. */
    struct retry_strategy launch;
    struct retry_strategy lengthy; /* `long`: waiting for a state change. */
};

/* The pause after the given failure, counted from 1. chance is from 0 to 1. */
int64_t retry_pause_ms(const struct retry_strategy *strategy, int64_t failure, double chance);
