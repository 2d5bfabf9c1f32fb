// Register allocation. PTX names thousands of registers, of which few are live at once; those few stay in the cache.
#include "runtime/emu/translate/registers.h"
#include "runtime/emu/translate/graph.h"

// A block that reads a register before it writes it, or one that overwrites it. Each register has a chain of them.
typedef struct event {
    uint32_t block, previous;
    bool overwrites;
} event;

typedef struct lifetime {
    uint32_t begin, end; // it is live within instructions [begin, end); `end` is 0 if nothing mentions it
    uint32_t latest_event;
    uint32_t read_in, overwritten_in;     // the latest block with such an event, counted from 1
    uint32_t next_beginning, next_ending; // chains of the registers that share a `begin` or an `end`, counted from 1
    uint32_t slot;
    uint32_t first_read; // the first instruction that reads it before its block has written it
    bool is_wide, is_unset, is_transient;
    bool is_chosen; // an action writes it under a guard, so checks/choice.c may have to make it undefined
} lifetime;

typedef GH_VEC(uint32_t) number_list;

typedef struct allocator {
    emu_routine *routine;
    emu_graph graph;
    lifetime *registers;
    GH_VEC(event) events;
    uint32_t *overwrites, *live_on_entry; // by block: the register in hand, counted from 1, if that is so
    number_list work, free_slots[2][2];   // by is_transient and is_wide
} allocator;

static void cover(lifetime *life, uint32_t instruction) {
    life->begin = life->end ? GH_MIN(life->begin, instruction) : instruction;
    life->end = GH_MAX(life->end, instruction + 1);
}

static void note(allocator *a, emu_operand operand, uint32_t block, uint32_t instruction, bool reads, bool overwrites) {
    if (operand.bank != EMU_REGISTERS) return;
    lifetime *life = &a->registers[operand.offset];
    cover(life, instruction);
    life->is_wide = emu_is_wide(operand);
    if (life->overwritten_in == block + 1 || (reads ? life->read_in == block + 1 : !overwrites)) return;
    if (reads && !life->read_in) life->first_read = instruction;
    *(reads ? &life->read_in : &life->overwritten_in) = block + 1;
    GH_PUSH(&a->events, (event){block, life->latest_event, !reads});
    life->latest_event = (uint32_t)a->events.count;
}

static void note_instruction(allocator *a, uint32_t block, uint32_t at) {
    const emu_instruction *instruction = &a->routine->code.items[at];
    if (instruction->guarded) note(a, instruction->guard, block, at, true, false);
    for (uint32_t i = instruction->operand_count; i--;) {
        if (i < instruction->result_count && instruction->guarded && instruction->act)
            a->registers[instruction->operands[i].offset].is_chosen = true;
        note(a, instruction->operands[i], block, at, i >= instruction->result_count, !instruction->guarded);
    }
}

static void make_live_on_entry(allocator *a, uint32_t number, uint32_t block) {
    if (a->live_on_entry[block] == number + 1) return;
    a->live_on_entry[block] = number + 1;
    GH_PUSH(&a->work, block);
}

// Walks back from each read as far as the writes that can reach it.
static void find_lifetime(allocator *a, uint32_t number) {
    lifetime *life = &a->registers[number];
    for (uint32_t i = life->latest_event; i; i = a->events.items[i - 1].previous) {
        const event *seen = &a->events.items[i - 1];
        if (seen->overwrites) {
            a->overwrites[seen->block] = number + 1;
        } else {
            make_live_on_entry(a, number, seen->block);
        }
    }
    while (a->work.count) {
        const emu_basic_block *block = &a->graph.items[a->work.items[--a->work.count]];
        cover(life, block->first);
        GH_EACH (from, &block->predecessors) {
            cover(life, a->graph.items[*from].last);
            if (a->overwrites[*from] != number + 1) make_live_on_entry(a, number, *from);
        }
    }
    life->is_unset = a->live_on_entry[0] == number + 1;
}

static bool may_park(const emu_instruction *instruction) {
    bool is_harmless = instruction->effect == EMU_PROBE || instruction->effect == EMU_LOCAL_ADDRESS;
    return !is_harmless && !emu_gives_no_order(instruction);
}

// Lanes are parked only after a branch, and at or after such an action.
static void find_transients(allocator *a, uint32_t register_count) {
    const emu_code *code = &a->routine->code;
    uint32_t *actions_before = gh_alloc(code->count + 1, sizeof *actions_before);
    for (size_t i = 0; i < code->count; i++) actions_before[i + 1] = actions_before[i] + may_park(&code->items[i]);
    for (lifetime *life = a->registers; life < a->registers + register_count; life++) {
        // If every read follows a write in its own block, no value crosses a branch.
        life->is_transient =
            !life->read_in && !life->is_chosen && actions_before[life->end] == actions_before[life->begin];
    }
    free(actions_before);
}

