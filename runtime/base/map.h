// A hash map from byte strings to pointers. All zeros is empty. Keys are copied; values stay the caller's.
#pragma once

#include <stddef.h>

typedef struct gh_map {
    struct gh_map_entry *entries;
} gh_map;

// NULL when the key is absent.
void *gh_map_get(const gh_map *map, const void *key, size_t size);
void gh_map_set(gh_map *map, const void *key, size_t size, void *value);
void gh_map_remove(gh_map *map, const void *key, size_t size);
// Empties the map, passing each value to `release` if that is given.
void gh_map_clear(gh_map *map, void (*release)(void *value));
