// Warp-wide matrix products, in the layouts of fragment.c.
//
// Sums are kept in doubles, which hold every narrower product exactly, and are rounded once at the end. Hardware may
// round sooner: the manual leaves that open.
#include "runtime/emu/isa/values/matrix.h"
#include "runtime/emu/isa/values/fragment.h"
#include "runtime/emu/isa/values/matrix_fast.h"
#include "runtime/emu/isa/values/real.h"
#include "runtime/emu/isa/values/values.h"

enum { MAX_ELEMENTS = 128, MAX_SUMS = 8 }; // of one lane: in A or B, and in C

typedef double lane_values[EMU_LANES];

static emu_fragment fragment_of(const emu_product *p, char matrix, ptx_type type) {
    return (emu_fragment){matrix, p->m, p->n, 4 * p->depth, type};
}

GH_INLINE void unpack_element(const void *reg, ptx_type type, unsigned shift, double *out) {
    const uint32_t *words = reg;
    if (type == PTX_F64) {
        memcpy(out, reg, sizeof(lane_values));
    } else if (type == PTX_F32 || type == PTX_TF32) {
        EMU_EACH_LANE (i) out[i] = gh_float_from_bits(words[i] & (type == PTX_TF32 ? ~UINT32_C(0x1FFF) : UINT32_MAX));
    } else if (type == PTX_F16) {
        EMU_EACH_LANE (i) out[i] = emu_half_value(words[i] >> shift, false);
    } else if (type == PTX_BF16) {
        EMU_EACH_LANE (i) out[i] = emu_half_value(words[i] >> shift, true);
    } else if (ptx_type_is_float(type)) {
        EMU_EACH_LANE (i) out[i] = emu_real_value(type, words[i] >> shift);
    } else {
        unsigned bits = ptx_type_bits(type);
        EMU_EACH_LANE (i) out[i] = (int32_t)emu_extend(words[i] >> shift, bits, ptx_type_is_signed(type));
    }
}

GH_INLINE void unpack(const emu_fragment *fragment, void *const *registers, lane_values *out) {
    unsigned packing = emu_fragment_packing(fragment->type), count = emu_fragment_elements(fragment);
    for (unsigned i = 0; i < count; i++)
        unpack_element(registers[i / packing], fragment->type, i % packing * (32 / packing), out[i]);
}

// Adds four values of k to a tile of C, held as rows of 8. With `differences`, the bits a and b count if they differ.
GH_INLINE void accumulate(double *tile, const double *a, const double *b, bool differences) {
    for (unsigned t = 0; t < 4; t++) {
        double b_row[8];
        for (unsigned column = 0; column < 8; column++) b_row[column] = b[4 * column + t];
        for (unsigned row = 0; row < 8; row++) {
            double x = a[4 * row + t], *sums = tile + 8 * row;
            _Pragma("GCC unroll 1") for (unsigned column = 0; column < 8; column++) sums[column] =
                differences ? sums[column] + fabs(x - b_row[column]) : fma(x, b_row[column], sums[column]);
        }
    }
}

GH_INLINE void pack_tile(const emu_modifiers *modifiers, const double *tile, void *const *registers, unsigned number) {
    if (modifiers->type == PTX_F16) {
        uint32_t *d = registers[number];
        EMU_EACH_LANE (i)
            d[i] =
                (uint32_t)(emu_real_result(modifiers, tile[2 * i]) | emu_real_result(modifiers, tile[2 * i + 1]) << 16);
        return;
    }
    for (unsigned odd = 0; odd < 2; odd++) {
        void *d = registers[2 * number + odd];
        if (modifiers->type == PTX_F32) {
            EMU_EACH_LANE (i) ((uint32_t *)d)[i] = emu_f32_result((float)tile[2 * i + odd], false);
        } else if (modifiers->type == PTX_F64) {
            EMU_EACH_LANE (i) ((double *)d)[i] = tile[2 * i + odd];
        } else {
            EMU_EACH_LANE (i) {
                int64_t sum = (int64_t)tile[2 * i + odd];
                ((uint32_t *)d)[i] = (uint32_t)(modifiers->flags & EMU_SATFINITE ? emu_clamp(sum, 32, true) : sum);
            }
        }
    }
}

