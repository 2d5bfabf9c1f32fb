#include "runtime/emu/isa/effects/instruction_descriptor.h"

enum { ROW_BITS = 256, MAX_COLUMNS = 256 };

static unsigned field(uint32_t descriptor, unsigned first, unsigned width) {
    return descriptor >> first & ((1U << width) - 1);
}

static gh_status invalid(uint32_t descriptor, const char *what) {
    return gh_fail(GH_INVALID_OPERATION, "the instruction descriptor 0x%08x has %s", descriptor, what);
}

static gh_status read_types(const emu_product_modifiers *given, uint32_t descriptor, emu_product *p) {
    static const uint8_t factors[][8] = {
        [EMU_KIND_F16] = {PTX_F16, PTX_BF16},
        [EMU_KIND_TF32] = {[2] = PTX_TF32},
        [EMU_KIND_F8F6F4] = {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_E2M1},
        [EMU_KIND_I8] = {PTX_U8, PTX_S8},
        [EMU_KIND_MXF8F6F4] = {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_E2M1},
        [EMU_KIND_MXF4] = {[1] = PTX_E2M1},
        [EMU_KIND_MXF4NVF4] = {[1] = PTX_E2M1},
    };
    static const uint8_t sums[] = {PTX_F16, PTX_F32, PTX_S32, PTX_NO_TYPE}, bits[] = {16, 32, 8, 8, 8, 4, 4};
    for (unsigned i = 0; i < 2; i++) p->types[i] = factors[given->kind][field(descriptor, 7 + 3 * i, 3)];
    p->bits = bits[given->kind];
    p->d_type = given->scales ? PTX_F32 : sums[field(descriptor, 4, 2)];
    p->scale_type = field(descriptor, 23, 1) ? PTX_UE8M0 : PTX_UE4M3;
    bool needs_f32 = p->types[0] == PTX_TF32 || p->types[0] == PTX_BF16 || p->types[1] == PTX_BF16;
    if (!p->types[0] || !p->types[1] || !p->d_type || (p->d_type == PTX_S32) != (given->kind == EMU_KIND_I8) ||
        (needs_f32 && p->d_type != PTX_F32) || (given->scales && given->scales < 4 && p->scale_type != PTX_UE8M0))
        return invalid(descriptor, "types that do not suit the instruction's .kind");
    return NULL;
}

static bool has_valid_shape(const emu_product_modifiers *given, const emu_product *p) {
    if (given->is_weight_stationary) {
        return (p->rows == 32 || p->rows == 64 || p->rows == 128) &&
               (p->columns == 64 || p->columns == 128 || p->columns == 256);
    }
    bool is_coarse =
        (p->transposes[1] && p->bits == 8) || (given->kind == EMU_KIND_I8 && (p->columns > 32 || given->is_pair));
    bool may_be_short = !given->scales || (given->is_pair && !given->is_sparse);
    return (p->rows == 128 || (p->rows == 64 && may_be_short)) && p->columns && p->columns <= MAX_COLUMNS &&
           p->columns % (8U << is_coarse << given->is_pair) == 0;
}

static gh_status read_selectors(const emu_product_modifiers *given, uint32_t descriptor, emu_product *p) {
    if (field(descriptor, 2, 1) != given->is_sparse)
        return invalid(descriptor, "a sparsity bit that contradicts the instruction");
    p->selector = given->is_sparse && p->bits > 8 ? field(descriptor, 0, 2) : 0;
    if (p->selector > 1) return gh_fail(GH_UNSUPPORTED, "the sparsity selector %u is not supported", p->selector);
    if (!given->scales) return NULL;
    if (field(descriptor, 31, 1)) return gh_fail(GH_UNSUPPORTED, "a product with K = 96 is not supported");
    p->scale_bytes[0] = field(descriptor, 29, 2);
    p->scale_bytes[1] = field(descriptor, 4, 2);
    if (p->scale_bytes[0] % given->scales || p->scale_bytes[1] % given->scales)
        return invalid(descriptor, "a scale factor ID that does not suit the number of scales");
    return NULL;
}

gh_status emu_describe_product(const emu_product_modifiers *given, uint32_t descriptor, emu_product *out) {
    *out = (emu_product){.rows = field(descriptor, 24, 5) * 16 >> given->is_pair,
                         .columns = field(descriptor, 17, 6) * 8,
                         .transposes = {field(descriptor, 15, 1), field(descriptor, 16, 1)},
                         .is_negated = field(descriptor, 13, 1) != field(descriptor, 14, 1),
                         .saturates = field(descriptor, 3, 1)};
    GH_RETURN_IF_FAILED(read_types(given, descriptor, out));
    out->depth = ROW_BITS / out->bits;
    if (!has_valid_shape(given, out)) {
        return gh_fail(GH_INVALID_OPERATION,
                       "the instruction descriptor 0x%08x has M = %u and N = %u, which is no shape of this product",
                       descriptor, out->rows << given->is_pair, out->columns);
    }
    if ((out->transposes[0] && (given->has_tensor_a || out->bits == 4)) || (out->transposes[1] && out->bits == 4))
        return invalid(descriptor, "a transposition that this product lacks");
    if (given->kind == EMU_KIND_I8 && field(descriptor, 13, 2)) return invalid(descriptor, "a negation of integers");
    return read_selectors(given, descriptor, out);
}
