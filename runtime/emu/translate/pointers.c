// Follows each global address back to the constants that it is made from, whatever the path through the routine.
//
// Buffers lie 2^40 bytes apart, so a 32-bit value that is widened and scaled is an index, and is not followed. Whatever
// else could bring in a buffer's address leaves the use untraced: a load, a call, or two halves that are joined.
#include "runtime/emu/translate/pointers.h"
#include "runtime/emu/checks/checks.h"

enum { MAX_PASSES = 16, MAX_INDEX_SHIFT = 16 };

typedef struct tracer {
    emu_pointers *pointers;
    uint8_t *register_uses;
    gh_map root_uses; // by offset
    bool has_learnt;
} tracer;

static void add_uses(tracer *t, emu_operand operand, unsigned uses) {
    if (!uses || !emu_is_wide(operand)) return;
    if (operand.bank == EMU_REGISTERS) {
        t->has_learnt |= (uses & ~t->register_uses[operand.offset]) != 0;
        t->register_uses[operand.offset] |= (uint8_t)uses;
        return;
    }
    uintptr_t known = (uintptr_t)gh_map_get(&t->root_uses, &operand.offset, sizeof operand.offset);
    if (!(uses & ~known)) return;
    gh_map_set(&t->root_uses, &operand.offset, sizeof operand.offset, (void *)(known | uses));
    GH_PUSH(&t->pointers->roots, (emu_pointer){operand.offset, uses});
}

static bool has_opcode(const emu_instruction *instruction, const char *opcode) {
    return instruction->text && !strcmp(instruction->text->spelling->opcode, opcode);
}

static bool has_modifier(const emu_instruction *instruction, const char *modifier) {
    return instruction->text && ptx_has_modifier(instruction->text->spelling, modifier);
}

static bool is_small_shift(const emu_instruction *shift) {
    const ptx_operand *amount = &shift->text->operands[2];
    return amount->kind == PTX_OPERAND_INTEGER && amount->bits <= MAX_INDEX_SHIFT;
}

// Whether its result can hold a buffer's address only if one of its 64-bit sources does.
static bool keeps_to_sources(const emu_instruction *instruction) {
    if (instruction->effect == EMU_LOCAL_ADDRESS || instruction->effect == EMU_SPECIAL_READ) return true;
    if (instruction->act) return false;
    if (instruction->role == EMU_SHIFT) return is_small_shift(instruction);
    if (instruction->role == EMU_COPY) return instruction->operand_count == 2;
    return instruction->role || has_opcode(instruction, "and") || has_opcode(instruction, "shr") ||
           has_opcode(instruction, "min") || has_opcode(instruction, "max");
}

static void follow_results(tracer *t, const emu_instruction *instruction) {
    unsigned uses = 0;
    for (uint32_t i = 0; i < instruction->result_count; i++) uses |= t->register_uses[instruction->operands[i].offset];
    if (!uses) return;
    if (!keeps_to_sources(instruction)) {
        t->pointers->untraced |= uses;
        return;
    }
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++)
        add_uses(t, instruction->operands[i], uses);
}

static unsigned uses_of_access(const emu_instruction *access) {
    ptx_space space = access->memory.space;
    if (space != PTX_GLOBAL && space != PTX_GENERIC && space != PTX_CONST) return 0;
    if (access->effect == EMU_LOAD) return EMU_READS_THROUGH;
    if (access->effect == EMU_STORE) return EMU_WRITES_THROUGH;
    bool reduces = access->memory.ordering == EMU_PUBLISHES && !has_modifier(access, "cas");
    return reduces ? EMU_REDUCES_THROUGH : EMU_READS_THROUGH | EMU_WRITES_THROUGH;
}

// Their 64-bit sources are values, descriptors of shared memory, or addresses that can only lead there.
static bool stays_out_of_global_memory(const emu_instruction *action) {
    static const char *const opcodes[] = {"wgmma", "tcgen05", "mbarrier", "mma", "match", "isspacep", "mapa"};
    for (size_t i = 0; i < GH_COUNT(opcodes); i++) {
        if (has_opcode(action, opcodes[i])) return true;
    }
    return false;
}

// Any other action may do anything with its 64-bit sources, unless it is known only to read.
static void start_from_action(tracer *t, const emu_instruction *action) {
    // These reach memory through a descriptor, or let the next launch see when reads were made.
    if (has_modifier(action, "tensor") || has_modifier(action, "launch_dependents"))
        t->pointers->untraced = EMU_ANY_USE;
    if (stays_out_of_global_memory(action)) return;
    bool only_reads = (has_opcode(action, "cp") && !has_modifier(action, "bulk")) || has_opcode(action, "ldmatrix") ||
                      (has_opcode(action, "wmma") && has_modifier(action, "load"));
    for (uint32_t i = action->result_count; i < action->operand_count; i++)
        add_uses(t, action->operands[i], only_reads ? EMU_READS_THROUGH : EMU_ANY_USE);
}

static void start_from(tracer *t, const emu_instruction *instruction) {
    switch (instruction->effect) {
    case EMU_LOAD:
    case EMU_STORE:
    case EMU_ATOMIC: add_uses(t, instruction->operands[instruction->result_count], uses_of_access(instruction)); break;
    case EMU_OTHER_EFFECT:
        if (instruction->act) start_from_action(t, instruction);
        break;
    default: break;
    }
}

void emu_trace_pointers(const emu_routine *routine, uint32_t register_count, emu_pointers *pointers) {
    tracer t = {.pointers = pointers, .register_uses = gh_alloc(register_count, 1)};
    GH_EACH (instruction, &routine->code) start_from(&t, instruction);
    for (int pass = 0; t.has_learnt && pass < MAX_PASSES; pass++) {
        t.has_learnt = false;
        for (size_t i = routine->code.count; i--;) follow_results(&t, &routine->code.items[i]);
    }
    if (t.has_learnt) pointers->untraced = EMU_ANY_USE;
    gh_map_clear(&t.root_uses, NULL);
    free(t.register_uses);
}
