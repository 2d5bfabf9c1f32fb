#include "runtime/emu/provenance/nonfinite.h"

#include <math.h>

#include "runtime/data/number.h"
#include "runtime/emu/checks/init.h"
#include "runtime/ptx/places.h"

// Whether it marks what really is undefined, in a register or on the stack.
static bool is_padding(const emu_origins *origins, emu_mark mark) {
    if (mark <= EMU_MIXED) return false;
    const emu_cause *cause = &origins->causes.items[mark - EMU_FIRST_TRACED];
    return cause->text ? !gh_starts_with(cause->text, EMU_TAINT_PREFIX) : cause->space == PTX_LOCAL;
}

static emu_mark merge(const emu_origins *origins, emu_mark first, emu_mark next) {
    if (first == EMU_LOST_DATA || next == EMU_LOST_DATA) return EMU_LOST_DATA;
    if (is_padding(origins, next)) return first;
    if (is_padding(origins, first)) return next;
    return first == EMU_AROSE_EARLIER || next == EMU_AROSE_EARLIER ? EMU_AROSE_EARLIER : EMU_MIXED;
}

void emu_taints_init(emu_taints *taints, emu_origins *origins) {
    static const char *const texts[] = {"lost data", "an earlier operation", "several origins"};
    for (size_t i = 0; i < GH_COUNT(texts); i++) emu_mark_for(origins, &(emu_cause){.text = texts[i]});
    GH_ASSERT(EMU_FIRST_TRACED + origins->causes.count == EMU_MIXED + 1);
    origins->merge = merge;
    taints->origins = origins;
}

void emu_taints_start_afresh(emu_taints *taints) {
    gh_map_clear(&taints->origins->marks, free);
    taints->latest_nan.site = NULL;
}

bool emu_is_nonfinite(gh_type type, const void *element) {
    return gh_type_is_float(type) && !isfinite(gh_number_load(type, element).real);
}

bool emu_holds_nonfinite(gh_type type, const uint8_t *bytes, size_t size) {
    static const uint64_t by_type[GH_TYPE_COUNT] = {[GH_F16] = 0x7C007C007C007C00,
                                                    [GH_BF16] = 0x7F807F807F807F80,
                                                    [GH_F32] = 0x7F8000007F800000,
                                                    [GH_F64] = 0x7FF0000000000000};
    // Adding 1 to a full exponent carries into the sign.
    uint64_t exponents = by_type[type], ones = exponents & ~(exponents << 1), signs = exponents << 1 & ~exponents,
             carries = 0;
    if (!exponents) return false;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        carries |= (word & exponents) + ones;
    }
    size_t step = gh_type_size(type);
    for (size_t at = carries & signs ? 0 : size - size % sizeof(uint64_t); at + step <= size; at += step) {
        if (memcmp(bytes + at, &(uint64_t){UINT64_MAX}, step) && emu_is_nonfinite(type, bytes + at)) return true;
    }
    return false;
}

// Floats in registers

// All zeros is not a float, or one that is always finite.
typedef struct format {
    unsigned bits;
    uint64_t exponent; // all of these bits are set in a value that is not finite
    bool has_infinity;
} format;

static format format_of(ptx_type type) {
    switch (type) {
    case PTX_F16:
    case PTX_F16X2: return (format){16, 0x7C00, true};
    case PTX_BF16:
    case PTX_BF16X2: return (format){16, 0x7F80, true};
    case PTX_TF32:
    case PTX_F32:
    case PTX_F32X2: return (format){32, 0x7F800000, true};
    case PTX_F64: return (format){64, UINT64_C(0x7FF) << 52, true};
    case PTX_E5M2:
    case PTX_E5M2X2: return (format){8, 0x7C, true};
    case PTX_E4M3:
    case PTX_E4M3X2: return (format){8, 0x7F, false};
    case PTX_UE8M0X2: return (format){8, 0xFF, false};
    default: return (format){0};
    }
}

typedef enum value_class { FINITE, INFINITE, NOT_A_NUMBER } value_class;

