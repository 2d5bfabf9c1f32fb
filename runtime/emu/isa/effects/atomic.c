// Atomic operations and fences.
#include "runtime/emu/isa/effects/atomic.h"

#include <math.h>

#include "runtime/data/minifloat.h"
#include "runtime/emu/access/payload.h"
#include "runtime/emu/access/sum_cache.h"
#include "runtime/emu/access/sums.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/isa/effects/load_store.h"

#define OPERATIONS EMU_REDUCTIONS " exch cas"
typedef enum operation { ADD = 1, MIN, MAX, INC, DEC, AND, OR, XOR, EXCH, CAS } operation;

static uint64_t combine_integers(operation op, ptx_type type, uint64_t old, uint64_t value) {
    uint64_t sign = ptx_type_is_signed(type) ? UINT64_C(1) << (ptx_type_bits(type) - 1) : 0;
    switch (op) {
    case ADD: return old + value;
    case MIN: return (old ^ sign) < (value ^ sign) ? old : value;
    case MAX: return (old ^ sign) > (value ^ sign) ? old : value;
    case INC: return old >= value ? 0 : old + 1;
    case DEC: return old == 0 || old > value ? value : old - 1;
    case AND: return old & value;
    case OR: return old | value;
    case XOR: return old ^ value;
    default: return value;
    }
}

GH_INLINE float flushed(float value) {
    enum { EXPONENT = 0x7F800000 };
    uint32_t bits = gh_float_bits(value);
    return gh_float_from_bits(bits & EXPONENT ? bits : bits & ~(uint32_t)INT32_MAX);
}

// Only global memory flushes subnormal numbers.
GH_INLINE uint32_t add_f32(uint32_t old, uint32_t value, ptx_space space) {
    float a = gh_float_from_bits(old), b = gh_float_from_bits(value);
    float sum = space == PTX_SHARED ? a + b : flushed(flushed(a) + flushed(b));
    return isnan(sum) ? INT32_MAX : gh_float_bits(sum);
}

static uint64_t add_f64(uint64_t old, uint64_t value) {
    double a, b;
    memcpy(&a, &old, sizeof a);
    memcpy(&b, &value, sizeof b);
    a += b;
    memcpy(&old, &a, sizeof a);
    return old;
}

static uint16_t combine_halves(operation op, gh_type type, uint16_t old, uint16_t value) {
    double a = gh_minifloat_decode(type, old), b = gh_minifloat_decode(type, value);
    double result = op == ADD ? a + b : op == MIN ? fmin(a, b) : fmax(a, b);
    return gh_minifloat_encode(type, result, GH_ROUND_NEAREST_EVEN, false);
}

uint64_t emu_combine(unsigned op, ptx_type type, uint64_t old, uint64_t value, ptx_space space) {
    if (!ptx_type_is_float(type)) return combine_integers(op, type, old, value);
    if (type == PTX_F32) return add_f32((uint32_t)old, (uint32_t)value, space);
    if (type == PTX_F64) return add_f64(old, value);
    gh_type half = type == PTX_F16 || type == PTX_F16X2 ? GH_F16 : GH_BF16;
    return combine_halves(op, half, (uint16_t)old, (uint16_t)value) |
           (uint32_t)combine_halves(op, half, (uint16_t)(old >> 16), (uint16_t)(value >> 16)) << 16;
}

// `context` holds what a compare-and-swap expects.
static bool update_lane(emu_access *access, unsigned lane, uint8_t *bytes, ptx_space space) {
    const emu_memory_modifiers *memory = &access->instruction->memory;
    const uint8_t *values = access->stored->bytes + lane * access->size;
    const emu_payload *expected = access->context;
    unsigned size = ptx_type_size(memory->type);
    bool changed = false, matches = true;
    for (unsigned at = 0; at < access->size; at += size) {
        uint64_t old = emu_bits_at(bytes + at, size);
        emu_put_bits(access->loaded->bytes + lane * access->size + at, size, old);
        if (memory->operation == CAS) matches &= old == emu_bits_at(expected->bytes + lane * access->size + at, size);
    }
    for (unsigned at = 0; matches && at < access->size; at += size) {
        uint64_t old = emu_bits_at(bytes + at, size);
        uint64_t updated = emu_combine(memory->operation, memory->type, old, emu_bits_at(values + at, size), space);
        changed |= ((updated ^ old) & emu_low_bits(8 * size)) != 0;
        emu_put_bits(bytes + at, size, updated);
    }
    return changed;
}

static bool update_any(emu_access *access, emu_lanes lanes, uint8_t *bytes, const uint32_t *at, ptx_space space) {
    bool changed = false;
    EMU_EACH_OF (lane, lanes) changed |= update_lane(access, lane, bytes + at[lane], space);
    return changed;
}

