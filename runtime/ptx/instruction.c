// Instructions and their operands.
#include "runtime/ptx/parser.h"

typedef ptx_operand operand_rule(ptx_parser *p);

static const ptx_operand placeholder = {.kind = PTX_OPERAND_SINK};

static const ptx_spelling *add_spelling(ptx_parser *p, const gh_text *text, uint32_t modifier_count) {
    char *words = gh_arena_string(p->arena, text->data, text->length);
    const char **modifiers = gh_arena_alloc(p->arena, modifier_count * sizeof(const char *));
    ptx_spelling *spelling = GH_ARENA_NEW(p->arena, ptx_spelling);
    *spelling = (ptx_spelling){.text = gh_arena_string(p->arena, text->data, text->length),
                               .opcode = strsep(&words, "."),
                               .modifiers = modifiers,
                               .modifier_count = modifier_count,
                               .index = (uint32_t)p->module->spelling_count++};
    for (uint32_t i = 0; i < modifier_count; i++) modifiers[i] = strsep(&words, ".");
    gh_map_set(&p->spellings, text->data, text->length, spelling);
    return spelling;
}

// The spelling that `p->word` holds.
static const ptx_spelling *find_spelling(ptx_parser *p, uint32_t modifier_count) {
    const ptx_spelling *known = gh_map_get(&p->spellings, p->word.data, p->word.length);
    return known ? known : add_spelling(p, &p->word, modifier_count);
}

// spelling = name dotted*
static const ptx_spelling *parse_spelling(ptx_parser *p) {
    ptx_token opcode = ptx_expect_token(p, TOKEN_NAME, "an instruction");
    if (*opcode.start == '%') ptx_fail(p, &opcode, "expected an instruction, found \"%.*s\"", PTX_SHOW(opcode));
    p->word.length = 0;
    gh_text_add_bytes(&p->word, opcode.start, opcode.length);
    uint32_t count = 0;
    for (; p->token.kind == TOKEN_DOTTED; count++) {
        if (count == PTX_MAX_MODIFIERS) ptx_fail(p, &p->token, "more than %d modifiers", PTX_MAX_MODIFIERS);
        ptx_token modifier = ptx_advance(p);
        gh_text_add_bytes(&p->word, modifier.start, modifier.length);
    }
    return find_spelling(p, count);
}

// Moves the operands from `first` on out of the scratch space, as the items of a new one.
static ptx_operand gather(ptx_parser *p, ptx_operand_kind kind, size_t first) {
    ptx_operand group = {.kind = kind, .count = (uint32_t)(p->operands.count - first)};
    if (group.count) group.items = gh_arena_copy(p->arena, p->operands.items + first, group.count * sizeof group);
    p->operands.count = first;
    return group;
}

static void push(ptx_parser *p, ptx_operand operand) { GH_PUSH(&p->operands, operand); }

// component = ".x" | ".y" | ".z" | ".w" | ".r" | ".g" | ".b" | ".a"
static uint32_t parse_component(ptx_parser *p, uint32_t width) {
    static const char letters[] = "xyzwrgba";
    const char *letter = p->token.length == 2 ? strchr(letters, p->token.start[1]) : NULL;
    uint32_t index = letter ? (uint32_t)(letter - letters) % 4 : width;
    if (index >= width) ptx_fail_expecting(p, "a component of the vector");
    ptx_advance(p);
    return index;
}

static bool is_one_of(const ptx_token *name, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ptx_token_is(name, words[i])) return true;
    return false;
}

static bool is_special_vector(const ptx_token *name) {
    static const char *const names[] = {"%tid",       "%ntid",       "%ctaid",         "%nctaid",
                                        "%clusterid", "%nclusterid", "%cluster_ctaid", "%cluster_nctaid"};
    return is_one_of(name, names, GH_COUNT(names));
}

static bool is_special_scalar(const ptx_token *name) {
    static const char *const names[] = {"%laneid",
                                        "%warpid",
                                        "%nwarpid",
                                        "%smid",
                                        "%nsmid",
                                        "%gridid",
                                        "%lanemask_eq",
                                        "%lanemask_le",
                                        "%lanemask_lt",
                                        "%lanemask_ge",
                                        "%lanemask_gt",
                                        "%clock",
                                        "%clock_hi",
                                        "%clock64",
                                        "%globaltimer",
                                        "%globaltimer_lo",
                                        "%globaltimer_hi",
                                        "%total_smem_size",
                                        "%aggr_smem_size",
                                        "%dynamic_smem_size",
                                        "%is_explicit_cluster",
                                        "%cluster_ctarank",
                                        "%cluster_nctarank",
                                        "%current_graph_exec"};
    static const char *const families[] = {"%envreg", "%pm", "%reserved_smem_offset"};
    for (size_t i = 0; i < GH_COUNT(families); i++)
        if (!strncmp(name->start, families[i], strlen(families[i]))) return true;
    return is_one_of(name, names, GH_COUNT(names));
}

