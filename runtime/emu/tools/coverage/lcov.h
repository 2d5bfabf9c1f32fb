// Coverage by source file, and its two forms: LCOV's tracefile, and a summary for people.
#pragma once

#include "runtime/base/text.h"

// In the order in which LCOV lists them.
typedef enum emu_item_kind { EMU_FUNCTION_ITEM, EMU_BRANCH_ITEM, EMU_LINE_ITEM, EMU_ITEM_KINDS } emu_item_kind;

// Something that can be covered. Items that differ only in `runs`, or functions only in `line` too, are one.
typedef struct emu_item {
    const char *file; // interned
    emu_item_kind kind;
    uint32_t line;
    const char *name, *signature; // of a function; interned
    uint64_t code;                // of a branch: the digest of its function, since other code has other branches
    uint32_t position, arm;       // and its place there
    uint64_t runs;
} emu_item;

typedef GH_VEC(emu_item) emu_items;

// Merges and sorts the items, as the two functions below need.
void emu_merge_items(emu_items *items);
void emu_write_lcov(const emu_items *items, gh_text *out);
void emu_summarise_items(const emu_items *items, gh_text *out);