static value_class classify(format f, uint64_t lane, unsigned element) {
    uint64_t bits = lane >> element * f.bits;
    if ((bits & f.exponent) != f.exponent) return FINITE;
    return f.has_infinity && (bits & emu_low_bits(f.bits - 1)) == f.exponent ? INFINITE : NOT_A_NUMBER;
}

// The bits that compilers write for INFINITY and NAN, as an instruction without a float's type may move them.
static bool is_nonfinite_constant(uint64_t value, unsigned bits) {
    uint64_t magnitude = value & emu_low_bits(bits - 1);
    if (bits == 64) return magnitude == UINT64_C(0x7FF) << 52 || magnitude == UINT64_C(0x7FF8) << 48;
    if (bits == 32) return magnitude == 0x7F800000 || magnitude == 0x7FC00000 || value == INT32_MAX;
    return bits == 16 && (magnitude == 0x7C00 || magnitude == 0x7F80 || (uint16_t)value == INT16_MAX);
}

// One value instruction

typedef struct step {
    emu_taints *taints;
    emu_warp *warp;
    const emu_frame *frame;
    const emu_instruction *instruction;
    emu_lanes lanes;
    void *values[EMU_MAX_OPERANDS];
    emu_typing typing;
} step;

typedef struct taint {
    uint64_t bits;
    emu_mark mark;
} taint;

typedef taint lane_taints[EMU_LANES];

static emu_typing read_spelling(const ptx_spelling *spelling) {
    static const char *const moves[] = {"mov", "selp", "slct", "ld", "st"};
    emu_typing typing = {.spelling = spelling, .is_conversion = strcmp(spelling->opcode, "cvt") == 0};
    for (uint32_t i = 0; i < spelling->modifier_count; i++) {
        ptx_type type = ptx_type_named(spelling->modifiers[i]);
        if (type && typing.result && !typing.factor) typing.factor = type;
        if (type && !typing.result) typing.result = type;
        if (type) typing.source = type;
    }
    // With two types, a `wmma` names only those of its sums.
    if (strcmp(spelling->opcode, "wmma") == 0 && typing.factor == PTX_F32) typing.factor = PTX_F16;
    for (size_t i = 0; i < GH_COUNT(moves); i++) typing.only_moves |= strcmp(spelling->opcode, moves[i]) == 0;
    return typing;
}

static emu_typing typing_of(emu_taints *taints, const ptx_instruction *text) {
    if (!text) return (emu_typing){0};
    emu_typing *cached = &taints->typings[text->spelling->index % GH_COUNT(taints->typings)];
    if (cached->spelling != text->spelling) *cached = read_spelling(text->spelling);
    return *cached;
}

static emu_mark mark_of(const step *s, emu_operand source, unsigned lane) {
    if (!s->frame->undefined_slots || !emu_undefined_bits(s->frame, source, lane)) return EMU_DEFINED;
    return emu_whole_mark(s->taints->origins, (emu_mark)emu_origin_of(s->frame, source, lane).mark);
}

static emu_mark mark_here(const step *s, const char *text) {
    return (emu_mark)emu_origin_here(s->warp, s->warp->frame, s->instruction, text).mark;
}

static emu_mark mark_arising(const step *s) {
    const ptx_instruction *text = s->instruction->text;
    const emu_routine *routine = s->frame->routine;
    if (!text) return mark_here(s, EMU_AROSE_TEXT);
    uint32_t position = (uint32_t)(text - routine->function->instructions);
    emu_arising *known = &s->taints->arisings[position % GH_COUNT(s->taints->arisings)];
    if (known->instruction != text) {
        *known = (emu_arising){text, EMU_AROSE_TEXT};
        if (ptx_may_have_moved(routine->image->module, routine->function, position)) {
            char *moved = gh_format(EMU_MOVED_TEXT "%s", text->spelling->text);
            known->text = gh_intern(moved);
            free(moved);
        }
    }
    return mark_here(s, known->text);
}