// The fourth component of a special vector is always zero.
static ptx_operand special_component(ptx_parser *p, const ptx_token *name, uint32_t index) {
    if (index >= 3) return (ptx_operand){.kind = PTX_OPERAND_INTEGER};
    char *text = gh_arena_alloc(p->arena, name->length + sizeof ".x");
    memcpy(text, name->start, name->length);
    text[name->length] = '.';
    text[name->length + 1] = "xyz"[index];
    return (ptx_operand){.kind = PTX_OPERAND_SPECIAL, .special = text};
}

static ptx_operand parse_special(ptx_parser *p, const ptx_token *name) {
    if (is_special_vector(name)) {
        if (p->token.kind == TOKEN_DOTTED) return special_component(p, name, parse_component(p, 4));
        size_t first = p->operands.count;
        for (uint32_t i = 0; i < 4; i++) push(p, special_component(p, name, i));
        return gather(p, PTX_OPERAND_VECTOR, first);
    }
    if (!is_special_scalar(name)) ptx_fail(p, name, "\"%.*s\" is not declared", PTX_SHOW(*name));
    return (ptx_operand){.kind = PTX_OPERAND_SPECIAL, .special = ptx_symbol_for(p, name)->name};
}

// selector = (".b" | ".h") digit+
static void parse_selector(ptx_parser *p, ptx_operand *operand) {
    const char *word = ptx_dotted_word(p);
    size_t digits = strspn(word + 1, "01234567");
    if (p->is_video && (word[0] == 'b' || word[0] == 'h') && digits >= 1 && digits <= 4 && !word[digits + 1])
        memcpy(operand->selector, word, digits + 1);
    else
        ptx_fail_expecting(p, "\",\" or \";\"");
    ptx_advance(p);
}

static ptx_operand parse_register(ptx_parser *p, ptx_binding *binding) {
    ptx_operand operand = {.kind = PTX_OPERAND_REGISTER, .reg = ptx_register_number(p, binding)};
    uint32_t width = binding->pattern->vector;
    if (p->token.kind == TOKEN_DOTTED) {
        if (width > 1)
            operand.reg += parse_component(p, width);
        else
            parse_selector(p, &operand);
    } else if (width > 1) {
        size_t first = p->operands.count;
        for (uint32_t i = 0; i < width; i++, operand.reg++) push(p, operand);
        return gather(p, PTX_OPERAND_VECTOR, first);
    }
    return operand;
}

static ptx_operand parse_named(ptx_parser *p) {
    ptx_token name = ptx_advance(p);
    if (ptx_token_is(&name, "_")) return (ptx_operand){.kind = PTX_OPERAND_SINK};
    ptx_binding *binding = ptx_look_up(p, &name);
    if (!binding) return parse_special(p, &name);
    switch (binding->kind) {
    case BOUND_REGISTER: return parse_register(p, binding);
    case BOUND_FUNCTION: return (ptx_operand){.kind = PTX_OPERAND_FUNCTION, .function = binding->function};
    case BOUND_LABEL: return (ptx_operand){.kind = PTX_OPERAND_LABEL, .label = binding->label};
    default: return (ptx_operand){.kind = PTX_OPERAND_VARIABLE, .variable = binding->variable};
    }
}

static bool is_name(ptx_token token) { return token.kind == TOKEN_NAME && !ptx_token_is(&token, "WARP_SZ"); }

// value = name | ("!" | "-") register | constant
static ptx_operand parse_value(ptx_parser *p) {
    if (is_name(p->token)) return parse_named(p);
    if ((p->token.kind != '!' && p->token.kind != '-') || !is_name(ptx_peek(p))) return ptx_parse_constant(p);
    ptx_token sign = ptx_advance(p);
    ptx_operand operand = parse_named(p);
    operand.negated = true;
    if (sign.kind == '-' && !p->is_video)
        ptx_fail(p, &sign, "this instruction cannot negate a register");
    else if (operand.kind != PTX_OPERAND_REGISTER)
        ptx_fail(p, &sign, "only a register can be negated");
    else if ((sign.kind == '!') != (p->registers.items[operand.reg].type == PTX_PRED))
        ptx_fail(p, &sign, "\"!\" negates a predicate, and \"-\" any other register");
    return operand;
}

