// Declarations of registers, variables and parameters.
#include "runtime/ptx/parser.h"

bool ptx_at_declaration(ptx_parser *p) { return ptx_space_named(ptx_dotted_word(p)) != PTX_GENERIC; }

// attributes = "(" attribute ("," attribute)* ")"
// attribute = ".managed" | ".unified" "(" integer "," integer ")"
bool ptx_parse_attributes(ptx_parser *p) {
    bool managed = false;
    ptx_expect(p, '(');
    do {
        if (ptx_accept_word(p, ".managed")) {
            managed = true;
            continue;
        }
        if (!ptx_accept_word(p, ".unified")) ptx_fail_expecting(p, ".managed or .unified");
        ptx_expect(p, '(');
        ptx_parse_integer(p);
        ptx_expect(p, ',');
        ptx_parse_integer(p);
        ptx_expect(p, ')');
    } while (ptx_accept(p, ','));
    ptx_expect(p, ')');
    return managed;
}

static uint32_t parse_alignment(ptx_parser *p) {
    ptx_token place = p->token;
    uint32_t align = ptx_expect_u32(p, "an alignment");
    if (align && !(align & (align - 1))) return align;
    ptx_fail(p, &place, "an alignment must be a power of two");
    return 1;
}

static void parse_qualifier(ptx_parser *p, ptx_variable *pattern) {
    const char *word = ptx_dotted_word(p);
    ptx_type type = ptx_type_named(word);
    ptx_space space = ptx_space_named(word);
    if (type && !pattern->type) {
        pattern->type = type;
        ptx_advance(p);
    } else if (space && pattern->is_pointer) {
        pattern->pointee_space = space;
        ptx_advance(p);
    } else if (word[0] == 'v' && word[1] && strchr("248", word[1]) && !word[2]) {
        pattern->vector = (uint32_t)(word[1] - '0');
        ptx_advance(p);
    } else if (ptx_accept_word(p, ".align")) {
        *(pattern->is_pointer ? &pattern->pointee_align : &pattern->align) = parse_alignment(p);
    } else if (ptx_accept_word(p, ".attribute")) {
        pattern->is_managed |= ptx_parse_attributes(p);
    } else if (ptx_accept_word(p, ".ptr")) {
        pattern->is_pointer = true;
    } else {
        ptx_fail_expecting(p, pattern->type ? "a name" : "a type");
    }
}

// pattern = space (type | vector | ".align" integer | ".attribute" attributes | ".ptr" space?)+
static ptx_variable parse_pattern(ptx_parser *p) {
    ptx_variable pattern = {.space = ptx_space_named(ptx_dotted_word(p)), .line = p->token.line, .vector = 1};
    ptx_advance(p);
    while (p->token.kind == TOKEN_DOTTED) parse_qualifier(p, &pattern);
    if (pattern.type == PTX_PRED && pattern.space != PTX_REG) ptx_fail(p, &p->token, "only a register can be a .pred");
    if (!pattern.type) {
        ptx_fail_expecting(p, "a type");
        pattern.type = PTX_B8;
    }
    pattern.size = (uint64_t)ptx_type_size(pattern.type) * pattern.vector;
    if (!pattern.align) pattern.align = (uint32_t)pattern.size;
    return pattern;
}

// dimensions = ("[" integer? "]")? ("[" integer "]")*
static ptx_shape parse_dimensions(ptx_parser *p, ptx_variable *variable) {
    ptx_shape shape = {0};
    uint64_t size = variable->size;
    while (p->token.kind == '[') {
        ptx_token open = ptx_advance(p);
        uint64_t extent = p->token.kind == ']' ? 0 : ptx_parse_integer(p);
        ptx_expect(p, ']');
        if (variable->space == PTX_REG) ptx_fail(p, &open, "a register cannot be an array");
        if (!extent && shape.rank) ptx_fail(p, &open, "only the first dimension may be empty");
        if (shape.rank == PTX_MAX_DIMENSIONS)
            ptx_fail(p, &open, "an array has at most %d dimensions", PTX_MAX_DIMENSIONS);
        if (extent > PTX_MAX_VARIABLE_BYTES / size) ptx_fail(p, &open, "this array is larger than the limit of 1 TiB");
        if (p->failure) break;
        size *= GH_MAX(extent, 1u);
        shape.extents[shape.rank++] = extent;
    }
    variable->is_array = shape.rank > 0;
    variable->size = variable->is_array && !shape.extents[0] ? 0 : size;
    if (variable->vector > 1) shape.extents[shape.rank++] = variable->vector;
    return shape;
}

