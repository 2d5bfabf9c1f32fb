// Choosing vector code at run time, so that one binary suits every processor.
#pragma once

typedef enum gh_vector_level { GH_BASELINE, GH_AVX2, GH_AVX512, GH_VECTOR_LEVELS } gh_vector_level;

// Both levels include FMA and F16C.
#ifdef __x86_64__
#define GH_FOR_AVX2 __attribute__((target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt")))
#define GH_FOR_AVX512 \
    __attribute__((target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt,avx512f,avx512vl,avx512bw,avx512dq,avx512cd")))
#else
#define GH_FOR_AVX2
#define GH_FOR_AVX512
#endif

// For a helper that must take on the instruction set of its caller.
#define GH_INLINE static inline __attribute__((always_inline))

// Compiles the body that follows once for each level, and defines `name` as the table of those functions, which return
// nothing. `parameters` and `arguments` are lists in parentheses.
#define GH_VECTORISED(name, parameters, arguments) \
    GH_INLINE void name##_body parameters; \
    static void name##_baseline parameters { name##_body arguments; } \
    GH_FOR_AVX2 static void name##_avx2 parameters { name##_body arguments; } \
    GH_FOR_AVX512 static void name##_avx512 parameters { name##_body arguments; } \
    static __typeof__(name##_baseline) *const name[GH_VECTOR_LEVELS] = {name##_baseline, name##_avx2, name##_avx512}; \
    GH_INLINE void name##_body parameters

// The best level that this processor has.
static inline gh_vector_level gh_best_vector_level(void) {
#ifdef __x86_64__
    // Every processor with these three has the lesser extensions of the level too.
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
        return GH_BASELINE;
    }
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") ? GH_AVX512 : GH_AVX2;
#else
    return GH_BASELINE;
#endif
}
