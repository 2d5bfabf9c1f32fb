// Compilers leave it to the assembler to remove moves, which can be a third of a kernel's PTX.
//
// A move passes on a value with its undefined bits, their origin and its history, so reading its source instead changes
// no verdict. Whatever reads a register that may be unset stays as it is, since a report names the first such place.
#include "runtime/emu/translate/simplify.h"
#include "runtime/emu/translate/graph.h"
#include "runtime/emu/translate/registers.h"

// Places are instructions' numbers, counted from 1.
typedef struct usage {
    uint32_t writes, reads;
    uint32_t written_at, mentioned_at; // the latest that a pass has come to
    emu_operand source;                // it has bits if the latest write was a move or a negation of this
    bool is_negation;
} usage;

typedef struct simplifier {
    emu_routine *routine;
    usage *registers;
    bool *is_unset;
    uint32_t block_start;
} simplifier;

static emu_operand *operands_of(const simplifier *s, const emu_instruction *instruction) {
    return s->routine->operands.items + instruction->first_operand;
}

static usage *usage_of(const simplifier *s, emu_operand operand) {
    return operand.bank == EMU_REGISTERS ? &s->registers[operand.offset] : NULL;
}

static bool may_be_unset(const simplifier *s, emu_operand operand) {
    return operand.bank == EMU_REGISTERS && s->is_unset[operand.offset];
}

// Whether one instruction writes it, and that comes before every read.
static bool has_one_value(const simplifier *s, emu_operand operand) {
    return operand.bank != EMU_REGISTERS || (usage_of(s, operand)->writes == 1 && !may_be_unset(s, operand));
}

static void count_reads(const simplifier *s, const emu_instruction *instruction, int change) {
    for (uint32_t i = instruction->result_count; i < instruction->operand_count + instruction->guarded; i++) {
        usage *used = usage_of(s, i < instruction->operand_count ? instruction->operands[i] : instruction->guard);
        if (used) used->reads += (uint32_t)change;
    }
}

// The register's record, if it holds a copy of a source that has not changed since.
static const usage *find_copy(const simplifier *s, emu_operand operand) {
    const usage *copy = usage_of(s, operand);
    if (!copy || copy->source.bits < operand.bits) return NULL;
    if (has_one_value(s, operand) && has_one_value(s, copy->source)) return copy;
    const usage *original = usage_of(s, copy->source);
    return copy->written_at > s->block_start && (!original || original->written_at < copy->written_at) ? copy : NULL;
}

static void redirect(emu_operand *operand, emu_operand source) {
    operand->bank = source.bank;
    operand->offset = source.offset;
}

static void read_originals(const simplifier *s, emu_instruction *instruction) {
    emu_operand *operands = operands_of(s, instruction);
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        const usage *copy = find_copy(s, operands[i]);
        // A move gives an `unsigned` argument the history that a call then passes on.
        if (copy && !copy->is_negation && (copy->source.bank == EMU_REGISTERS || !emu_passes_values(instruction)))
            redirect(&operands[i], copy->source);
    }
    const usage *copy = instruction->guarded ? find_copy(s, instruction->guard) : NULL;
    if (!copy) return;
    redirect(&instruction->guard, copy->source);
    instruction->guard_negated ^= copy->is_negation;
}

static void forward_copies(simplifier *s) {
    uint32_t place = 0;
    GH_EACH (instruction, &s->routine->code) {
        const emu_operand *operands = instruction->operands;
        place++;
        read_originals(s, instruction);
        count_reads(s, instruction, 1);
        bool is_copy = instruction->copies && !instruction->guarded && !may_be_unset(s, operands[1]);
        for (uint32_t i = 0; i < instruction->result_count; i++) {
            usage *result = usage_of(s, operands[i]);
            result->written_at = place;
            result->source = is_copy ? operands[1] : (emu_operand){0};
            result->is_negation = instruction->copies == EMU_NEGATES;
        }
        if (emu_ends_block(instruction)) s->block_start = place;
    }
}