static const ptx_variable *keep_pattern(ptx_parser *p, const ptx_variable *pattern) {
    return gh_arena_copy(p->arena, pattern, sizeof *pattern);
}

// An .extern declaration may come before or after another of the same variable.
static ptx_variable *declare_variable(ptx_parser *p, const ptx_token *name, const ptx_variable *pattern) {
    const ptx_binding *earlier = ptx_symbol_for(p, name)->plain;
    if (earlier && earlier->depth == p->depth && earlier->kind == BOUND_VARIABLE) {
        ptx_variable *variable = earlier->variable;
        if (pattern->linkage == PTX_EXTERN) return variable;
        if (variable->linkage == PTX_EXTERN) {
            uint32_t index = variable->index;
            *variable = *pattern;
            variable->index = index;
            variable->name = earlier->symbol->name;
            return variable;
        }
    }
    ptx_binding *binding = ptx_bind(p, name, BOUND_VARIABLE);
    return binding->variable = ptx_add_variable(p, pattern, binding->symbol->name);
}

// declarator = name "<" integer ">" | name dimensions ("=" initialiser)?
static void parse_declarator(ptx_parser *p, ptx_variable pattern) {
    ptx_token name = ptx_expect_token(p, TOKEN_NAME, "a name");
    if (ptx_accept(p, '<')) {
        ptx_binding *range = ptx_bind(p, &name, BOUND_RANGE);
        range->pattern = keep_pattern(p, &pattern);
        range->range_size = ptx_expect_u32(p, "a count");
        ptx_expect(p, '>');
        return;
    }
    ptx_shape shape = parse_dimensions(p, &pattern);
    bool may_initialise = (pattern.space == PTX_GLOBAL || pattern.space == PTX_CONST) && pattern.linkage != PTX_EXTERN;
    if (p->token.kind == '=' && !may_initialise)
        ptx_fail(p, &p->token, "only the definition of a .global or .const variable takes an initialiser");
    if (pattern.space == PTX_REG) {
        ptx_bind(p, &name, BOUND_REGISTER)->pattern = keep_pattern(p, &pattern);
        return;
    }
    ptx_variable *variable = declare_variable(p, &name, &pattern);
    if (ptx_accept(p, '=')) ptx_parse_initialiser(p, variable, &shape);
}

// declaration = pattern declarator ("," declarator)* ";"
void ptx_parse_declaration(ptx_parser *p, ptx_linkage linkage) {
    ptx_token start = p->token;
    ptx_variable pattern = parse_pattern(p);
    pattern.linkage = linkage;
    pattern.owner = p->function;
    if (!p->function && (pattern.space == PTX_REG || pattern.space == PTX_PARAM))
        ptx_fail(p, &start, "a .%s declaration belongs inside a function", ptx_space_name(pattern.space));
    do parse_declarator(p, pattern);
    while (ptx_accept(p, ','));
    ptx_expect(p, ';');
}

// parameter = pattern name dimensions
ptx_variable *ptx_parse_parameter(ptx_parser *p) {
    ptx_space space = ptx_space_named(ptx_dotted_word(p));
    if (space != PTX_PARAM && space != PTX_REG) ptx_fail_expecting(p, ".param or .reg");
    ptx_variable pattern = parse_pattern(p);
    ptx_token name = ptx_expect_token(p, TOKEN_NAME, "the parameter's name");
    parse_dimensions(p, &pattern);
    ptx_variable *variable = ptx_add_variable(p, &pattern, ptx_symbol_for(p, &name)->name);
    if (ptx_token_is(&name, "_")) return variable;

    ptx_binding *binding = ptx_bind(p, &name, space == PTX_REG ? BOUND_REGISTER : BOUND_VARIABLE);
    binding->pattern = variable;
    if (space != PTX_REG)
        binding->variable = variable;
    else if (!p->function)
        variable->reg = ptx_register_number(p, binding);
    return variable;
}
