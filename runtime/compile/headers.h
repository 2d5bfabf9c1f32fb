// Finds the headers of a unit, because NVRTC does not list what it reads and refuses a byte-order mark.
//
// Conditions are not evaluated, so the result may hold headers that the compiler never opens.
#pragma once

#include "runtime/compile/build.h"

// NVRTC gets the user's files from memory, under invented names, so it compiles exactly what the cache has hashed.
typedef struct gh_headers {
    // The first is the unit itself. Each text starts with a #line for its real path, and includes others by `names`.
    gh_words names, texts;
    gh_words preincludes;     // the settings' own, by their invented names
    bool has_unfollowed;      // a directive that only a preprocessor can follow, such as `#include MACRO`
    bool depends_on_compiler; // NVRTC might accept it, and yet make something else of it than nvcc
    gh_status unreadable;     // about the first header that is not text, which is a fault only if it is opened
} gh_headers;

// Lists in `inputs` every header of the user's, and every place where a new file would take precedence. `out` needs
// freeing after a failure too.
GH_MUST_USE gh_status gh_headers_find(const gh_unit *unit, gh_inputs *inputs, gh_headers *out);
void gh_headers_free(gh_headers *headers);
