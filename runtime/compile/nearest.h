// Suggestions for a name that was not found.
#pragma once

#include "runtime/base/words.h"

// Adds the few of `names` that are most like `wanted`, the best first and separated by commas. Namespaces and template
// arguments count for less than the name itself.
void gh_add_nearest_names(gh_text *out, const char *wanted, const gh_words *names);