static ptx_operand parse_scalar(ptx_parser *p) {
    ptx_token start = p->token;
    ptx_operand operand = parse_value(p);
    if (operand.kind == PTX_OPERAND_VECTOR) ptx_fail(p, &start, "a vector cannot stand here");
    return operand;
}

// group = open (item ("," item)*)? close
static ptx_operand parse_group(ptx_parser *p, ptx_operand_kind kind, operand_rule *item, char close) {
    size_t first = p->operands.count;
    ptx_advance(p);
    if (kind != PTX_OPERAND_LIST || p->token.kind != close) {
        do push(p, item(p));
        while (ptx_accept(p, ','));
    }
    ptx_expect(p, close);
    return gather(p, kind, first);
}

// term = "{" value ("," value)* "}" | value
static ptx_operand parse_term(ptx_parser *p) {
    return p->token.kind == '{' ? parse_group(p, PTX_OPERAND_VECTOR, parse_scalar, '}') : parse_value(p);
}

// address = "[" value offset ("," term)* "]" ".unified"?
static ptx_operand parse_address(ptx_parser *p) {
    size_t first = p->operands.count;
    ptx_advance(p);
    ptx_token start = p->token;
    ptx_operand base = parse_value(p);
    if (base.negated ||
        (base.kind != PTX_OPERAND_REGISTER && base.kind != PTX_OPERAND_VARIABLE && base.kind != PTX_OPERAND_INTEGER))
        ptx_fail(p, &start, "an address starts with a register, a variable or an integer");
    push(p, base);
    int64_t offset = ptx_parse_offset(p);
    while (ptx_accept(p, ',')) push(p, parse_term(p));
    ptx_expect(p, ']');
    ptx_accept_word(p, ".unified");
    ptx_operand address = gather(p, PTX_OPERAND_ADDRESS, first);
    address.offset = offset;
    return address;
}

// Adds "opcode.first.second result, sources" ahead of the instruction being read, and returns a new 64-bit result.
static ptx_operand add_step(ptx_parser *p, const char *opcode, const char *first, const char *second,
                            const ptx_operand *sources, uint32_t count) {
    ptx_operand result = {.kind = PTX_OPERAND_REGISTER,
                          .reg = (uint32_t)GH_PUSH(&p->registers, (ptx_register){"an element's address", PTX_B64, 0})};
    p->word.length = 0;
    gh_text_printf(&p->word, "%s.%s.%s", opcode, first, second);
    push(p, result);
    for (uint32_t i = 0; i < count; i++) push(p, sources[i]);
    ptx_operand all = gather(p, PTX_OPERAND_LIST, p->operands.count - count - 1);
    ptx_instruction step = {find_spelling(p, 2), NULL, all.items, all.count, p->token.line, .location = p->location};
    GH_PUSH(&p->instructions, step);
    return result;
}

static bool names_space(const ptx_spelling *spelling) {
    for (uint32_t i = 0; i < spelling->modifier_count; i++) {
        if (ptx_space_named(spelling->modifiers[i]) != PTX_GENERIC) return true;
    }
    return false;
}

// index = register offset, which counts elements. The tree gets the instructions that compute the element's address.
static ptx_operand parse_index(ptx_parser *p, ptx_operand array, uint64_t stride, bool is_generic) {
    ptx_token start = p->token;
    ptx_operand index = parse_named(p), size = {.kind = PTX_OPERAND_INTEGER, .bits = stride};
    ptx_type type = index.kind == PTX_OPERAND_REGISTER ? p->registers.items[index.reg].type : PTX_NO_TYPE;
    if (type < PTX_B8 || type > PTX_S64 || type == PTX_B128) {
        ptx_fail(p, &start, "an index is a constant or an integer register");
        return array;
    }
    const char *signed_type = ptx_type_name(PTX_S8 + __builtin_ctz(ptx_type_size(type)));
    index = add_step(p, "cvt", "s64", signed_type, &index, 1);
    array.offset = (int64_t)((uint64_t)ptx_parse_offset(p) * stride);
    ptx_operand address = add_step(p, "mad", "lo", "s64", (ptx_operand[]){index, size, array}, 3);
    return is_generic ? add_step(p, "cvta", ptx_space_name(array.variable->space), "u64", &address, 1) : address;
}

