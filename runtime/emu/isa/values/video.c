// The video instructions: arithmetic on selected bytes and half-words.
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/values.h"

// In the order of `names` below.
typedef enum operation { ADD, SUB, ABSDIFF, MIN, MAX, AVRG, SHL, SHR, SET, MAD } operation;

typedef enum secondary { NONE, THEN_ADD, THEN_MIN, THEN_MAX } secondary;

// Some parts of a register, or for the SIMD forms of the pair b:a.
typedef struct selection {
    uint8_t width;
    bool is_signed;
    uint16_t
        places; // a hexadecimal digit for each part, lowest first; of a SIMD result, a bit for each part that is kept
} selection;

// Kept in place of an emu_modifiers.
typedef struct video {
    selection d, a, b;
    uint8_t operation : 4, parts : 4;
    uint8_t secondary : 2, saturates : 1, has_c : 1;
    uint8_t variant; // a shift's clamping, a comparison's place among its modifiers, or vmad's scale
    uint8_t negates_product : 1, negates_c : 1, plus_one : 1;
} video;

_Static_assert(sizeof(video) <= sizeof(emu_modifiers), "the modifiers hold a video instruction");

static int64_t part(selection s, uint64_t bits, unsigned index) {
    return (int64_t)emu_extend(bits >> s.width * (s.places >> 4 * index & 0xF), s.width, s.is_signed);
}

static int64_t compute(const video *v, int64_t a, int64_t b) {
    int64_t count = v->variant ? GH_MIN(b, 32) : b & 31;
    switch ((operation)v->operation) {
    case ADD: return a + b;
    case SUB: return a - b;
    case ABSDIFF: return a < b ? b - a : a - b;
    case MIN: return GH_MIN(a, b);
    case MAX: return GH_MAX(a, b);
    case AVRG: return (a + b + (a + b >= 0)) >> 1;
    case SHL: return (int64_t)emu_extend((uint64_t)a << count, 34, true);
    case SHR: return a >> count;
    default: return (bool[]){a == b, a != b, (a < b), a <= b, (a > b), a >= b}[v->variant];
    }
}

static int64_t compute_part(const video *v, uint64_t a, uint64_t b, unsigned index) {
    int64_t result = compute(v, part(v->a, a, index), part(v->b, b, index));
    return v->saturates ? emu_clamp(result, v->d.width, v->d.is_signed) : result;
}

static uint32_t merge(const video *v, uint32_t into, int64_t value, unsigned place) {
    uint32_t field = (uint32_t)emu_low_bits(v->d.width) << v->d.width * place;
    return (into & ~field) | ((uint32_t)value << v->d.width * place & field);
}

static uint32_t compute_scalar(const video *v, uint32_t a, uint32_t b, uint32_t c) {
    int64_t result = compute_part(v, a, b, 0), other = (int64_t)emu_extend(c, 32, v->d.is_signed);
    switch ((secondary)v->secondary) {
    case THEN_ADD: return (uint32_t)(result + other);
    case THEN_MIN: return (uint32_t)GH_MIN(result, other);
    case THEN_MAX: return (uint32_t)GH_MAX(result, other);
    default: return merge(v, c, result, v->d.places);
    }
}

static uint32_t compute_simd(const video *v, uint32_t a, uint32_t b, uint32_t c) {
    uint64_t both = (uint64_t)b << 32 | a;
    for (unsigned i = 0; i < v->parts; i++) {
        if (!(v->d.places >> i & 1)) continue;
        int64_t result = compute_part(v, both, both, i);
        c = v->secondary ? c + (uint32_t)result : merge(v, c, result, i);
    }
    return c;
}

static uint32_t compute_mad(const video *v, uint32_t a, uint32_t b, uint32_t c) {
    bool is_signed = v->a.is_signed || v->b.is_signed || v->negates_product || v->negates_c;
    emu_s128 product = (emu_s128)part(v->a, a, 0) * part(v->b, b, 0), addend = (int64_t)emu_extend(c, 32, is_signed);
    emu_s128 sum =
        ((v->negates_product ? -product : product) + (v->negates_c ? -addend : addend) + v->plus_one) >> v->variant;
    return (uint32_t)(v->saturates ? emu_clamp(sum, 32, is_signed) : sum);
}

