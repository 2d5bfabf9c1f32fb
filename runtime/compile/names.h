// Comparing the name that a user asks for with those in the code. `wanted` comes from gh_comparable_name.
#pragma once

#include <stdbool.h>

// A new string. Spaces are ignored, and so are the suffixes that a demangler gives to literals: `k<4>` matches `k<4u>`.
char *gh_comparable_name(const char *name);
bool gh_same_name(const char *wanted, const char *name);
// Whether `wanted` names a symbol, whose plain name is `name`. Parameters and ABI tags may be left out, and serve to
// choose between overloads.
bool gh_answers_to(const char *symbol, const char *name, const char *wanted);