static void add_taint(const emu_taints *taints, taint *to, taint added) {
    if (!added.bits) return;
    to->mark = to->bits ? emu_merge_marks(taints->origins, to->mark, added.mark) : added.mark;
    to->bits |= added.bits;
}

// Adds the bits of the results that depend on sources with this mark, and takes those sources out of `left`.
static void carry_mark(const step *s, emu_mark mark, emu_lanes *left, lane_taints *out) {
    const emu_instruction *instruction = s->instruction;
    const emu_operand *operands = instruction->operands;
    _Alignas(64) uint64_t storage[EMU_MAX_OPERANDS][EMU_LANES];
    void *marked[EMU_MAX_OPERANDS];
    emu_lanes reached = 0;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        marked[i] = memset(storage[i], 0, emu_operand_bytes(operands[i]));
        EMU_EACH_OF (lane, left[i]) {
            if (mark_of(s, operands[i], lane) != mark) continue;
            emu_set_lane(marked[i], operands[i], lane, emu_undefined_bits(s->frame, operands[i], lane));
            left[i] &= ~emu_lane_bit(lane);
            reached |= emu_lane_bit(lane);
        }
    }
    bool is_bitwise = instruction->flow || instruction->moves_bits;
    if (instruction->flow) {
        instruction->flow(&instruction->modifiers, s->values, marked, s->lanes);
    } else if (is_bitwise) {
        instruction->compute(&instruction->modifiers, marked, s->lanes);
    }
    for (uint32_t i = 0; i < instruction->result_count; i++) {
        EMU_EACH_OF (lane, instruction->across_warp ? s->lanes : reached) {
            uint64_t bits = is_bitwise ? emu_get_lane(marked[i], operands[i], lane) : UINT64_MAX;
            // Each term of a sum across the warp is an origin of it, so the first will do.
            bool is_settled = instruction->across_warp && out[i][lane].mark && mark != EMU_LOST_DATA;
            add_taint(s->taints, &out[i][lane], (taint){bits, is_settled ? out[i][lane].mark : mark});
        }
    }
}

// A lane has one origin, so marks are carried one at a time.
static void carry_marks(const step *s, lane_taints *out) {
    const emu_instruction *instruction = s->instruction;
    emu_lanes left[EMU_MAX_OPERANDS];
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        left[i] = i < instruction->result_count ? 0 : emu_undefined_lanes(s->frame, instruction->operands[i], s->lanes);
    }
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        while (left[i]) carry_mark(s, mark_of(s, instruction->operands[i], emu_first_lane(left[i])), left, out);
    }
}

static emu_mark mark_nan_from(const step *s, emu_mark infinity) {
    emu_taints *taints = s->taints;
    const emu_program *program = s->warp->worker->launch->program;
    const ptx_site *site = &program->sites.items[emu_user_site(s->warp, s->warp->frame, s->instruction)];
    if (taints->latest_nan.site != site || taints->latest_nan.infinity != infinity) {
        char *text = gh_format(EMU_TAINT_PREFIX "became a NaN, from infinity %u", infinity);
        emu_mark mark =
            emu_mark_for(taints->origins, &(emu_cause){.text = text, .file = site->file, .line = site->line});
        free(text);
        if (mark >= EMU_FIRST_TRACED) taints->infinities[mark] = infinity;
        taints->latest_nan.site = site;
        taints->latest_nan.infinity = infinity;
        taints->latest_nan.mark = mark;
    }
    return taints->latest_nan.mark;
}

