// From a line of PTX text to the source that it was compiled from. It reads the text, which need not parse.
#pragma once

#include "runtime/base/text.h"

typedef struct gh_source_place {
    char *path;
    int line;
} gh_source_place;

// Owns its paths.
typedef GH_VEC(gh_source_place) gh_source_places;

// The place of PTX line `line`, then the calls that it was inlined into, 32 at most; none without line information.
gh_source_places gh_places_of(const char *ptx, size_t line);
void gh_places_free(gh_source_places *places);
