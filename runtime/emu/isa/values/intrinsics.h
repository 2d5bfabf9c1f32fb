// Handlers in the intrinsics of AVX2 and AVX-512, for what the compiler vectorises badly or not at all.
#pragma once

#include "runtime/emu/operation.h"

typedef enum emu_intrinsic_form {
    EMU_FORM_SHL_32,
    EMU_FORM_SHR_U32,
    EMU_FORM_SHR_S32,
    EMU_FORM_SHL_64,
    EMU_FORM_SHR_U64,
    EMU_FORM_MUL_WIDE_S32,
    EMU_FORM_MUL_WIDE_U32,
    EMU_FORM_MAD_WIDE_S32,
    EMU_FORM_MAD_WIDE_U32,
    EMU_FORM_DOT_4,
    EMU_FORM_PRMT,
    // These take f16 or bf16, packed or not, in the order of emu_arithmetic. They heed no flags.
    EMU_FORM_ADD_HALVES,
    EMU_FORM_SUB_HALVES,
    EMU_FORM_MUL_HALVES,
    EMU_FORM_FMA_HALVES,
    EMU_FORM_F32_FROM_F16,
    EMU_FORM_F16_FROM_F32,
    EMU_FORM_F16X2_FROM_F32,
    EMU_FORM_ROUNDED_F32, // arithmetic with any rounding, .ftz and .sat; only AVX-512 has it
    EMU_INTRINSIC_FORMS
} emu_intrinsic_form;

#ifdef __x86_64__
extern const emu_fast *const emu_avx2_forms[EMU_INTRINSIC_FORMS], *const emu_avx512_forms[EMU_INTRINSIC_FORMS];
#endif

// For emu_prefers. NULL at the baseline.
static inline const emu_fast *emu_intrinsic(GH_UNUSED emu_intrinsic_form form, GH_UNUSED gh_vector_level level) {
#ifdef __x86_64__
    if (level != GH_BASELINE) return (level == GH_AVX2 ? emu_avx2_forms : emu_avx512_forms)[form];
#endif
    return NULL;
}

static inline void emu_prefers_form(emu_decoder *decoder, emu_intrinsic_form form) {
    emu_prefers(decoder, emu_intrinsic(form, emu_level(decoder)));
}
