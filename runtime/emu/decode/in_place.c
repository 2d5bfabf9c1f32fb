// Updates in place, where every thread loads but only some store. Triton compiles a tensor smaller than the block so:
// the spare threads load duplicates and drop them. Such a read cannot matter, so for the race check the load happens at
// the store, and only in the lanes that store.
#include "runtime/emu/actions/actions.h"
#include "runtime/emu/decode/graph.h"

enum { MAX_DISTANCE = 256 };

// Instructions are counted from 1 here.
typedef struct reads {
    uint32_t first, last;
    uint32_t feeds; // the latest store whose load it was found to depend on
} reads;

static void note_read(reads *registers, emu_operand operand, uint32_t at) {
    if (operand.bank != EMU_REGISTERS) return;
    reads *r = &registers[operand.offset];
    if (!r->first) r->first = at;
    r->last = at;
}

static bool is_same_register(emu_operand a, emu_operand b) { return a.bank == b.bank && a.offset == b.offset; }

static bool loads_same_bytes(const emu_instruction *load, const emu_instruction *store) {
    return emu_is_plain_global(load, EMU_READ) &&
           is_same_register(load->operands[load->result_count], store->operands[0]) &&
           load->displacement == store->displacement &&
           load->result_count * load->operands[0].bits == (store->operand_count - 1) * store->operands[1].bits;
}

// The load of the same address, with nothing between that branches, gives order or changes the address; else NULL.
static emu_instruction *find_load(emu_instruction *store) {
    for (emu_instruction *at = store - 1; store - at < MAX_DISTANCE && !emu_ends_block(at) && at->text; at--) {
        for (uint32_t i = 0; i < at->result_count; i++) {
            if (is_same_register(at->operands[i], store->operands[0])) return NULL;
        }
        if (loads_same_bytes(at, store)) return at;
        if (!emu_gives_no_order(at)) return NULL;
    }
    return NULL;
}

static bool depends(const reads *registers, emu_operand operand, uint32_t store) {
    return operand.bank == EMU_REGISTERS && registers[operand.offset].feeds == store;
}

static bool feeds_only_store(reads *registers, const emu_instruction *code, uint32_t load, uint32_t store) {
    for (uint32_t at = load; at < store; at++) {
        const emu_instruction *instruction = &code[at - 1];
        bool is_fed = instruction->guarded && depends(registers, instruction->guard, store);
        for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
            is_fed |= depends(registers, instruction->operands[i], store);
        }
        if (is_fed && instruction->kind == EMU_ACT) return false;
        for (uint32_t i = 0; (is_fed || at == load) && i < instruction->result_count; i++) {
            reads *r = &registers[instruction->operands[i].offset];
            if (r->first && (r->first <= load || r->last > store)) return false;
            r->feeds = store;
        }
    }
    return !depends(registers, code[store - 1].guard, store);
}

void emu_find_updates_in_place(emu_routine *routine, uint32_t register_count) {
    reads *registers = gh_alloc(register_count, sizeof *registers);
    emu_instruction *code = routine->code.items;
    for (uint32_t at = 1; at <= routine->code.count; at++) {
        const emu_instruction *instruction = &code[at - 1];
        if (instruction->guarded) note_read(registers, instruction->guard, at);
        for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++)
            note_read(registers, instruction->operands[i], at);
    }
    GH_EACH (store, &routine->code) {
        emu_instruction *load = store->guarded && emu_is_plain_global(store, EMU_WRITE) ? find_load(store) : NULL;
        if (!load || !feeds_only_store(registers, code, (uint32_t)(load - code) + 1, (uint32_t)(store - code) + 1))
            continue;
        load->is_in_place = store->is_in_place = true;
    }
    free(registers);
}
