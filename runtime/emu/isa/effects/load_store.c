// Loads and stores.
#include "runtime/emu/isa/effects/load_store.h"
#include "runtime/emu/access/payload.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/direct.h"
#include "runtime/emu/machine/stop.h"

void emu_note_access_poll(const emu_access *access) {
    unsigned lane = emu_first_lane(access->lanes);
    uint64_t value = 0;
    memcpy(&value, access->loaded->bytes + lane * access->size, GH_MIN(access->size, sizeof value));
    emu_note_poll(access->warp, access->instruction, access->address[lane], value);
}

unsigned emu_flag_reading(const emu_warp *warp, const emu_instruction *instruction) {
    bool matters = warp->worker->launch->program->traits & EMU_HAS_VOLATILE;
    return matters && emu_idioms_of(warp, instruction) & (EMU_POLLS | EMU_TESTS_ZERO) ? EMU_READS_FLAG : 0;
}

static void postpone(emu_access *read) {
    emu_worker *worker = read->warp->worker;
    if (!worker->postponed) worker->postponed = gh_alloc(EMU_MAX_POSTPONED, sizeof *worker->postponed);
    emu_postponed *kept = &worker->postponed[__builtin_ctzll(emu_postponed_loads(read->instruction))];
    kept->load = read->instruction;
    kept->strand_run = worker->strand_runs;
    kept->budget = read->warp->budget;
    kept->lanes = read->lanes;
    memcpy(kept->address, read->address, sizeof kept->address);
    read->is_race_checked = true;
}

bool emu_load(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_memory_modifiers *memory = &instruction->memory;
    unsigned count = instruction->result_count, size = instruction->operands[0].bits / 8;
    emu_access access;
    emu_payload payload;
    emu_access_begin(&access, warp, instruction, lanes, instruction->operands[count], instruction->displacement);
    emu_access_shape(&access, memory->space, memory->kind, count * size);
    emu_payload_aim(&payload, warp->frame, instruction->operands, count, size);
    access.ordering = memory->ordering;
    access.loaded = &payload;
    access.is_read_only = memory->is_read_only;
    if (memory->ordering || instruction->idioms & EMU_GUESSES) {
        access.kind = emu_load_counts_as(warp, instruction, memory->kind);
        if (memory->ordering) access.ordering |= emu_flag_reading(warp, instruction);
        emu_locks_note_acquire(warp, lanes, memory->ordering);
    }
    if (instruction->idioms & EMU_IS_POSTPONED && warp->checks & GH_CHECK_RACE) postpone(&access);
    if (!emu_access_run(&access)) return false;
    if (memory->ordering & EMU_OBSERVES || instruction->idioms & EMU_POLLS) emu_note_access_poll(&access);
    if (payload.bytes == payload.storage || payload.undefined || warp->frame->undefined_slots) {
        emu_payload_scatter(&payload, warp->frame, instruction->operands, count, memory->type, lanes);
    }
    return true;
}

// Shows the race check some lanes of a postponed load. Anything else wrong with that load has been reported.
static bool read_again(emu_warp *warp, emu_postponed *kept, emu_lanes lanes) {
    const emu_instruction *instruction = kept->load;
    emu_access read = {.warp = warp, .instruction = instruction, .lanes = lanes, .reported = lanes};
    emu_payload unused;
    emu_payload_init(&unused);
    memcpy(read.address, kept->address, sizeof kept->address);
    emu_access_shape(&read, PTX_GLOBAL, EMU_READ, instruction->result_count * instruction->operands[0].bits / 8);
    read.loaded = &unused;
    kept->lanes &= ~lanes;
    return emu_access_run(&read);
}

static bool read_postponed(emu_warp *warp, const emu_instruction *store, emu_lanes lanes) {
    emu_worker *worker = warp->worker;
    for (uint64_t left = worker->postponed ? emu_postponed_loads(store) : 0; left; left &= left - 1) {
        emu_postponed *kept = &worker->postponed[__builtin_ctzll(left)];
        bool is_current = kept->strand_run == worker->strand_runs && kept->budget == warp->budget;
        if (is_current && kept->lanes & lanes && !read_again(warp, kept, kept->lanes & lanes)) return false;
    }
    return true;
}

