#include "runtime/ptx/places.h"

#include "runtime/ptx/debug.h"
#include "runtime/ptx/lines.h"

struct ptx_source_map {
    const ptx_module *module;
    ptx_file itself;
    dwarf *debug;
    gh_report *problem;
    gh_map subprograms; // by symbol
    ptx_section strings;
    gh_map inlined_names; // by label; they lie in `strings`
    ptx_function_map **functions;
};

bool ptx_branches_to(const ptx_instruction *instruction, uint32_t *out_position) {
    if (strcmp(instruction->spelling->opcode, "bra") || !instruction->operand_count) return false;
    const ptx_operand *target = instruction->operands;
    if (target->kind != PTX_OPERAND_LABEL || target->label->kind != PTX_CODE_LABEL) return false;
    *out_position = target->label->position;
    return true;
}

const ptx_label *ptx_branch_table(const ptx_instruction *instruction) {
    if (strcmp(instruction->spelling->opcode, "brx") || instruction->operand_count != 2) return NULL;
    const ptx_operand *list = &instruction->operands[1];
    return list->kind == PTX_OPERAND_LABEL && list->label->kind == PTX_BRANCH_TARGETS ? list->label : NULL;
}

bool ptx_leaves(const ptx_instruction *instruction) {
    static const char *const opcodes[] = {"bra", "brx", "ret", "exit", "trap", "brkpt"};
    for (size_t i = 0; i < GH_COUNT(opcodes); i++) {
        if (!strcmp(instruction->spelling->opcode, opcodes[i])) return true;
    }
    return false;
}

static bool reads_any(const ptx_instruction *instruction, const bool *registers) {
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        const ptx_operand *source = &instruction->operands[i];
        if (source->kind == PTX_OPERAND_REGISTER && registers[source->reg]) return true;
    }
    return false;
}

// Whether a loop that starts later reads the result, or what is computed from it before then.
static bool feeds_later_loop(const ptx_function *function, uint32_t position) {
    bool *derived = gh_alloc(function->register_count, sizeof *derived), feeds = false;
    uint32_t last_read = 0, target;
    for (uint32_t at = position; at < function->instruction_count && !feeds; at++) {
        const ptx_instruction *text = &function->instructions[at];
        if (reads_any(text, derived)) last_read = at;
        bool is_beside = text->location == function->instructions[position].location;
        if (text->operand_count && text->operands->kind == PTX_OPERAND_REGISTER && is_beside)
            derived[text->operands->reg] = at == position || last_read == at;
        feeds = ptx_branches_to(text, &target) && position < target && target <= last_read;
    }
    free(derived);
    return feeds;
}

bool ptx_may_have_moved(const ptx_module *module, const ptx_function *function, uint32_t position) {
    const ptx_instruction *text = &function->instructions[position];
    if (module->is_debug || !text->location || !position) return false;
    return !text->location->line || (text->location == text[-1].location && feeds_later_loop(function, position));
}

static const char *symbol_of(const dwarf_entry *entry) {
    static const uint64_t attributes[] = {DW_AT_MIPS_linkage_name, DW_AT_linkage_name, DW_AT_name};
    const char *symbol = NULL;
    for (size_t i = 0; !symbol && i < GH_COUNT(attributes); i++)
        symbol = dwarf_string(dwarf_origin(entry, attributes[i]), attributes[i]);
    return symbol;
}

static void read_dwarf(ptx_source_map *map) {
    map->problem = dwarf_read(map->module->text, map->module->text_size, &map->debug);
    const dwarf_entry *entry;
    for (size_t i = 0; !map->problem && (entry = dwarf_entry_at(map->debug, i)); i++) {
        bool has_code = dwarf_tag(entry) == DW_TAG_subprogram && dwarf_label(entry, DW_AT_low_pc);
        const char *symbol = has_code ? symbol_of(entry) : NULL;
        if (symbol) gh_map_set(&map->subprograms, symbol, strlen(symbol), (void *)entry);
    }
}

