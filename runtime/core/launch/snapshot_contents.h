// A launch with the memory that it starts from, in a form that does not depend on addresses.
#pragma once

#include "runtime/core/launch/snapshot.h"

enum { GH_MAX_SNAPSHOT_BYTES = 1 << 30, GH_MAX_SNAPSHOT_REGIONS = 4096 };

// The 8 bytes at `offset` point `distance` bytes from the start of region number `target`.
typedef struct gh_relocation {
    int64_t offset, target, distance;
} gh_relocation;

typedef GH_VEC(gh_relocation) gh_relocations;

// A buffer, a variable of the kernel's module, or a slice.
typedef struct gh_saved_region {
    gh_identity *identity; // a reference
    gh_endpoint start;
    bool is_freed;
    const gh_program_variable *variable; // or NULL
    bool is_slice;
    size_t whole;    // the earlier region that a slice is part of,
    uint64_t offset; // and where in it
    ptx_use use;
    gh_view bytes; // an array; cleared if it has not been read, or has nothing to save
    gh_relocations pointers;
} gh_saved_region;

struct gh_snapshot {
    gh_stream *stream; // borrowed from the launch
    gh_op_label label;
    gh_kernel *kernel;
    gh_launch launch; // it owns `arguments`
    gh_relocations argument_pointers;
    GH_VEC(gh_saved_region) regions;
    gh_map region_numbers; // an identity to its number, from 1
    uint64_t total_bytes;
    gh_report *failure;      // why it is incomplete, or NULL
    gh_report_list findings; // the first few
};

// Whether every finding of a launch is known by the time that the backend returns.
static inline bool gh_judges_at_once(const gh_backend *backend) {
    return !backend->takes_binaries && backend->checks & GH_CHECK_BOUNDS;
}

// Finds all that the kernel can reach, and reads it. Where gh_judges_at_once, what cannot change is left unread.
GH_MUST_USE gh_status gh_snapshot_gather(gh_snapshot *snapshot);
GH_MUST_USE gh_status gh_snapshot_read_rest(gh_snapshot *snapshot);
void gh_snapshot_free(gh_snapshot *snapshot);

// Writes a complete snapshot into a new folder below `parent`. `out_path` gets the scenario's, to free.
GH_MUST_USE gh_status gh_snapshot_write(const gh_snapshot *snapshot, const char *parent, char **out_path);
