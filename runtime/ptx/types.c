// Types, state spaces and literals.
#include "runtime/ptx/ptx.h"

static const struct {
    const char *name;
    unsigned bits;
} types[PTX_TYPE_COUNT] = {
    [PTX_NO_TYPE] = {"", 0},
    [PTX_PRED] = {"pred", 1},
    [PTX_B8] = {"b8", 8},
    [PTX_B16] = {"b16", 16},
    [PTX_B32] = {"b32", 32},
    [PTX_B64] = {"b64", 64},
    [PTX_B128] = {"b128", 128},
    [PTX_U8] = {"u8", 8},
    [PTX_U16] = {"u16", 16},
    [PTX_U32] = {"u32", 32},
    [PTX_U64] = {"u64", 64},
    [PTX_S8] = {"s8", 8},
    [PTX_S16] = {"s16", 16},
    [PTX_S32] = {"s32", 32},
    [PTX_S64] = {"s64", 64},
    [PTX_F16] = {"f16", 16},
    [PTX_BF16] = {"bf16", 16},
    [PTX_TF32] = {"tf32", 32},
    [PTX_F32] = {"f32", 32},
    [PTX_F64] = {"f64", 64},
    [PTX_E4M3] = {"e4m3", 8},
    [PTX_E5M2] = {"e5m2", 8},
    [PTX_E2M3] = {"e2m3", 8},
    [PTX_E3M2] = {"e3m2", 8},
    [PTX_E2M1] = {"e2m1", 4},
    [PTX_UE8M0] = {"ue8m0", 8},
    [PTX_UE4M3] = {"ue4m3", 8},
    [PTX_F16X2] = {"f16x2", 32},
    [PTX_BF16X2] = {"bf16x2", 32},
    [PTX_F32X2] = {"f32x2", 64},
    [PTX_E2M3X2] = {"e2m3x2", 16},
    [PTX_E3M2X2] = {"e3m2x2", 16},
    [PTX_E2M1X2] = {"e2m1x2", 8},
    [PTX_UE8M0X2] = {"ue8m0x2", 16},
    [PTX_E4M3X2] = {"e4m3x2", 16},
    [PTX_E5M2X2] = {"e5m2x2", 16},
    [PTX_U16X2] = {"u16x2", 32},
    [PTX_S16X2] = {"s16x2", 32},
    [PTX_B1] = {"b1", 1},
    [PTX_U4] = {"u4", 4},
    [PTX_S4] = {"s4", 4},
    [PTX_TEXREF] = {"texref", 64},
    [PTX_SAMPLERREF] = {"samplerref", 64},
    [PTX_SURFREF] = {"surfref", 64},
};

static const char *const spaces[PTX_SPACE_COUNT] = {"generic", "reg",    "param", "global",
                                                    "const",   "shared", "local", "tex"};

const char *ptx_type_name(ptx_type type) { return types[type].name; }

unsigned ptx_type_bits(ptx_type type) { return types[type].bits; }

const char *ptx_space_name(ptx_space space) { return spaces[space]; }

ptx_type ptx_type_named(const char *name) {
    for (ptx_type type = PTX_PRED; type < PTX_TYPE_COUNT; type++)
        if (types[type].name[0] == name[0] && !strcmp(types[type].name, name)) return type;
    return PTX_NO_TYPE;
}

ptx_space ptx_space_named(const char *name) {
    size_t length = strcspn(name, ":");
    for (ptx_space space = PTX_REG; space < PTX_SPACE_COUNT; space++)
        if (!strncmp(spaces[space], name, length) && !spaces[space][length]) return space;
    return PTX_GENERIC;
}

bool ptx_has_modifier(const ptx_spelling *spelling, const char *modifier) {
    for (uint32_t i = 0; i < spelling->modifier_count; i++)
        if (!strcmp(spelling->modifiers[i], modifier)) return true;
    return false;
}

typedef union number {
    uint64_t bits;
    double f64;
    float f32;
} number;

static double value_of(const ptx_operand *literal) {
    number stored = {.bits = literal->bits};
    if (literal->kind == PTX_OPERAND_INTEGER) return (double)(int64_t)literal->bits;
    return literal->kind == PTX_OPERAND_F32 ? stored.f32 : stored.f64;
}

uint64_t ptx_literal_bits(const ptx_operand *literal, ptx_type type) {
    if (type == PTX_PRED) return literal->bits != 0;
    if (literal->kind == PTX_OPERAND_INTEGER && type != PTX_F32 && type != PTX_F64) return literal->bits;
    number result = {.bits = 0};
    if (types[type].bits == 32 && literal->kind != PTX_OPERAND_F32)
        result.f32 = (float)value_of(literal);
    else if (type == PTX_F64 && literal->kind != PTX_OPERAND_F64)
        result.f64 = value_of(literal);
    else
        result.bits = literal->bits;
    return result.bits;
}