static void take_slot(allocator *a, lifetime *life) {
    number_list *vacant = &a->free_slots[life->is_transient][life->is_wide];
    life->slot = vacant->count ? vacant->items[--vacant->count] : a->routine->slots;
    if (life->slot == a->routine->slots) a->routine->slots += life->is_wide ? 2 : 1;
}

static void assign_slots(allocator *a, uint32_t register_count) {
    size_t length = a->routine->code.count;
    uint32_t *beginning = gh_alloc(length, sizeof *beginning), *ending = gh_alloc(length + 1, sizeof *ending);
    for (uint32_t number = 0; number < register_count; number++) {
        lifetime *life = &a->registers[number];
        if (!life->end) continue;
        life->next_beginning = beginning[life->begin];
        life->next_ending = ending[life->end];
        beginning[life->begin] = ending[life->end] = number + 1;
    }
    for (size_t at = 0; at < length; at++) {
        for (uint32_t i = ending[at]; i; i = a->registers[i - 1].next_ending) {
            const lifetime *life = &a->registers[i - 1];
            GH_PUSH(&a->free_slots[life->is_transient][life->is_wide], life->slot);
        }
        for (uint32_t i = beginning[at]; i; i = a->registers[i - 1].next_beginning) take_slot(a, &a->registers[i - 1]);
    }
    free(beginning);
    free(ending);
}

static void rename_operand(const allocator *a, emu_operand *operand) {
    if (operand->bank != EMU_REGISTERS) return;
    operand->is_transient = a->registers[operand->offset].is_transient;
    operand->offset = a->registers[operand->offset].slot * EMU_SLOT_BYTES;
}

static void rename_all(allocator *a, uint32_t register_count) {
    emu_routine *routine = a->routine;
    GH_EACH (operand, &routine->operands) rename_operand(a, operand);
    GH_EACH (instruction, &routine->code) {
        if (instruction->guarded) rename_operand(a, &instruction->guard);
    }
    for (const lifetime *life = a->registers; life < a->registers + register_count; life++) {
        emu_operand operand = {
            .offset = life->slot * EMU_SLOT_BYTES, .bank = EMU_REGISTERS, .bits = life->is_wide ? 64 : 32};
        if (life->is_unset) GH_PUSH(&routine->unset, (emu_unset){operand, life->first_read});
        size_t number = (size_t)(life - a->registers);
        if (routine->registers && life->end && number < routine->function->register_count)
            routine->registers[number] = operand;
    }
}

static void keep_registers(allocator *a) {
    for (lifetime *life = a->registers; life < a->registers + a->routine->function->register_count; life++) {
        if (!life->end) continue;
        life->begin = 0;
        life->end = (uint32_t)a->routine->code.count;
        life->is_transient = false;
    }
}

static allocator find_lifetimes(emu_routine *routine, uint32_t register_count) {
    allocator a = {.routine = routine, .graph = emu_graph_of(&routine->code)};
    a.registers = gh_alloc(register_count, sizeof *a.registers);
    a.overwrites = gh_alloc(a.graph.count, sizeof *a.overwrites);
    a.live_on_entry = gh_alloc(a.graph.count, sizeof *a.live_on_entry);
    for (uint32_t block = 0; block < a.graph.count; block++) {
        for (uint32_t at = a.graph.items[block].first; at <= a.graph.items[block].last; at++)
            note_instruction(&a, block, at);
    }
    for (uint32_t number = 0; number < register_count; number++) find_lifetime(&a, number);
    void *arrays[] = {a.overwrites, a.live_on_entry, a.events.items, a.work.items};
    for (size_t i = 0; i < GH_COUNT(arrays); i++) free(arrays[i]);
    emu_graph_free(&a.graph);
    return (allocator){.routine = routine, .registers = a.registers};
}

bool *emu_find_unset_registers(emu_routine *routine, uint32_t register_count) {
    allocator a = find_lifetimes(routine, register_count);
    bool *is_unset = gh_alloc(register_count, sizeof *is_unset);
    for (uint32_t number = 0; number < register_count; number++) is_unset[number] = a.registers[number].is_unset;
    free(a.registers);
    return is_unset;
}

void emu_allocate_registers(emu_routine *routine, uint32_t register_count) {
    allocator a = find_lifetimes(routine, register_count);
    find_transients(&a, register_count);
    if (routine->registers) keep_registers(&a);
    assign_slots(&a, register_count);
    rename_all(&a, register_count);
    free(a.registers);
    for (int i = 0; i < 4; i++) free(a.free_slots[i / 2][i % 2].items);
}
