#include "runtime/emu/isa/values/scalar.h"
#include "runtime/emu/isa/values/real.h"

#include "runtime/base/simd.h"

enum { MAX_RESULTS = 2, MAX_SOURCES = 4 };

_Static_assert(sizeof(emu_signature) <= sizeof(((emu_modifiers *)0)->detail), "the modifiers hold a signature");

// An instruction's operands for the whole warp.
typedef struct wide_operands {
    emu_signature signature;
    unsigned halves, bits;
    bool is_signed;
    uint64_t sources[2][MAX_SOURCES][EMU_LANES]; // by half
    uint64_t results[2][MAX_RESULTS][EMU_LANES];
} wide_operands;

ptx_type emu_element_type(ptx_type type) {
    switch (type) {
    case PTX_F16X2: return PTX_F16;
    case PTX_BF16X2: return PTX_BF16;
    case PTX_F32X2: return PTX_F32;
    case PTX_E4M3X2: return PTX_E4M3;
    case PTX_E5M2X2: return PTX_E5M2;
    case PTX_E2M3X2: return PTX_E2M3;
    case PTX_E3M2X2: return PTX_E3M2;
    case PTX_E2M1X2: return PTX_E2M1;
    case PTX_UE8M0X2: return PTX_UE8M0;
    case PTX_U16X2: return PTX_U16;
    case PTX_S16X2: return PTX_S16;
    default: return type;
    }
}

GH_VECTORISED(read_lanes, (const void *lanes, ptx_type type, unsigned half, uint64_t *out), (lanes, type, half, out)) {
    unsigned bits = ptx_type_bits(emu_element_type(type)), shift = emu_is_packed(type) ? half * bits : 0;
    bool is_signed = ptx_type_is_signed(type);
    const uint64_t *longs = lanes;
    const uint32_t *words = lanes;
    if (ptx_type_bits(type) == 64) {
        EMU_EACH_LANE (i) out[i] = emu_extend(longs[i] >> shift, bits, is_signed);
    } else {
        EMU_EACH_LANE (i) out[i] = emu_extend(words[i] >> shift, bits, is_signed);
    }
}

GH_VECTORISED(write_lanes, (void *lanes, ptx_type type, uint64_t *low, const uint64_t *high),
              (lanes, type, low, high)) {
    unsigned bits = ptx_type_bits(type);
    bool is_signed = ptx_type_is_signed(type);
    uint32_t *words = lanes;
    if (emu_is_packed(type)) {
        EMU_EACH_LANE (i) low[i] = (low[i] & emu_low_bits(bits / 2)) | high[i] << bits / 2;
    }
    if (bits == 64) {
        memcpy(lanes, low, EMU_LANES * sizeof *low);
    } else {
        EMU_EACH_LANE (i) words[i] = (uint32_t)emu_extend(low[i], bits, is_signed);
    }
}

static void read_sources(const emu_modifiers *modifiers, void *const *operand, wide_operands *w) {
    w->signature = emu_signature_of(modifiers);
    const uint8_t *types = w->signature.sources;
    w->halves = emu_is_packed(w->signature.results[0]) ? 2 : 1;
    w->bits = ptx_type_bits(emu_element_type(types[0]));
    w->is_signed = ptx_type_is_signed(types[0]);
    operand += w->signature.results[1] ? 2 : 1;
    for (unsigned half = 0; half < w->halves; half++) {
        memset(w->results[half], 0, sizeof w->results[half]);
        for (unsigned i = 0; i < MAX_SOURCES; i++) {
            if (types[i])
                read_lanes[gh_best_vector_level()](operand[i], types[i], half, w->sources[half][i]);
            else
                memset(w->sources[half][i], 0, sizeof w->sources[half][i]);
        }
    }
}

static void write_results(void *const *operand, wide_operands *w) {
    for (unsigned i = 0; i < MAX_RESULTS && w->signature.results[i]; i++)
        write_lanes[gh_best_vector_level()](operand[i], w->signature.results[i], w->results[0][i], w->results[1][i]);
}

