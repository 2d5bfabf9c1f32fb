// What NVRTC gets for the usual C and C++ headers, of which it has none. Code that needs more goes to nvcc.
#pragma once

// Included before every unit, for the names that nvcc provides without being asked.
#define GH_PRELUDE "gpuharness-prelude"

typedef struct gh_stand_in {
    const char *name, *text;
} gh_stand_in;

// Ended by a NULL name.
extern const gh_stand_in gh_stand_ins[];