static bool is_needless(const simplifier *s, const emu_instruction *instruction) {
    if (instruction->kind > EMU_COMPUTE || instruction->guarded) return false;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        emu_operand operand = instruction->operands[i];
        if (i < instruction->result_count ? usage_of(s, operand)->reads : may_be_unset(s, operand)) return false;
    }
    return true;
}

static void drop_needless(const simplifier *s) {
    for (size_t i = s->routine->code.count; i--;) {
        emu_instruction *instruction = &s->routine->code.items[i];
        if (!is_needless(s, instruction)) continue;
        count_reads(s, instruction, -1);
        instruction->kind = EMU_FOLDED;
    }
}

// Turns `t = a + b; d = t` into `d = a + b`, if nothing else reads t and nothing between them mentions d.
static bool compute_into_result(const simplifier *s, const emu_instruction *move) {
    if (move->copies != EMU_MOVES || move->guarded || !has_one_value(s, move->operands[1])) return false;
    const usage *temporary = usage_of(s, move->operands[1]);
    if (!temporary || temporary->reads > 1 || temporary->written_at <= s->block_start) return false;
    const emu_instruction *producer = &s->routine->code.items[temporary->written_at - 1];
    if (producer->kind != EMU_QUICK || producer->operands[0].bits != move->operands[0].bits ||
        usage_of(s, move->operands[0])->mentioned_at > temporary->written_at)
        return false;
    redirect(operands_of(s, producer), move->operands[0]);
    return true;
}

static void absorb_moves(simplifier *s, uint32_t register_count) {
    for (uint32_t i = 0; i < register_count; i++) s->registers[i].written_at = 0;
    uint32_t place = s->block_start = 0;
    GH_EACH (instruction, &s->routine->code) {
        place++;
        if (instruction->kind == EMU_FOLDED) continue;
        bool is_absorbed = compute_into_result(s, instruction);
        if (is_absorbed) instruction->kind = EMU_FOLDED;
        for (uint32_t i = 0; i < instruction->operand_count + instruction->guarded; i++) {
            usage *used = usage_of(s, i < instruction->operand_count ? instruction->operands[i] : instruction->guard);
            if (used) used->mentioned_at = place;
            if (used && i < instruction->result_count) used->written_at = is_absorbed ? 0 : place;
        }
        if (emu_ends_block(instruction)) s->block_start = place;
    }
}

static void close_gaps(emu_code *code) {
    int32_t *moved_to = gh_alloc(code->count, sizeof *moved_to), kept = 0;
    for (size_t i = 0; i < code->count; i++) {
        moved_to[i] = kept;
        kept += code->items[i].kind != EMU_FOLDED;
    }
    for (int64_t i = 0; i < (int64_t)code->count; i++) {
        emu_instruction *instruction = &code->items[i];
        if (instruction->kind == EMU_BRANCH) {
            instruction->taken = moved_to[i + instruction->taken] - moved_to[i];
            instruction->next = moved_to[i + instruction->next] - moved_to[i];
        }
        if (instruction->kind != EMU_FOLDED && moved_to[i] != i) code->items[moved_to[i]] = *instruction;
    }
    code->count = (size_t)kept;
    free(moved_to);
}

void emu_simplify(emu_routine *routine, uint32_t register_count) {
    simplifier s = {.routine = routine,
                    .registers = gh_alloc(register_count, sizeof *s.registers),
                    .is_unset = emu_find_unset_registers(routine, register_count)};
    GH_EACH (instruction, &routine->code) {
        for (uint32_t i = 0; i < instruction->result_count; i++) usage_of(&s, instruction->operands[i])->writes++;
    }
    forward_copies(&s);
    drop_needless(&s);
    absorb_moves(&s, register_count);
    close_gaps(&routine->code);
    free(s.registers);
    free(s.is_unset);
}
