// Where the compilers are. Finding them loads and runs nothing.
#pragma once

#include "runtime/base/report.h"
#include "runtime/base/words.h"

typedef struct gh_toolkit {
    char *nvrtc, *nvcc;     // paths; NULL for one that is missing or switched off
    char *ptxas;            // NULL if it is missing
    gh_words nvrtc_headers; // the folders of the toolkit that NVRTC belongs to
    gh_words nvcc_headers;
} gh_toolkit;

// Fails, saying what to install, if there is neither compiler. `out` needs freeing after a failure too.
GH_MUST_USE gh_status gh_toolkit_find(gh_toolkit *out);
// For PTX, which needs no compiler: looks only for ptxas and NVRTC.
void gh_toolkit_find_assemblers(gh_toolkit *out);
// Adds what tells these compilers from others, or from themselves after an upgrade, to a cache key.
void gh_toolkit_save(const gh_toolkit *toolkit, gh_text *record);
void gh_toolkit_save_assemblers(const gh_toolkit *toolkit, gh_text *record);
void gh_toolkit_free(gh_toolkit *toolkit);
