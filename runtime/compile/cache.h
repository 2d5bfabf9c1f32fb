// Builds kept on disk. Nothing here fails: a cache that cannot be read or written only costs time.
#pragma once

#include "runtime/compile/build.h"

typedef struct gh_cache_entry {
    char *folder, *path; // NULL if there is no cache
    int lock;            // a descriptor, or -1
} gh_cache_entry;

gh_cache_entry gh_cache_entry_for(const gh_unit *unit);
// Fills `out` and returns true if the entry is whole and none of its inputs has changed.
bool gh_cache_load(const gh_cache_entry *entry, gh_build *out);
// Waits a while for any other process that is building this entry, and makes others wait until it is closed.
void gh_cache_lock(gh_cache_entry *entry);
void gh_cache_store(const gh_cache_entry *entry, const gh_build *build);
void gh_cache_close(gh_cache_entry *entry);