GH_INLINE bool add_words(emu_access *access, emu_lanes lanes, uint8_t *bytes, const uint32_t *at, ptx_space space,
                         bool is_float) {
    uint32_t *loaded = (uint32_t *)access->loaded->bytes, changed = 0;
    const uint32_t *values = (const uint32_t *)access->stored->bytes;
    EMU_EACH_OF (lane, lanes) {
        uint32_t *word = (uint32_t *)(bytes + at[lane]), old = *word;
        uint32_t sum = is_float ? add_f32(old, values[lane], space) : old + values[lane];
        *word = sum;
        loaded[lane] = old;
        changed |= sum ^ old;
    }
    return changed;
}

static bool update_counter(emu_access *access, emu_lanes lanes, uint8_t *bytes, const uint32_t *at, ptx_space space) {
    return add_words(access, lanes, bytes, at, space, false);
}

static bool update_sum(emu_access *access, emu_lanes lanes, uint8_t *bytes, const uint32_t *at, ptx_space space) {
    return add_words(access, lanes, bytes, at, space, true);
}

static emu_updater *updater_for(const emu_memory_modifiers *memory, unsigned count) {
    if (memory->operation != ADD || count > 1) return update_any;
    return memory->type == PTX_U32 || memory->type == PTX_S32 ? update_counter
           : memory->type == PTX_F32                          ? update_sum
                                                              : update_any;
}

static void reduce_any(const emu_sum *sum) {
    const emu_memory_modifiers *memory = &sum->instruction->memory;
    unsigned size = ptx_type_size(memory->type);
    EMU_EACH_OF (lane, sum->lanes) {
        for (unsigned at = 0; at < sum->size; at += size) {
            uint8_t *target = emu_target_of(sum, lane) + at;
            uint64_t old = emu_bits_at(target, size), value = emu_bits_at(sum->values + lane * sum->size + at, size);
            emu_put_bits(target, size, emu_combine(memory->operation, memory->type, old, value, PTX_GLOBAL));
        }
    }
}

// Numbers this far from the subnormal ones are multiples of the least normal one, and so is any sum of them.
GH_INLINE bool is_never_flushed(uint32_t bits) {
    enum { LEAST = 24 << 23 };
    return (bits & INT32_MAX) - 1 >= LEAST - 1;
}

// Each addition waits for the one before, so the flushing is best kept out of the chain.
GH_INLINE bool add_to_one_float(uint32_t *word, const uint32_t *values) {
    uint32_t all = is_never_flushed(*word);
    EMU_EACH_LANE (i) all &= is_never_flushed(values[i]);
    float total = gh_float_from_bits(*word);
    for (unsigned lane = 0; all && lane < EMU_LANES; lane++) total += gh_float_from_bits(values[lane]);
    if (all) *word = isnan(total) ? INT32_MAX : gh_float_bits(total);
    return all;
}

GH_INLINE void reduce_words(const emu_sum *sum, bool is_float) {
    const uint32_t *values = (const uint32_t *)sum->values;
    if (sum->lanes == EMU_ALL_LANES && sum->pattern != EMU_SCATTERED) {
        uint32_t *words = (uint32_t *)sum->targets[0];
        if (sum->pattern == EMU_DENSE) {
            EMU_EACH_LANE (i) words[i] = is_float ? add_f32(words[i], values[i], PTX_GLOBAL) : words[i] + values[i];
            return;
        }
        if (is_float && add_to_one_float(words, values)) return;
    }
    EMU_EACH_OF (lane, sum->lanes) {
        uint32_t *word = (uint32_t *)emu_target_of(sum, lane);
        *word = is_float ? add_f32(*word, values[lane], PTX_GLOBAL) : *word + values[lane];
    }
}

GH_VECTORISED(reduce_counter, (const emu_sum *sum), (sum)) { reduce_words(sum, false); }

GH_VECTORISED(reduce_sum, (const emu_sum *sum), (sum)) { reduce_words(sum, true); }

static emu_reducer *reducer_for(emu_updater *updater, gh_vector_level level) {
    return updater == update_counter ? reduce_counter[level] : updater == update_sum ? reduce_sum[level] : reduce_any;
}

