// How a kernel's parameter or a variable lies in memory, by the compiler's own account in DWARF.
//
// A layout is a tree without typedefs and qualifiers. Every member and item lies within what holds it.
#pragma once

#include "runtime/base/type.h"
#include "runtime/ptx/dwarf.h"

enum { GH_MAX_LAYOUT_DEPTH = 100, GH_MAX_LAYOUT_PARTS = 100000 };

typedef enum gh_layout_kind {
    GH_LAYOUT_OPAQUE, // only the size is known
    GH_LAYOUT_BOOL,
    GH_LAYOUT_SIGNED,
    GH_LAYOUT_UNSIGNED,
    GH_LAYOUT_EITHER_SIGN, // an enum, whose sign DWARF does not give, or a plain char
    GH_LAYOUT_FLOAT,
    GH_LAYOUT_POINTER, // or reference
    GH_LAYOUT_ARRAY,
    GH_LAYOUT_STRUCT,
    GH_LAYOUT_UNION,
} gh_layout_kind;

typedef struct gh_layout gh_layout;

typedef struct gh_layout_member {
    char *name; // NULL for an anonymous struct or union; a base class's is without namespaces or template arguments
    bool is_base;
    uint64_t bit_offset;
    uint64_t bits; // of a bit-field; otherwise 0
    gh_layout *layout;
} gh_layout_member;

struct gh_layout {
    gh_layout_kind kind;
    char *name; // for messages: "float *"
    uint64_t size;
    // The float that it is, also for a class such as __half; or the numbers that it points to. GH_U8 for neither.
    gh_type element;
    bool is_empty;        // it holds no data, like a tag class or an array of length 0
    bool lacks_negatives; // it is an enum, and none of its enumerators is negative
    uint64_t count;
    const dwarf_entry *pointer;       // the type of a pointer or a reference; it lasts only as long as the DWARF
    gh_layout *item;                  // of an array
    GH_VEC(gh_layout_member) members; // as declared, without padding and the pointer to virtual functions
};

// The layout of parameter `index` of the kernel `symbol`, which has `count`. Fails with
// GH_NOT_FOUND if they are not all described, GH_BAD_FORMAT, or GH_UNSUPPORTED beyond the limits above.
GH_MUST_USE gh_status gh_layout_of_parameter(const dwarf *debug, const char *symbol, size_t index, size_t count,
                                             gh_layout **out);
// The same for the type of a variable, or the one that a `pointer` points to. An array without a length has 0 items.
GH_MUST_USE gh_status gh_layout_of(const dwarf_entry *typed, gh_layout **out);
// Takes NULL.
void gh_layout_free(gh_layout *layout);
