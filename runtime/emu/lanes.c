#include "runtime/emu/lanes.h"

emu_vector_level emu_best_vector_level(void) {
#ifdef __x86_64__
    // Every processor with these three has the lesser extensions of the level too.
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
        return EMU_BASELINE;
    }
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") ? EMU_AVX512 : EMU_AVX2;
#else
    return EMU_BASELINE;
#endif
}
