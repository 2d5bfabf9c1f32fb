// Which line of the source is the user's, where code from a library's header has been inlined into it.
#pragma once

#include "runtime/ptx/ptx.h"

static inline bool ptx_has_line(const ptx_location *location) {
    return location->line && location->file && location->file->path;
}

// The first of `location` and the calls that it was inlined into that lies in the user's own files; NULL if none does.
const ptx_location *ptx_user_location(const ptx_location *location);