// The operands are any results, the address, any expected value, and the values.
static bool update(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_memory_modifiers *memory = &instruction->memory;
    const emu_operand *address = instruction->operands + instruction->result_count;
    unsigned count = memory->count, size = address[1].bits / 8;
    emu_access access;
    emu_payload old, values, expected;
    emu_access_begin(&access, warp, instruction, lanes, *address, instruction->displacement);
    emu_access_shape(&access, memory->space, EMU_UPDATE, count * size);
    emu_payload_init(&old);
    emu_payload_gather(&values, warp->frame, address + 1 + (memory->operation == CAS ? count : 0), count, size, lanes);
    if (memory->operation == CAS) {
        for (unsigned i = 0; i < count; i++)
            emu_require_defined(warp, instruction, address[1 + i], lanes, "decides a compare-and-swap");
        emu_payload_gather(&expected, warp->frame, address + 1, count, size, lanes);
    }
    access.ordering = memory->ordering;
    access.loaded = &old;
    access.stored = &values;
    access.update = updater_for(memory, count);
    access.context = &expected;
    if (memory->ordering == EMU_PUBLISHES && memory->operation != CAS)
        access.reduce = reducer_for(access.update, warp->level);
    if (warp->worker->sum_log) emu_sums_throttle(warp->worker);
    if (access.update == update_counter && !instruction->result_count && emu_sum_cache_add(&access)) return true;
    // Adding 0 only polls.
    if (emu_ticket_acquires(warp, instruction) && emu_value(warp->frame, address[1], emu_first_lane(lanes))) {
        access.ordering |= EMU_ACQUIRES;
    }
    access.ordering |= emu_flag_reading(warp, instruction);
    if (emu_order_yields(&access) || !emu_access_run(&access)) return false;
    emu_locks_note_acquire(warp, lanes, memory->ordering);
    if (memory->operation == CAS && warp->checks & GH_CHECK_RACE) emu_locks_note_swap(&access, &expected);
    if (!instruction->result_count) return true;
    emu_note_access_poll(&access);
    emu_payload_scatter(&old, warp->frame, instruction->operands, count, memory->type, lanes);
    return true;
}

static bool is_used(const emu_decoder *decoder, const ptx_operand *result) {
    if (result->kind == PTX_OPERAND_REGISTER) return decoder->facts[result->reg].mentions > 1;
    return result->kind != PTX_OPERAND_SINK;
}

static emu_types types_for(operation op) {
    const emu_types integers = EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_S32) | EMU_TYPE(PTX_U64) | EMU_TYPE(PTX_S64);
    const emu_types halves = EMU_TYPE(PTX_F16) | EMU_TYPE(PTX_F16X2) | EMU_TYPE(PTX_BF16) | EMU_TYPE(PTX_BF16X2);
    if (op == ADD) return integers | halves | EMU_TYPE(PTX_F32) | EMU_TYPE(PTX_F64);
    if (op == MIN || op == MAX) return integers | halves;
    return integers | EMU_TYPE(PTX_B16) | EMU_TYPE(PTX_B32) | EMU_TYPE(PTX_B64);
}

static void take_ordering(emu_decoder *decoder, emu_memory_modifiers *memory, bool has_result) {
    static const unsigned stated[] = {0, 0, EMU_ACQUIRES, EMU_RELEASES, EMU_ACQUIRES | EMU_RELEASES};
    operation op = memory->operation;
    unsigned choice = emu_take_choice(decoder, "relaxed acquire release acq_rel");
    memory->ordering = stated[choice] | emu_take_scope(decoder) | EMU_PUBLISHES | (op == EXCH ? EMU_REPLACES : 0);
    if (has_result || memory->ordering & EMU_ACQUIRES) memory->ordering |= EMU_OBSERVES;
    if (has_result && !choice && (op == ADD || op == INC || op == DEC)) decoder->instruction.idioms |= EMU_DRAWS_TICKET;
    emu_note_traits(decoder, memory->ordering);
}

static void note_order(emu_decoder *decoder, const emu_memory_modifiers *memory) {
    bool commutes = !ptx_type_is_float(memory->type) && memory->operation != INC && memory->operation != DEC &&
                    memory->operation < EXCH;
    if (ptx_type_is_float(memory->type) && memory->ordering == EMU_PUBLISHES) {
        decoder->builder->program->pointers.has_float_sums |= memory->space != PTX_SHARED;
    } else if (!commutes || memory->ordering & EMU_OBSERVES) {
        emu_note_visible_order(decoder, memory->space);
    }
    if (memory->space != PTX_SHARED) decoder->builder->reductions |= 1U << memory->operation;
}

static void decode_operands(emu_decoder *decoder, emu_memory_modifiers *memory, bool has_result) {
    unsigned count = memory->count = emu_take_vector(decoder);
    ptx_type type = memory->type = emu_take_type(decoder, types_for(memory->operation));
    if (count > 1 && (!ptx_type_is_float(type) || count * ptx_type_size(type) > 16))
        emu_refuse(decoder, "there is no such vector");
    if (has_result) emu_results(decoder, type, count);
    emu_address(decoder, memory->space);
    if (memory->operation == CAS) emu_source(decoder, type);
    emu_sources(decoder, type, count);
}

