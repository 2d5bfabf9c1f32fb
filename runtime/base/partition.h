// How a program has divided one allocation among its users. Offsets count from the allocation's start.
#pragma once

#include "runtime/base/identity.h"

// It has the size of its identity. One whose `freed_at` is set stays until something takes its place.
typedef struct gh_part {
    uint64_t begin;
    gh_identity *identity;
} gh_part;

// All zeros restricts nothing. It holds a reference to each identity.
typedef struct gh_partition {
    GH_VEC(gh_part) pools;    // within these, only live parts may be touched
    GH_VEC(gh_part) parts;    // in order; none is empty, and no two overlap
    const bool *is_suspended; // may be NULL; true while work is to run that was queued under an earlier division
} gh_partition;

static inline uint64_t gh_part_end(gh_part part) { return part.begin + part.identity->bytes; }

// The first part that ends after `offset`, or the end of the list.
gh_part *gh_partition_search(const gh_partition *partition, uint64_t offset);
// The part, live or freed, that holds `offset`; else NULL.
gh_part *gh_partition_find(const gh_partition *partition, uint64_t offset);
// NULL outside every pool; else the innermost.
const gh_part *gh_partition_pool(const gh_partition *partition, uint64_t offset);
// What an access there is judged by: that part, else the nearest live one, else the pool.
// The identity is NULL outside every pool. Suspension is for the caller to heed.
gh_part gh_partition_bound(const gh_partition *partition, uint64_t offset);
// Takes the reference. Whatever the part overlaps is dropped.
void gh_partition_add(gh_partition *partition, gh_part part);
void gh_partition_clear(gh_partition *partition, uint64_t begin, uint64_t end);
void gh_partition_free(gh_partition *partition);
