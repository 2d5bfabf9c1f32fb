// Seeded test data. The values are part of the interface: they depend on the arguments alone, on any machine, and a
// longer fill starts with the values of a shorter one.
#pragma once

#include "runtime/data/number.h"

// A bound that is not given is the type's default: [-1, 1) for floats, the whole range for 8-bit integers, and [0, 100]
// for the others.
typedef struct gh_random_options {
    uint64_t seed;
    bool has_min, has_max;
    gh_number min, max;
} gh_random_options;

// Fills `count` elements uniformly: integers in [min, max], floats in [min, max) once rounded to the type. Fails with
// GH_INVALID_ARGUMENT, before it writes, if a bound does not fit the type or no value of the type lies in the range.
GH_MUST_USE gh_status gh_random_fill(gh_type type, void *elements, size_t count, const gh_random_options *options);
