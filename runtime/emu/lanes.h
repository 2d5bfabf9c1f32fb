// A warp's 32 lanes, and loops over them.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/base/simd.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum { EMU_LANES = 32 };

// One bit a lane, lowest first.
typedef uint32_t emu_lanes;

#define EMU_ALL_LANES UINT32_MAX

static inline unsigned emu_first_lane(emu_lanes lanes) { return (unsigned)__builtin_ctz(lanes); }

static inline unsigned emu_last_lane(emu_lanes lanes) { return EMU_LANES - 1 - (unsigned)__builtin_clz(lanes); }

static inline emu_lanes emu_lane_bit(unsigned lane) { return UINT32_C(1) << lane; }

// `count` lanes, from `first` on.
static inline emu_lanes emu_lane_range(unsigned first, unsigned count) {
    return (emu_lanes)(((UINT64_C(1) << count) - 1) << first);
}

// The lanes whose predicate is 1. The answer for a lane that is not 0 or 1 is arbitrary.
static inline emu_lanes emu_true_lanes(const uint32_t *predicate) {
    emu_lanes lanes = 0;
#ifdef __x86_64__
    for (unsigned half = 0; half < 2; half++) {
        const __m128i *from = (const __m128i *)predicate + 4 * half;
        __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(from[0], from[1]), _mm_packs_epi32(from[2], from[3]));
        lanes |= (emu_lanes)_mm_movemask_epi8(_mm_slli_epi16(bytes, 7)) << 16 * half;
    }
#else
    for (unsigned lane = 0; lane < EMU_LANES; lane++) lanes |= (predicate[lane] & 1) << lane;
#endif
    return lanes;
}

// Element i is emu_lane_bit(i). Loops that test lanes against it vectorise on every processor.
extern const emu_lanes emu_lane_bits[EMU_LANES];

#ifdef __clang__
#define EMU_INDEPENDENT_ITERATIONS
#else
#define EMU_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

// A loop over all lanes, for the compiler to vectorise. No iteration may read what another one writes.
#define EMU_EACH_LANE(lane) EMU_INDEPENDENT_ITERATIONS for (unsigned lane = 0; lane < EMU_LANES; lane++)

// A loop over the given lanes, lowest first.
#define EMU_EACH_OF(lane, lanes) \
    for (emu_lanes lane##_left = (lanes), lane = 0; lane##_left && (lane = emu_first_lane(lane##_left), 1); \
         lane##_left &= lane##_left - 1)

// Zeroed memory, aligned for lane arrays and apart from any other in the cache. Never NULL; released with free().
__attribute__((returns_nonnull)) void *emu_alloc_lanes(size_t bytes);
