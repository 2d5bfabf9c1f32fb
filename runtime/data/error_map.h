// A picture, in plain text, of where the wrong elements of an array lie. Its last two axes are rows and columns; of
// further axes it shows the plane that has the first error.
#pragma once

#include "runtime/base/text.h"

typedef struct gh_error_map gh_error_map;

// `shape` has at least one size, none of them 0, and outlasts the map. Released with free().
gh_error_map *gh_error_map_create(const uint64_t *shape, size_t rank);
// Elements come in rising order.
void gh_error_map_add(gh_error_map *map, size_t element);
// Adds whole lines, each after a newline. The map has at least one element.
void gh_error_map_draw(const gh_error_map *map, gh_text *out);