static void multiply(const emu_modifiers *modifiers, void *const *operand, GH_UNUSED emu_lanes active) {
    emu_product p = emu_product_of(modifiers);
    emu_fragment a_layout = fragment_of(&p, 'a', p.a_type), b_layout = fragment_of(&p, 'b', p.b_type),
                 c_layout = fragment_of(&p, 'c', modifiers->source_type);
    lane_values a[MAX_ELEMENTS], b[MAX_ELEMENTS / 2], c[MAX_SUMS] = {0};
    unpack(&a_layout, operand + p.first_a, a);
    unpack(&b_layout, operand + p.first_b, b);
    unpack(&c_layout, operand + p.first_c, c);

    unsigned packing = emu_fragment_packing(p.a_type), row_tiles = p.m / 8, depth = p.depth;
    emu_begin_rounding(modifiers);
    for (unsigned number = 0; number < row_tiles * (p.n / 8U); number++) {
        double tile[2 * EMU_LANES];
        EMU_EACH_LANE (i) {
            tile[2 * i] = c[2 * number][i];
            tile[2 * i + 1] = c[2 * number + 1][i];
        }
        for (unsigned j = 0; j < depth; j++) {
            const double *a_part = a[(j / packing * row_tiles + number % row_tiles) * packing + j % packing];
            const double *b_part = b[number / row_tiles * depth + j];
            if (modifiers->flags & EMU_COUNTS_DIFFERENCES)
                accumulate(tile, a_part, b_part, true);
            else
                accumulate(tile, a_part, b_part, false);
        }
        pack_tile(modifiers, tile, operand, number);
    }
    emu_end_rounding(modifiers);
}

// The bits of a lane's element, within its register.
static uint64_t element_mask(const emu_fragment *fragment, unsigned element) {
    unsigned bits = ptx_type_bits(fragment->type);
    return emu_low_bits(bits) << element % emu_fragment_packing(fragment->type) * bits;
}

static bool is_undefined(const emu_fragment *fragment, void *const *undefined, unsigned lane, unsigned element) {
    const void *reg = undefined[element / emu_fragment_packing(fragment->type)];
    return element_mask(fragment, element) &
           (fragment->type == PTX_F64 ? ((const uint64_t *)reg)[lane] : ((const uint32_t *)reg)[lane]);
}

// A bit for each row of A, or column of B, that holds an undefined element.
static uint32_t undefined_lines(const emu_fragment *fragment, void *const *undefined) {
    uint32_t lines = 0;
    for (unsigned element = 0; element < emu_fragment_elements(fragment); element++) {
        EMU_EACH_OF (lane, EMU_ALL_LANES) {
            if (!is_undefined(fragment, undefined, lane, element)) continue;
            unsigned row, column;
            emu_fragment_place(fragment, lane, element, &row, &column);
            lines |= UINT32_C(1) << (fragment->matrix == 'a' ? row : column);
        }
    }
    return lines;
}

static void product_flow(const emu_modifiers *modifiers, GH_UNUSED void *const *operand, void *const *undefined,
                         emu_lanes active) {
    emu_product p = emu_product_of(modifiers);
    emu_fragment a = fragment_of(&p, 'a', p.a_type), b = fragment_of(&p, 'b', p.b_type);
    emu_fragment c = fragment_of(&p, 'c', modifiers->source_type), d = fragment_of(&p, 'c', modifiers->type);
    uint32_t rows = undefined_lines(&a, undefined + p.first_a), columns = undefined_lines(&b, undefined + p.first_b);
    for (unsigned element = 0; element < emu_fragment_elements(&d); element++) {
        void *reg = undefined[element / emu_fragment_packing(d.type)];
        EMU_EACH_OF (lane, active) {
            unsigned row, column;
            emu_fragment_place(&d, lane, element, &row, &column);
            if (!(rows >> row & 1) && !(columns >> column & 1) &&
                !is_undefined(&c, undefined + p.first_c, lane, element))
                continue;
            if (d.type == PTX_F64)
                ((uint64_t *)reg)[lane] = UINT64_MAX;
            else
                ((uint32_t *)reg)[lane] |= (uint32_t)element_mask(&d, element);
        }
    }
}

