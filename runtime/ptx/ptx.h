// PTX text as a tree, with every name resolved. It knows nothing of execution: any opcode and any modifiers parse.
//
// A module owns all that it points to, never changes once parsed, and may be read from any thread. Nested scopes are
// flattened, so two registers, variables or labels of one function may share a name.
#pragma once

#include "runtime/base/report.h"

// Text beyond one of these limits is a compile error.
enum {
    PTX_MAX_TEXT_BYTES = 1 << 30,
    PTX_MAX_INITIAL_BYTES = 1 << 28, // of all initialisers together
    PTX_MAX_PARAMETER_BYTES = 32764, // of a kernel, as in the manual
    PTX_MAX_DIMENSIONS = 8,          // of an array
    PTX_MAX_NESTING = 200,           // of scopes, and of expressions
    PTX_MAX_MODIFIERS = 32,          // of one instruction
};

#define PTX_MAX_VARIABLE_BYTES (UINT64_C(1) << 40)

// clang-format off
typedef enum ptx_type {
    PTX_NO_TYPE, PTX_PRED,
    PTX_B8, PTX_B16, PTX_B32, PTX_B64, PTX_B128,
    PTX_U8, PTX_U16, PTX_U32, PTX_U64,
    PTX_S8, PTX_S16, PTX_S32, PTX_S64,
    PTX_F16, PTX_BF16, PTX_TF32, PTX_F32, PTX_F64, PTX_E4M3, PTX_E5M2,
    PTX_E2M3, PTX_E3M2, PTX_E2M1, PTX_UE8M0, PTX_UE4M3,
    PTX_F16X2, PTX_BF16X2, PTX_F32X2, PTX_E2M3X2, PTX_E3M2X2, PTX_E2M1X2, PTX_UE8M0X2, PTX_E4M3X2, PTX_E5M2X2,
    PTX_U16X2, PTX_S16X2,
    PTX_B1, PTX_U4, PTX_S4,
    PTX_TEXREF, PTX_SAMPLERREF, PTX_SURFREF,
    PTX_TYPE_COUNT
} ptx_type;
// clang-format on

typedef enum ptx_space {
    PTX_GENERIC,
    PTX_REG,
    PTX_PARAM,
    PTX_GLOBAL,
    PTX_CONST,
    PTX_SHARED,
    PTX_LOCAL,
    PTX_TEX,
    PTX_SPACE_COUNT
} ptx_space;

// Names here and in the tree have no leading dot.
const char *ptx_type_name(ptx_type type);
const char *ptx_space_name(ptx_space space);
// PTX_NO_TYPE for any other word.
ptx_type ptx_type_named(const char *name);
// PTX_GENERIC for any other word. A sub-space such as "shared::cta" or "param::entry" gives its space.
ptx_space ptx_space_named(const char *name);
unsigned ptx_type_bits(ptx_type type);

static inline unsigned ptx_type_size(ptx_type type) { return (ptx_type_bits(type) + 7) / 8; }

static inline bool ptx_type_is_signed(ptx_type type) {
    return (type >= PTX_S8 && type <= PTX_S64) || type == PTX_S16X2 || type == PTX_S4;
}

// Packed floats included.
static inline bool ptx_type_is_float(ptx_type type) { return type >= PTX_F16 && type <= PTX_E5M2X2; }

typedef struct ptx_function ptx_function;
typedef struct ptx_variable ptx_variable;

typedef struct ptx_file {
    uint32_t number;
    const char *path; // NULL if no .file directive names it
    bool is_library;  // a header of the toolkit or the system, or part of Triton
} ptx_file;

// A place in the source that the PTX was compiled from.
typedef struct ptx_location {
    const ptx_file *file;
    uint32_t line, column;                 // 0 for code that the compiler made up
    const struct ptx_location *inlined_at; // the call that this code was inlined into, or NULL
} ptx_location;

// Only the registers that a function mentions exist. A vector register is split into consecutive scalar ones.
typedef struct ptx_register {
    const char *name;
    ptx_type type;
    char component; // 'x', 'y', 'z' or 'w' for a part of a vector register, else 0
} ptx_register;

