// What rewritten code and the host agree on. bounds.ptx has the same layouts as numbers.
#pragma once

#include <stdint.h>

// The parameter that each kernel gains: this, then a gh_window for each of its ties, then a 32-bit target for each.
typedef struct gh_launch_header {
    uint64_t tallies; // the address of a gh_tallies
    uint64_t table;   // the address of an array of gh_table_entry
    uint64_t seed;    // for jitter
    uint64_t unused;
} gh_launch_header;

// A base address `a` is certainly right if a - lowest < room, as unsigned numbers. With no room, none is.
typedef struct gh_window {
    uint64_t lowest, room;
} gh_window;

enum { GH_TIE_BYTES = sizeof(gh_window) + sizeof(uint32_t) };

// A target says what an access is held to: the index of an entry of the table, or one of these.
#define GH_TARGET_BY_ADDRESS UINT32_C(0)
#define GH_TARGET_SHARED_BY_ADDRESS UINT32_C(0x40000000)
#define GH_TARGET_VARIABLE UINT32_C(0x80000000) // plus the variable's index in its module

// The table of global memory. The first entry has only `reach`, which is the number of entries after it that are
// searched. Those are sorted by `reach`, the first of them from 0, and each answers for the addresses up to the next.
// Any further entries are reached only as targets.
typedef struct gh_table_entry {
    uint64_t reach;
    uint64_t is_open;    // nothing is known of these addresses, so accesses go ahead
    uint64_t begin, end; // of the data; equal once it has been freed
} gh_table_entry;

// All the bad accesses of one site to one target. Its fields only grow, so threads need no lock: a least value is kept
// as the greatest of its complement, and a signed one has its top bit flipped first.
typedef struct gh_tally {
    uint64_t key; // (site + 1) << 32 | target, or 0 while it is unused
    uint64_t count;
    uint64_t least_offset, greatest_offset;
    // The least of: the distance outside the bounds, saturated, above the block's index and 10 bits of the thread's.
    // The block's index has as many bits as the number of blocks.
    uint64_t least_witness;
    uint32_t least_block, greatest_block, least_thread, greatest_thread; // the low bits of linear indices
    uint32_t greatest_size, unused;
} gh_tally;

enum { GH_MAX_TALLIES = 1024, GH_THREAD_BITS = 10 };

// A hash table that starts as zeros, and stays so if the launch is clean.
typedef struct gh_tallies {
    uint64_t is_used;
    uint64_t lost; // accesses for which no tally was left
    uint64_t unused[6];
    gh_tally items[GH_MAX_TALLIES];
} gh_tallies;

// What a kernel keeps in local memory for its callees and for look-ups: this, then its shared variables.
typedef struct gh_frame_header {
    uint64_t tallies, table;
    uint32_t seed;
    uint32_t shared_count; // 0 if they are not all known, and then a shared access that is not tied goes ahead
    uint64_t unused;
} gh_frame_header;

typedef struct gh_frame_variable {
    uint32_t address, bytes, target, unused;
} gh_frame_variable;

_Static_assert(sizeof(gh_table_entry) == 32 && sizeof(gh_tally) == 64 && sizeof(gh_frame_header) == 32,
               "bounds.ptx has these sizes");
