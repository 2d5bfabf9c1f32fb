// Shapes of arrays: `rank` sizes, outermost first.
#pragma once

#include "runtime/base/report.h"

// False if the product does not fit.
bool gh_shape_count(const uint64_t *shape, size_t rank, size_t *out_count);
// Fails with GH_INVALID_ARGUMENT unless the shape holds exactly `count` elements.
GH_MUST_USE gh_status gh_shape_check(const uint64_t *shape, size_t rank, size_t count);
// Adds the shape as Python writes it: "()", "(3,)", "(2, 3)".
void gh_shape_describe(const uint64_t *shape, size_t rank, gh_text *out);
// Adds the coordinates of an element in C order: "(1, 2)".
void gh_shape_describe_position(const uint64_t *shape, size_t rank, size_t element, gh_text *out);