static video video_of(const emu_modifiers *modifiers) {
    video v;
    memcpy(&v, modifiers, sizeof v);
    return v;
}

static void run_video(const emu_modifiers *modifiers, void *const *operand, emu_lanes active) {
    video v = video_of(modifiers);
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1], *b = operand[2], *c = operand[v.has_c ? 3 : 2];
    EMU_EACH_OF (i, active)
        d[i] = (v.operation == MAD ? compute_mad : v.parts > 1 ? compute_simd : compute_scalar)(&v, a[i], b[i], c[i]);
}

// One part of all lanes of a SIMD form.
GH_INLINE void read_part(selection s, void *const *operand, unsigned index, int32_t *out) {
    unsigned first = s.width * (s.places >> 4 * index & 0xFU);
    const uint32_t *words = operand[1 + first / 32];
    uint32_t mask = (1U << s.width) - 1, sign = s.is_signed ? mask / 2 + 1 : 0;
    EMU_EACH_LANE (i) out[i] = (int32_t)(((words[i] >> first % 32 & mask) ^ sign) - sign);
}

GH_INLINE void combine_parts(const video *v, int32_t *a, const int32_t *b) {
    // For each comparison, whether it holds if a is less, equal or greater.
    static const uint8_t truths[] = {2, 5, 1, 3, 4, 6};
    int32_t holds = v->operation == SET ? truths[v->variant] : 0;
    switch ((operation)v->operation) {
    case ADD:
        EMU_EACH_LANE (i) a[i] += b[i];
        break;
    case SUB:
        EMU_EACH_LANE (i) a[i] -= b[i];
        break;
    case ABSDIFF:
        EMU_EACH_LANE (i) a[i] = abs(a[i] - b[i]);
        break;
    case MIN:
        EMU_EACH_LANE (i) a[i] = GH_MIN(a[i], b[i]);
        break;
    case MAX:
        EMU_EACH_LANE (i) a[i] = GH_MAX(a[i], b[i]);
        break;
    case AVRG:
        EMU_EACH_LANE (i) a[i] = (a[i] + b[i] + (a[i] + b[i] >= 0)) >> 1;
        break;
    default:
        EMU_EACH_LANE (i) a[i] = holds >> ((a[i] >= b[i]) + (a[i] > b[i])) & 1;
        break;
    }
}

EMU_FAST(any_simd) {
    const video v = video_of(modifiers);
    _Alignas(64) int32_t a[EMU_LANES], b[EMU_LANES];
    _Alignas(64) uint32_t d[EMU_LANES];
    int32_t highest = v.saturates ? (1 << (v.d.width - v.d.is_signed)) - 1 : INT32_MAX;
    int32_t lowest = v.saturates && !v.d.is_signed ? 0 : ~highest;
    const uint32_t *c = operand[3];
    EMU_EACH_LANE (i) d[i] = c[i];
    for (unsigned index = 0; index < v.parts; index++) {
        if (!(v.d.places >> index & 1)) continue;
        read_part(v.a, operand, index, a);
        read_part(v.b, operand, index, b);
        combine_parts(&v, a, b);
        uint32_t shift = v.secondary ? 0 : v.d.width * index,
                 field = v.secondary ? 0 : ((1U << v.d.width) - 1) << shift;
        uint32_t added = v.secondary ? UINT32_MAX : field;
        EMU_EACH_LANE (i) {
            int32_t raised = GH_MAX(a[i], lowest);
            d[i] = (d[i] & ~field) + ((uint32_t)GH_MIN(raised, highest) << shift & added);
        }
    }
    memcpy(operand[0], d, sizeof d);
}

// What CUDA's intrinsics on four bytes become, such as __vsubss4.
#define BYTES(name, type, expression) \
    EMU_THREADED(name) { \
        type *d = operand[0]; \
        const type *as = operand[1], *bs = operand[2]; \
        EMU_INDEPENDENT_ITERATIONS for (unsigned i = 0; i < 4 * EMU_LANES; i++) { \
            type a = as[i], b = bs[i]; \
            d[i] = (type)(expression); \
        } \
    }

