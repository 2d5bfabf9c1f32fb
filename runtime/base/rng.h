// Seeded pseudo-random numbers (SplitMix64). The sequences are part of the interface: a seed must repeat a run.
#pragma once

#include <stdint.h>

#define GH_RNG_STEP UINT64_C(0x9E3779B97F4A7C15)

static inline uint64_t gh_scramble(uint64_t value) {
    value = (value ^ (value >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94D049BB133111EB);
    return value ^ (value >> 31);
}

static inline uint64_t gh_rng_next(uint64_t *state) { return gh_scramble(*state += GH_RNG_STEP); }

// Uniform in [0, 1).
static inline double gh_rng_fraction(uint64_t *state) { return (double)(gh_rng_next(state) >> 11) * 0x1p-53; }

// A seed of its own for each `label`.
static inline uint64_t gh_seed_for(uint64_t seed, const char *label) {
    for (; *label; label++) seed = gh_scramble(seed + GH_RNG_STEP) ^ (unsigned char)*label;
    return gh_scramble(seed + GH_RNG_STEP);
}
