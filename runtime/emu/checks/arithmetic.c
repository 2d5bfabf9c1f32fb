// Doubts about integer arithmetic: a division by zero whose result is used, and a 32-bit value that wraps and is then
// widened into an address. Neither is a defect until that use, so a lane of a register may carry an emu_history.
// Histories pass through registers, calls and shuffles. Memory has none: storing a value uses it.
//
// PTX does not say whether a sum or a low product is signed; only the widening does. So a value with its top bit set,
// unless it was computed or is an `unsigned` argument, has two readings, and arithmetic is done exactly on each. A
// widening is at fault if it gives none of the exact results. That leaves negative offsets alone, and wraps that
// cancel.
#include "runtime/emu/checks/arithmetic.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/machine/stop.h"

enum { MAX_ROLE_SOURCES = 3, EXACT_BITS = 63 };

// One lane of an instruction that has a role. A source that it lacks is 0.
typedef struct step {
    const emu_instruction *instruction;
    uint32_t site; // counted from 1
    unsigned count;
    uint64_t values[MAX_ROLE_SOURCES];
    const emu_history *histories[MAX_ROLE_SOURCES];
    emu_history arguments[MAX_ROLE_SOURCES]; // for sources whose sign is known
} step;

static uint32_t either(uint32_t site, uint32_t other) { return site ? site : other; }

static int64_t read_as(uint64_t word, bool is_signed) { return (int64_t)emu_extend(word, 32, is_signed); }

// Returns how many there are.
static unsigned readings_of(const step *s, unsigned source, int64_t *out) {
    const emu_history *history = s->histories[source];
    if (history->exact_count) {
        memcpy(out, history->exact, sizeof history->exact);
        return history->exact_count;
    }
    out[0] = read_as(s->values[source], true);
    out[1] = read_as(s->values[source], false);
    return out[0] < 0 ? 2 : 1;
}

static int64_t exact_result(emu_role role, emu_s128 a, emu_s128 b, emu_s128 c) {
    switch (role) {
    case EMU_DIFFERENCE: return emu_clamp(a - b, EXACT_BITS, true);
    case EMU_PRODUCT: return emu_clamp(a * b + c, EXACT_BITS, true);
    case EMU_SHIFT: return emu_clamp(a * ((emu_s128)1 << GH_MIN((uint32_t)b, 32)), EXACT_BITS, true);
    case EMU_NEGATION: return emu_clamp(-a, EXACT_BITS, true);
    default: return emu_clamp(a + b, EXACT_BITS, true);
    }
}

static bool could_be(const emu_history *history, int64_t value) {
    for (unsigned i = 0; i < history->exact_count; i++) {
        if (history->exact[i] == value) return true;
    }
    return false;
}

// Returns false if there are too many.
static bool find_exact_results(const step *s, emu_history *out) {
    int64_t a[EMU_MAX_READINGS], b[EMU_MAX_READINGS], c[EMU_MAX_READINGS];
    unsigned a_count = readings_of(s, 0, a), b_count = readings_of(s, 1, b), c_count = readings_of(s, 2, c);
    for (unsigned i = 0; i < a_count; i++) {
        for (unsigned j = 0; j < b_count; j++) {
            for (unsigned k = 0; k < c_count; k++) {
                int64_t exact = exact_result(s->instruction->role, a[i], b[j], c[k]);
                if (could_be(out, exact)) continue;
                if (out->exact_count == EMU_MAX_READINGS) return false;
                out->exact[out->exact_count++] = exact;
            }
        }
    }
    return true;
}

static void compute_exactly(const step *s, emu_history *out) {
    bool is_known = find_exact_results(s, out), fits[2] = {false, false};
    for (unsigned i = 0; i < out->exact_count; i++) {
        for (int is_signed = 0; is_signed < 2; is_signed++)
            fits[is_signed] |= out->exact[i] == read_as((uint64_t)out->exact[i], is_signed);
    }
    if (!is_known || (fits[false] && fits[true])) {
        out->exact_count = 0;
        return;
    }
    for (int is_signed = 0; is_signed < 2; is_signed++) {
        uint32_t site = 0;
        for (unsigned i = 0; i < s->count; i++) site = either(site, s->histories[i]->wrapped_at[is_signed]);
        out->wrapped_at[is_signed] = fits[is_signed] ? 0 : either(site, s->site);
    }
}

