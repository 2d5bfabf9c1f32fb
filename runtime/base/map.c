#include "runtime/base/map.h"

#include "runtime/base/memory.h"

#define uthash_fatal(message) gh_out_of_host_memory()
#include <uthash.h>
// Chains of the default 10 spend a large module's parse on cache misses.
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U

typedef struct gh_map_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
} gh_map_entry;

static gh_map_entry *find(const gh_map *map, const void *key, size_t size) {
    gh_map_entry *entry;
    HASH_FIND(hh, map->entries, key, size, entry);
    return entry;
}

void *gh_map_get(const gh_map *map, const void *key, size_t size) {
    gh_map_entry *entry = find(map, key, size);
    return entry ? entry->value : NULL;
}

void gh_map_set(gh_map *map, const void *key, size_t size, void *value) {
    gh_map_entry *entry = find(map, key, size);
    if (!entry) {
        entry = gh_alloc(1, sizeof *entry + size);
        memcpy(entry->key, key, size);
        HASH_ADD_KEYPTR(hh, map->entries, entry->key, size, entry);
    }
    entry->value = value;
}

void gh_map_remove(gh_map *map, const void *key, size_t size) {
    gh_map_entry *entry = find(map, key, size);
    if (!entry) return;
    HASH_DELETE(hh, map->entries, entry);
    free(entry);
}

void gh_map_clear(gh_map *map, void (*release)(void *value)) {
    gh_map_entry *entry = map->entries;
    HASH_CLEAR(hh, map->entries);
    while (entry) {
        gh_map_entry *next = entry->hh.next;
        if (release) release(entry->value);
        free(entry);
        entry = next;
    }
}
