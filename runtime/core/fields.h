// The members of a struct by name, or the items of an array, before a parameter's type gives them a layout.
#pragma once

#include "runtime/core/launch.h"

enum { GH_MAX_FIELD_DEPTH = 32, GH_MAX_FIELDS = 100000 };

typedef struct gh_field {
    char *name;        // NULL in a list
    gh_argument value; // owns what it points to
} gh_field;

// Reference counted, and for one thread only. Either all of its fields have names, or none has.
struct gh_fields {
    size_t references;
    GH_VEC(gh_field) list;
    size_t depth, total; // with all that is nested in it
};

gh_fields *gh_fields_create(void);
// Copies or retains `value`. Fields that are nested must not grow afterwards. Fails beyond the limits above, and for a
// host array or a freed buffer.
GH_MUST_USE gh_status gh_fields_add(gh_fields *fields, const char *name, const gh_argument *value);
void gh_fields_release(gh_fields *fields);