bool emu_store(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_memory_modifiers *memory = &instruction->memory;
    unsigned count = instruction->operand_count - 1, size = instruction->operands[1].bits / 8;
    emu_access access;
    emu_payload payload;
    emu_access_begin(&access, warp, instruction, lanes, instruction->operands[0], instruction->displacement);
    emu_access_shape(&access, memory->space, memory->kind, count * size);
    if (instruction->idioms & EMU_IS_POSTPONED && !read_postponed(warp, instruction, lanes)) return false;
    emu_payload_gather(&payload, warp->frame, instruction->operands + 1, count, size, lanes);
    access.ordering = memory->ordering;
    access.stored = &payload;
    return !emu_order_yields(&access) && emu_access_run(&access);
}

void emu_spill_parameter(emu_decoder *decoder, const ptx_variable *parameter) {
    emu_operand base = emu_temporary(decoder, 64);
    emu_emit(decoder, emu_local_address(*emu_local_number(decoder, parameter), 0), &base);
    for (uint64_t offset = 0, size; offset < parameter->size && !emu_refused(decoder); offset += size) {
        size = parameter->size - offset < 4 ? 1 : 4;
        emu_operand value = emu_temporary(decoder, 8 * size);
        emu_emit_parameter_read(decoder, value, PTX_B8, parameter, offset);
        emu_instruction spill = {.act = emu_store,
                                 .effect = EMU_STORE,
                                 .memory = {.space = PTX_LOCAL, .kind = EMU_WRITE},
                                 .displacement = (int64_t)offset,
                                 .operand_count = 2};
        emu_emit(decoder, spill, (emu_operand[]){base, value});
    }
}

unsigned emu_take_scope(emu_decoder *decoder) {
    unsigned scope = emu_take_choice(decoder, "cta cluster gpu sys gl");
    return scope == 1 ? EMU_BLOCK_ONLY : scope == 2 ? EMU_BLOCK_ONLY | EMU_WHOLE_CLUSTER : 0;
}

void emu_note_visible_order(emu_decoder *decoder, ptx_space space) {
    if (space == PTX_GLOBAL || space == PTX_GENERIC) decoder->builder->program->order_matters = true;
}

void emu_note_traits(emu_decoder *decoder, unsigned ordering) {
    bool is_access = ordering & (EMU_OBSERVES | EMU_PUBLISHES);
    decoder->builder->program->traits |= (ordering & EMU_RELEASES ? EMU_HAS_RELEASES : 0) |
                                         (is_access && ordering & EMU_WHOLE_CLUSTER ? EMU_HAS_CLUSTER_SCOPE : 0) |
                                         (is_access && ordering & EMU_ACQUIRES ? EMU_HAS_ACQUIRES : 0);
}

// What `ld` and `st` have in common.
typedef struct parsed {
    ptx_type type;
    unsigned count;
    bool is_b128; // which counts as two elements of 64 bits
    const ptx_operand *values, *address;
    const ptx_variable *parameter; // if the address is a fixed place in one
    uint64_t offset;
} parsed;

static void find_parameter(emu_decoder *decoder, parsed *a) {
    const ptx_operand *base =
        a->address->kind == PTX_OPERAND_ADDRESS && a->address->count == 1 ? a->address->items : NULL;
    if (!base || base->kind != PTX_OPERAND_VARIABLE || base->variable->space != PTX_PARAM) return;
    if (emu_local_number(decoder, base->variable)) return;
    uint64_t offset = (uint64_t)a->address->offset + (uint64_t)base->offset, size = ptx_type_size(a->type);
    if (offset % size == 0 && offset <= base->variable->size && a->count * size <= base->variable->size - offset) {
        a->parameter = base->variable;
        a->offset = offset;
    } else if (!decoder->function->is_kernel || base->variable->role != PTX_PARAMETER) {
        emu_refuse(decoder, "it is misaligned, or outside %s", base->variable->name);
    }
}

