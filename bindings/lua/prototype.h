// C prototypes as people paste them from a header, reduced to what a call needs.
#pragma once

#include "runtime/base/report.h"
#include "runtime/base/type.h"

enum { GH_MAX_PROTOTYPE_BYTES = 16384, GH_MAX_PROTOTYPE_PARAMETERS = 127 };

typedef enum gh_c_form {
    GH_C_VOID,
    GH_C_NUMBER,
    GH_C_BOOL,
    GH_C_POINTER, // or a reference, or an array
    GH_C_STREAM,
    GH_C_UNKNOWN, // a typedef, an enum or a struct, by value
} gh_c_form;

typedef struct gh_c_type {
    gh_c_form form;
    gh_type element; // the number's type, or what is pointed to: GH_U8 where any will do
    bool is_const;   // what is pointed to
    bool is_text;    // it points to plain `char`
    char *text;      // as written, with the parameter's name
} gh_c_type;

typedef struct gh_prototype {
    char *name; // with namespaces and template arguments
    gh_c_type result;
    GH_VEC(gh_c_type) parameters;
} gh_prototype;

// Fails with GH_INVALID_ARGUMENT, or with GH_UNSUPPORTED for what C allows and a scenario cannot pass. `out` starts as
// all zeros, and needs freeing after a failure too.
GH_MUST_USE gh_status gh_prototype_parse(const char *text, gh_prototype *out);
// Fails with GH_UNSUPPORTED if any of its types is GH_C_UNKNOWN.
GH_MUST_USE gh_status gh_prototype_require_known(const gh_prototype *prototype);
void gh_prototype_free(gh_prototype *prototype);
// Whether the two pass the same things in the same way. An unknown type of `a` may be any number.
bool gh_prototypes_agree(const gh_prototype *a, const gh_prototype *b);