static void add_halves(emu_decoder *decoder, void add(emu_decoder *decoder, emu_operand operand)) {
    const ptx_operand *text = emu_take_operand(decoder);
    for (unsigned half = 0; half < 2; half++) add(decoder, emu_half_of(decoder, text, half));
}

static void decode_wide_operands(emu_decoder *decoder, emu_memory_modifiers *memory, bool has_result) {
    memory->count = 2;
    memory->type = PTX_B64;
    if (has_result) add_halves(decoder, emu_add_result);
    emu_address(decoder, memory->space);
    if (memory->operation == CAS) add_halves(decoder, emu_add_source);
    add_halves(decoder, emu_add_source);
}

static void decode_update(emu_decoder *decoder, emu_memory_modifiers *memory, bool has_result) {
    operation op = memory->operation = (uint8_t)emu_take_choice(decoder, OPERATIONS);
    if (!op) emu_refuse(decoder, "it names no operation that is supported");
    memory->space = (uint8_t)emu_take_space(decoder);
    take_ordering(decoder, memory, has_result);
    emu_take(decoder, "noftz");
    bool has_policy = emu_take_cache_hints(decoder);
    (op >= EXCH && emu_take(decoder, "b128") ? decode_wide_operands : decode_operands)(decoder, memory, has_result);
    if (has_policy && emu_next_operand(decoder)) emu_take_operand(decoder);
    note_order(decoder, memory);
    decoder->instruction.effect = EMU_ATOMIC;
    emu_acts(decoder, update);
}

void emu_decode_red(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    decode_update(decoder, &decoder->instruction.memory, false);
}

static void decode_atom(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    bool has_result = !emu_next_operand(decoder) || is_used(decoder, emu_next_operand(decoder));
    if (!has_result) emu_take_operand(decoder);
    decode_update(decoder, &decoder->instruction.memory, has_result);
}

static bool fence(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_order_fence(warp, lanes, instruction->memory.ordering);
    return true;
}

static bool take_restriction(emu_decoder *decoder) {
    return emu_take_choice(decoder, "sync_restrict::shared::cta sync_restrict::shared::cluster");
}

static void decode_fence(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_memory_modifiers *memory = &decoder->instruction.memory;
    unsigned choice = emu_take_choice(decoder, "acquire release sc acq_rel");
    emu_take(decoder, "mbarrier_init");
    take_restriction(decoder);
    memory->ordering = emu_take_scope(decoder) | (choice == 2 ? 0 : EMU_ACQUIRES) | (choice == 1 ? 0 : EMU_RELEASES);
    if (!(memory->ordering & EMU_BLOCK_ONLY)) emu_note_visible_order(decoder, PTX_GLOBAL);
    emu_note_traits(decoder, memory->ordering);
    emu_acts(decoder, fence);
}

static bool proxy_fence(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_knowledge gained = {0};
    if (!warp->block->async) return true;
    if (instruction->memory.space != PTX_GLOBAL) emu_order_add_view(warp, lanes, EMU_FENCED_SHARED, &gained);
    if (instruction->memory.space != PTX_SHARED) emu_order_add_view(warp, lanes, EMU_FENCED_GLOBAL, &gained);
    emu_order_depart(warp, lanes, &gained);
    emu_knowledge_clear(&gained);
    return true;
}

static void decode_proxy_fence(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    decoder->is_expanded = emu_take(decoder, "alias");
    if (!emu_take_choice(decoder, "async async::generic")) return;
    decoder->instruction.memory.space = (uint8_t)(take_restriction(decoder) ? PTX_SHARED : emu_take_space(decoder));
    if (emu_take_choice(decoder, "acquire release")) emu_take_scope(decoder);
    emu_acts(decoder, proxy_fence);
}

static const emu_opcode rows[] = {
    {"atom", decode_atom, "every operation, scope and type; vectors"},
    {"red", emu_decode_red, "as `atom`"},
    {"fence", decode_fence, "`.sc`, `.acq_rel`, `.acquire`, `.release`; every scope"},
    {"membar", decode_fence, "every level"},
    {"fence.proxy", decode_proxy_fence, "`.async`, for the race check; `.alias` has no effect"},
    {"membar.proxy", decode_proxy_fence, "as `fence.proxy`"},
    {0},
};

const emu_opcode_group emu_atomic_opcodes = {"Atomics and fences", rows};
