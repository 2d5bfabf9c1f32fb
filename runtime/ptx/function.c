// Kernels and functions: their signatures, labels and bodies.
#include "runtime/ptx/parser.h"

// parameters = ("(" (parameter ("," parameter)*)? ")")?
static const ptx_variable *const *parse_parameters(ptx_parser *p, ptx_role role, size_t *out_count,
                                                   uint64_t *out_bytes) {
    size_t first = p->variables.count;
    if (ptx_accept(p, '(') && !ptx_accept(p, ')')) {
        do {
            ptx_token start = p->token;
            ptx_variable *variable = ptx_parse_parameter(p);
            variable->role = role;
            if (variable->space == PTX_REG) continue;
            variable->offset = gh_round_up(*out_bytes, variable->align);
            *out_bytes = variable->offset + variable->size;
            if (*out_bytes > PTX_MAX_VARIABLE_BYTES) ptx_fail(p, &start, "the parameters exceed the limit of 1 TiB");
        } while (ptx_accept(p, ','));
        ptx_expect(p, ')');
    }
    *out_count = p->variables.count - first;
    return *out_count ? gh_arena_copy(p->arena, p->variables.items + first, *out_count * sizeof(ptx_variable *)) : NULL;
}

// sizes = integer ("," integer ("," integer)?)?
static void parse_sizes(ptx_parser *p, uint32_t sizes[3]) {
    for (int i = 0; i < 3; i++) sizes[i] = i == 0 || ptx_accept(p, ',') ? ptx_expect_u32(p, "a size") : 1;
}

static bool accept_tuning(ptx_parser *p, ptx_function *function) {
    if (ptx_accept_word(p, ".maxntid"))
        parse_sizes(p, function->max_threads);
    else if (ptx_accept_word(p, ".reqntid"))
        parse_sizes(p, function->required_threads);
    else if (ptx_accept_word(p, ".reqnctapercluster"))
        parse_sizes(p, function->required_cluster);
    else if (ptx_accept_word(p, ".minnctapersm") || ptx_accept_word(p, ".maxnctapersm"))
        function->min_blocks = ptx_expect_u32(p, "a count");
    else if (ptx_accept_word(p, ".maxnreg"))
        function->max_registers = ptx_expect_u32(p, "a count");
    else if (ptx_accept_word(p, ".maxclusterrank"))
        function->max_cluster_rank = ptx_expect_u32(p, "a count");
    else if (ptx_accept_word(p, ".explicitcluster"))
        function->explicit_cluster = true;
    else if (ptx_accept_word(p, ".blocksareclusters"))
        function->blocks_are_clusters = true;
    else if (ptx_accept_word(p, ".noreturn"))
        function->never_returns = true;
    else if (ptx_accept_word(p, ".abi_preserve") || ptx_accept_word(p, ".abi_preserve_control"))
        ptx_expect_u32(p, "a count");
    else
        return ptx_token_is(&p->token, ".pragma") && ptx_accept_annotation(p);
    return true;
}

// signature = parameters name parameters tuning*
// Declares the parameters in the current scope, and returns the name.
static ptx_token parse_signature(ptx_parser *p, ptx_function *function) {
    uint64_t result_bytes = 0;
    if (!function->is_kernel)
        function->results = parse_parameters(p, PTX_RESULT, &function->result_count, &result_bytes);
    ptx_token name = ptx_expect_token(p, TOKEN_NAME, "the function's name");
    function->name = ptx_symbol_for(p, &name)->name;
    function->line = name.line;
    ptx_signature place = {function, p->taken_end, .list_begin = p->token.kind == '(' ? ptx_place(p) + 1 : 0};
    function->parameters = parse_parameters(p, PTX_PARAMETER, &function->parameter_count, &function->parameter_bytes);
    place.list_end = place.list_begin ? p->taken_end - 1 : 0;
    for (size_t i = 0; function->is_kernel && i < function->parameter_count; i++)
        if (function->parameters[i]->space != PTX_PARAM)
            ptx_fail(p, &name, "a kernel's parameters must be in .param space");
    if (function->is_kernel && function->parameter_bytes > PTX_MAX_PARAMETER_BYTES)
        ptx_fail(p, &name, "a kernel's parameters may take at most %d bytes", PTX_MAX_PARAMETER_BYTES);
    while (accept_tuning(p, function)) continue;
    place.has_body = p->token.kind == '{';
    GH_PUSH(&p->signatures, place);
    return name;
}