// Names the wrapped value that a history is, or holds widened.
static uint32_t wrap_of(const emu_history *history) {
    return either(history->widened_from, either(history->wrapped_at[false], history->wrapped_at[true]));
}

// h % n is often compiled as h - h / n * n, and that is as good as any other reduction of h.
static bool takes_remainder(const step *s) {
    for (unsigned i = 0; i < s->count; i++) {
        for (unsigned k = 0; k < s->count; k++) {
            uint32_t reduced = s->histories[k]->reduced_from;
            if (k != i && reduced && reduced == wrap_of(s->histories[i])) return true;
        }
    }
    return false;
}

// Where the wrap happened that a 64-bit result inherits, if there is one.
static uint32_t find_widened(const step *s) {
    const emu_instruction *instruction = s->instruction;
    uint32_t site = 0;
    for (unsigned i = 0; i < s->count; i++) {
        site = either(site, s->histories[i]->widened_from);
        bool is_extended = instruction->role == EMU_PRODUCT || (instruction->role == EMU_COPY && s->count == 1);
        if (is_extended) site = either(site, s->histories[i]->wrapped_at[instruction->is_signed]);
    }
    return site;
}

static bool is_linear(const step *s) {
    return s->instruction->makes_offset && (s->instruction->role != EMU_UNION || !(s->values[0] & s->values[1]));
}

static void follow_wraps(const step *s, emu_history *out) {
    const emu_instruction *instruction = s->instruction;
    const emu_operand *operands = instruction->operands;
    bool is_wide = emu_is_wide(operands[0]);
    if (instruction->role == EMU_SELECTION) {
        *out = *s->histories[s->values[2] ? 0 : 1];
        return;
    }
    if (instruction->role == EMU_COPY && !is_wide) {
        *out = *s->histories[0];
        return;
    }
    for (unsigned i = 0; i < s->count; i++)
        out->reduced_from = either(out->reduced_from, s->histories[i]->reduced_from);
    if (!is_linear(s)) {
        for (unsigned i = 0; i < s->count; i++) out->reduced_from = either(wrap_of(s->histories[i]), out->reduced_from);
    } else if (!takes_remainder(s)) {
        if (is_wide) {
            out->widened_from = find_widened(s);
        } else {
            compute_exactly(s, out);
        }
    }
}

// Whether it is an argument that only looks as if it could be negative.
static bool is_large_argument(const emu_warp *warp, const emu_frame *frame, emu_operand operand) {
    if (operand.bank != EMU_CONSTANTS || operand.bits != 32 || emu_value(frame, operand, 0) <= INT32_MAX) return false;
    GH_EACH (value, &warp->worker->launch->program->launch_values) {
        if (value->operand.offset == operand.offset) return value->is_unsigned;
    }
    return false;
}

// The lanes in which a 32-bit offset is not plainly right, if the sources have no history.
static emu_lanes wrapping_lanes(const emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction) {
    emu_role role = instruction->role;
    if (!instruction->makes_offset || emu_is_wide(instruction->operands[0])) return 0;
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        if (is_large_argument(warp, frame, instruction->operands[i])) return EMU_ALL_LANES;
    }
    if (role > EMU_SHIFT) return 0;
    static const int32_t zeros[EMU_LANES];
    const emu_operand *operands = instruction->operands;
    const int32_t *a = emu_lanes_of(frame, operands[1]), *b = emu_lanes_of(frame, operands[2]);
    const int32_t *c = instruction->operand_count > 3 ? emu_lanes_of(frame, operands[3]) : zeros;
    _Alignas(64) uint32_t wraps[EMU_LANES];
    if (role == EMU_PRODUCT) {
        EMU_EACH_LANE (i) wraps[i] = ((uint32_t)((uint64_t)((int64_t)a[i] * b[i] + c[i]) >> 31) != 0);
    } else if (role == EMU_SHIFT) {
        EMU_EACH_LANE (i) wraps[i] = (uint32_t)a[i] >> (31 - GH_MIN((uint32_t)b[i], 31)) != 0;
    } else {
        uint32_t flip = role == EMU_SUM ? 0 : UINT32_MAX;
        EMU_EACH_LANE (i) {
            uint32_t x = (uint32_t)a[i], y = (uint32_t)b[i] ^ flip;
            wraps[i] = ((x + y - flip) | (x & y)) >> 31;
        }
    }
    return emu_true_lanes(wraps);
}

