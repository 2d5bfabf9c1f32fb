// What the parts of the parser share.
//
// The first failure is kept, and from then on every token is TOKEN_END. Rules therefore do not check for failure: they
// run to their end, with placeholder values, and their loops stop at TOKEN_END.
#pragma once

#include "runtime/base/arena.h"
#include "runtime/base/map.h"
#include "runtime/ptx/lexer.h"
#include "runtime/ptx/ptx.h"

typedef enum binding_kind { BOUND_REGISTER, BOUND_VARIABLE, BOUND_FUNCTION, BOUND_LABEL, BOUND_RANGE } binding_kind;

#define UNNUMBERED UINT32_MAX

// What a name means in one scope.
typedef struct ptx_binding {
    binding_kind kind;
    uint32_t depth, line;
    struct ptx_symbol *symbol;
    struct ptx_binding *shadowed, *next_in_scope;
    const ptx_variable *pattern; // a register's declaration, or that of each member of a range
    union {
        uint32_t reg; // UNNUMBERED until it is mentioned
        uint64_t range_size;
        ptx_variable *variable;
        ptx_function *function;
        const ptx_label *label;
    };
} ptx_binding;

typedef struct ptx_symbol {
    const char *name;
    ptx_binding *plain, *range; // the innermost meanings of `name` and of `name<N>`
} ptx_symbol;

// A use of a label, which may be defined later in any scope around it.
typedef struct ptx_jump {
    ptx_operand *operand;
    ptx_symbol *symbol;
    ptx_token token;
    ptx_label_kind kind;
} ptx_jump;

typedef struct ptx_scope {
    ptx_binding *bindings;
    size_t first_jump;
    uint32_t range_depth; // of the innermost scope so far that declares a range
    uint32_t serial;      // changes with each name that it declares
} ptx_scope;

// The module with what it owns.
typedef struct ptx_storage {
    ptx_module module;
    gh_arena arena;
    gh_map symbols;
} ptx_storage;

typedef struct ptx_parser {
    ptx_module *module;
    gh_arena *arena;
    gh_map *symbols;
    gh_status failure;
    ptx_lexer lexer;
    ptx_token token;
    uint32_t depth, expression_depth;
    ptx_scope scopes[PTX_MAX_NESTING + 1];
    uint64_t initial_bytes;
    gh_map spellings, files_by_number, locations;
    GH_VEC(ptx_function *) functions;
    GH_VEC(ptx_variable *) variables;
    GH_VEC(ptx_file *) files;
    GH_VEC(ptx_signature) signatures;
    uint32_t scope_serials;
    uint32_t taken_end; // the byte after the last token that was taken

    // The function whose body is being read.
    ptx_function *function;
    const ptx_location *location;
    bool is_video; // the instruction being read, whose registers may have selectors and signs
    GH_VEC(ptx_variable *) locals;
    GH_VEC(ptx_register) registers;
    GH_VEC(ptx_label *) labels;
    GH_VEC(ptx_instruction) instructions;
    GH_VEC(ptx_jump) jumps;

    // Scratch space.
    GH_VEC(ptx_operand) operands;
    gh_text word;
} ptx_parser;

// tokens.c

GH_PRINTF(3, 4) void ptx_fail(ptx_parser *p, const ptx_token *place, const char *format, ...);
// Fails with "expected WHAT, found ...".
void ptx_fail_expecting(ptx_parser *p, const char *what);
// Returns the current token and moves on.
ptx_token ptx_advance(ptx_parser *p);
ptx_token ptx_peek(const ptx_parser *p);
bool ptx_accept(ptx_parser *p, int kind);
bool ptx_accept_word(ptx_parser *p, const char *word);
void ptx_expect(ptx_parser *p, char punctuation);
ptx_token ptx_expect_token(ptx_parser *p, int kind, const char *what);
// One integer literal.
uint32_t ptx_expect_u32(ptx_parser *p, const char *what);
// The current token without its dot, or "" if it has none. It lasts until `word` is next used.
const char *ptx_dotted_word(ptx_parser *p);

static inline bool ptx_token_is(const ptx_token *token, const char *word) {
    return token->length == strlen(word) && !memcmp(token->start, word, token->length);
}

// The byte of the text at which the current token starts.
static inline uint32_t ptx_place(const ptx_parser *p) { return (uint32_t)(p->token.start - p->lexer.begin); }

// The arguments for "%.*s" in a message.
#define PTX_SHOW(token) (int)GH_MIN((token).length, 200u), (token).start

// scope.c

void ptx_open_scope(ptx_parser *p);
void ptx_close_scope(ptx_parser *p);
ptx_symbol *ptx_symbol_for(ptx_parser *p, const ptx_token *name);
// Gives `name` a meaning in the current scope, failing if it has one there.
ptx_binding *ptx_bind(ptx_parser *p, const ptx_token *name, binding_kind kind);
// The module's binding for a function, whose `function` is NULL if it is new.
ptx_binding *ptx_bind_function(ptx_parser *p, const ptx_token *name);
// NULL if the name is not declared.
ptx_binding *ptx_look_up(ptx_parser *p, const ptx_token *name);
// Adds a copy of `pattern` to the module, and to the function that owns it.
ptx_variable *ptx_add_variable(ptx_parser *p, const ptx_variable *pattern, const char *name);
// The number of a bound register, or of the first of a vector.
uint32_t ptx_register_number(ptx_parser *p, ptx_binding *binding);
// Points `operand`, which must not move, at the label when the scope that defines it closes.
void ptx_refer_to_label(ptx_parser *p, ptx_operand *operand, const ptx_token *name, ptx_label_kind kind);

// expression.c

// A constant expression, as a literal operand.
ptx_operand ptx_parse_constant(ptx_parser *p);
uint64_t ptx_parse_integer(ptx_parser *p);
// "+ constant" or "- constant", or nothing for 0.
int64_t ptx_parse_offset(ptx_parser *p);

// variable.c

// Whether the current token starts a declaration, after any linkage.
bool ptx_at_declaration(ptx_parser *p);
void ptx_parse_declaration(ptx_parser *p, ptx_linkage linkage);
ptx_variable *ptx_parse_parameter(ptx_parser *p);
// Skips what follows ".attribute", and returns whether that holds ".managed".
bool ptx_parse_attributes(ptx_parser *p);

// initialiser.c

// The extents of an array, outermost first, then the width of a vector. The first is 0 if it was left out.
typedef struct ptx_shape {
    uint64_t extents[PTX_MAX_DIMENSIONS + 1];
    size_t rank;
} ptx_shape;

// Reads what follows "=", and sizes an array that has no size yet.
void ptx_parse_initialiser(ptx_parser *p, ptx_variable *variable, const ptx_shape *shape);

// instruction.c

void ptx_parse_instruction(ptx_parser *p);

// function.c

// Reads what follows ".entry" or ".func".
void ptx_parse_function(ptx_parser *p, ptx_linkage linkage, bool is_kernel);
// The function that the next token names, or NULL after failing.
ptx_function *ptx_expect_function(ptx_parser *p);

// debug.c

// Reads a .file, .loc, .section or .pragma directive if one is next.
bool ptx_accept_annotation(ptx_parser *p);

// library.c

bool ptx_is_library_path(const char *path);
