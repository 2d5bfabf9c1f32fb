// Finds what a routine does with the values that it reads from memory: the idioms of checks/exemptions.h.
//
// Each is a backward slice: all the instructions that a condition or a result depends on, in any order of execution. A
// slice ends at a load, whose address is of no interest. The code has been laid out, so a loop is the range from a
// backward branch's target to that branch, and a forward branch controls the instructions that it may skip.
#include "runtime/emu/translate/idioms.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/isa/effects/load_store.h"
#include "runtime/emu/translate/postponed.h"

enum { NONE = -1, SEVERAL = -2, MAX_DEPTH = 64 };

typedef struct range {
    int32_t first, last;
} range;

typedef struct definition {
    int32_t at, next;
} definition;

typedef struct slicer {
    emu_instruction *code;
    int32_t count;
    GH_VEC(definition) definitions;
    int32_t *latest_definition; // by register: the head of its list
    int32_t *controller;        // by instruction: the innermost branch that may skip it
    uint32_t *visited;          // by instruction: the latest slice that has it
    uint32_t *followed;         // by register: the latest slice that has its definitions
    uint32_t *invariant;        // by register: twice the slice in which that was asked, plus 1 if it is
    int32_t *only_reader;       // by register: NONE if nothing reads it, SEVERAL if more than one instruction does
    uint32_t serial;            // of the slice in hand
    GH_VEC(int32_t) slice;
} slicer;

static int32_t farther_target(const emu_instruction *branch) { return GH_MAX(branch->taken, branch->next); }

static void note_reader(slicer *s, emu_operand operand, int32_t at) {
    if (operand.bank != EMU_REGISTERS) return;
    int32_t *reader = &s->only_reader[operand.offset];
    *reader = *reader == NONE || *reader == at ? at : SEVERAL;
}

static void index_code(slicer *s, uint32_t register_count) {
    for (uint32_t i = 0; i < register_count; i++) s->latest_definition[i] = s->only_reader[i] = NONE;
    int32_t open = NONE;
    for (int32_t at = 0; at < s->count; at++) {
        const emu_instruction *instruction = &s->code[at];
        while (open != NONE && open + farther_target(&s->code[open]) <= at) open = s->controller[open];
        s->controller[at] = open;
        if (instruction->kind == EMU_BRANCH && instruction->guarded) open = at;
        if (instruction->guarded) note_reader(s, instruction->guard, at);
        for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
            note_reader(s, instruction->operands[i], at);
        }
        for (uint32_t i = 0; i < instruction->result_count; i++) {
            if (instruction->operands[i].bank != EMU_REGISTERS) continue;
            int32_t *head = &s->latest_definition[instruction->operands[i].offset];
            *head = (int32_t)GH_PUSH(&s->definitions, (definition){at, *head});
        }
    }
}

static void begin_slice(slicer *s) {
    s->serial++;
    s->slice.count = 0;
}

static void add(slicer *s, int32_t at) {
    if (s->visited[at] == s->serial) return;
    s->visited[at] = s->serial;
    GH_PUSH(&s->slice, at);
}

static void add_definitions(slicer *s, emu_operand operand) {
    if (operand.bank != EMU_REGISTERS || s->followed[operand.offset] == s->serial) return;
    s->followed[operand.offset] = s->serial;
    for (int32_t i = s->latest_definition[operand.offset]; i != NONE; i = s->definitions.items[i].next) {
        add(s, s->definitions.items[i].at);
    }
}

static bool holds(range within, int32_t at) { return at >= within.first && at <= within.last; }

// One thread often polls for its block, and tells the others through shared memory.
static void add_shared_stores(slicer *s, range within) {
    for (int32_t at = within.first; at <= within.last; at++) {
        if (s->code[at].effect == EMU_STORE && s->code[at].memory.space == PTX_SHARED) add(s, at);
    }
}

// Follows values everywhere, and control and shared memory only `within` that range.
static void complete_slice(slicer *s, range within) {
    bool has_shared = false;
    for (size_t i = 0; i < s->slice.count; i++) {
        int32_t at = s->slice.items[i];
        const emu_instruction *instruction = &s->code[at];
        bool reads = instruction->effect == EMU_LOAD || instruction->effect == EMU_ATOMIC;
        if (instruction->guarded) add_definitions(s, instruction->guard);
        if (holds(within, s->controller[at])) add(s, s->controller[at]);
        for (uint32_t k = instruction->result_count + (instruction->effect == EMU_STORE);
             k < instruction->operand_count; k++) {
            if (!reads) add_definitions(s, instruction->operands[k]);
        }
        if (instruction->effect == EMU_LOAD && instruction->memory.space == PTX_SHARED &&
            !instruction->memory.ordering && !has_shared) {
            has_shared = true;
            add_shared_stores(s, within);
        }
    }
}

static void mark_slice(slicer *s, unsigned idiom) {
    GH_EACH (at, &s->slice) {
        if (s->code[*at].kind == EMU_ACT && s->code[*at].result_count) s->code[*at].idioms |= idiom;
    }
}

