#include "runtime/ptx/variables.h"

#include "runtime/ptx/demangle.h"

enum { MAX_SCOPES = 64 };

bool ptx_find_register(const ptx_function *function, const char *name, uint32_t *out) {
    for (*out = 0; *out < function->register_count; ++*out) {
        if (!strcmp(function->registers[*out].name, name)) return true;
    }
    return false;
}

static const char *name_of(const dwarf_entry *entry) {
    return dwarf_string(dwarf_origin(entry, DW_AT_name), DW_AT_name);
}

static bool is_variable(const dwarf_entry *entry) {
    return dwarf_tag(entry) == DW_TAG_variable || dwarf_tag(entry) == DW_TAG_formal_parameter;
}

static bool has_location(const dwarf_entry *entry) {
    dwarf_locations all = {0};
    dwarf_locate(entry, &all);
    bool has_one = all.count;
    GH_VEC_FREE(&all);
    return has_one;
}

typedef struct listing {
    const ptx_function_map *map;
    const ptx_place *place;
    uint32_t position;
    bool only_located;
    ptx_source_variables *out;
} listing;

// DWARF gives a variable the whole of its block, and C only what follows the declaration.
static void add_variable(const listing *l, const dwarf_entry *entry) {
    const char *name = name_of(entry);
    uint64_t line = 0;
    if (dwarf_tag(entry) == DW_TAG_variable) dwarf_number(dwarf_origin(entry, DW_AT_decl_line), DW_AT_decl_line, &line);
    if (!name || line > l->place->line || (l->only_located && !has_location(entry))) return;
    GH_EACH (known, l->out) {
        if (!strcmp(known->name, name)) return;
    }
    GH_PUSH(l->out, (ptx_source_variable){name, entry});
}

static void list_scope(const listing *l, const dwarf_entry *scope, int depth) {
    for (const dwarf_entry *entry = dwarf_first_child(scope); entry; entry = dwarf_next_sibling(entry)) {
        uint32_t begin = 0, end = UINT32_MAX;
        if (dwarf_tag(entry) != DW_TAG_lexical_block || depth == MAX_SCOPES) continue;
        ptx_range_of(l->map, entry, &begin, &end);
        if (begin <= l->position && l->position < end) list_scope(l, entry, depth + 1);
    }
    for (const dwarf_entry *entry = dwarf_first_child(scope); entry; entry = dwarf_next_sibling(entry)) {
        if (is_variable(entry)) add_variable(l, entry);
    }
}

void ptx_list_variables(const ptx_function_map *map, const ptx_place *place, uint32_t position,
                        ptx_source_variables *out) {
    if (!place->entry) return;
    listing l = {map, place, position, false, out};
    list_scope(&l, place->entry, 0);
    // The copies of an inlined function have its shared variables and constants in common.
    const dwarf_entry *original = dwarf_reference(place->entry, DW_AT_abstract_origin);
    l.only_located = true;
    if (original) list_scope(&l, original, 0);
}

typedef struct search {
    const char *name, *function;
    const dwarf_entry *nearest, *other; // among those that the function sees by that name, and among the rest
    size_t nearest_length, other_count;
} search;

// NVIDIA's compilers describe no namespaces, and give a variable in one its mangled name.
static void consider(search *s, const dwarf_entry *entry) {
    const char *symbol = dwarf_string(entry, DW_AT_MIPS_linkage_name);
    if (!symbol) symbol = dwarf_string(entry, DW_AT_linkage_name);
    if (!symbol || !gh_starts_with(symbol, "_ZN")) symbol = name_of(entry);
    if (!symbol || gh_starts_with(symbol, "_ZZ") || !has_location(entry)) return;
    char *full = gh_demangle(symbol);
    bool is_absolute = gh_starts_with(s->name, "::");
    const char *name = s->name + (is_absolute ? 2 : 0);
    size_t length = strlen(full) - GH_MIN(strlen(full), strlen(name)); // of the namespaces that were left out
    bool matches = !strcmp(full + length, name) && (!length || (!is_absolute && full[length - 1] == ':'));
    if (matches && strncmp(s->function, full, length) != 0) {
        s->other = entry;
        s->other_count++;
    } else if (matches && (!s->nearest || length > s->nearest_length)) {
        s->nearest = entry;
        s->nearest_length = length;
    }
    free(full);
}

static void search_within(search *s, const dwarf_entry *scope, int depth) {
    for (const dwarf_entry *entry = dwarf_first_child(scope); entry; entry = dwarf_next_sibling(entry)) {
        if (is_variable(entry)) consider(s, entry);
        if (dwarf_tag(entry) == DW_TAG_namespace && depth < MAX_SCOPES) search_within(s, entry, depth + 1);
    }
}

const dwarf_entry *ptx_find_global(const dwarf *debug, const ptx_place *place, const char *name) {
    char *function = gh_demangle_name(place->function ? place->function : "");
    search s = {.name = name, .function = function};
    const dwarf_entry *entry;
    for (size_t i = 0; (entry = dwarf_entry_at(debug, i)); i++) {
        if (dwarf_tag(entry) == DW_TAG_compile_unit) search_within(&s, entry, 0);
    }
    free(function);
    return s.nearest ? s.nearest : s.other_count == 1 ? s.other : NULL;
}

static bool is_same_location(const dwarf_location *a, const dwarf_location *b) {
    return a->kind == b->kind && a->offset == b->offset && !strcmp(a->register_name, b->register_name) &&
           !strcmp(a->symbol ? a->symbol : "", b->symbol ? b->symbol : "");
}