static void adopt_variables(ptx_parser *p, size_t first, const ptx_function *owner) {
    for (size_t i = first; i < p->variables.count; i++) p->variables.items[i]->owner = owner;
}

static bool open_scope(ptx_parser *p) {
    if (p->depth == PTX_MAX_NESTING)
        ptx_fail(p, &p->token, "scopes nest more than %d deep", PTX_MAX_NESTING);
    else
        ptx_open_scope(p);
    return !p->failure;
}

static const ptx_function *parse_prototype(ptx_parser *p) {
    ptx_function *prototype = GH_ARENA_NEW(p->arena, ptx_function);
    size_t first = p->variables.count;
    if (!open_scope(p)) return prototype;
    parse_signature(p, prototype);
    ptx_close_scope(p);
    adopt_variables(p, first, prototype);
    return prototype;
}

ptx_function *ptx_expect_function(ptx_parser *p) {
    ptx_token name = ptx_expect_token(p, TOKEN_NAME, "the name of a function");
    const ptx_binding *binding = ptx_look_up(p, &name);
    if (binding && binding->kind == BOUND_FUNCTION) return binding->function;
    ptx_fail(p, &name, "there is no function \"%.*s\"", PTX_SHOW(name));
    return NULL;
}

// call-targets = function ("," function)*
static void parse_call_targets(ptx_parser *p, ptx_label *label) {
    GH_VEC(ptx_operand) targets = {0};
    do {
        ptx_operand target = {.kind = PTX_OPERAND_FUNCTION, .function = ptx_expect_function(p)};
        GH_PUSH(&targets, target);
    } while (ptx_accept(p, ','));
    label->targets = GH_ARENA_KEEP(p->arena, &targets);
    label->target_count = targets.count;
    GH_VEC_FREE(&targets);
}

// Refers to the labels name0 to name(count - 1). Each needs a few bytes of text to be defined, which bounds the count.
static void refer_to_label_range(ptx_parser *p, const ptx_token *name, uint32_t count) {
    if ((p->jumps.count + count) * sizeof "L0:" > p->module->text_size)
        ptx_fail(p, name, "there are not that many labels");
    for (uint32_t i = 0; i < count && !p->failure; i++) {
        p->word.length = 0;
        gh_text_printf(&p->word, "%.*s%u", (int)name->length, name->start, i);
        ptx_symbol *symbol = ptx_symbol_for(p, &(ptx_token){.start = p->word.data, .length = (uint32_t)p->word.length});
        GH_PUSH(&p->jumps, (ptx_jump){.symbol = symbol, .token = *name});
    }
}

// branch-targets = target ("," target)*
// target = label | prefix "<" integer ">"
static void parse_branch_targets(ptx_parser *p, ptx_label *label) {
    size_t first = p->jumps.count;
    do {
        ptx_token name = ptx_expect_token(p, TOKEN_NAME, "a label");
        if (ptx_accept(p, '<')) {
            refer_to_label_range(p, &name, ptx_expect_u32(p, "a count"));
            ptx_expect(p, '>');
        } else {
            GH_PUSH(&p->jumps, (ptx_jump){.symbol = ptx_symbol_for(p, &name), .token = name});
        }
    } while (ptx_accept(p, ','));
    label->target_count = p->jumps.count - first;
    ptx_operand *targets = gh_arena_alloc(p->arena, label->target_count * sizeof *targets);
    for (size_t i = 0; i < label->target_count; i++) p->jumps.items[first + i].operand = &targets[i];
    label->targets = targets;
}

// label = name ":" (".branchtargets" branch-targets ";" | ".calltargets" call-targets ";" | ".callprototype" signature
// ";")?
static void parse_label(ptx_parser *p) {
    ptx_token name = ptx_advance(p);
    ptx_expect(p, ':');
    ptx_binding *binding = ptx_bind(p, &name, BOUND_LABEL);
    ptx_label *label = GH_ARENA_NEW(p->arena, ptx_label);
    *label = (ptx_label){.name = binding->symbol->name, .position = (uint32_t)p->instructions.count};
    label->index = (uint32_t)GH_PUSH(&p->labels, label);
    binding->label = label;
    if (ptx_accept_word(p, ".branchtargets")) {
        label->kind = PTX_BRANCH_TARGETS;
        parse_branch_targets(p, label);
    } else if (ptx_accept_word(p, ".calltargets")) {
        label->kind = PTX_CALL_TARGETS;
        parse_call_targets(p, label);
    } else if (ptx_accept_word(p, ".callprototype")) {
        label->kind = PTX_CALL_PROTOTYPE;
        label->prototype = parse_prototype(p);
    }
    if (label->kind != PTX_CODE_LABEL) ptx_expect(p, ';');
}