static parsed decode_access(emu_decoder *decoder, bool is_store) {
    emu_memory_modifiers *memory = &decoder->instruction.memory;
    decoder->instruction.effect = is_store ? EMU_STORE : EMU_LOAD;
    enum { WEAK = 1, VOLATILE, RELAXED, SYNCHRONISING };
    unsigned strength =
        emu_take_choice(decoder, is_store ? "weak volatile relaxed release" : "weak volatile relaxed acquire");
    ptx_space space = emu_take_space(decoder);
    memory->space = space == PTX_PARAM && !decoder->function->is_kernel ? PTX_LOCAL : space;
    memory->kind = is_store ? EMU_WRITE : EMU_READ;
    if (strength > WEAK) {
        emu_take(decoder, "mmio");
        emu_note_visible_order(decoder, space);
        memory->kind = is_store ? EMU_STRONG_WRITE : EMU_STRONG_READ;
        memory->ordering = emu_take_scope(decoder) | (is_store ? EMU_PUBLISHES : EMU_OBSERVES);
        if (strength == SYNCHRONISING) memory->ordering |= is_store ? EMU_RELEASES : EMU_ACQUIRES;
        if (strength == VOLATILE) memory->kind = is_store ? EMU_VOLATILE_WRITE : EMU_VOLATILE_READ;
        decoder->builder->program->traits |= (strength == VOLATILE ? EMU_HAS_VOLATILE : 0) |
                                             (is_store && strength != SYNCHRONISING ? EMU_HAS_RELAXED_STORES : 0);
        emu_note_traits(decoder, memory->ordering);
    }
    bool has_policy = emu_take_cache_hints(decoder);
    parsed a = {.count = emu_take_vector(decoder)};
    a.is_b128 = a.count == 1 && emu_take(decoder, "b128");
    a.count += a.is_b128;
    memory->count = (uint8_t)a.count;
    memory->type = a.type = a.is_b128 ? PTX_B64 : emu_take_type(decoder, EMU_STORED_TYPES);
    if (a.count * ptx_type_size(a.type) > EMU_MAX_ACCESS_BYTES) emu_refuse(decoder, "the vector is too long");
    *(is_store ? &a.address : &a.values) = emu_take_operand(decoder);
    *(is_store ? &a.values : &a.address) = emu_take_operand(decoder);
    if (has_policy && emu_next_operand(decoder)) emu_take_operand(decoder);
    find_parameter(decoder, &a);
    return a;
}

static bool is_kernel_argument(const emu_decoder *decoder, const parsed *a) {
    return decoder->function->is_kernel && a->parameter->role == PTX_PARAMETER;
}

static void load_parameter(emu_decoder *decoder, const parsed *a, emu_operand to, uint64_t offset) {
    if (!is_kernel_argument(decoder, a)) {
        emu_emit_parameter_read(decoder, to, a->type, a->parameter, offset);
        return;
    }
    emu_launch_value value = {
        .source = EMU_ARGUMENT, .place = (uint32_t)(a->parameter->offset + offset), .type = a->type};
    emu_emit_guarded(decoder, emu_invariant_move(decoder, to.bits),
                     (emu_operand[]){to, emu_launch_constant(decoder, value)});
}

// A debug build does not show which load a compare-and-swap starts from.
static bool is_guess(const emu_decoder *decoder, const parsed *a) {
    return a->values->kind == PTX_OPERAND_REGISTER &&
           (decoder->facts[a->values->reg].is_compared || decoder->hides_swap);
}

static void decode_ld(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_memory_modifiers *memory = &decoder->instruction.memory;
    parsed a = decode_access(decoder, false);
    for (unsigned i = 0; i < a.count; i++) {
        emu_operand to = a.is_b128 ? emu_half_of(decoder, a.values, i)
                                   : emu_write(decoder, emu_element(decoder, a.values, i, a.count), a.type);
        if (a.parameter) {
            load_parameter(decoder, &a, to, a.offset + i * ptx_type_size(a.type));
        } else {
            emu_add_result(decoder, to);
        }
    }
    decoder->is_expanded = a.parameter;
    if (a.parameter) return;
    if (is_guess(decoder, &a)) decoder->instruction.idioms |= memory->ordering ? EMU_DECIDES : EMU_GUESSES;
    const ptx_spelling *spelling = decoder->text->spelling;
    memory->is_read_only = ptx_has_modifier(spelling, "nc") || !strcmp(spelling->opcode, "ldu");
    emu_add_source(decoder, emu_read_address(decoder, a.address, memory->space, &decoder->instruction.displacement));
    emu_acts(decoder, emu_action_for(memory, emu_level(decoder)));
}