static void read_inlined_names(ptx_source_map *map) {
    if (!strstr(map->module->text, ".debug_str")) return;
    gh_report_free(ptx_read_section(map->module->text, map->module->text_size, ".debug_str", &map->strings));
    GH_EACH (label, &map->strings.labels) {
        if (label->offset >= map->strings.bytes.length) break;
        gh_map_set(&map->inlined_names, label->name, strlen(label->name), map->strings.bytes.data + label->offset);
    }
}

ptx_source_map *ptx_source_map_create(const ptx_module *module) {
    ptx_source_map *map = GH_NEW(ptx_source_map);
    map->module = module;
    map->itself.path = module->name;
    map->functions = gh_alloc(module->function_count, sizeof *map->functions);
    if (module->is_debug) read_dwarf(map);
    read_inlined_names(map);
    return map;
}

void ptx_source_map_free(ptx_source_map *map) {
    if (!map) return;
    for (size_t i = 0; i < map->module->function_count; i++) {
        ptx_function_map *function = map->functions[i];
        if (!function) continue;
        gh_map_clear(&function->places, free);
        gh_map_clear(&function->labels, NULL);
        free(function->origins);
        free(function);
    }
    gh_map_clear(&map->subprograms, NULL);
    gh_map_clear(&map->inlined_names, NULL);
    ptx_section_free(&map->strings);
    dwarf_free(map->debug);
    gh_report_free(map->problem);
    free(map->functions);
    free(map);
}

const dwarf *ptx_source_map_dwarf(const ptx_source_map *map, const gh_report **out_problem) {
    *out_problem = map->problem;
    return map->debug;
}

bool ptx_range_of(const ptx_function_map *map, const dwarf_entry *entry, uint32_t *out_begin, uint32_t *out_end) {
    const ptx_label *begin = ptx_find_label(map, dwarf_label(entry, DW_AT_low_pc));
    const ptx_label *end = ptx_find_label(map, dwarf_label(entry, DW_AT_high_pc));
    if (!begin || !end) return false;
    *out_begin = begin->position;
    *out_end = end->position;
    return true;
}

// One copy of a function.
typedef struct copy {
    const char *function;
    const ptx_place *caller;
    const dwarf_entry *entry;
    uint32_t column; // of the call, which tells two on one line apart
} copy;

static const ptx_place *place_in(ptx_function_map *map, copy in, const ptx_file *file, uint32_t line) {
    uintptr_t key[] = {
        (uintptr_t)in.function, (uintptr_t)in.caller, (uintptr_t)in.entry, in.column, (uintptr_t)file, line};
    ptx_place *place = gh_map_get(&map->places, key, sizeof key);
    if (place) return place;
    place = GH_NEW(ptx_place);
    *place = (ptx_place){in.function,       file, line, in.caller, in.entry, in.caller ? in.caller->depth + 1 : 0,
                         map->place_count++};
    gh_map_set(&map->places, key, sizeof key, place);
    return place;
}

static const ptx_file *file_numbered(const ptx_module *module, uint64_t number) {
    for (size_t i = 0; i < module->file_count; i++) {
        if (module->files[i]->number == number && module->files[i]->path) return module->files[i];
    }
    return NULL;
}

typedef struct mapping {
    const ptx_source_map *source;
    ptx_function_map *map;
    copy *copies; // by instruction: the innermost that DWARF knows of
} mapping;

static void find_copies(mapping *m, const dwarf_entry *scope, copy outer, int depth) {
    if (depth == PTX_MAX_INLINING) return;
    for (const dwarf_entry *entry = dwarf_first_child(scope); entry; entry = dwarf_next_sibling(entry)) {
        if (dwarf_tag(entry) == DW_TAG_lexical_block) find_copies(m, entry, outer, depth + 1);
        uint32_t begin, end;
        uint64_t number, line;
        if (dwarf_tag(entry) != DW_TAG_inlined_subroutine || !ptx_range_of(m->map, entry, &begin, &end) ||
            !dwarf_number(entry, DW_AT_call_file, &number) || !dwarf_number(entry, DW_AT_call_line, &line))
            continue;
        const ptx_file *file = file_numbered(m->source->module, number);
        if (!file) continue;
        copy inner = {symbol_of(entry), place_in(m->map, outer, file, (uint32_t)line), entry, 0};
        for (uint32_t at = begin; at < end; at++) m->copies[at] = inner;
        find_copies(m, entry, inner, depth + 1);
    }
}