static void parse_directive(ptx_parser *p) {
    if (ptx_accept_annotation(p)) return;
    ptx_linkage linkage = ptx_accept_word(p, ".extern") ? PTX_EXTERN : PTX_INTERNAL;
    if (ptx_at_declaration(p))
        ptx_parse_declaration(p, linkage);
    else
        ptx_fail_expecting(p, "an instruction, a declaration or \"}\"");
}

// body = "{" (body | label | directive | instruction | ";")* "}"
// Closes the scope that the signature opened.
static void parse_body(ptx_parser *p) {
    ptx_expect(p, '{');
    while (p->depth > 0 && !p->failure) {
        bool is_label = p->token.kind == TOKEN_NAME && *p->lexer.at != '.' && ptx_peek(p).kind == ':';
        if (p->token.kind != TOKEN_DOTTED && !is_label && !p->function->code_begin)
            p->function->code_begin = ptx_place(p);
        if (p->token.kind == TOKEN_DOTTED)
            parse_directive(p);
        else if (p->token.kind == TOKEN_END)
            ptx_fail_expecting(p, "\"}\"");
        else if (is_label)
            parse_label(p);
        else if (ptx_accept(p, '{'))
            open_scope(p);
        else if (ptx_accept(p, '}'))
            ptx_close_scope(p);
        else if (!ptx_accept(p, ';'))
            ptx_parse_instruction(p);
    }
}

static void define(ptx_parser *p, ptx_function *function) {
    p->function = function;
    p->location = NULL;
    p->locals.count = p->labels.count = p->instructions.count = 0;
    parse_body(p);
    function->is_defined = true;
    function->variables = GH_ARENA_KEEP(p->arena, &p->locals);
    function->variable_count = p->locals.count;
    function->registers = GH_ARENA_KEEP(p->arena, &p->registers);
    function->register_count = p->registers.count;
    function->labels = GH_ARENA_KEEP(p->arena, &p->labels);
    function->label_count = p->labels.count;
    function->instructions = GH_ARENA_KEEP(p->arena, &p->instructions);
    function->instruction_count = p->instructions.count;
    p->function = NULL;
}

static bool same_shape(const ptx_function *a, const ptx_function *b) {
    return a->is_kernel == b->is_kernel && a->parameter_count == b->parameter_count &&
           a->result_count == b->result_count;
}

// The module's one record of the function, brought up to date with `signature`.
static ptx_function *declare(ptx_parser *p, const ptx_token *name, const ptx_function *signature, bool defining) {
    ptx_binding *binding = ptx_bind_function(p, name);
    if (!binding->function) {
        binding->function = GH_ARENA_NEW(p->arena, ptx_function);
        *binding->function = *signature;
        binding->function->index = (uint32_t)GH_PUSH(&p->functions, binding->function);
    }
    ptx_function *function = binding->function;
    if (!same_shape(function, signature))
        ptx_fail(p, name, "\"%s\" does not match its declaration on line %u", function->name, function->line);
    if (!defining) return function;
    if (function->is_defined || function->alias_of)
        ptx_fail(p, name, "\"%s\" is already defined, on line %u", function->name, function->line);
    uint32_t index = function->index;
    *function = *signature;
    function->index = index;
    return function;
}

// function = (".attribute" attributes)? signature (body | ";"?)
void ptx_parse_function(ptx_parser *p, ptx_linkage linkage, bool is_kernel) {
    if (ptx_accept_word(p, ".attribute")) ptx_parse_attributes(p);
    ptx_function signature = {.linkage = linkage, .is_kernel = is_kernel};
    size_t first = p->variables.count;
    p->registers.count = 0;
    ptx_open_scope(p);
    ptx_token name = parse_signature(p, &signature);
    bool defining = p->token.kind == '{';
    ptx_function *function = declare(p, &name, &signature, defining);
    p->signatures.items[p->signatures.count - 1].function = function;
    adopt_variables(p, first, function);
    if (defining) {
        define(p, function);
        return;
    }
    ptx_close_scope(p);
    if (p->token.kind != TOKEN_DOTTED && !ptx_accept(p, ';')) ptx_fail_expecting(p, "\"{\" or \";\"");
}
