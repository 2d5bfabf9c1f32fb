// The data of PTX's `.section` directives, which the parser skips.
#pragma once

#include "runtime/base/report.h"

// Adds the bytes of each section called `name`, such as ".debug_info". `text` has a NUL after its `size` bytes.
// Nothing is linked, so a label or a symbol counts as 0. Fails with GH_BAD_FORMAT, naming the line.
GH_MUST_USE gh_status ptx_read_section(const char *text, size_t size, const char *name, gh_text *out);
