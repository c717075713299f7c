#pragma once

#include <stddef.h>
#include <stdint.h>

/* From the kernel. */
void random_bytes(void *out, size_t size);
void random_hex(char *out, size_t digits); /* An even number of digits, and a NUL. */
uint64_t random_below(uint64_t limit);

/* A seeded generator, for code that must replay: the engine takes all its randomness from one. Not for secrets. */
struct prng {
    uint64_t state[4];
};
void prng_seed(struct prng *prng, uint64_t seed);
uint64_t prng_next(struct prng *prng);
double prng_fraction(struct prng *prng); /* From 0 up to, but not including, 1. */
void prng_hex(struct prng *prng, char *out, size_t digits);
