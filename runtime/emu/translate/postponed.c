// The exemption for spare threads. Triton compiles a tensor smaller than the block so that every thread loads, and the
// spare ones drop their duplicates at a guarded store. Such a read cannot matter, so the race check sees the load only
// at the stores that use it, and only in the lanes that store.
//
// This works within a stretch of code that neither branches nor gives order. Each load there gets a number, and each
// register the set of the loads that it depends on.
#include "runtime/emu/translate/postponed.h"
#include "runtime/emu/checks/exemptions.h"

typedef uint64_t load_set;

typedef struct register_use {
    uint32_t first_read, last_read; // instructions, counted from 1
    uint32_t stretch;               // the first instruction of the one for which `loads` holds
    load_set loads;
    bool is_fresh; // that stretch sets it before anything reads it
} register_use;

typedef struct stretch {
    register_use *registers;
    emu_instruction *code;
    uint32_t first, last; // counted from 1
    emu_instruction *loads[EMU_MAX_POSTPONED];
    unsigned load_count;
    load_set needed;    // by something other than the value of a guarded store
    load_set droppable; // by a store whose guard is not the load's own
} stretch;

static void note_read(register_use *registers, emu_operand operand, uint32_t at) {
    if (operand.bank != EMU_REGISTERS) return;
    register_use *use = &registers[operand.offset];
    if (!use->first_read) use->first_read = at;
    use->last_read = at;
}

static load_set loads_in(const stretch *s, emu_operand operand) {
    if (operand.bank != EMU_REGISTERS || s->registers[operand.offset].stretch != s->first) return 0;
    return s->registers[operand.offset].loads;
}

static bool is_plain_global(const emu_instruction *access) {
    return access->memory.space == PTX_GLOBAL && (access->memory.kind == EMU_READ || access->memory.kind == EMU_WRITE);
}

static bool have_same_guard(const emu_instruction *a, const emu_instruction *b) {
    return a->guarded && a->guard.bank == b->guard.bank && a->guard.offset == b->guard.offset &&
           a->guard_negated == b->guard_negated;
}

static void follow_store(stretch *s, emu_instruction *store) {
    load_set stored = 0;
    for (uint32_t i = 1; i < store->operand_count; i++) stored |= loads_in(s, store->operands[i]);
    s->needed |= loads_in(s, store->operands[0]) | loads_in(s, store->guard);
    for (unsigned i = 0; i < s->load_count; i++) {
        if (stored >> i & 1 && !have_same_guard(s->loads[i], store)) s->droppable |= UINT64_C(1) << i;
    }
    emu_set_postponed_loads(store, stored);
}

static bool is_guarded_store(const emu_instruction *instruction) {
    return instruction->effect == EMU_STORE && instruction->guarded && is_plain_global(instruction);
}

static void follow(stretch *s, uint32_t at) {
    emu_instruction *instruction = &s->code[at - 1];
    if (is_guarded_store(instruction)) {
        follow_store(s, instruction);
        return;
    }
    load_set loads = instruction->guarded ? loads_in(s, instruction->guard) : 0;
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        loads |= loads_in(s, instruction->operands[i]);
    }
    if (instruction->act) s->needed |= loads;
    if (instruction->effect == EMU_LOAD && is_plain_global(instruction) && s->load_count < EMU_MAX_POSTPONED) {
        loads |= UINT64_C(1) << s->load_count;
        s->loads[s->load_count++] = instruction;
    }
    for (uint32_t i = 0; i < instruction->result_count; i++) {
        if (instruction->operands[i].bank != EMU_REGISTERS) continue;
        register_use *use = &s->registers[instruction->operands[i].offset];
        use->loads = loads | (instruction->guarded ? loads_in(s, instruction->operands[i]) : 0);
        use->is_fresh = (use->stretch == s->first && use->is_fresh) || (!instruction->guarded && at < use->first_read);
        use->stretch = s->first;
        bool is_read_next_turn = use->first_read <= at && !use->is_fresh;
        if (use->first_read && (is_read_next_turn || use->last_read > s->last)) s->needed |= loads;
    }
}

static void postpone_in(stretch *s) {
    for (uint32_t at = s->first; at <= s->last; at++) follow(s, at);
    load_set postponed = s->droppable & ~s->needed;
    for (unsigned i = 0; i < s->load_count; i++) {
        if (!(postponed >> i & 1)) continue;
        s->loads[i]->idioms |= EMU_IS_POSTPONED;
        emu_set_postponed_loads(s->loads[i], UINT64_C(1) << i);
    }
    for (emu_instruction *store = s->code + s->first - 1; store < s->code + s->last; store++) {
        if (!is_guarded_store(store)) continue;
        emu_set_postponed_loads(store, emu_postponed_loads(store) & postponed);
        if (emu_postponed_loads(store)) store->idioms |= EMU_IS_POSTPONED;
    }
}

static bool ends_stretch(const emu_instruction *instruction) {
    return instruction->kind == EMU_BRANCH || !emu_gives_no_order(instruction);
}

void emu_postpone_reads(emu_routine *routine, uint32_t register_count) {
    register_use *registers = gh_alloc(register_count, sizeof *registers);
    emu_instruction *code = routine->code.items;
    for (uint32_t at = 1; at <= routine->code.count; at++) {
        const emu_instruction *instruction = &code[at - 1];
        if (instruction->guarded) note_read(registers, instruction->guard, at);
        for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
            note_read(registers, instruction->operands[i], at);
        }
    }
    for (uint32_t first = 1, at = 1; at <= routine->code.count; at++) {
        if (!ends_stretch(&code[at - 1])) continue;
        if (first < at) postpone_in(&(stretch){.registers = registers, .code = code, .first = first, .last = at - 1});
        first = at + 1;
    }
    free(registers);
}
