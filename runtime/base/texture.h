// A texture or surface object, as the emulator reads it. The object's handle is the device address of one of these.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/text.h"

enum { GH_TEXTURE_MAGIC = 0x7E87E801, GH_SURFACE_MAGIC = 0x7E87E802, GH_CUBE_FACES = 6 };

typedef enum gh_channel_kind { GH_SIGNED_CHANNELS, GH_UNSIGNED_CHANNELS, GH_FLOAT_CHANNELS } gh_channel_kind;

typedef enum gh_address_mode { GH_WRAP, GH_CLAMP, GH_MIRROR, GH_BORDER } gh_address_mode; // in CUDA's order

// Texels in device memory. The layers of a level follow each other, then the next level. A cube's face is a layer.
typedef struct gh_texels {
    uint64_t address;
    uint32_t size[3]; // at least 1
    uint32_t layers;  // at least 1
    uint32_t pitch;   // of a row in bytes; 0 if rows have no gaps
    uint8_t kind;     // a gh_channel_kind
    uint8_t channels, channel_bytes, levels;
} gh_texels;

typedef struct gh_texture {
    uint32_t magic;
    uint8_t address_modes[3]; // gh_address_mode
    bool is_buffer;           // plain memory, which has neither addressing nor filtering
    gh_texels texels;
    bool filters, filters_levels, has_normalised_coordinates, reads_normalised, is_srgb, is_layered, is_cube;
    float border[4]; // an integer's are its bits
    float level_bias, least_level, greatest_level;
    uint8_t padding[20];
} gh_texture;

_Static_assert(sizeof(gh_texture) % 32 == 0, "a kernel reads it in pieces of 32 bytes");

static inline uint32_t gh_texel_bytes(const gh_texels *texels) { return texels->channels * texels->channel_bytes; }

static inline uint64_t gh_row_bytes(const gh_texels *texels) {
    return texels->pitch ? texels->pitch : (uint64_t)texels->size[0] * gh_texel_bytes(texels);
}

// One level of a mipmap, as texels of its own. Level `levels` starts where the last ends.
static inline gh_texels gh_texels_level(gh_texels texels, unsigned level) {
    for (; level; level--) {
        texels.address += gh_row_bytes(&texels) * texels.size[1] * texels.size[2] * texels.layers;
        for (int axis = 0; axis < 3; axis++) texels.size[axis] = GH_MAX(texels.size[axis] / 2, 1);
    }
    texels.levels = 1;
    return texels;
}

// `x` counts bytes.
static inline uint64_t gh_texel_address(const gh_texels *texels, uint64_t x, uint64_t y, uint64_t z, uint64_t layer) {
    return texels->address + ((layer * texels->size[2] + z) * texels->size[1] + y) * gh_row_bytes(texels) + x;
}
