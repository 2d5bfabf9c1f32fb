// Which line of the source is the user's, where code from a library's header has been inlined into it.
#pragma once

#include "runtime/ptx/ptx.h"

static inline bool ptx_has_line(const ptx_location *location) {
    return location->line && location->file && location->file->path;
}

// The first of `location` and the calls that it was inlined into that lies in the user's own files; NULL if none does.
const ptx_location *ptx_user_location(const ptx_location *location);

enum { PTX_MAX_CALLERS = 32 }; // of an inlined line, that tell sites apart and are reported

// The line that a report gives for an instruction.
typedef struct ptx_site {
    const char *file; // interned
    int line;
    bool is_library; // a report prefers the line that called it
    bool is_ptx;     // there is no line information, so this is a line of the module itself
    const ptx_location *inlined_at;
} ptx_site;

// Moves `site` on to code at `location`, which may be NULL, and at that line of the PTX. Its file is NULL if nothing
// came before. Returns false if the code belongs to the site as it is.
bool ptx_next_site(const ptx_module *module, const ptx_location *location, uint32_t ptx_line, ptx_site *site);
// The site of each of a function's instructions, for the caller to free.
ptx_site *ptx_sites_of(const ptx_module *module, const ptx_function *function);
// Adds bytes that are equal for two sites only if a report could not tell them apart.
void ptx_site_key(ptx_site site, gh_text *out);
// Sets the report's file, line and callers, and its quote if that is a line of the PTX.
void ptx_place_report(const ptx_module *module, ptx_site site, gh_report *report);
