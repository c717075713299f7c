#include "common/random.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "common/encode.h"

void random_bytes(void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = getrandom((char *)out + done, size - done, 0);
        if (got < 0 && errno != EINTR) {
            perror("drover: getrandom");
            abort();
        }
        done += got > 0 ? got : 0;
    }
}

void random_hex(char *out, size_t digits)
{
    uint8_t bytes[32];

    assert(digits % 2 == 0);
    *out = '\0';
    for (size_t left = digits / 2, size; left; left -= size, out += 2 * size) {
        size = left < sizeof bytes ? left : sizeof bytes;
        random_bytes(bytes, size);
        hex_write(out, bytes, size);
    }
}

uint64_t random_below(uint64_t limit)
{
    uint64_t value;

    if (limit <= 1)
        return 0;
    do {
        random_bytes(&value, sizeof value);
    } while (value < -limit % limit); /* These few would favour the low results. */
    return value % limit;
}

/* SplitMix64 spreads the seed over the state. */
void prng_seed(struct prng *prng, uint64_t seed)
{
    for (int i = 0; i < 4; i++) {
        uint64_t mixed = seed += UINT64_C(0x9e3779b97f4a7c15);
        mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
        mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
        prng->state[i] = mixed ^ mixed >> 31;
    }
}

static uint64_t rotate(uint64_t value, int bits)
{
    return value << bits | value >> (64 - bits);
}

/* xoshiro256** */
uint64_t prng_next(struct prng *prng)
{
    uint64_t *state = prng->state;
    uint64_t result = rotate(state[1] * 5, 7) * 9;
    uint64_t shifted = state[1] << 17;

    state[2] ^= state[0];
    state[3] ^= state[1];
    state[1] ^= state[2];
    state[0] ^= state[3];
    state[2] ^= shifted;
    state[3] = rotate(state[3], 45);
    return result;
}

double prng_fraction(struct prng *prng)
{
    return (double)(prng_next(prng) >> 11) * 0x1p-53;
}

void prng_hex(struct prng *prng, char *out, size_t digits)
{
    uint64_t bits = 0;

    for (size_t i = 0; i < digits; i++, bits >>= 4) {
        if (i % 16 == 0)
            bits = prng_next(prng);
        out[i] = "0123456789abcdef"[bits & 15];
    }
    out[digits] = '\0';
}