static void find_deciders(slicer *s) {
    begin_slice(s);
    for (int32_t at = 0; at < s->count; at++) {
        if (s->code[at].guarded && s->code[at].kind >= EMU_ACT) add_definitions(s, s->code[at].guard);
    }
    complete_slice(s, (range){0, NONE});
    mark_slice(s, EMU_DECIDES);
}

static void find_stored(slicer *s) {
    begin_slice(s);
    for (int32_t at = 0; at < s->count; at++) {
        const emu_instruction *store = &s->code[at];
        for (uint32_t i = 1; store->effect == EMU_STORE && i < store->operand_count; i++) {
            add_definitions(s, store->operands[i]);
        }
    }
    complete_slice(s, (range){0, NONE});
    mark_slice(s, EMU_IS_STORED);
}

// Whether it tells zero from anything else, as `setp.ne p, r, 0` does.
static bool is_zero_test(const emu_instruction *instruction) {
    const ptx_instruction *text = instruction->text;
    if (!text || strcmp(text->spelling->opcode, "setp") || text->operand_count != 3) return false;
    bool is_equality = ptx_has_modifier(text->spelling, "eq") || ptx_has_modifier(text->spelling, "ne");
    return is_equality && text->operands[2].kind == PTX_OPERAND_INTEGER && !text->operands[2].bits;
}

// A narrow flag is converted or masked on its way to the test.
static bool only_tests_zero(const slicer *s, const emu_instruction *instruction) {
    for (int steps = 0; steps < MAX_DEPTH && instruction->result_count == 1; steps++) {
        emu_operand result = instruction->operands[0];
        if (result.bank != EMU_REGISTERS || s->only_reader[result.offset] < 0) return false;
        instruction = &s->code[s->only_reader[result.offset]];
        if (is_zero_test(instruction)) return true;
        bool has_second_value = instruction->operand_count > 2 && instruction->operands[2].bank == EMU_REGISTERS;
        if (instruction->kind > EMU_COMPUTE || has_second_value) return false;
    }
    return false;
}

static void find_zero_tests(slicer *s) {
    for (emu_instruction *load = s->code; load < s->code + s->count; load++) {
        if (load->effect == EMU_LOAD && load->memory.ordering && only_tests_zero(s, load))
            load->idioms |= EMU_TESTS_ZERO;
    }
}

static void find_returned(slicer *s) {
    begin_slice(s);
    for (int32_t at = 0; at < s->count; at++) {
        if (s->code[at].is_final && s->code[at].operand_count) add(s, at);
    }
    complete_slice(s, (range){0, s->count - 1});
    mark_slice(s, EMU_IS_RETURNED);
}

// Whether the operand has the same value in every turn of the loop, as long as memory does not change.
static bool is_invariant(slicer *s, range loop, emu_operand operand, int depth) {
    if (operand.bank != EMU_REGISTERS) return true;
    uint32_t *answer = &s->invariant[operand.offset];
    if (*answer / 2 == s->serial) return *answer % 2;
    *answer = 2 * s->serial; // a register that depends on itself varies
    for (int32_t i = s->latest_definition[operand.offset]; i != NONE; i = s->definitions.items[i].next) {
        const emu_instruction *instruction = &s->code[s->definitions.items[i].at];
        if (!holds(loop, s->definitions.items[i].at)) continue;
        if (depth == MAX_DEPTH || instruction->effect == EMU_ATOMIC) return false;
        for (uint32_t k = instruction->result_count; k < instruction->operand_count; k++) {
            if (!is_invariant(s, loop, instruction->operands[k], depth + 1)) return false;
        }
    }
    *answer += 1;
    return true;
}

static bool may_be_global(const emu_instruction *access) {
    return access->memory.space == PTX_GLOBAL || access->memory.space == PTX_GENERIC;
}

static bool stores_globally(const slicer *s, range loop) {
    for (int32_t at = loop.first; at <= loop.last; at++) {
        if ((s->code[at].effect == EMU_STORE || s->code[at].effect == EMU_ATOMIC) && may_be_global(&s->code[at]))
            return true;
    }
    return false;
}

static bool is_plain_load(const emu_instruction *instruction) {
    return instruction->effect == EMU_LOAD && !instruction->memory.ordering;
}

static bool bypasses_cache(const emu_instruction *load) {
    return may_be_global(load) &&
           (ptx_has_modifier(load->text->spelling, "cv") || ptx_has_modifier(load->text->spelling, "cg"));
}

static bool is_same_place(const emu_instruction *a, const emu_instruction *b) {
    emu_operand first = a->operands[a->result_count], second = b->operands[b->result_count];
    return a->displacement == b->displacement && first.bank == second.bank && first.offset == second.offset;
}

