// Comparing results with expectations, in host memory.
#pragma once

#include "runtime/base/report.h"
#include "runtime/base/type.h"

typedef struct gh_elements {
    gh_type type;
    const void *data; // at any alignment
    size_t count;
} gh_elements;

// All zeros asks for the defaults.
typedef struct gh_compare_options {
    // `rtol` defaults to one that suits actual's type, and `atol` to `rtol` times the root mean square of expected's
    // finite values, from which masks fade out (see scale.h).
    bool has_rtol, has_atol;
    double rtol, atol;
    bool equal_nan;        // whether a NaN matches a NaN
    const uint64_t *shape; // `rank` sizes, outermost first, for coordinates and a map in the message
    size_t rank;
    const char *name; // of `actual`, for the message and the report's `buffer`; may be NULL
    // May be NULL. Gets a GH_MISMATCH, for gh_doubt, if the comparison passes only because the largest values widen the
    // default `atol` enough to hide the first digit of a typical one; and NULL otherwise.
    gh_report **doubt;
    // May be NULL. On a mismatch it gets the first wrong element of `actual` that is a NaN or an infinity, or SIZE_MAX.
    size_t *first_nonfinite;
} gh_compare_options;

// Requires |actual - expected| <= atol + rtol * |expected| of each pair. The two may differ in type. An infinity
// matches only itself, and the difference of 64-bit integers is exact.
//
// Fails with GH_MISMATCH: `count` is how many differ, `element` and `byte_offset` are the first's, and the message
// shows the worst. Unequal lengths are a GH_MISMATCH with none of those. A tolerance that is negative or not finite, or
// a shape that does not hold the elements, is GH_INVALID_ARGUMENT. `options` may be NULL.
GH_MUST_USE gh_status gh_compare_close(gh_elements actual, gh_elements expected, const gh_compare_options *options);
// The same with no tolerance, whatever `options` says. Values are compared, not bits: -0.0 equals 0.
GH_MUST_USE gh_status gh_compare_equal(gh_elements actual, gh_elements expected, const gh_compare_options *options);
// A GH_MISMATCH, for gh_doubt, if the shapes differ.
GH_MUST_USE gh_report *gh_compare_shapes(const uint64_t *actual, size_t actual_rank, const uint64_t *expected,
                                         size_t rank);