// element = variable "[" (integer | index) "]", which is its address in mov and cvta, and the memory there in the rest
static ptx_operand parse_element(ptx_parser *p, const ptx_spelling *spelling, ptx_operand array) {
    uint64_t stride = (uint64_t)ptx_type_size(array.variable->type) * array.variable->vector;
    bool is_memory = strcmp(spelling->opcode, "mov") != 0 && strcmp(spelling->opcode, "cvta") != 0;
    int64_t offset = 0;
    if (is_name(p->token))
        array = parse_index(p, array, stride, is_memory && !names_space(spelling));
    else
        offset = (int64_t)(ptx_parse_integer(p) * stride);
    ptx_expect(p, ']');
    if (is_memory) {
        push(p, array);
        array = gather(p, PTX_OPERAND_ADDRESS, p->operands.count - 1);
    }
    array.offset = offset;
    return array;
}

// operand = address | list | element | variable offset | term ("|" value)?
static ptx_operand parse_operand(ptx_parser *p, const ptx_spelling *spelling) {
    if (p->token.kind == '[') return parse_address(p);
    if (p->token.kind == '(' && !strcmp(spelling->opcode, "call"))
        return parse_group(p, PTX_OPERAND_LIST, parse_value, ')');
    ptx_operand operand = parse_term(p);
    if (operand.kind == PTX_OPERAND_VARIABLE) {
        if (ptx_accept(p, '[')) return parse_element(p, spelling, operand);
        operand.offset = ptx_parse_offset(p);
    }
    if (!ptx_accept(p, '|')) return operand;
    push(p, operand);
    push(p, parse_scalar(p));
    return gather(p, PTX_OPERAND_PAIR, p->operands.count - 2);
}

// The target of "bra label" or "brx.idx index, label" may be defined later.
static ptx_operand parse_branch_operands(ptx_parser *p, bool indexed) {
    if (indexed) {
        push(p, parse_scalar(p));
        ptx_expect(p, ',');
    }
    ptx_token name = ptx_expect_token(p, TOKEN_NAME, "a label");
    push(p, placeholder);
    ptx_operand all = gather(p, PTX_OPERAND_LIST, 0);
    ptx_refer_to_label(p, (ptx_operand *)&all.items[indexed], &name, indexed ? PTX_BRANCH_TARGETS : PTX_CODE_LABEL);
    return all;
}

static ptx_operand parse_operands(ptx_parser *p, const ptx_spelling *spelling) {
    bool indexed = !strcmp(spelling->opcode, "brx");
    if (indexed || !strcmp(spelling->opcode, "bra")) return parse_branch_operands(p, indexed);
    if (p->token.kind != ';') {
        do push(p, parse_operand(p, spelling));
        while (ptx_accept(p, ','));
    }
    return gather(p, PTX_OPERAND_LIST, 0);
}

static const ptx_operand *parse_guard(ptx_parser *p) {
    ptx_token start = p->token;
    ptx_operand guard = parse_value(p);
    if (guard.kind != PTX_OPERAND_REGISTER || p->registers.items[guard.reg].type != PTX_PRED)
        ptx_fail(p, &start, "a guard must be a .pred register");
    return gh_arena_copy(p->arena, &guard, sizeof guard);
}

// instruction = ("@" "!"? predicate)? spelling (operand ("," operand)*)? ";"
void ptx_parse_instruction(ptx_parser *p) {
    ptx_instruction instruction = {
        .line = p->token.line, .begin = ptx_place(p), .scope = p->scopes[p->depth].serial, .location = p->location};
    if (ptx_accept(p, '@')) instruction.guard = parse_guard(p);
    instruction.spelling = parse_spelling(p);
    p->is_video = instruction.spelling->opcode[0] == 'v' && strcmp(instruction.spelling->opcode, "vote") != 0;
    ptx_operand all = parse_operands(p, instruction.spelling);
    instruction.operands = all.items;
    instruction.operand_count = all.count;
    ptx_expect(p, ';');
    instruction.end = p->taken_end;
    GH_PUSH(&p->instructions, instruction);
}
