#include "runtime/emu/tools/coverage/counters.h"

// An arm of a selection, as twice its position from 1, plus 1 if it is the taken one. 0 is code that always runs.
typedef uint32_t arm;

typedef struct register_reads {
    uint32_t count;   // in the whole function
    uint32_t seen;    // of those, in the stretch in hand,
    uint32_t stretch; // which ends here,
    arm only_in;      // and the innermost arm that holds them all
} register_reads;

typedef struct arm_finder {
    const ptx_function_map *map;
    emu_counter_place *places;
    register_reads *registers;
    uint32_t stretch; // the end of the straight code in hand
} arm_finder;

static bool is_opcode(const ptx_instruction *text, const char *opcode) {
    return !strcmp(text->spelling->opcode, opcode);
}

static bool is_plain_register(const ptx_operand *operand) {
    return operand->kind == PTX_OPERAND_REGISTER && !operand->negated;
}

static bool is_selection(const ptx_instruction *text) {
    return is_opcode(text, "selp") && !text->guard && text->operand_count == 4 && is_plain_register(&text->operands[3]);
}

static bool only_computes(const ptx_instruction *text) {
    static const char *const opcodes[] = {"abs", "add", "and", "cvt", "div", "fma", "mad", "max",  "min",  "mov",
                                          "mul", "neg", "not", "or",  "rcp", "rem", "shl", "selp", "setp", "shr",
                                          "sub", "xor", "bfe", "bfi", "ex2", "lg2", "cos", "sin",  "sqrt", "rsqrt"};
    if (text->guard || !text->operand_count || !is_plain_register(text->operands)) return false;
    for (size_t i = 0; i < GH_COUNT(opcodes); i++) {
        if (is_opcode(text, opcodes[i])) return true;
    }
    return false;
}

static arm arm_of(const emu_counter_place *place) { return 2 * place->selection + place->is_taken_arm; }

// An arm lies within those of later selections only.
static arm common_arm(const arm_finder *f, arm a, arm b) {
    while (a && b && a != b) {
        arm *inner = a < b ? &a : &b;
        *inner = arm_of(&f->places[*inner / 2 - 1]);
    }
    return a == b ? a : 0;
}

// Without a stretch, it only counts.
static void note_read(arm_finder *f, const ptx_operand *operand, arm in) {
    for (uint32_t i = 0; operand->kind >= PTX_OPERAND_ADDRESS && i < operand->count; i++)
        note_read(f, &operand->items[i], in);
    if (operand->kind != PTX_OPERAND_REGISTER) return;
    register_reads *reads = &f->registers[operand->reg];
    if (!f->stretch) {
        reads->count++;
        return;
    }
    if (reads->stretch != f->stretch) *reads = (register_reads){reads->count, 0, f->stretch, in};
    reads->seen++;
    reads->only_in = common_arm(f, reads->only_in, in);
}

static void note_reads(arm_finder *f, uint32_t at) {
    const ptx_instruction *text = &f->map->function->instructions[at];
    arm own = arm_of(&f->places[at]);
    if (text->guard) note_read(f, text->guard, own);
    for (uint32_t i = only_computes(text); i < text->operand_count; i++)
        note_read(f, &text->operands[i], is_selection(text) && i < 3 ? 2 * (at + 1) + (i == 1) : own);
}

// The selection that an `if` became has the line of that `if`. What is computed on an earlier line would have been
// computed anyway, as for `c ? a : b`.
static bool is_in_body(const ptx_origin *origin, const ptx_origin *selection) {
    const ptx_place *test = selection->place;
    const ptx_place *body = test && !selection->is_borrowed ? ptx_place_at_depth(origin->place, test->depth) : NULL;
    return body && !test->file->is_library && body->caller == test->caller && body->file == test->file &&
           body->line > test->line;
}

static void find_arm(arm_finder *f, uint32_t at) {
    const ptx_instruction *text = &f->map->function->instructions[at];
    const ptx_origin *origins = f->map->origins;
    if (!only_computes(text)) return;
    const register_reads *reads = &f->registers[text->operands[0].reg];
    if (reads->stretch != f->stretch || reads->seen != reads->count) return;
    for (arm in = reads->only_in; in; in = arm_of(&f->places[in / 2 - 1])) {
        if (!origins[at].is_borrowed && !is_in_body(&origins[at], &origins[in / 2 - 1])) continue;
        f->places[at].selection = in / 2;
        f->places[at].is_taken_arm = in % 2;
        if (!origins[at].is_borrowed) f->places[in / 2 - 1].kind = EMU_COUNTS_SELECTION;
        return;
    }
}