GH_INLINE int16_t signed_byte(int16_t value) {
    int16_t raised = (int16_t)GH_MAX(value, INT8_MIN);
    return (int16_t)GH_MIN(raised, INT8_MAX);
}

BYTES(add_signed_bytes, int8_t, signed_byte((int16_t)(a + b)))
BYTES(sub_signed_bytes, int8_t, signed_byte((int16_t)(a - b)))
BYTES(add_unsigned_bytes, uint8_t, (uint8_t)(a + b) < a ? UINT8_MAX : (uint8_t)(a + b))
BYTES(sub_unsigned_bytes, uint8_t, GH_MAX(a, b) - b)
BYTES(distance_of_bytes, uint8_t, GH_MAX(a, b) - GH_MIN(a, b))

static const emu_fast *fast_video(const video *v) {
    if (v->parts == 1) return NULL;
    bool is_signed = v->d.is_signed;
    bool is_plain = v->parts == 4 && !v->secondary && v->d.places == 0xF && v->a.places == 0x3210 &&
                    v->b.places == 0x7654 && v->a.is_signed == is_signed && v->b.is_signed == is_signed;
    if (is_plain && v->saturates && v->operation == ADD) return is_signed ? add_signed_bytes : add_unsigned_bytes;
    if (is_plain && v->saturates && v->operation == SUB) return is_signed ? sub_signed_bytes : sub_unsigned_bytes;
    return is_plain && !is_signed && v->operation == ABSDIFF ? distance_of_bytes : any_simd;
}

static uint32_t undefined_result(const video *v, uint32_t a, uint32_t b, uint32_t c) {
    bool mixes = v->secondary || v->operation == MAD;
    if (v->parts == 1) {
        bool spoilt = part(v->a, a, 0) || part(v->b, b, 0);
        return mixes ? (uint32_t)emu_all_if(spoilt || c) : merge(v, c, -spoilt, v->d.places);
    }
    uint64_t both = (uint64_t)b << 32 | a;
    for (unsigned i = 0; i < v->parts; i++) {
        if (!(v->d.places >> i & 1)) continue;
        bool spoilt = part(v->a, both, i) || part(v->b, both, i);
        c = mixes ? (uint32_t)emu_all_if(spoilt || c) : merge(v, c, -spoilt, i);
    }
    return c;
}

static void video_flow(const emu_modifiers *modifiers, GH_UNUSED void *const *operand, void *const *undefined,
                       emu_lanes active) {
    video v = video_of(modifiers);
    uint32_t *d = undefined[0];
    const uint32_t *a = undefined[1], *b = undefined[2], *c = undefined[v.has_c ? 3 : 2];
    EMU_EACH_OF (i, active) d[i] = undefined_result(&v, a[i], b[i], c[i]);
}

static const ptx_operand *operand_at(const emu_decoder *decoder, unsigned number) {
    static const ptx_operand missing = {0};
    const ptx_instruction *text = emu_instruction_text(decoder);
    return number < text->operand_count ? &text->operands[number] : &missing;
}

// Reads the selector of operand `number`: d, a or b.
static selection read_selection(emu_decoder *decoder, const video *v, unsigned number, bool is_signed) {
    static const uint16_t defaults[][3] = {[1] = {0, 0, 0}, [2] = {0x3, 0x10, 0x32}, [4] = {0xF, 0x3210, 0x7654}};
    const char *text = operand_at(decoder, number)->selector;
    if (!*text) return (selection){32 / v->parts, is_signed, defaults[v->parts][number]};

    selection s = {*text == 'b' ? 8 : 16, is_signed, 0};
    bool is_mask = v->parts > 1 && number == 0;
    bool valid = (v->parts == 1 || s.width * v->parts == 32) && (is_mask || strlen(text + 1) == v->parts);
    for (const char *digit = text + 1; *digit; digit++) {
        unsigned place = (unsigned)(*digit - '0');
        valid &= place * s.width < (v->parts == 1 || is_mask ? 32U : 64U);
        s.places = (uint16_t)(is_mask ? s.places | 1U << place : (unsigned)s.places << 4 | place);
    }
    if (!valid) emu_refuse(decoder, "it cannot select .%s", text);
    return s;
}

