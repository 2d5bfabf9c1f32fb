// Editing a module's text without moving any line.
#pragma once

#include "runtime/ptx/lexer.h"
#include "runtime/ptx/ptx.h"

typedef struct rw_edit {
    uint32_t begin, end; // the bytes that it replaces
    size_t start, stop;  // its text, in `added`
    bool is_first;
} rw_edit;

typedef struct rw_splicer {
    const ptx_module *module;
    GH_VEC(rw_edit) edits;
    gh_text added;
} rw_splicer;

// Starts an edit, to which all that is written from now on belongs. Edits at one place keep their order.
void rw_replace(rw_splicer *splicer, uint32_t begin, uint32_t end);

static inline void rw_insert(rw_splicer *splicer, uint32_t at) { rw_replace(splicer, at, at); }

// The same, ahead of all other edits there.
void rw_insert_first(rw_splicer *splicer, uint32_t at);
// The text must have no newline.
GH_PRINTF(2, 3) void rw_write(rw_splicer *splicer, const char *format, ...);
// Writes bytes of the module again, without comments and line information.
void rw_copy(rw_splicer *splicer, uint32_t begin, uint32_t end);
// Adds the edited text to `out`, and frees the rest.
void rw_splicer_finish(rw_splicer *splicer, gh_text *out);

ptx_lexer rw_lexer_at(const ptx_module *module, uint32_t at);

// The byte after the last token that was read.
static inline uint32_t rw_place_of(const ptx_lexer *lexer) { return (uint32_t)(lexer->at - lexer->begin); }