static bool jumps_to(const ptx_instruction *instruction, uint32_t position) {
    const ptx_label *table = ptx_branch_table(instruction);
    for (size_t i = 0; table && i < table->target_count; i++) {
        if (table->targets[i].label->position == position) return true;
    }
    uint32_t target;
    return ptx_branches_to(instruction, &target) && target == position;
}

static bool is_or_holds(const ptx_operand *operand, uint32_t reg) {
    bool is_group = operand->kind == PTX_OPERAND_VECTOR || operand->kind == PTX_OPERAND_PAIR;
    for (uint32_t i = 0; is_group && i < operand->count; i++) {
        if (is_or_holds(&operand->items[i], reg)) return true;
    }
    return operand->kind == PTX_OPERAND_REGISTER && operand->reg == reg;
}

// Where the variable comes to be in this location; false if it never does. Its first register is often said to hold it
// from the start of the function, though a parameter's may be that of a later assignment.
static bool find_beginning(const ptx_function_map *map, const dwarf_location *location, uint32_t *out) {
    const ptx_function *function = map->function;
    const ptx_label *label = ptx_find_label(map, location->begin);
    uint32_t reg;
    *out = label ? label->position : 0;
    if (location->begin && !label) return false;
    if (*out || location->kind != DWARF_IN_REGISTER) return true;
    if (!ptx_find_register(function, location->register_name, &reg)) return false;
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        const ptx_instruction *text = &function->instructions[at];
        if (!text->operand_count || !is_or_holds(text->operands, reg)) continue;
        *out = at + 1;
        return true;
    }
    return false;
}

// A list of locations goes by the order of the text, which is wrong for an `else` or the code after a loop: it names
// the register that the other arm wrote. But each range begins where the variable gets a value. So this walks back
// along the paths that lead to the instruction. Gives NULL unless they all meet the same location.
static const dwarf_location *latest_assignment(const ptx_function_map *map, const dwarf_locations *all,
                                               uint32_t position) {
    const ptx_function *function = map->function;
    const dwarf_location **begins = gh_alloc(function->instruction_count + 1, sizeof *begins), *found = NULL;
    GH_EACH (location, all) {
        uint32_t at;
        if (find_beginning(map, location, &at)) begins[at] = location;
    }
    bool *is_seen = gh_alloc(function->instruction_count + 1, sizeof *is_seen);
    GH_VEC(uint32_t) work = {0};
    bool agree = true;
    for (GH_PUSH(&work, position); work.count;) {
        uint32_t at = work.items[--work.count];
        if (is_seen[at]) continue;
        is_seen[at] = true;
        if (begins[at]) {
            agree &= !found || is_same_location(found, begins[at]);
            found = begins[at];
            continue;
        }
        agree &= at > 0;
        const ptx_instruction *before = at ? &function->instructions[at - 1] : NULL;
        if (before && (before->guard || !ptx_leaves(before))) GH_PUSH(&work, at - 1);
        for (uint32_t from = 0; map->origins[at].is_target && from < function->instruction_count; from++) {
            if (jumps_to(&function->instructions[from], at)) GH_PUSH(&work, from);
        }
    }
    GH_VEC_FREE(&work);
    free(is_seen);
    free((void *)begins);
    return agree ? found : NULL;
}

// A parameter is said to be where it was passed, but the code uses the register that it was first loaded into.
static void follow_parameter(const ptx_function_map *map, uint32_t position, dwarf_location *location) {
    const ptx_function *function = map->function;
    for (uint32_t at = 0; at < position && map->origins[at].is_prologue; at++) {
        const ptx_instruction *text = &function->instructions[at];
        if (strcmp(text->spelling->opcode, "ld") || text->operand_count != 2) continue;
        const ptx_operand *to = text->operands, *from = to + 1;
        if (to->kind != PTX_OPERAND_REGISTER || from->kind != PTX_OPERAND_ADDRESS || from->count != 1) continue;
        const ptx_variable *loaded = from->items->kind == PTX_OPERAND_VARIABLE ? from->items->variable : NULL;
        const char *name = function->registers[to->reg].name;
        if (!loaded || loaded->role != PTX_PARAMETER || loaded->is_array || strcmp(loaded->name, location->symbol) ||
            strlen(name) >= sizeof location->register_name)
            continue;
        *location = (dwarf_location){.kind = DWARF_IN_REGISTER};
        memcpy(location->register_name, name, strlen(name));
        return;
    }
}

dwarf_location ptx_locate_variable(const ptx_function_map *map, const dwarf_entry *variable, uint32_t position) {
    dwarf_locations all = {0};
    dwarf_locate(variable, &all);
    if (!all.count) dwarf_locate(dwarf_origin(variable, DW_AT_const_value), &all);
    bool may_move = all.count && (all.items[0].begin || all.items[0].kind == DWARF_IN_REGISTER);
    const dwarf_location *found = may_move ? latest_assignment(map, &all, position) : all.items;
    dwarf_location location = found ? *found : (dwarf_location){0};
    GH_VEC_FREE(&all);
    if (location.kind == DWARF_AT_SYMBOL && !location.offset) follow_parameter(map, position, &location);
    return location;
}

void ptx_mark_registers(const ptx_function_map *map, const dwarf_entry *variable, bool *out) {
    dwarf_locations all = {0};
    dwarf_locate(variable, &all);
    GH_EACH (location, &all) {
        uint32_t reg;
        if (location->kind == DWARF_AT_SYMBOL && !location->offset)
            follow_parameter(map, (uint32_t)map->function->instruction_count, location);
        if (location->kind == DWARF_IN_REGISTER && ptx_find_register(map->function, location->register_name, &reg))
            out[reg] = true;
    }
    GH_VEC_FREE(&all);
}
