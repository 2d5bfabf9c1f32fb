// A module's own directives, and the parser's entry points.
#include "runtime/ptx/parser.h"

enum { MAX_QUOTE_BYTES = 200 };

// Reads up to four digits and moves past them.
static uint32_t read_small_number(const char **at) {
    uint32_t value = 0;
    for (int i = 0; i < 4 && ptx_is_digit(**at); i++) value = value * 10 + (uint32_t)(*(*at)++ - '0');
    return value;
}

// version = ".version" major "." minor
static void parse_version(ptx_parser *p) {
    if (!ptx_accept_word(p, ".version")) ptx_fail_expecting(p, "the .version directive that starts all PTX");
    const char *at = p->token.start;
    p->module->version_major = read_small_number(&at);
    at += *at == '.';
    p->module->version_minor = read_small_number(&at);
    if (p->token.kind != TOKEN_F64 || at != p->token.start + p->token.length)
        ptx_fail_expecting(p, "a version such as 8.0");
    ptx_advance(p);
}

// target = name ("," name)*
static void parse_target(ptx_parser *p) {
    ptx_token start = p->token;
    do {
        ptx_token word = ptx_expect_token(p, TOKEN_NAME, "a target");
        if (!strncmp(word.start, "sm_", 3) || !strncmp(word.start, "compute_", 8)) {
            p->module->target = ptx_symbol_for(p, &word)->name;
            const char *digits = strchr(p->module->target, '_') + 1;
            p->module->arch = read_small_number(&digits);
        } else if (ptx_token_is(&word, "debug")) {
            p->module->is_debug = true;
        } else if (strncmp(word.start, "texmode_", 8) != 0) {
            ptx_fail(p, &word, "unknown target \"%.*s\"", PTX_SHOW(word));
        }
    } while (ptx_accept(p, ','));
    if (!p->module->arch) ptx_fail(p, &start, "the target names no architecture, such as sm_80");
}

static void parse_address_size(ptx_parser *p) {
    if (!ptx_token_is(&p->token, "32") && !ptx_token_is(&p->token, "64")) ptx_fail_expecting(p, "32 or 64");
    p->module->address_bits = (uint32_t)ptx_advance(p).bits;
    if (!p->module->header_end) p->module->header_end = p->taken_end;
}

// alias = function "," function ";"
static void parse_alias(ptx_parser *p) {
    ptx_token start = p->token;
    ptx_function *alias = ptx_expect_function(p);
    ptx_expect(p, ',');
    const ptx_function *original = ptx_expect_function(p);
    ptx_expect(p, ';');
    if (!alias || !original) return;
    if (alias->is_defined) ptx_fail(p, &start, "\"%s\" has a body of its own", alias->name);
    alias->alias_of = original;
}

static ptx_linkage parse_linkage(ptx_parser *p) {
    if (ptx_accept_word(p, ".visible")) return PTX_VISIBLE;
    if (ptx_accept_word(p, ".extern")) return PTX_EXTERN;
    if (ptx_accept_word(p, ".weak")) return PTX_WEAK;
    return ptx_accept_word(p, ".common") ? PTX_COMMON : PTX_INTERNAL;
}

// definition = linkage? (".entry" function | ".func" function | declaration)
static void parse_definition(ptx_parser *p) {
    ptx_linkage linkage = parse_linkage(p);
    if (ptx_accept_word(p, ".entry"))
        ptx_parse_function(p, linkage, true);
    else if (ptx_accept_word(p, ".func"))
        ptx_parse_function(p, linkage, false);
    else if (ptx_at_declaration(p))
        ptx_parse_declaration(p, linkage);
    else
        ptx_fail_expecting(p, "a kernel, a function or a variable");
}

// module = version ".target" target (directive | definition)*
static void parse_module(ptx_parser *p) {
    parse_version(p);
    if (!ptx_token_is(&p->token, ".target")) ptx_fail_expecting(p, ".target");
    while (p->token.kind != TOKEN_END) {
        if (ptx_accept_word(p, ".target"))
            parse_target(p);
        else if (ptx_accept_word(p, ".address_size"))
            parse_address_size(p);
        else if (ptx_accept_word(p, ".alias"))
            parse_alias(p);
        else if (!ptx_accept(p, ';') && !ptx_accept_annotation(p))
            parse_definition(p);
    }
}

// The tree is the parser's own until it is returned, so these may write to it.
static void follow_alias(const ptx_function *const *slot) {
    if (*slot && (*slot)->alias_of) *(const ptx_function **)slot = (*slot)->alias_of;
}

static void follow_aliases_in(const ptx_operand *operands, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (operands[i].kind == PTX_OPERAND_FUNCTION) follow_alias(&operands[i].function);
}