// What one element of a source holds, and whether it is marked.
static value_class classify_source(const step *s, uint32_t index, unsigned lane, unsigned element, uint64_t *out_value,
                                   emu_mark *out_mark) {
    emu_operand source = s->instruction->operands[index], result = s->instruction->operands[0];
    format own = format_of(s->typing.result), f = format_of(s->typing.source);
    if (!s->typing.is_conversion && source.bits == result.bits) f = own;
    if (!f.bits || source.bits < f.bits) return FINITE;
    // A conversion of two values to a pair puts the first in the high half.
    unsigned count = result.bits / own.bits;
    if (source.bits / f.bits < count) {
        if (index != count - element) return FINITE;
        element = 0;
    }
    uint64_t value = emu_get_lane(s->values[index], source, lane);
    *out_value = value >> element * f.bits & emu_low_bits(f.bits);
    bool is_marked = s->frame->undefined_slots &&
                     emu_undefined_bits(s->frame, source, lane) >> element * f.bits & emu_low_bits(f.bits);
    *out_mark = is_marked ? mark_of(s, source, lane) : EMU_DEFINED;
    return classify(f, value, element);
}

// The search for the source of a non-finite element of an arithmetic result.
typedef struct blame {
    value_class made;
    uint64_t result;
    unsigned rank; // of the best source so far; 0 for none
    emu_mark mark;
    bool is_constant, was_infinite;
} blame;

// A NaN outranks an infinity, then comes the source that the result equals, and a marked one goes before a constant.
static void weigh(blame *b, value_class class, uint64_t value, emu_mark mark, bool is_constant) {
    unsigned rank = 4 * class + 2 * (b->made == INFINITE && value == b->result) + (mark != EMU_DEFINED);
    if (class == FINITE || class > b->made || rank <= b->rank) return;
    *b = (blame){b->made, b->result, rank, mark, is_constant, class == INFINITE};
}

static emu_mark verdict_of(const step *s, blame b) {
    if (!b.rank || b.is_constant) return mark_arising(s);
    if (!b.mark) b.mark = mark_here(s, EMU_FIRST_SEEN_TEXT);
    return b.was_infinite && b.made == NOT_A_NUMBER ? mark_nan_from(s, b.mark) : b.mark;
}

static emu_mark blame_source(const step *s, unsigned lane, unsigned element, value_class made, uint64_t result) {
    const emu_instruction *instruction = s->instruction;
    blame b = {.made = made, .result = result};
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        uint64_t value = 0;
        emu_mark mark = EMU_DEFINED;
        value_class class = classify_source(s, i, lane, element, &value, &mark);
        weigh(&b, class, value, mark, instruction->operands[i].bank == EMU_CONSTANTS);
    }
    return verdict_of(s, b);
}

// Whether an instruction across the warp has a non-finite source without a mark. A product's addends come last.
static bool has_stray_source(const step *s) {
    const emu_instruction *instruction = s->instruction;
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        emu_operand source = instruction->operands[i];
        bool is_addend = i >= instruction->operand_count - instruction->result_count;
        format f = format_of(is_addend || !s->typing.factor ? s->typing.source : s->typing.factor);
        EMU_EACH_OF (lane, f.bits ? s->lanes & ~emu_undefined_lanes(s->frame, source, s->lanes) : 0) {
            for (unsigned element = 0; element < source.bits / f.bits; element++) {
                if (classify(f, emu_get_lane(s->values[i], source, lane), element) != FINITE) return true;
            }
        }
    }
    return false;
}

// Library functions answer a NaN or an infinity with a constant one, by way of a predicate, which carries no mark.
static void note_test(const step *s, emu_mark tested) {
    emu_origins *origins = s->taints->origins;
    emu_mark constant = mark_here(s, EMU_CONSTANT_TEXT);
    if (s->taints->is_doubted[constant] || is_padding(origins, tested)) return;
    emu_cause here = emu_cause_of(origins, constant), there = emu_cause_of(origins, tested);
    s->taints->is_doubted[constant] = here.file != there.file || here.line != there.line;
}

static bool has_constant_source(const step *s, unsigned lane, uint64_t value) {
    const emu_instruction *instruction = s->instruction;
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        emu_operand source = instruction->operands[i];
        if (source.bank == EMU_CONSTANTS && emu_get_lane(s->values[i], source, lane) == value) return true;
    }
    return false;
}