#define SUM_TYPES (EMU_TYPE(PTX_F16) | EMU_REAL_TYPES | EMU_TYPE(PTX_S32))
#define F8_TYPES (EMU_TYPE(PTX_E4M3) | EMU_TYPE(PTX_E5M2))
#define BYTE_TYPES (EMU_TYPE(PTX_S8) | EMU_TYPE(PTX_U8))
#define NIBBLE_TYPES (EMU_TYPE(PTX_S4) | EMU_TYPE(PTX_U4))

static emu_types factor_types(ptx_type sum) {
    if (sum == PTX_S32) return BYTE_TYPES | NIBBLE_TYPES | EMU_TYPE(PTX_B1);
    if (sum == PTX_F64) return EMU_TYPE(PTX_F64);
    return EMU_TYPE(PTX_F16) | F8_TYPES | (sum == PTX_F32 ? EMU_TYPE(PTX_BF16) | EMU_TYPE(PTX_TF32) : 0);
}

static emu_types partner_types(ptx_type a) {
    static const emu_types families[] = {F8_TYPES, BYTE_TYPES, NIBBLE_TYPES};
    for (size_t i = 0; i < GH_COUNT(families); i++)
        if (families[i] & EMU_TYPE(a)) return families[i];
    return EMU_TYPE(a);
}

static unsigned count_types(const ptx_spelling *spelling) {
    unsigned count = 0;
    for (uint32_t i = 0; i < spelling->modifier_count; i++)
        count += ptx_type_named(spelling->modifiers[i]) != PTX_NO_TYPE;
    return count;
}

// Without types for A and B, they are f16.
static void take_types(emu_decoder *decoder, emu_modifiers *modifiers, emu_product *p) {
    bool implied = count_types(emu_instruction_text(decoder)->spelling) == 2;
    modifiers->type = emu_take_type(decoder, implied ? EMU_TYPE(PTX_F16) | EMU_TYPE(PTX_F32) : SUM_TYPES);
    p->a_type = implied ? PTX_F16 : emu_take_type(decoder, factor_types(modifiers->type));
    p->b_type = implied ? PTX_F16 : emu_take_type(decoder, partner_types(p->a_type));
    modifiers->source_type = emu_take_type(decoder, p->a_type == PTX_F16 ? EMU_TYPE(PTX_F16) | EMU_TYPE(PTX_F32)
                                                                         : EMU_TYPE(modifiers->type));
}

static bool take_shape(emu_decoder *decoder, emu_product *p) {
    static const struct {
        const char *name;
        uint8_t m, n;
        uint16_t k;
    } shapes[] = {
        {"m8n8k4", 8, 8, 4},       {"m8n8k16", 8, 8, 16},     {"m8n8k32", 8, 8, 32},     {"m8n8k128", 8, 8, 128},
        {"m16n8k4", 16, 8, 4},     {"m16n8k8", 16, 8, 8},     {"m16n8k16", 16, 8, 16},   {"m16n8k32", 16, 8, 32},
        {"m16n8k64", 16, 8, 64},   {"m16n8k128", 16, 8, 128}, {"m16n8k256", 16, 8, 256}, {"m16n16k8", 16, 16, 8},
        {"m16n16k16", 16, 16, 16}, {"m8n32k16", 8, 32, 16},   {"m32n8k16", 32, 8, 16},
    };
    for (size_t i = 0; i < GH_COUNT(shapes); i++) {
        if (!emu_take(decoder, shapes[i].name)) continue;
        p->m = shapes[i].m;
        p->n = shapes[i].n;
        p->depth = (uint8_t)(shapes[i].k / 4);
        return true;
    }
    return false;
}

