// What an expression stands for: some bytes of a stopped thread's, with their type.
#pragma once

#include "runtime/emu/tools/debug/session.h"
#include "runtime/ptx/layout.h"
#include "runtime/ptx/variables.h"

typedef struct emu_object {
    enum { EMU_IN_MEMORY, EMU_IN_REGISTER, EMU_IS_CONSTANT } home;
    uint64_t place;  // a generic address, a register's number, or the constant's bits
    uint64_t offset; // in bytes, from there
    const gh_layout *layout;
    uint32_t first_bit, bits;    // of a bit-field; otherwise 0
    bool is_part;                // of a struct or an array
    const dwarf_entry *variable; // if it is all of one, in a register; otherwise NULL
} emu_object;

// Owns the layouts of the objects that come from it. Set the first two fields, and zero the rest.
typedef struct emu_evaluation {
    const emu_call *call;
    // NULL, or the items of the flat array as which the first name is to be taken, if that is a shared variable.
    const gh_layout *shared_item;
    gh_layout shared;
    GH_VEC(gh_layout *) layouts;
} emu_evaluation;

void emu_evaluation_free(emu_evaluation *scope);

// The DWARF of the call's module. Fails with advice if there is none.
GH_MUST_USE gh_status emu_require_dwarf(const emu_call *call, const dwarf **out);
// A reference gives what it refers to, here and below.
GH_MUST_USE gh_status emu_variable_object(emu_evaluation *scope, const dwarf_entry *variable, emu_object *out);
// A name, followed by any of C's `.`, `->` and `[]`, with `*`, `&` and parentheses. An index is an integer or such an
// expression.
GH_MUST_USE gh_status emu_evaluate(emu_evaluation *scope, const char *expression, emu_object *out);

emu_object emu_item_object(emu_object array, int64_t index);
emu_object emu_member_object(emu_object owner, const gh_layout_member *member);

// For an object of at most 8 bytes. Reading extends a signed one.
GH_MUST_USE gh_status emu_load_bits(const emu_call *call, emu_object object, uint64_t *out);
GH_MUST_USE gh_status emu_store_bits(const emu_call *call, emu_object object, uint64_t bits);