// An address in an initialiser: store `size` bytes of (address + addend) >> shift at `offset`.
typedef struct ptx_relocation {
    uint64_t offset;
    uint8_t size, shift;
    bool generic;                 // written generic(name); otherwise the address is in the variable's own space
    const ptx_variable *variable; // exactly one of these two is set
    const ptx_function *function;
    int64_t addend;
} ptx_relocation;

typedef enum ptx_linkage { PTX_INTERNAL, PTX_VISIBLE, PTX_WEAK, PTX_COMMON, PTX_EXTERN } ptx_linkage;

typedef enum ptx_role { PTX_DECLARED, PTX_PARAMETER, PTX_RESULT } ptx_role;

struct ptx_variable {
    const char *name;
    uint32_t index; // in the module's `variables`
    uint32_t line;
    uint32_t declared_at; // in the module's text, as are all places that are counted in bytes
    ptx_space space;
    ptx_linkage linkage;
    ptx_role role;
    const ptx_function *owner; // NULL at the module's level
    ptx_type type;             // of one element
    uint32_t vector;           // 1, 2, 4 or 8
    uint32_t align;            // as stated, else natural
    uint64_t size;             // in bytes; 0 for an array without a size, such as dynamic shared memory
    bool is_array, is_managed;
    bool is_pointer; // a parameter marked .ptr, which the next two describe
    ptx_space pointee_space;
    uint32_t pointee_align;
    uint64_t offset; // a parameter or result outside PTX_REG: its place when its list is laid out in order
    uint32_t reg;    // a parameter or result in PTX_REG: its first register, which is what operands name
    bool has_initialiser;
    const uint8_t *bytes; // the first `byte_count` bytes; the rest are zero
    uint64_t byte_count;
    const ptx_relocation *relocations;
    size_t relocation_count;
};

typedef enum ptx_label_kind { PTX_CODE_LABEL, PTX_BRANCH_TARGETS, PTX_CALL_TARGETS, PTX_CALL_PROTOTYPE } ptx_label_kind;

typedef struct ptx_label {
    const char *name;
    ptx_label_kind kind;
    uint32_t index;                    // in the function's `labels`
    uint32_t position;                 // of the next instruction, which may be `instruction_count`
    const struct ptx_operand *targets; // the labels or functions of a list
    size_t target_count;
    const ptx_function *prototype; // its parameters and results; it is not among the module's functions
} ptx_label;

typedef enum ptx_operand_kind {
    PTX_OPERAND_REGISTER, // `reg`, an index into the function's `registers`
    PTX_OPERAND_SPECIAL,  // `special`, such as "%tid.x" or "%laneid": any that the manual lists
    PTX_OPERAND_INTEGER,  // `bits`, with constant expressions and WARP_SZ folded
    PTX_OPERAND_F32,      // `bits`, written 0f...
    PTX_OPERAND_F64,      // `bits`, written 0d... or in decimal
    PTX_OPERAND_VARIABLE, // the address of `variable`, plus `offset`
    PTX_OPERAND_FUNCTION, // `function`
    PTX_OPERAND_LABEL,    // `label`
    PTX_OPERAND_SINK,     // _
    PTX_OPERAND_ADDRESS,  // [items[0] + offset], a register, variable or integer; textures and tensors have more items
    PTX_OPERAND_VECTOR,   // {items}, or a whole vector register
    PTX_OPERAND_PAIR,     // items[0]|items[1]
    PTX_OPERAND_LIST,     // (items), in a call
} ptx_operand_kind;

typedef struct ptx_operand {
    ptx_operand_kind kind;
    bool negated;     // !p, or -r in vmad
    char selector[7]; // of a video instruction's register: "b0", "h10", "b3210"; otherwise empty
    uint32_t count;   // of `items`
    union {
        uint32_t reg;
        const char *special;
        uint64_t bits;
        const ptx_variable *variable;
        const ptx_function *function;
        const ptx_label *label;
        const struct ptx_operand *items;
    };
    int64_t offset;
} ptx_operand;