// A move makes a non-finite value only from a constant, or by joining the two words of a double.
static taint judge_move(const step *s, uint32_t index, unsigned lane, taint carried) {
    emu_operand result = s->instruction->operands[index];
    format f = format_of(s->typing.result);
    uint64_t value = emu_get_lane(s->values[index], result, lane);
    bool is_nonfinite =
        f.bits == result.bits ? classify(f, value, 0) != FINITE : is_nonfinite_constant(value, result.bits);
    if (carried.bits || !is_nonfinite) return carried;
    bool joins = result.bits == 64 && s->instruction->operands[s->instruction->result_count].bits == 32;
    return joins || has_constant_source(s, lane, value) ? (taint){UINT64_MAX, mark_here(s, EMU_CONSTANT_TEXT)}
                                                        : carried;
}

static taint judge(const step *s, uint32_t index, unsigned lane, taint carried) {
    emu_operand result = s->instruction->operands[index];
    format f = format_of(s->typing.result);
    if (carried.mark == EMU_LOST_DATA) return carried;
    if (result.bits == 1 && carried.bits) note_test(s, carried.mark);
    if (result.bits == 1) return (taint){0};
    if (s->typing.only_moves) return judge_move(s, index, lane, carried);
    if (!f.bits || result.bits < f.bits) return ptx_type_is_float(s->typing.source) ? (taint){0} : carried;
    uint64_t value = emu_get_lane(s->values[index], result, lane);
    taint found = {0};
    for (unsigned element = 0; element < result.bits / f.bits; element++) {
        value_class class = classify(f, value, element);
        if (class == FINITE) continue;
        uint64_t bits = emu_low_bits(f.bits) << element * f.bits;
        emu_mark mark =
            !s->instruction->across_warp ? blame_source(s, lane, element, class, (value & bits) >> element * f.bits)
            : carried.bits & bits        ? carried.mark
                                         : mark_here(s, has_stray_source(s) ? EMU_FIRST_SEEN_TEXT : EMU_AROSE_TEXT);
        add_taint(s->taints, &found, (taint){bits, mark});
    }
    return found;
}

// The lanes of a result that need a closer look, though no source is marked.
static emu_lanes suspicious_lanes(const step *s, uint32_t index) {
    emu_operand result = s->instruction->operands[index];
    format f = format_of(s->typing.result);
    if (s->typing.only_moves) return result.bits > 1 ? s->lanes : 0;
    emu_lanes lanes = 0;
    for (unsigned element = 0; f.bits && element < result.bits / f.bits; element++) {
        uint64_t exponent = f.exponent << element * f.bits;
        for (unsigned lane = 0; lane < EMU_LANES; lane++) {
            lanes |= (emu_lanes)((emu_get_lane(s->values[index], result, lane) & exponent) == exponent) << lane;
        }
    }
    return lanes & s->lanes;
}

void emu_compute_tainted(emu_taints *taints, emu_warp *warp, emu_frame *frame, const emu_instruction *instruction,
                         emu_lanes lanes) {
    step s = {taints, warp, frame, instruction, lanes, .typing = typing_of(taints, instruction->text)};
    uint32_t results = instruction->result_count;
    const emu_operand *operands = instruction->operands;
    emu_lanes marked = 0, judged[EMU_MAX_OPERANDS];
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        s.values[i] = i < results ? warp->worker->scratch[i] : emu_lanes_of(frame, operands[i]);
        if (i >= results) marked |= emu_undefined_lanes(frame, operands[i], lanes);
    }
    instruction->compute(&instruction->modifiers, s.values, lanes);

    lane_taints found[EMU_MAX_OPERANDS];
    if (marked) {
        memset(found, 0, results * sizeof *found);
        carry_marks(&s, found);
    }
    // A result may be a source's register, so none is written until all are judged.
    for (uint32_t i = 0; i < results; i++) {
        judged[i] = (instruction->across_warp && marked ? lanes : marked) | suspicious_lanes(&s, i);
        EMU_EACH_OF (lane, judged[i]) found[i][lane] = judge(&s, i, lane, marked ? found[i][lane] : (taint){0});
    }
    for (uint32_t i = 0; i < results; i++) {
        emu_write_lanes(frame, operands[i], s.values[i], lanes);
        emu_define(frame, operands[i], lanes);
        EMU_EACH_OF (lane, judged[i]) {
            emu_undefine(frame, operands[i], lane,
                         found[i][lane].bits & emu_low_bits(emu_is_wide(operands[i]) ? 64 : 32),
                         (emu_origin){.mark = found[i][lane].mark});
        }
    }
}