static void take_options(emu_decoder *decoder, emu_modifiers *modifiers, const emu_product *p) {
    emu_require_choice(decoder, "sync");
    emu_take(decoder, "aligned");
    if (modifiers->type == PTX_F64) emu_take_rounding(decoder, modifiers);
    if (modifiers->type == PTX_S32) modifiers->flags |= emu_take_flag(decoder, "satfinite", EMU_SATFINITE);
    if (p->a_type != PTX_B1) return;
    emu_require_choice(decoder, "popc");
    if (emu_require_choice(decoder, "and xor")) modifiers->flags |= EMU_COUNTS_DIFFERENCES;
}

// mma covers k in one or two steps, and in up to four for f64. It has no shapes wider than 8.
static unsigned mma_registers(const emu_fragment *f) {
    unsigned packing = emu_fragment_packing(f->type), steps = f->k / (4 * packing);
    unsigned most_steps = f->m == 8 ? 1 : f->type == PTX_F64 ? 4 : 2;
    if (f->n != 8 || f->m > 16 || (f->matrix != 'c' && (steps < 1 || steps > most_steps))) return 0;
    return emu_fragment_elements(f) / packing;
}

static void decode_product(emu_decoder *decoder, emu_modifiers *modifiers,
                           unsigned (*registers_of)(const emu_fragment *)) {
    emu_product p = {0};
    bool valid = take_shape(decoder, &p);
    take_types(decoder, modifiers, &p);
    take_options(decoder, modifiers, &p);
    const emu_fragment fragments[] = {fragment_of(&p, 'c', modifiers->type), fragment_of(&p, 'a', p.a_type),
                                      fragment_of(&p, 'b', p.b_type), fragment_of(&p, 'c', modifiers->source_type)};
    unsigned counts[GH_COUNT(fragments)];
    for (size_t i = 0; i < GH_COUNT(fragments); i++) valid &= (counts[i] = registers_of(&fragments[i])) > 0;
    if (!valid) emu_refuse(decoder, "this shape is not implemented for these types");

    ptx_type word = modifiers->type == PTX_F64 ? PTX_F64 : PTX_B32;
    emu_results(decoder, word, counts[0]);
    for (size_t i = 1; i < GH_COUNT(fragments); i++) emu_sources(decoder, word, counts[i]);
    p.first_a = (uint8_t)counts[0];
    p.first_b = (uint8_t)(p.first_a + counts[1]);
    p.first_c = (uint8_t)(p.first_b + counts[2]);
    memcpy(modifiers->detail, &p, sizeof p);
    emu_computes_across_warp(decoder, multiply);
    emu_prefers(decoder, emu_avx2_product(modifiers));
    emu_prefers(decoder, emu_avx512_product(modifiers));
    emu_flows(decoder, product_flow);
}

void emu_decode_dense_mma(emu_decoder *decoder, emu_modifiers *modifiers) {
    if (emu_take_choice(decoder, "row col") != 1 || !emu_take(decoder, "col"))
        emu_refuse(decoder, "only .row.col is implemented");
    decode_product(decoder, modifiers, mma_registers);
}

// A fragment is laid out alike whichever way its matrix lay in memory.
static void decode_wmma(emu_decoder *decoder, emu_modifiers *modifiers) {
    emu_require_choice(decoder, "row col");
    emu_require_choice(decoder, "row col");
    decode_product(decoder, modifiers, emu_fragment_registers);
}

static const emu_opcode rows[] = {
    {"wmma.mma", decode_wmma, "every shape and type"},
    {0},
};

const emu_opcode_group emu_matrix_group = {"Matrix products", rows};
