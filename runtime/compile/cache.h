// Results kept on disk. Nothing here fails: a cache that cannot be read or written only costs time.
#pragma once

#include "runtime/compile/build.h"

typedef struct gh_cache_entry {
    char *folder, *path; // NULL if there is no cache
    int lock;            // a descriptor, or -1
} gh_cache_entry;

// `key` holds all that the result depends on.
gh_cache_entry gh_cache_entry_at(const gh_text *key);
// True if the entry is whole. `out` then reads from `file`, which needs freeing in either case.
bool gh_cache_read(const gh_cache_entry *entry, gh_text *file, gh_record_reader *out);
void gh_cache_write(const gh_cache_entry *entry, const gh_text *record);
// Waits a while for any other process that is making this entry, and makes others wait until it is closed.
void gh_cache_lock(gh_cache_entry *entry);
void gh_cache_close(gh_cache_entry *entry);

// The same for builds.
gh_cache_entry gh_cache_entry_for(const gh_unit *unit);
// Fills `out` and returns true if the entry is whole and none of its inputs has changed.
bool gh_cache_load(const gh_cache_entry *entry, gh_build *out);
void gh_cache_store(const gh_cache_entry *entry, const gh_build *build);