// Which of `lanes` divide by a zero that is defined.
static emu_lanes dividing_by_zero(const emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction,
                                  emu_lanes lanes) {
    if (instruction->role != EMU_DIVISION || !(warp->checks & GH_CHECK_SYNC)) return 0;
    lanes = emu_zero_divisors(frame, instruction, lanes);
    return lanes & ~emu_undefined_lanes(frame, instruction->operands[2], lanes);
}

static emu_lanes lanes_with_history(const emu_frame *frame, const emu_instruction *instruction, uint32_t first) {
    emu_lanes lanes = 0;
    for (uint32_t i = first; frame->traced_slots && i < instruction->operand_count; i++)
        lanes |= emu_traced_lanes(frame, instruction->operands[i]);
    return lanes;
}

bool emu_needs_no_trace(const emu_warp *warp, const emu_instruction *instruction) {
    const emu_frame *frame = warp->frame;
    emu_lanes lanes = lanes_with_history(frame, instruction, 0);
    if (emu_watches_wraps(warp)) lanes |= wrapping_lanes(warp, frame, instruction);
    return !(lanes & warp->running);
}

// The divisions by zero that an instruction's results depend on.
typedef struct dependence {
    emu_lanes sources;                   // the lanes in which a source depends on one,
    uint32_t sites[EMU_LANES];           // and on which
    emu_lanes results[EMU_MAX_OPERANDS]; // the lanes in which each result does
} dependence;

// A quotient is dropped wherever an undefined value would be, except by a product: a - a / 0 * 0 is a remainder.
static void follow_divisions(const emu_frame *frame, const emu_instruction *instruction, void *const *values,
                             emu_lanes lanes, dependence *out) {
    _Alignas(64) uint64_t storage[EMU_MAX_OPERANDS][EMU_LANES];
    void *masks[EMU_MAX_OPERANDS];
    const emu_operand *operands = instruction->operands;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        masks[i] = memset(storage[i], 0, emu_operand_bytes(operands[i]));
        EMU_EACH_OF (lane, i < instruction->result_count ? 0 : lanes & emu_traced_lanes(frame, operands[i])) {
            uint32_t site = emu_history_of(frame, operands[i], lane)->divided_at;
            if (!site) continue;
            emu_set_lane(storage[i], operands[i], lane, emu_low_bits(operands[i].bits));
            out->sites[lane] = site;
            out->sources |= emu_lane_bit(lane);
        }
    }
    bool has_flow = out->sources && instruction->flow && instruction->role != EMU_PRODUCT;
    if (has_flow) instruction->flow(&instruction->modifiers, values, masks, lanes);
    for (uint32_t i = 0; i < instruction->result_count; i++) {
        out->results[i] = has_flow ? 0 : out->sources;
        EMU_EACH_OF (lane, has_flow ? lanes : 0)
            out->results[i] |= emu_get_lane(storage[i], operands[i], lane) ? emu_lane_bit(lane) : 0;
    }
}

static void read_step(const emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction, uint32_t site,
                      unsigned lane, step *s) {
    static const emu_history none;
    const emu_operand *sources = instruction->operands + instruction->result_count;
    s->instruction = instruction;
    s->site = site;
    s->count = GH_MIN(instruction->operand_count - instruction->result_count, MAX_ROLE_SOURCES);
    for (unsigned i = 0; i < MAX_ROLE_SOURCES; i++) {
        s->values[i] = i < s->count ? emu_value(frame, sources[i], lane) : 0;
        s->histories[i] = i < s->count ? emu_history_of(frame, sources[i], lane) : &none;
        if (i >= s->count || !is_large_argument(warp, frame, sources[i])) continue;
        s->arguments[i] = (emu_history){.exact = {(int64_t)s->values[i]}, .exact_count = 1};
        s->histories[i] = &s->arguments[i];
    }
}

