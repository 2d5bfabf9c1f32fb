// The memory that rewritten kernels may touch, and the tables in which they look addresses up.
//
// A runtime has regions only if it rewrites kernels to check bounds; otherwise these functions do nothing. A freed
// buffer's memory is held back for a while, so that a stale pointer does not lead into its successor, and it stays a
// region until its addresses are used again.
//
// Invariants:
// - Regions are sorted, and their extents, zones included, do not overlap.
// - A table never changes. It is copied to the device by one stream, and only that stream's launches use it.
#pragma once

#include "runtime/core/memory/memory.h"

typedef struct gh_bound {
    gh_identity *identity;
    uint64_t begin, bytes;
    uint64_t front, rear;
    gh_paging paging;
    bool is_freed;
} gh_bound;

typedef struct gh_bounds_table {
    size_t references;
    uint64_t address; // on the device
    // By target: what each entry stands for. An open entry has no identity.
    GH_VEC(gh_bound) bounds;
    // The rest is for regions.c.
    size_t searched;
    gh_device *device;
    const gh_queue *queue;
    bool is_open;
    gh_memory memory;
    gh_view entries;
} gh_bounds_table;

void gh_regions_open(gh_runtime *runtime);
// No launch may be left.
void gh_regions_close(gh_runtime *runtime);
// Retains the identity.
void gh_regions_add(gh_runtime *runtime, gh_bound region);
void gh_regions_add_slice(gh_runtime *runtime, const gh_slice *slice);
// For memory that kernels can no longer name. A region that is freed is kept, to say so.
void gh_regions_remove(gh_runtime *runtime, uint64_t begin, const gh_identity *identity, bool is_freed);
// Gives a buffer's memory back to the backend, now or later.
void gh_regions_release(gh_storage *buffer);
// Gives back all that has been held back.
void gh_regions_flush(gh_runtime *runtime);
// From now on, kernels may be right to use addresses that are in no region.
void gh_regions_admit_others(gh_runtime *runtime);
// The region whose extent has this address, or NULL. It lasts until the regions change.
const gh_bound *gh_region_at(const gh_runtime *runtime, uint64_t address);

// A table of the present regions, for the stream's next launch. In an open one, addresses beyond a region's zones are
// let through; in any other they count as strays from the nearest region.
GH_MUST_USE gh_status gh_bounds_table_get(gh_stream *stream, bool is_open, gh_bounds_table **out);
void gh_bounds_table_release(gh_bounds_table *table);
// The target for a region or a slice, or GH_TARGET_BY_ADDRESS if the table lacks it.
uint32_t gh_bounds_table_target(const gh_bounds_table *table, uint64_t begin, const gh_identity *identity);