static void find_arms(const ptx_function_map *map, emu_counter_place *places) {
    const ptx_function *function = map->function;
    arm_finder f = {map, places, gh_alloc(function->register_count, sizeof *f.registers), 0};
    for (uint32_t at = 0; at < function->instruction_count; at++) note_reads(&f, at);
    for (uint32_t at = (uint32_t)function->instruction_count; at--;) {
        if (!f.stretch || map->origins[at + 1].is_target || ptx_leaves(&function->instructions[at])) f.stretch = at + 1;
        find_arm(&f, at);
        note_reads(&f, at);
    }
    free(f.registers);
}

emu_counters emu_find_counters(const ptx_function_map *map) {
    const ptx_function *function = map->function;
    emu_counters counters = {gh_alloc(function->instruction_count, sizeof *counters.places), EMU_ENTRY_COUNTER + 1};
    bool selects = false;
    for (size_t at = 0; at < function->instruction_count; at++) selects |= is_selection(&function->instructions[at]);
    if (selects && map->origins[0].place && map->function->instructions[0].location) find_arms(map, counters.places);
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        const ptx_instruction *text = &function->instructions[at];
        const ptx_label *table = ptx_branch_table(text);
        emu_counter_place *place = &counters.places[at];
        uint32_t target;
        if (table) {
            place->kind = EMU_COUNTS_TABLE;
        } else if ((text->guard && ptx_leaves(text)) || (ptx_branches_to(text, &target) && target <= at)) {
            place->kind = EMU_COUNTS_CHOICE;
        } else if (is_opcode(text, "call")) {
            place->kind = EMU_COUNTS_RETURNS;
        }
        place->first = counters.count;
        counters.count += table                               ? 2 * (uint32_t)table->target_count
                          : place->kind == EMU_COUNTS_RETURNS ? 1
                          : place->kind                       ? 2
                                                              : 0;
    }
    return counters;
}

// Adds the threads of each branch that has a counter to its target.
static void add_arrivals(const ptx_function *function, const emu_counters *counters, const uint64_t *counts,
                         uint64_t *runs) {
    for (size_t at = 0; at < function->instruction_count; at++) {
        const ptx_label *table = ptx_branch_table(&function->instructions[at]);
        const uint64_t *own = counts + counters->places[at].first;
        uint32_t target;
        if (counters->places[at].kind && ptx_branches_to(&function->instructions[at], &target)) runs[target] += own[1];
        for (size_t i = 0; table && i < table->target_count; i++)
            runs[table->targets[i].label->position] += own[2 * i + 1];
    }
}

uint64_t *emu_derive_runs(const ptx_function *function, const emu_counters *counters, const uint64_t *counts) {
    uint64_t *runs = gh_alloc(function->instruction_count + 1, sizeof *runs), flow = counts[EMU_ENTRY_COUNTER];
    add_arrivals(function, counters, counts, runs);
    for (size_t at = 0; at < function->instruction_count; at++) {
        const ptx_instruction *text = &function->instructions[at];
        const emu_counter_place *place = &counters->places[at];
        uint32_t target;
        flow = runs[at] += flow;
        if (place->kind == EMU_COUNTS_TABLE) {
            size_t targets = ptx_branch_table(text)->target_count;
            flow = text->guard && targets ? counts[place->first + 2 * (targets - 1)] : 0;
        } else if (place->kind == EMU_COUNTS_CHOICE || place->kind == EMU_COUNTS_RETURNS) {
            flow = counts[place->first];
        } else if (ptx_leaves(text)) {
            if (ptx_branches_to(text, &target)) runs[target] += flow;
            flow = 0;
        }
    }
    for (size_t at = function->instruction_count; at--;) {
        const emu_counter_place *place = &counters->places[at];
        if (!place->selection) continue;
        const emu_counter_place *selection = &counters->places[place->selection - 1];
        runs[at] = runs[place->selection - 1];
        if (selection->kind) runs[at] = GH_MIN(runs[at], counts[selection->first + place->is_taken_arm]);
    }
    return runs;
}