void emu_trace_computation(emu_warp *warp, emu_frame *frame, const emu_instruction *instruction, void *const *values,
                           emu_lanes lanes) {
    bool watches_wraps = emu_watches_wraps(warp) && !instruction->across_warp;
    emu_lanes inheriting = lanes & lanes_with_history(frame, instruction, instruction->result_count);
    emu_lanes wrapping = watches_wraps ? inheriting | (lanes & wrapping_lanes(warp, frame, instruction)) : 0;
    emu_lanes dividing = dividing_by_zero(warp, frame, instruction, lanes);
    if (!(inheriting | wrapping | dividing)) {
        for (uint32_t i = 0; i < instruction->result_count; i++)
            emu_forget_history(frame, instruction->operands[i], lanes);
        return;
    }

    // A result may be one of the sources.
    uint32_t site = emu_user_site(warp, frame, instruction) + 1;
    emu_history wraps[EMU_LANES] = {0};
    dependence divisions = {0};
    if (frame->has_divided_by_zero) follow_divisions(frame, instruction, values, lanes, &divisions);
    EMU_EACH_OF (lane, wrapping) {
        step s;
        read_step(warp, frame, instruction, site, lane, &s);
        emu_history *history = &wraps[lane];
        follow_wraps(&s, history);
        if (!(history->exact_count | history->reduced_from | history->widened_from)) wrapping &= ~emu_lane_bit(lane);
    }
    for (uint32_t i = 0; i < instruction->result_count; i++) {
        emu_operand result = instruction->operands[i];
        emu_forget_history(frame, result, lanes);
        EMU_EACH_OF (lane, (result.bits >= 32 ? wrapping : 0) | dividing | divisions.results[i]) {
            wraps[lane].divided_at = dividing >> lane & 1 ? site : 0;
            if (divisions.results[i] >> lane & 1) {
                unsigned from = divisions.sources >> lane & 1 ? lane : emu_first_lane(divisions.sources);
                wraps[lane].divided_at = divisions.sites[from];
            }
            emu_set_history(frame, result, lane, &wraps[lane]);
        }
    }
}

void emu_trace_guard(emu_warp *warp, const emu_instruction *instruction) {
    emu_frame *frame = warp->frame;
    EMU_EACH_OF (lane, warp->running & emu_traced_lanes(frame, instruction->guard)) {
        emu_history history = {.divided_at = emu_history_of(frame, instruction->guard, lane)->divided_at};
        for (uint32_t i = 0; history.divided_at && i < instruction->result_count; i++)
            emu_set_history(frame, instruction->operands[i], lane, &history);
    }
}

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_fail(finding->kind, "%s", finding->action);
    report->other = emu_place_report(launch, finding->other, gh_fail(finding->kind, "%s", finding->other_action));
    return report;
}

static void report(emu_warp *warp, gh_kind kind, uint32_t site, emu_witness user) {
    bool is_wrap = kind == GH_INDEX_OVERFLOW;
    emu_finding finding = {
        .kind = kind,
        .is_doubt = true,
        .by = {user.block, user.thread, site - 1},
        .count = 1,
        .word = word,
        .other = user,
        .action = is_wrap ? "32-bit arithmetic wraps around, and the result is then widened into an address"
                          : "an integer is divided by zero, and the result is used",
        .other_action = is_wrap ? "the address is used here" : "it is used here"};
    emu_findings_add(&warp->worker->findings, &finding);
}

static void use(emu_warp *warp, const emu_instruction *instruction, emu_operand operand, emu_lanes lanes) {
    emu_frame *frame = warp->frame;
    EMU_EACH_OF (lane, lanes & emu_traced_lanes(frame, operand)) {
        const emu_history *history = emu_history_of(frame, operand, lane);
        emu_witness user = emu_witness_in(warp, frame, instruction, lane);
        if (history->divided_at) report(warp, GH_INVALID_OPERATION, history->divided_at, user);
        if (history->widened_from && operand.is_address && emu_is_wide(operand))
            report(warp, GH_INDEX_OVERFLOW, history->widened_from, user);
    }
}

void emu_trace_uses(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (instruction->guarded) use(warp, instruction, instruction->guard, warp->running);
    if (instruction->compute || emu_passes_values(instruction)) return;
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++)
        use(warp, instruction, instruction->operands[i], lanes);
    for (uint32_t i = 0; i < instruction->result_count; i++)
        emu_forget_history(warp->frame, instruction->operands[i], lanes);
}
