// Host memory and growable arrays. Everything from here is released with free().
//
// Bookkeeping allocations cannot fail: when the host runs out, the process says so and exits, which costs one test.
// A size that a user chose goes through gh_try_alloc, and its failure is an out_of_memory error.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define GH_MUST_USE __attribute__((warn_unused_result))
// Marks a parameter that a callback does not need.
#define GH_UNUSED __attribute__((unused))
#define GH_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define GH_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define GH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GH_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline uint64_t gh_round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

_Noreturn void gh_out_of_host_memory(void);

// Zeroed memory for `count` items; NULL if there is none.
void *gh_try_alloc(size_t count, size_t size);
// Zeroed memory for `count` items; never NULL.
__attribute__((returns_nonnull)) void *gh_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *gh_realloc(void *memory, size_t count, size_t size);
// A copy of `size` bytes, followed by a NUL.
__attribute__((returns_nonnull)) void *gh_copy_bytes(const void *bytes, size_t size);
// A copy of `text`; NULL for NULL.
char *gh_copy_string(const char *text);

#define GH_NEW(type) ((type *)gh_alloc(1, sizeof(type)))

// A growable array. All zeros is empty; growing moves the items.
#define GH_VEC(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

// Returns `items`, moved if needed to hold `wanted` of them.
__attribute__((returns_nonnull)) void *gh_grow(void *items, size_t *capacity, size_t wanted, size_t size);

#define GH_RESERVE(vec, wanted) \
    ((vec)->items = gh_grow((vec)->items, &(vec)->capacity, wanted, sizeof(__typeof__(*(vec)->items))))
#define GH_PUSH(vec, ...) (GH_RESERVE(vec, (vec)->count + 1), (vec)->items[(vec)->count] = __VA_ARGS__, (vec)->count++)
// Takes out the item that `item` points to, and keeps the others in order.
#define GH_REMOVE(vec, item) \
    ((vec)->count--, memmove((void *)(item), (void *)((item) + 1), \
                             (size_t)((vec)->items + (vec)->count - (item)) * sizeof(__typeof__(*(vec)->items))))
#define GH_VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
// Points `item` at each item in turn. The array must not grow meanwhile.
#define GH_EACH(item, vec) \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