static void follow_aliases(ptx_parser *p) {
    GH_EACH (variable, &p->variables)
        for (size_t i = 0; i < (*variable)->relocation_count; i++) follow_alias(&(*variable)->relocations[i].function);
    GH_EACH (each, &p->functions) {
        const ptx_function *function = *each;
        for (size_t i = 0; i < function->instruction_count; i++)
            follow_aliases_in(function->instructions[i].operands, function->instructions[i].operand_count);
        for (size_t i = 0; i < function->label_count; i++)
            follow_aliases_in(function->labels[i]->targets, function->labels[i]->target_count);
    }
}

static void finish(ptx_parser *p) {
    follow_aliases(p);
    p->module->functions = GH_ARENA_KEEP(p->arena, &p->functions);
    p->module->function_count = p->functions.count;
    p->module->variables = GH_ARENA_KEEP(p->arena, &p->variables);
    p->module->variable_count = p->variables.count;
    p->module->files = GH_ARENA_KEEP(p->arena, &p->files);
    p->module->file_count = p->files.count;
    p->module->signatures = GH_ARENA_KEEP(p->arena, &p->signatures);
    p->module->signature_count = p->signatures.count;
}

static void release_parser(ptx_parser *p) {
    gh_map_clear(&p->spellings, NULL);
    gh_map_clear(&p->files_by_number, NULL);
    gh_map_clear(&p->locations, NULL);
    GH_VEC_FREE(&p->functions);
    GH_VEC_FREE(&p->variables);
    GH_VEC_FREE(&p->files);
    GH_VEC_FREE(&p->signatures);
    GH_VEC_FREE(&p->locals);
    GH_VEC_FREE(&p->registers);
    GH_VEC_FREE(&p->labels);
    GH_VEC_FREE(&p->instructions);
    GH_VEC_FREE(&p->jumps);
    GH_VEC_FREE(&p->operands);
    gh_text_free(&p->word);
}

gh_status ptx_parse(const char *name, const char *text, size_t size, ptx_module **out) {
    *out = NULL;
    if (size > PTX_MAX_TEXT_BYTES)
        return gh_fail(GH_COMPILE_ERROR, "%s: the PTX is longer than the limit of 1 GiB", name);
    size_t mark = size >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3) ? 3 : 0;
    ptx_storage *storage = GH_NEW(ptx_storage);
    ptx_module *module = &storage->module;
    module->name = gh_arena_string(&storage->arena, name, strlen(name));
    module->text_size = size - mark;
    module->text = gh_arena_string(&storage->arena, size ? text + mark : "", module->text_size);
    module->address_bits = 32;

    ptx_parser parser = {.module = module, .arena = &storage->arena, .symbols = &storage->symbols};
    parser.lexer =
        (ptx_lexer){.begin = module->text, .at = module->text, .end = module->text + module->text_size, .line = 1};
    ptx_advance(&parser);
    parse_module(&parser);
    if (!parser.failure) finish(&parser);
    release_parser(&parser);
    if (parser.failure)
        ptx_free(module);
    else
        *out = module;
    return parser.failure;
}

void ptx_free(ptx_module *module) {
    if (!module) return;
    ptx_storage *storage = (ptx_storage *)module;
    gh_map_clear(&storage->symbols, NULL);
    gh_arena_reset(&storage->arena, 0);
    free(storage);
}

static const ptx_binding *find(const ptx_module *module, const char *name, binding_kind kind) {
    const ptx_symbol *symbol = gh_map_get(&((const ptx_storage *)module)->symbols, name, strlen(name));
    return symbol && symbol->plain && symbol->plain->kind == kind ? symbol->plain : NULL;
}

const ptx_function *ptx_find_function(const ptx_module *module, const char *name) {
    const ptx_binding *binding = find(module, name, BOUND_FUNCTION);
    return binding ? binding->function : NULL;
}

const ptx_variable *ptx_find_variable(const ptx_module *module, const char *name) {
    const ptx_binding *binding = find(module, name, BOUND_VARIABLE);
    return binding ? binding->variable : NULL;
}

void ptx_quote_line(const ptx_module *module, uint32_t line, gh_text *out) {
    const char *at = module->text;
    for (; line > 1 && *at; line--) {
        at = strchrnul(at, '\n');
        at += *at == '\n';
    }
    at += strspn(at, " \t");
    size_t length = strcspn(at, "\r\n");
    gh_text_add_printable(out, at, GH_MIN(length, (size_t)MAX_QUOTE_BYTES));
    if (length > MAX_QUOTE_BYTES) gh_text_add(out, "...");
}