static void take_variant(emu_decoder *decoder, video *v) {
    if (v->operation == SET)
        v->variant = (uint8_t)emu_require_choice(decoder, "eq ne lt le gt ge");
    else
        v->saturates = emu_take(decoder, "sat");
    if (v->operation == SHL || v->operation == SHR) v->variant = (uint8_t)emu_require_choice(decoder, "wrap clamp");
    if (v->operation != MAD) {
        v->secondary = emu_take_choice(decoder, v->parts > 1 ? "add" : "add min max");
        return;
    }
    v->variant = (uint8_t[]){0, 7, 15}[emu_take_choice(decoder, "shr7 shr15")];
    v->plus_one = emu_take(decoder, "po");
    v->negates_product = operand_at(decoder, 1)->negated != operand_at(decoder, 2)->negated;
    v->negates_c = operand_at(decoder, 3)->negated;
}

static bool take_sign(emu_decoder *decoder) { return emu_take_type(decoder, EMU_WORD_TYPES) == PTX_S32; }

static void decode_video(emu_decoder *decoder, emu_modifiers *modifiers) {
    static const char *const names[] = {"vadd",  "vsub", "vabsdiff", "vmin", "vmax",
                                        "vavrg", "vshl", "vshr",     "vset", "vmad"};
    const char *opcode = emu_instruction_text(decoder)->spelling->opcode;
    size_t length = strcspn(opcode, "24");
    video v = {.parts = opcode[length] ? opcode[length] - '0' : 1};
    while (strncmp(opcode, names[v.operation], length) != 0) v.operation++;

    v.d = read_selection(decoder, &v, 0, v.operation != SET && take_sign(decoder));
    v.a = read_selection(decoder, &v, 1, take_sign(decoder));
    v.b = read_selection(decoder, &v, 2, take_sign(decoder));
    take_variant(decoder, &v);
    v.has_c = v.parts > 1 || v.secondary || v.d.width < 32 || v.operation == MAD;
    emu_result(decoder, PTX_B32);
    for (int i = 0; i < 2 + v.has_c; i++) emu_source(decoder, PTX_B32);
    memcpy(modifiers, &v, sizeof v);
    emu_computes_either(decoder, fast_video(&v), run_video);
    emu_flows(decoder, video_flow);
}

static const char scalar_forms[] = "selectors, `.sat`, a second operation or a merge";
static const char simd_forms[] = "selectors, masks, `.sat`, `.add`";
static const char set_forms[] = "selectors, every comparison, a second operation or a merge";

static const emu_opcode rows[] = {
    {"vadd", decode_video, scalar_forms},     {"vsub", decode_video, scalar_forms},
    {"vabsdiff", decode_video, scalar_forms}, {"vmin", decode_video, scalar_forms},
    {"vmax", decode_video, scalar_forms},     {"vshl", decode_video, scalar_forms},
    {"vshr", decode_video, scalar_forms},     {"vmad", decode_video, "selectors, negation, `.po`, `.sat`, scaling"},
    {"vadd2", decode_video, simd_forms},      {"vsub2", decode_video, simd_forms},
    {"vavrg2", decode_video, simd_forms},     {"vabsdiff2", decode_video, simd_forms},
    {"vmin2", decode_video, simd_forms},      {"vmax2", decode_video, simd_forms},
    {"vadd4", decode_video, simd_forms},      {"vsub4", decode_video, simd_forms},
    {"vavrg4", decode_video, simd_forms},     {"vabsdiff4", decode_video, simd_forms},
    {"vmin4", decode_video, simd_forms},      {"vmax4", decode_video, simd_forms},
    {"vset", decode_video, set_forms},        {"vset2", decode_video, set_forms},
    {"vset4", decode_video, set_forms},       {0},
};

const emu_opcode_group emu_video_group = {"Video", rows};
