// Text as editors and shells save it.
#pragma once

#include "runtime/base/report.h"

// Drops a UTF-8 byte-order mark, and turns each CRLF and each lone CR into LF, as GCC and Lua count lines. Other bytes
// stay, so UTF-8 and Latin-1 both pass. Fails with GH_BAD_FORMAT at the mark of UTF-16, leaving `text` as it is.
GH_MUST_USE gh_status gh_text_decode(const char *name, gh_text *text);
