// Handlers in AVX2's intrinsics, for what the compiler vectorises badly or not at all.
#pragma once

#include "runtime/emu/operation.h"

typedef enum emu_avx2_form {
    EMU_AVX2_SHL_32,
    EMU_AVX2_SHR_U32,
    EMU_AVX2_SHR_S32,
    EMU_AVX2_SHL_64,
    EMU_AVX2_SHR_U64,
    EMU_AVX2_MUL_WIDE_S32,
    EMU_AVX2_MUL_WIDE_U32,
    EMU_AVX2_MAD_WIDE_S32,
    EMU_AVX2_MAD_WIDE_U32,
    EMU_AVX2_DOT_4,
    EMU_AVX2_PRMT,
    // These take f16 or bf16, packed or not, in the order of emu_arithmetic. They heed no flags.
    EMU_AVX2_ADD_HALVES,
    EMU_AVX2_SUB_HALVES,
    EMU_AVX2_MUL_HALVES,
    EMU_AVX2_FMA_HALVES,
    EMU_AVX2_F32_FROM_F16,
    EMU_AVX2_F16_FROM_F32,
    EMU_AVX2_F16X2_FROM_F32,
    EMU_AVX2_FORMS
} emu_avx2_form;

// For emu_prefers. NULL on other architectures.
const emu_fast *emu_avx2(emu_avx2_form form);