// Atomics and stores

static emu_mark mark_in(const step *s, const emu_payload *payload, unsigned lane, uint32_t at, unsigned size) {
    const emu_origins *origins = s->taints->origins;
    taint found = {0};
    for (unsigned i = 0; payload->undefined >> lane & 1 && i < size; i++)
        add_taint(s->taints, &found, (taint){payload->marks[at + i] != EMU_DEFINED, payload->marks[at + i]});
    return emu_whole_mark(origins, found.mark);
}

static bool ends_in_constant(const emu_instruction *instruction) {
    return instruction->operands[instruction->operand_count - 1].bank == EMU_CONSTANTS;
}

// `at` is the element's place in the payloads. Integers, as in a maximum or a swap, may be the bits of floats.
static emu_mark mark_updated(const step *s, const emu_access *access, uint32_t at, unsigned size, uint64_t result) {
    format f = format_of(access->instruction->memory.type);
    unsigned lane = at / access->size;
    uint64_t old = emu_bits_at(access->loaded->bytes + at, size), given = emu_bits_at(access->stored->bytes + at, size);
    emu_mark of_old = mark_in(s, access->loaded, lane, at, size), of_given = mark_in(s, access->stored, lane, at, size);
    if (access->ordering & EMU_REPLACES) return of_given;
    if (of_old == EMU_LOST_DATA || of_given == EMU_LOST_DATA) return EMU_LOST_DATA;
    if (!f.bits) return result == old ? of_old : result == given || !of_old ? of_given : of_old;
    blame b = {.made = classify(f, result, 0), .result = result};
    if (b.made == FINITE) return EMU_DEFINED;
    weigh(&b, classify(f, old, 0), old, of_old, false);
    weigh(&b, classify(f, given, 0), given, of_given, ends_in_constant(access->instruction));
    return verdict_of(s, b);
}

void emu_update_tainted(emu_taints *taints, const emu_access *access, const emu_span *span) {
    if (!span->page && !span->marks) return;
    step s = {.taints = taints, .warp = access->warp, .frame = access->warp->frame, .instruction = access->instruction};
    ptx_type type = access->instruction->memory.type;
    unsigned size = format_of(type).bits ? format_of(type).bits / 8 : ptx_type_size(type);
    emu_payload marked;
    emu_payload_init(&marked);
    emu_set_marks(marked.marks + span->lane * access->size, span->count * access->size, EMU_DEFINED);
    for (uint32_t done = 0; done + size <= span->length; done += size) {
        uint32_t at = span->lane * access->size + done;
        emu_mark mark = mark_updated(&s, access, at, size, emu_bits_at(span->bytes + done, size));
        emu_set_marks(marked.marks + at, size, mark);
        if (mark) marked.undefined |= emu_lane_bit(at / access->size);
    }
    emu_init_observe_store(&(emu_access){.size = access->size, .stored = &marked}, span);
}

emu_mark emu_mark_for_store(emu_warp *warp, const emu_instruction *instruction) {
    bool is_constant = instruction->effect == EMU_STORE;
    for (uint32_t i = 1; is_constant && i < instruction->operand_count; i++)
        is_constant = instruction->operands[i].bank == EMU_CONSTANTS;
    is_constant |= instruction->effect == EMU_ATOMIC && ends_in_constant(instruction);
    const char *text = is_constant ? EMU_CONSTANT_TEXT : EMU_FIRST_SEEN_TEXT;
    return (emu_mark)emu_origin_here(warp, warp->frame, instruction, text).mark;
}
