// How large a set of expected values is, which decides a comparison's default tolerance.
#pragma once

#include "runtime/base/type.h"

// Infinities and NaNs count for nothing.
typedef struct gh_scale {
    double rms;     // the root mean square, from which masks fade out
    double typical; // the median of the magnitudes that are not zero, or less; outliers cannot raise it, however many
    bool has_mask;
} gh_scale;

// `elements` may have any alignment.
gh_scale gh_measure_scale(gh_type type, const void *elements, size_t count);