// `in` is the copy that the outermost call lies in.
static const ptx_place *place_of(mapping *m, const ptx_location *location, copy in, int depth) {
    const ptx_location *call = location->inlined_at;
    while (call && !ptx_has_line(call)) call = call->inlined_at;
    if (call && depth < PTX_MAX_INLINING && !in.caller) {
        const char *label = ptx_inlined_label(location);
        const char *name = label ? gh_map_get(&m->source->inlined_names, label, strlen(label)) : NULL;
        // Triton gives whatever it inlines the kernel's name.
        if (name && m->map->function->is_kernel && !strcmp(name, m->map->function->name)) name = NULL;
        in = (copy){name, place_of(m, call, in, depth + 1), NULL, call->column};
    }
    return place_in(m->map, in, location->file, location->line);
}

static void mark_targets(ptx_function_map *map) {
    const ptx_function *function = map->function;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_label *table = ptx_branch_table(&function->instructions[i]);
        uint32_t position;
        if (ptx_branches_to(&function->instructions[i], &position)) map->origins[position].is_target = true;
        for (size_t k = 0; table && k < table->target_count; k++)
            map->origins[table->targets[k].label->position].is_target = true;
    }
}

static void find_origin(mapping *m, size_t at) {
    const ptx_instruction *instruction = &m->map->function->instructions[at];
    const ptx_location *location = instruction->location;
    ptx_origin *origin = &m->map->origins[at], before = at ? origin[-1] : (ptx_origin){.is_prologue = true};
    if (!m->source->module->file_count) {
        origin->place = place_in(m->map, m->copies[at], &m->source->itself, instruction->line);
        return;
    }
    bool has_line = location && ptx_has_line(location), is_repeated = at && location == instruction[-1].location;
    bool is_known = is_repeated && m->copies[at].entry == m->copies[at - 1].entry;
    origin->place = has_line && !is_known ? place_of(m, location, m->copies[at], 0) : before.place;
    // Where branches join, the moves that merge their values have no `.loc`, and so seem to be part of the last arm.
    // Nor has the test of a `for`, which in a debug build is the only choice that can follow.
    bool is_test = m->source->module->is_debug && instruction->guard;
    origin->is_borrowed = !has_line || (is_repeated && !is_test && (origin->is_target || before.is_borrowed));
    origin->is_prologue = before.is_prologue && has_line && !location->column && (!at || origin->place == before.place);
    // Some compilers do not say where they inlined a library's code.
    if (!ptx_user_place(origin->place) && ptx_user_place(before.place)) {
        origin->place = ptx_user_place(before.place);
        origin->is_borrowed = true;
    }
}

const ptx_function_map *ptx_map_function(ptx_source_map *source, const ptx_function *function) {
    if (source->functions[function->index]) return source->functions[function->index];
    size_t count = function->instruction_count;
    ptx_function_map *map = source->functions[function->index] = GH_NEW(ptx_function_map);
    map->function = function;
    map->origins = gh_alloc(count + 1, sizeof *map->origins);
    for (size_t i = 0; i < function->label_count; i++) {
        const ptx_label *label = function->labels[i];
        gh_map_set(&map->labels, label->name, strlen(label->name), (void *)label);
    }
    mark_targets(map);

    mapping m = {source, map, gh_alloc(count, sizeof *m.copies)};
    copy whole = {function->name, .entry = gh_map_get(&source->subprograms, function->name, strlen(function->name))};
    for (size_t at = 0; at < count; at++) m.copies[at] = whole;
    if (whole.entry) find_copies(&m, whole.entry, whole, 0);
    for (size_t at = 0; at < count; at++) find_origin(&m, at);
    map->origins[count] = (ptx_origin){count ? map->origins[count - 1].place : NULL, .is_borrowed = true};
    free(m.copies);
    return map;
}