// The bits of a literal operand when an instruction reads it as `type`: floats are converted, integers are not cut.
uint64_t ptx_literal_bits(const ptx_operand *literal, ptx_type type);

// An opcode with its modifiers. The module has one of each, so `index` can key a cache.
typedef struct ptx_spelling {
    const char *text;             // "ld.global.v4.f32"
    const char *opcode;           // "ld"
    const char *const *modifiers; // "global", "v4", "f32"
    uint32_t modifier_count;
    uint32_t index; // below the module's `spelling_count`
} ptx_spelling;

bool ptx_has_modifier(const ptx_spelling *spelling, const char *modifier);

typedef struct ptx_instruction {
    const ptx_spelling *spelling;
    const ptx_operand *guard; // a predicate register, perhaps negated, or NULL
    const ptx_operand *operands;
    uint32_t operand_count;
    uint32_t line;                // in the PTX
    uint32_t begin, end;          // its bytes in the text, with guard and semicolon; 0 for a step of `array[r]`
    uint32_t scope;               // equal for two instructions of a function only if both see the same names
    const ptx_location *location; // NULL without line information
} ptx_instruction;

struct ptx_function {
    const char *name;
    uint32_t index; // in the module's `functions`
    uint32_t line;
    ptx_linkage linkage;
    bool is_kernel, is_defined, never_returns;
    const ptx_function *alias_of; // operands and initialisers already name this one instead
    const ptx_variable *const *parameters, *const *results;
    size_t parameter_count, result_count;
    uint64_t parameter_bytes;
    // The tuning directives; zero where absent. Omitted dimensions are 1.
    uint32_t max_threads[3], required_threads[3], required_cluster[3];
    uint32_t min_blocks, max_registers, max_cluster_rank;
    bool explicit_cluster, blocks_are_clusters;

    const ptx_variable *const *variables; // declared in the body, the .param ones of calls included
    size_t variable_count;
    const ptx_register *registers;
    size_t register_count;
    const ptx_label *const *labels;
    size_t label_count;
    const ptx_instruction *instructions;
    size_t instruction_count;
    uint32_t code_begin; // the byte at which the body's opening declarations have ended
};

// Where the text has a function's signature: in a declaration, its definition, or a prototype for indirect calls.
typedef struct ptx_signature {
    const ptx_function *function;
    uint32_t name_end;
    uint32_t list_begin, list_end; // the bytes between the parentheses around the parameters; 0 without any
    bool has_body;
} ptx_signature;

typedef struct ptx_module {
    const char *name; // as given to the parser
    const char *text; // NUL-terminated
    size_t text_size;
    uint32_t version_major, version_minor;
    const char *target; // "sm_90a"
    uint32_t arch;      // 90
    uint32_t address_bits;
    bool is_debug;
    bool is_library; // the harness's own code, whose lines tell the user nothing; the parser never sets this
    const ptx_function *const *functions; // in order of first mention; one for a declaration and its definition
    size_t function_count;
    const ptx_variable *const *variables; // all of them: the module's, the functions' and their parameters
    size_t variable_count;
    const ptx_file *const *files;
    size_t file_count;
    size_t spelling_count;
    const ptx_signature *signatures;
    size_t signature_count;
    uint32_t header_end; // the byte after .address_size and its operand; 0 without it
} ptx_module;

// Copies what it needs of `name` and `text`. Broken PTX is GH_COMPILE_ERROR, with the message
// "name:line:column: cause", then the quoted line and a caret.
GH_MUST_USE gh_status ptx_parse(const char *name, const char *text, size_t size, ptx_module **out);
void ptx_free(ptx_module *module);

// These look at the module's level, and return NULL on a miss.
const ptx_function *ptx_find_function(const ptx_module *module, const char *name);
const ptx_variable *ptx_find_variable(const ptx_module *module, const char *name);

// Adds line `line` of the PTX, counted from 1, without its indentation and fit for a message.
void ptx_quote_line(const ptx_module *module, uint32_t line, gh_text *out);
