// A warp's 32 lanes, and how to build code that runs over them for more than one instruction set.
#pragma once

#include <stdint.h>

enum { EMU_LANES = 32 };

// One bit a lane, lowest first.
typedef uint32_t emu_lanes;

#define EMU_ALL_LANES UINT32_MAX

static inline unsigned emu_first_lane(emu_lanes lanes) { return (unsigned)__builtin_ctz(lanes); }

static inline unsigned emu_last_lane(emu_lanes lanes) { return EMU_LANES - 1 - (unsigned)__builtin_clz(lanes); }

static inline emu_lanes emu_lane_bit(unsigned lane) { return UINT32_C(1) << lane; }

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

typedef enum emu_vector_level { EMU_BASELINE, EMU_AVX2, EMU_AVX512, EMU_VECTOR_LEVELS } emu_vector_level;

// Both levels include FMA and F16C.
#ifdef __x86_64__
#define EMU_FOR_AVX2 __attribute__((target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt")))
#define EMU_FOR_AVX512 \
    __attribute__((target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt,avx512f,avx512vl,avx512bw,avx512dq,avx512cd")))
#else
#define EMU_FOR_AVX2
#define EMU_FOR_AVX512
#endif

// For a helper that must take on the instruction set of its caller.
#define EMU_INLINE static inline __attribute__((always_inline))

// The best level that this processor has.
emu_vector_level emu_best_vector_level(void);
