// What the parser keeps of a `.loc` beyond its place.
#pragma once

#include "runtime/ptx/ptx.h"

// The label in .debug_str of the name of the function that was inlined here, or NULL. The location is one of a tree's.
const char *ptx_inlined_label(const ptx_location *location);
