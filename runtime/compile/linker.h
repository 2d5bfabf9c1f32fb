// Linking the PTX of relocatable translation units (-rdc) into one module.
#pragma once

#include "runtime/base/words.h"

// A new string. Text that is not PTX gives some text, for the parser to refuse.
// What no unit defines stays `.extern`. Line information is kept, and the rest of the debugging information dropped.
char *gh_link_ptx(const gh_words *units);
