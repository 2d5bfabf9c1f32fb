#include "runtime/data/shape.h"

#include <inttypes.h>

bool gh_shape_count(const uint64_t *shape, size_t rank, size_t *out_count) {
    bool overflowed = false, empty = false;
    *out_count = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        overflowed |= __builtin_mul_overflow(*out_count, shape[axis], out_count);
        empty |= shape[axis] == 0;
    }
    return empty || !overflowed;
}

gh_status gh_shape_check(const uint64_t *shape, size_t rank, size_t count) {
    size_t held;
    if (gh_shape_count(shape, rank, &held) && held == count) return NULL;
    gh_text text = {0};
    gh_shape_describe(shape, rank, &text);
    gh_status failure = gh_fail(GH_INVALID_ARGUMENT, "the shape %s does not match %zu elements", text.data, count);
    gh_text_free(&text);
    return failure;
}

void gh_shape_describe(const uint64_t *shape, size_t rank, gh_text *out) {
    gh_text_add(out, "(");
    for (size_t axis = 0; axis < rank; axis++) gh_text_printf(out, "%s%" PRIu64, axis ? ", " : "", shape[axis]);
    gh_text_add(out, rank == 1 ? ",)" : ")");
}

void gh_shape_describe_position(const uint64_t *shape, size_t rank, size_t element, gh_text *out) {
    size_t stride;
    gh_shape_count(shape, rank, &stride);
    gh_text_add(out, "(");
    for (size_t axis = 0; axis < rank; axis++) {
        stride /= shape[axis];
        gh_text_printf(out, "%s%" PRIu64, axis ? ", " : "", element / stride % shape[axis]);
    }
    gh_text_add(out, ")");
}