void emu_decode_st(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_memory_modifiers *memory = &decoder->instruction.memory;
    parsed a = decode_access(decoder, true);
    if (a.parameter && is_kernel_argument(decoder, &a)) emu_refuse(decoder, "a kernel's parameters are read-only");
    if (!a.parameter)
        emu_add_source(decoder,
                       emu_read_address(decoder, a.address, memory->space, &decoder->instruction.displacement));
    for (unsigned i = 0; i < a.count; i++) {
        emu_operand from = a.is_b128 ? emu_half_of(decoder, a.values, i)
                                     : emu_read(decoder, emu_element(decoder, a.values, i, a.count), a.type);
        if (a.parameter) {
            emu_emit_parameter_write(decoder, a.parameter, a.offset + i * ptx_type_size(a.type), from);
        } else {
            emu_add_source(decoder, from);
        }
    }
    decoder->is_expanded = a.parameter;
    emu_acts(decoder, emu_action_for(memory, emu_level(decoder)));
}

void emu_decode_hint(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    decoder->taken_modifiers = UINT32_MAX;
    while (emu_next_operand(decoder)) emu_take_operand(decoder);
    decoder->is_expanded = true;
}

enum { DISCARDED_BYTES = 128 };

// A store of undefined bytes.
static bool discard(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_payload payload;
    emu_payload_init(&payload);
    memset(payload.bytes, EMU_POISON, sizeof payload.storage);
    if (warp->checks & GH_CHECK_INIT) {
        emu_origin origin = emu_origin_here(warp, warp->frame, instruction, "memory that was discarded");
        emu_set_marks(payload.marks, GH_COUNT(payload.marks), (emu_mark)origin.mark);
        payload.undefined = lanes;
    }
    for (int offset = 0; offset < DISCARDED_BYTES; offset += EMU_MAX_ACCESS_BYTES) {
        emu_access access;
        emu_access_begin(&access, warp, instruction, lanes, instruction->operands[0],
                         instruction->displacement + offset);
        EMU_EACH_OF (lane, offset ? 0 : lanes & ~access.reported) {
            if (access.address[lane] % DISCARDED_BYTES == 0) continue;
            return emu_stop_at(
                warp, instruction, lane,
                gh_fail(GH_MISALIGNED, "discard needs an address that is a multiple of %d", DISCARDED_BYTES));
        }
        emu_access_shape(&access, PTX_GLOBAL, EMU_WRITE, EMU_MAX_ACCESS_BYTES);
        access.stored = &payload;
        if (!emu_access_run(&access)) return false;
    }
    return true;
}

static void decode_discard(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_take(decoder, "global");
    emu_take(decoder, "L2");
    emu_address(decoder, PTX_GLOBAL);
    if (emu_literal(decoder) != DISCARDED_BYTES) emu_reject(decoder, "its size must be %d", DISCARDED_BYTES);
    emu_acts(decoder, discard);
}

static void decode_createpolicy(emu_decoder *decoder, emu_modifiers *modifiers) {
    emu_operand operands[] = {emu_write(decoder, emu_take_operand(decoder), PTX_B64), emu_constant(decoder, 0, 64)};
    emu_emit_guarded(decoder, emu_move(decoder, 64), operands);
    emu_decode_hint(decoder, modifiers);
}

static const emu_opcode rows[] = {
    {"ld", decode_ld, "every space, scope and cache hint; vectors up to 32 bytes; `.b128`"},
    {"ldu", decode_ld, "as `ld`"},
    {"st", emu_decode_st, "as `ld`"},
    {"discard", decode_discard, "the bytes become undefined"},
    {"prefetch", emu_decode_hint, "no effect"},
    {"prefetchu", emu_decode_hint, "no effect"},
    {"applypriority", emu_decode_hint, "no effect"},
    {"createpolicy", decode_createpolicy, "no effect"},
    {0},
};

const emu_opcode_group emu_memory_opcodes = {"Loads and stores", rows};
