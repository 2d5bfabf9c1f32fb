// Splits PTX into tokens.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Punctuation of one character is its own kind.
typedef enum ptx_token_kind {
    TOKEN_END = 0,
    TOKEN_NAME = 256,
    TOKEN_DOTTED, // a directive, modifier or component, with its dot
    TOKEN_SIGNED,
    TOKEN_UNSIGNED,
    TOKEN_F32,
    TOKEN_F64,
    TOKEN_STRING, // with its quotes
    TOKEN_SHIFT_LEFT,
    TOKEN_SHIFT_RIGHT,
    TOKEN_AT_MOST,
    TOKEN_AT_LEAST,
    TOKEN_EQUAL,
    TOKEN_UNEQUAL,
    TOKEN_AND,
    TOKEN_OR,
    TOKEN_BROKEN,
} ptx_token_kind;

typedef struct ptx_token {
    int kind;
    uint32_t line, length;
    const char *start;
    union {
        uint64_t bits;       // of a number
        const char *problem; // of a broken token
    };
} ptx_token;

// The text runs from `begin` to `end`, where there is a NUL.
typedef struct ptx_lexer {
    const char *begin, *at, *end;
    uint32_t line;
    bool in_inline_asm; // between the comments that LLVM puts around it
} ptx_lexer;

ptx_token ptx_next_token(ptx_lexer *lexer);
// Moves to the next closing brace outside comments and strings, or to the end, without making tokens.
void ptx_skip_to_brace(ptx_lexer *lexer);

static inline bool ptx_is_digit(char c) { return c >= '0' && c <= '9'; }
