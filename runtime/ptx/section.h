// The data of PTX's `.section` directives, which the parser skips.
#pragma once

#include "runtime/base/report.h"

typedef struct ptx_section_symbol {
    size_t offset;
    char *name;
} ptx_section_symbol;

// In the order of their offsets.
typedef GH_VEC(ptx_section_symbol) ptx_section_symbols;

// All zeros is empty. Nothing is linked, so in `bytes` a label or a symbol counts as 0.
typedef struct ptx_section {
    gh_text bytes;
    ptx_section_symbols labels; // those that it defines
    ptx_section_symbols uses;   // the first that each value names
} ptx_section;

// Adds each section called `name`, such as ".debug_info". `text` has a NUL after its `size` bytes. Fails with
// GH_BAD_FORMAT, naming the line.
GH_MUST_USE gh_status ptx_read_section(const char *text, size_t size, const char *name, ptx_section *out);
void ptx_section_free(ptx_section *section);

// The symbol that the value at `offset` names, or NULL.
const char *ptx_section_use_at(const ptx_section *section, size_t offset);
