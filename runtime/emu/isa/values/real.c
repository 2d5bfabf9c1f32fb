#include "runtime/emu/isa/values/real.h"

#include <fenv.h>

bool emu_names_float(const emu_decoder *decoder) {
    const ptx_spelling *spelling = emu_instruction_text(decoder)->spelling;
    for (uint32_t i = spelling->modifier_count; i-- > 0;) {
        ptx_type type = ptx_type_named(spelling->modifiers[i]);
        if (type) return ptx_type_is_float(type);
    }
    return false;
}

ptx_type emu_take_real_type(emu_decoder *decoder, emu_modifiers *modifiers, emu_types allowed) {
    ptx_type type = emu_take_type(decoder, allowed);
    modifiers->type = modifiers->source_type = emu_element_type(type);
    if (modifiers->type == PTX_F32 || modifiers->type == PTX_F16)
        modifiers->flags |= emu_take_flag(decoder, "ftz", EMU_FTZ);
    return type;
}

bool emu_take_rounding(emu_decoder *decoder, emu_modifiers *modifiers) {
    unsigned place = emu_take_choice(decoder, "rn rz rm rp");
    if (place) modifiers->rounding = (uint8_t)(place - 1);
    return place;
}

static bool is_directed(const emu_modifiers *modifiers) {
    return modifiers->rounding >= GH_ROUND_TOWARD_ZERO && modifiers->rounding <= GH_ROUND_UP;
}

void emu_begin_rounding(const emu_modifiers *modifiers) {
    static const int modes[] = {
        [GH_ROUND_TOWARD_ZERO] = FE_TOWARDZERO, [GH_ROUND_DOWN] = FE_DOWNWARD, [GH_ROUND_UP] = FE_UPWARD};
    if (is_directed(modifiers)) fesetround(modes[modifiers->rounding]);
}

void emu_end_rounding(const emu_modifiers *modifiers) {
    if (is_directed(modifiers)) fesetround(FE_TONEAREST);
}

static gh_type minifloat_type(ptx_type type) {
    static const uint8_t types[PTX_TYPE_COUNT] = {
        [PTX_F16] = GH_F16,     [PTX_BF16] = GH_BF16,   [PTX_E4M3] = GH_F8E4M3, [PTX_E5M2] = GH_F8E5M2,
        [PTX_E2M3] = GH_F6E2M3, [PTX_E3M2] = GH_F6E3M2, [PTX_E2M1] = GH_F4E2M1, [PTX_UE8M0] = GH_F8E8M0};
    return types[type];
}

static uint64_t flush(ptx_type type, uint64_t bits) {
    if (type == PTX_F32) return emu_flush_f32((uint32_t)bits, true);
    return bits & (type == PTX_F16 ? 0x7C00 : 0x7F80) ? bits : bits & 0x8000;
}

double emu_real_value(ptx_type type, uint64_t bits) {
    switch (type) {
    case PTX_F64: return emu_double_from_bits(bits);
    case PTX_F32: return gh_float_from_bits((uint32_t)bits);
    case PTX_TF32: return gh_float_from_bits((uint32_t)bits & ~UINT32_C(0x1FFF));
    case PTX_F16:
    case PTX_BF16: return emu_half_value((uint32_t)bits, type == PTX_BF16);
    case PTX_UE4M3: return gh_e4m3_to_float(bits & 0x7F);
    default: return gh_minifloat_decode(minifloat_type(type), bits & 0xFF);
    }
}

double emu_real_source(const emu_modifiers *modifiers, uint64_t bits) {
    return emu_real_value(modifiers->source_type,
                          modifiers->flags & EMU_FLUSH_SOURCES ? flush(modifiers->source_type, bits) : bits);
}

static uint64_t encode(const emu_modifiers *modifiers, double value) {
    bool saturate = modifiers->flags & EMU_SATFINITE;
    switch (modifiers->type) {
    case PTX_F64: return emu_double_bits(value);
    case PTX_F32: return emu_f32_result((float)value, false);
    case PTX_TF32: return gh_tf32_encode(value, modifiers->rounding, saturate);
    default: return gh_minifloat_encode(minifloat_type(modifiers->type), value, modifiers->rounding, saturate);
    }
}

uint64_t emu_real_result(const emu_modifiers *modifiers, double value) {
    if (modifiers->flags & EMU_SAT) value = value > 0 ? GH_MIN(value, 1.0) : 0.0;
    if (modifiers->flags & EMU_RELU && value <= 0) value = 0.0;
    uint64_t bits = encode(modifiers, value);
    return modifiers->flags & EMU_FLUSH_RESULT ? flush(modifiers->type, bits) : bits;
}
