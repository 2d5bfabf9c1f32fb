// Names and their scopes. The members of a range such as %r<100> come into being when they are first mentioned.
#include "runtime/ptx/parser.h"

enum { MAX_RANGE_DIGITS = 10 };

ptx_symbol *ptx_symbol_for(ptx_parser *p, const ptx_token *name) {
    ptx_symbol *symbol = gh_map_get(p->symbols, name->start, name->length);
    if (symbol) return symbol;
    symbol = GH_ARENA_NEW(p->arena, ptx_symbol);
    symbol->name = gh_arena_string(p->arena, name->start, name->length);
    gh_map_set(p->symbols, name->start, name->length, symbol);
    return symbol;
}

static ptx_binding **innermost(ptx_symbol *symbol, binding_kind kind) {
    return kind == BOUND_RANGE ? &symbol->range : &symbol->plain;
}

static ptx_binding *bind_at(ptx_parser *p, ptx_symbol *symbol, binding_kind kind, uint32_t depth, uint32_t line) {
    ptx_binding *binding = GH_ARENA_NEW(p->arena, ptx_binding);
    *binding = (ptx_binding){.kind = kind, .depth = depth, .line = line, .symbol = symbol, .reg = UNNUMBERED};
    binding->shadowed = *innermost(symbol, kind);
    binding->next_in_scope = p->scopes[depth].bindings;
    return *innermost(symbol, kind) = p->scopes[depth].bindings = binding;
}

ptx_binding *ptx_bind(ptx_parser *p, const ptx_token *name, binding_kind kind) {
    ptx_symbol *symbol = ptx_symbol_for(p, name);
    const ptx_binding *earlier = *innermost(symbol, kind);
    if (earlier && earlier->depth == p->depth)
        ptx_fail(p, name, "\"%.*s\" is already declared, on line %u", PTX_SHOW(*name), earlier->line);
    p->scopes[p->depth].serial = ++p->scope_serials;
    if (kind == BOUND_RANGE) p->scopes[p->depth].range_depth = p->depth;
    return bind_at(p, symbol, kind, p->depth, name->line);
}

ptx_binding *ptx_bind_function(ptx_parser *p, const ptx_token *name) {
    ptx_symbol *symbol = ptx_symbol_for(p, name);
    ptx_binding *parameter = symbol->plain && symbol->plain->depth ? symbol->plain : NULL;
    ptx_binding *earlier = parameter ? parameter->shadowed : symbol->plain;
    if (earlier && earlier->kind == BOUND_FUNCTION) return earlier;
    if (earlier) ptx_fail(p, name, "\"%.*s\" is already declared, on line %u", PTX_SHOW(*name), earlier->line);
    ptx_binding *binding = bind_at(p, symbol, BOUND_FUNCTION, 0, name->line);
    binding->function = NULL;
    if (parameter) { // of the same name, which hides the function until its body ends
        binding->shadowed = NULL;
        parameter->shadowed = binding;
        symbol->plain = parameter;
    }
    return binding;
}

ptx_variable *ptx_add_variable(ptx_parser *p, const ptx_variable *pattern, const char *name) {
    ptx_variable *variable = GH_ARENA_NEW(p->arena, ptx_variable);
    *variable = *pattern;
    variable->name = name;
    variable->declared_at = p->taken_end;
    variable->index = (uint32_t)GH_PUSH(&p->variables, variable);
    if (variable->owner) GH_PUSH(&p->locals, variable);
    return variable;
}

// The innermost range that has `name` as a member.
static const ptx_binding *find_range(const ptx_parser *p, const ptx_token *name) {
    const ptx_binding *best = NULL;
    uint64_t index = 0, weight = 1;
    for (uint32_t digits = 1; digits < name->length && digits <= MAX_RANGE_DIGITS; digits++, weight *= 10) {
        char digit = name->start[name->length - digits];
        if (!ptx_is_digit(digit)) break;
        index += weight * (uint64_t)(digit - '0');
        if (digit == '0' && digits > 1) continue;
        const ptx_symbol *prefix = gh_map_get(p->symbols, name->start, name->length - digits);
        const ptx_binding *range = prefix ? prefix->range : NULL;
        while (range && index >= range->range_size) range = range->shadowed;
        if (range && (!best || range->depth >= best->depth)) best = range;
    }
    return best;
}

ptx_binding *ptx_look_up(ptx_parser *p, const ptx_token *name) {
    ptx_symbol *symbol = ptx_symbol_for(p, name);
    ptx_binding *plain = symbol->plain;
    if (plain && plain->depth >= p->scopes[p->depth].range_depth) return plain;
    const ptx_binding *range = find_range(p, name);
    if (!range || (plain && plain->depth >= range->depth)) return plain;

    bool is_register = range->pattern->space == PTX_REG;
    ptx_binding *member = bind_at(p, symbol, is_register ? BOUND_REGISTER : BOUND_VARIABLE, range->depth, range->line);
    member->pattern = range->pattern;
    if (!is_register) member->variable = ptx_add_variable(p, range->pattern, symbol->name);
    return member;
}

uint32_t ptx_register_number(ptx_parser *p, ptx_binding *binding) {
    if (binding->reg != UNNUMBERED) return binding->reg;
    binding->reg = (uint32_t)p->registers.count;
    const char *components = binding->pattern->vector > 1 ? "xyzw" : "";
    for (uint32_t i = 0; i < binding->pattern->vector; i++)
        GH_PUSH(&p->registers, (ptx_register){binding->symbol->name, binding->pattern->type, components[i % 4]});
    return binding->reg;
}

void ptx_refer_to_label(ptx_parser *p, ptx_operand *operand, const ptx_token *name, ptx_label_kind kind) {
    GH_PUSH(&p->jumps, (ptx_jump){operand, ptx_symbol_for(p, name), *name, kind});
}

// Returns false if the label may yet be defined in an outer scope.
static bool resolve_jump(ptx_parser *p, const ptx_jump *jump) {
    const ptx_binding *binding = jump->symbol->plain;
    if (!binding || binding->depth != p->depth) {
        if (p->depth == 1) ptx_fail(p, &jump->token, "there is no label \"%s\" in scope", jump->symbol->name);
        return p->depth == 1;
    }
    if (binding->kind == BOUND_LABEL && binding->label->kind == jump->kind)
        *jump->operand = (ptx_operand){.kind = PTX_OPERAND_LABEL, .label = binding->label};
    else
        ptx_fail(p, &jump->token, "\"%s\" is not %s", jump->symbol->name,
                 jump->kind == PTX_CODE_LABEL ? "the label of an instruction" : "a list of branch targets");
    return true;
}

void ptx_open_scope(ptx_parser *p) {
    p->scopes[p->depth + 1] = (ptx_scope){.first_jump = p->jumps.count, .range_depth = p->scopes[p->depth].range_depth};
    p->scopes[++p->depth].serial = ++p->scope_serials;
}

void ptx_close_scope(ptx_parser *p) {
    const ptx_scope *scope = &p->scopes[p->depth];
    size_t waiting = scope->first_jump;
    for (size_t i = scope->first_jump; i < p->jumps.count; i++)
        if (!resolve_jump(p, &p->jumps.items[i])) p->jumps.items[waiting++] = p->jumps.items[i];
    p->jumps.count = waiting;
    for (const ptx_binding *binding = scope->bindings; binding; binding = binding->next_in_scope)
        *innermost(binding->symbol, binding->kind) = binding->shadowed;
    p->depth--;
}
