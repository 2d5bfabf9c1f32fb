// Linking the PTX of relocatable translation units (-rdc) into one module.
#pragma once

#include "runtime/base/words.h"
#include "runtime/compile/outline.h"

// Of the statements for one symbol, the first of the strongest is chosen.
typedef enum gh_strength { GH_DECLARED, GH_WEAK, GH_STRONG } gh_strength;
gh_strength gh_strength_of(const gh_statement *text);

// NVIDIA's device runtime (libcudadevrt) comes with any program that could launch from a kernel, as Thrust's can. Its
// PTX is only for the newest architecture, and calls into the driver, so it is never linked.
bool gh_is_device_runtime(const char *ptx);

// A new string. Text that is not PTX gives some text, for the parser to refuse.
// What no unit defines stays `.extern`. Line information is kept, and the rest of the debugging information dropped.
char *gh_link_ptx(const gh_words *units);
// A private symbol of unit number N gets this ending and N, if another unit has that name too.
#define GH_UNIT_SUFFIX "$unit"
