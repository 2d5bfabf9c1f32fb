// The harness's own kernels: what the device code and the host agree on.
//
// Blocks are one-dimensional. Every kernel is right for any block size and any grid size in x.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    GH_MAX_ZONES = 32,
    GH_ZONE_BYTES_PER_THREAD = 16, // in each turn of the grid-stride loop
    GH_POKE_BYTES = 256,
};

// Any range of bytes, even an empty one. The byte at address a should be `pattern >> 8 * (a % 8)`.
typedef struct gh_zone {
    uint64_t address, bytes, pattern;
} gh_zone;

// The grid's size in y says how many are in use.
typedef struct gh_zones {
    gh_zone zone[GH_MAX_ZONES];
} gh_zones;

// What a check found in one zone. It must be all zeros beforehand, and stays so if the zone is clean.
typedef struct gh_zone_damage {
    uint64_t wrong_bytes;
    uint64_t inverted_lowest; // ~offset of the first wrong byte, from the zone's start
    uint64_t highest;         // offset of the last
} gh_zone_damage;

typedef struct gh_poke_bytes {
    uint8_t byte[GH_POKE_BYTES];
} gh_poke_bytes;

// (gh_zones zones): writes each zone's pattern.
#define GH_KERNEL_FILL_ZONES "fill_zones"
// (gh_zones zones, gh_zone_damage *damage): records what is wrong with zone i in damage[i], and repairs it.
#define GH_KERNEL_CHECK_ZONES "check_zones"
// (uint64_t base, int64_t stride, uint64_t count, uint64_t *out): out[i] = base + i * stride.
#define GH_KERNEL_BATCH_POINTERS "batch_pointers"
// (uint8_t *address, uint64_t count, gh_poke_bytes bytes): writes the first `count` of `bytes`, one by one.
#define GH_KERNEL_POKE "poke"
// (uint8_t *address, uint32_t bit): inverts bit 0 to 7 of one byte, once.
#define GH_KERNEL_FLIP_BIT "flip_bit"
// (): loses the device.
#define GH_KERNEL_TRAP "raise_trap"

// The kernels as NUL-terminated PTX, and as a fatbin with machine code for each architecture and PTX for later ones.
extern const char gh_kernels_ptx[], gh_kernels_fatbin[];
extern const size_t gh_kernels_ptx_size, gh_kernels_fatbin_size;
