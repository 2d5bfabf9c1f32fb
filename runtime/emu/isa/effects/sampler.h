// Sampling a texture: which texels a coordinate stands for, and with what weights. It follows "Texture Fetching" in the
// CUDA programming guide, and touches no memory.
#pragma once

#include "runtime/base/texture.h"

enum { EMU_MAX_TAPS = 16 }; // 2 x 2 x 2 texels of two levels

typedef struct emu_tap {
    uint64_t address; // 0 for the border
    float weight;
} emu_tap;

typedef struct emu_taps {
    unsigned count;
    emu_tap taps[EMU_MAX_TAPS];
} emu_taps;

typedef struct emu_sample {
    unsigned dimensions;
    double coordinates[3];
    bool is_texel; // they are integers, which name a texel and are not filtered
    int32_t offsets[3];
    uint32_t layer;
    double level;
    bool gathers; // the four texels that filtering would use, in tld4's order
} emu_sample;

// Turns a direction into a face, which it adds to six times the layer, and two coordinates on that.
void emu_face_sample(emu_sample *sample);
// The level at which those gradients span one texel.
double emu_level_of(const gh_texture *texture, unsigned dimensions, const float *by_x, const float *by_y);
// Texels of no weight are left out.
void emu_find_taps(const gh_texture *texture, const emu_sample *sample, emu_taps *out);
// The four channels of a texel, or of the border if `bytes` is NULL, as the bits of floats or integers.
void emu_decode_texel(const gh_texture *texture, const uint8_t *bytes, uint32_t out[4]);

static inline bool emu_reads_floats(const gh_texture *texture) {
    return texture->texels.kind == GH_FLOAT_CHANNELS || texture->reads_normalised;
}