static emu_scalars scalars_of(const wide_operands *w, unsigned half, unsigned lane) {
    const uint64_t(*sources)[EMU_LANES] = w->sources[half];
    return (emu_scalars){
        sources[0][lane], sources[1][lane], sources[2][lane], sources[3][lane], w->bits, w->is_signed, 0};
}

void emu_run_scalar(const emu_modifiers *modifiers, void *const *operand, emu_lanes active, emu_scalar *scalar) {
    wide_operands w;
    read_sources(modifiers, operand, &w);
    emu_begin_rounding(modifiers);
    for (unsigned half = 0; half < w.halves; half++) {
        EMU_EACH_OF (lane, active) {
            emu_scalars in = scalars_of(&w, half, lane);
            w.results[half][0][lane] = scalar(modifiers, &in);
            w.results[half][1][lane] = in.second;
        }
    }
    emu_end_rounding(modifiers);
    write_results(operand, &w);
}

void emu_run_scalar_flow(const emu_modifiers *modifiers, void *const *operand, void *const *undefined, emu_lanes active,
                         emu_scalar_flow *flow) {
    wide_operands values, masks;
    read_sources(modifiers, operand, &values);
    read_sources(modifiers, undefined, &masks);
    for (unsigned half = 0; half < values.halves; half++) {
        EMU_EACH_OF (lane, active) {
            emu_scalars in = scalars_of(&values, half, lane), mask = scalars_of(&masks, half, lane);
            if (!(mask.a | mask.b | mask.c | mask.d)) continue;
            masks.results[half][0][lane] = flow(modifiers, &in, &mask);
            masks.results[half][1][lane] = mask.second;
        }
    }
    write_results(undefined, &masks);
}

uint64_t emu_flow_with_bits(const emu_modifiers *modifiers, const emu_scalars *in, const emu_scalars *undefined,
                            emu_scalar *scalar, unsigned data_count) {
    if (undefined->c || undefined->d || (data_count == 1 && undefined->b)) return UINT64_MAX;
    emu_scalars moved = *in;
    moved.a = undefined->a;
    if (data_count == 2) moved.b = undefined->b;
    return scalar(modifiers, &moved);
}

void emu_constant_flow(GH_UNUSED const emu_modifiers *modifiers, GH_UNUSED void *const *operand,
                       GH_UNUSED void *const *undefined, GH_UNUSED emu_lanes active) {}

EMU_SCALAR_FLOW(flow_by_half) { return undefined->second = UINT64_MAX; }

void emu_set_signature(emu_modifiers *modifiers, emu_signature signature) {
    memcpy(modifiers->detail, &signature, sizeof signature);
}

void emu_declare(emu_decoder *decoder, emu_modifiers *modifiers, emu_signature signature) {
    emu_set_signature(modifiers, signature);
    emu_result(decoder, signature.results[0]);
    for (unsigned i = 0; i < MAX_SOURCES && signature.sources[i]; i++) emu_source(decoder, signature.sources[i]);
    if (emu_is_packed(signature.results[0])) emu_flows(decoder, flow_by_half);
}

void emu_declare_uniform(emu_decoder *decoder, emu_modifiers *modifiers, ptx_type type, unsigned source_count) {
    emu_signature signature = {.results = {type}};
    memset(signature.sources, (int)type, source_count);
    emu_declare(decoder, modifiers, signature);
}

const emu_fast *emu_by_width(ptx_type type, const emu_fast *for_16, const emu_fast *for_32, const emu_fast *for_64) {
    if (emu_is_packed(type)) return NULL;
    return ptx_type_bits(type) < 32 ? for_16 : ptx_type_bits(type) == 32 ? for_32 : for_64;
}

unsigned emu_require_choice(emu_decoder *decoder, const char *choices) {
    unsigned place = emu_take_choice(decoder, choices);
    if (!place) emu_reject(decoder, "it needs one of the modifiers: %s", choices);
    return place ? place - 1 : 0;
}