// Whether the loop would go on for ever unless another thread changed the loaded word. A search moves on to other
// words, a bound is compared with a counter, and a thread that stores to the word is not waiting for it.
static bool waits_for_change(slicer *s, range loop, const emu_instruction *load) {
    if (!is_invariant(s, loop, load->operands[load->result_count], 0)) return false;
    for (const emu_instruction *other = s->code + loop.first; other <= s->code + loop.last; other++) {
        if (other->effect == EMU_STORE && is_same_place(other, load)) return false;
        if (other->kind > EMU_COMPUTE || s->visited[other - s->code] != s->serial) continue;
        bool uses_value = false, is_steady = true;
        for (uint32_t i = other->result_count; i < other->operand_count; i++) {
            emu_operand source = other->operands[i];
            bool is_value = source.bank == EMU_REGISTERS && source.offset == load->operands[0].offset;
            uses_value |= is_value;
            is_steady &= is_value || is_invariant(s, loop, source, 0);
        }
        if (uses_value && !is_steady) return false;
    }
    return true;
}

static bool can_poll(slicer *s, range loop, const emu_instruction *instruction) {
    if (instruction->effect != EMU_LOAD) return instruction->effect == EMU_ATOMIC || instruction->effect == EMU_CALL;
    if (instruction->memory.ordering) return waits_for_change(s, loop, instruction);
    if (bypasses_cache(instruction)) return true;
    return may_be_global(instruction) && !stores_globally(s, loop) && waits_for_change(s, loop, instruction);
}

static bool leaves(const slicer *s, range loop, int32_t at) {
    const emu_instruction *instruction = &s->code[at];
    if (instruction->kind != EMU_BRANCH) return instruction->is_final;
    return !holds(loop, at + instruction->taken) || !holds(loop, at + instruction->next);
}

// Compilers copy a loop's first turn in front of it. If the flag is up by then, only that copy ever reads it.
static void mark_first_turn(slicer *s, range loop, const emu_instruction *poll) {
    for (int32_t at = s->controller[loop.first], i = GH_MAX(at == NONE ? 0 : s->controller[at], 0); i < loop.first;
         i++) {
        emu_instruction *earlier = &s->code[i];
        if (earlier->act != poll->act || earlier->memory.ordering != poll->memory.ordering) continue;
        if (is_same_place(earlier, poll) || earlier->site == poll->site || s->visited[i] == s->serial) {
            earlier->idioms |= EMU_POLLS;
        }
    }
}

static void find_polls_of(slicer *s, range loop) {
    begin_slice(s);
    for (int32_t at = loop.first; at <= loop.last; at++) {
        if (leaves(s, loop, at)) add(s, at);
    }
    complete_slice(s, loop);
    GH_EACH (at, &s->slice) {
        emu_instruction *instruction = &s->code[*at];
        if (!holds(loop, *at) || !can_poll(s, loop, instruction)) continue;
        instruction->idioms |= EMU_POLLS;
        bool is_strong =
            instruction->effect == EMU_ATOMIC || (instruction->effect == EMU_LOAD && instruction->memory.ordering);
        if (is_strong) mark_first_turn(s, loop, instruction);
    }
}

static void find_polls(slicer *s) {
    int32_t *ends = gh_alloc((size_t)s->count, sizeof *ends); // by a loop's first instruction
    for (int32_t at = 0; at < s->count; at++) {
        int32_t distance = s->code[at].kind == EMU_BRANCH ? GH_MIN(s->code[at].taken, s->code[at].next) : 1;
        if (distance <= 0) ends[at + distance] = at;
    }
    for (int32_t at = 0; at < s->count; at++) {
        if (ends[at]) find_polls_of(s, (range){at, ends[at]});
    }
    free(ends);
}

// A block that polls with plain loads races, but the block that it waits for must run for that to be seen.
static void note_plain_polls(emu_decoder *decoder) {
    GH_EACH (instruction, &decoder->routine->code) {
        if (!is_plain_load(instruction) || !instruction->text) continue;
        if (instruction->idioms & EMU_IS_RETURNED && bypasses_cache(instruction)) instruction->idioms |= EMU_POLLS;
        if (instruction->idioms & EMU_POLLS) emu_note_visible_order(decoder, instruction->memory.space);
    }
}

void emu_find_idioms(emu_decoder *decoder) {
    emu_code *code = &decoder->routine->code;
    slicer s = {.code = code->items,
                .count = (int32_t)code->count,
                .latest_definition = gh_alloc(decoder->register_count, sizeof(int32_t)),
                .only_reader = gh_alloc(decoder->register_count, sizeof(int32_t)),
                .controller = gh_alloc(code->count, sizeof(int32_t)),
                .visited = gh_alloc(code->count, sizeof(uint32_t)),
                .followed = gh_alloc(decoder->register_count, sizeof(uint32_t)),
                .invariant = gh_alloc(decoder->register_count, sizeof(uint32_t))};
    index_code(&s, decoder->register_count);
    find_deciders(&s);
    find_stored(&s);
    find_zero_tests(&s);
    find_returned(&s);
    find_polls(&s);
    note_plain_polls(decoder);
    emu_postpone_reads(decoder->routine, decoder->register_count);
    GH_VEC_FREE(&s.definitions);
    GH_VEC_FREE(&s.slice);
    free(s.latest_definition);
    free(s.only_reader);
    free(s.controller);
    free(s.visited);
    free(s.followed);
    free(s.invariant);
}
