#include "runtime/emu/isa/effects/sampler.h"

#include <math.h>

#include "runtime/data/minifloat.h"

enum { WEIGHT_STEPS = 256, OUTSIDE = -1 }; // a weight has 8 fractional bits

void emu_face_sample(emu_sample *sample) {
    double x = sample->coordinates[0], y = sample->coordinates[1], z = sample->coordinates[2];
    int axis = fabs(x) > fabs(y) && fabs(x) > fabs(z) ? 0 : fabs(y) > fabs(z) ? 1 : 2;
    double major = sample->coordinates[axis];
    unsigned face = 2 * (unsigned)axis + (major < 0);
    const double s[GH_CUBE_FACES] = {-z, z, x, x, x, -x}, t[GH_CUBE_FACES] = {-y, -y, z, -z, -y, -y};
    sample->coordinates[0] = (s[face] / fabs(major) + 1) / 2;
    sample->coordinates[1] = (t[face] / fabs(major) + 1) / 2;
    sample->layer = sample->layer * GH_CUBE_FACES + face;
    sample->dimensions = 2;
}

double emu_level_of(const gh_texture *texture, unsigned dimensions, const float *by_x, const float *by_y) {
    double along_x = 0, along_y = 0;
    for (unsigned axis = 0; axis < dimensions; axis++) {
        double scale = texture->has_normalised_coordinates ? texture->texels.size[axis] : 1;
        along_x = hypot(along_x, by_x[axis] * scale);
        along_y = hypot(along_y, by_y[axis] * scale);
    }
    return log2(fmax(along_x, along_y));
}

static int64_t apply_mode(gh_address_mode mode, int64_t index, int64_t size) {
    int64_t period = mode == GH_MIRROR ? 2 * size : size, folded = (index % period + period) % period;
    switch (mode) {
    case GH_WRAP: return folded;
    case GH_MIRROR: return folded < size ? folded : period - 1 - folded;
    case GH_CLAMP: return GH_MIN(GH_MAX(index, 0), size - 1);
    default: return index == folded ? index : OUTSIDE;
    }
}

// The two texels along an axis, and the weight of the second.
typedef struct pair {
    int64_t index[2];
    float weight;
} pair;

static pair locate(const gh_texture *texture, const emu_sample *sample, unsigned axis, uint32_t size) {
    static const double FAR = 0x1p40;
    double at = isnan(sample->coordinates[axis]) ? 0 : sample->coordinates[axis];
    if (texture->has_normalised_coordinates && !sample->is_texel) at = (float)(at * size);
    bool filters = (texture->filters || sample->gathers) && !sample->is_texel;
    at = fmin(fmax(at, -FAR), FAR);
    if (filters) at = round((at - 0.5) * WEIGHT_STEPS) / WEIGHT_STEPS;
    gh_address_mode mode = texture->is_buffer ? GH_BORDER : texture->address_modes[axis];
    int64_t first = (int64_t)floor(at) + sample->offsets[axis];
    return (pair){{apply_mode(mode, first, size), apply_mode(mode, first + 1, size)},
                  filters ? (float)(at - floor(at)) : 0};
}

static void add_level(const gh_texture *texture, const emu_sample *sample, unsigned level, float weight,
                      emu_taps *out) {
    static const unsigned gathered[] = {2, 3, 1, 0};
    gh_texels texels = gh_texels_level(texture->texels, level);
    pair pairs[3] = {0};
    for (unsigned axis = 0; axis < sample->dimensions; axis++)
        pairs[axis] = locate(texture, sample, axis, texels.size[axis]);
    for (unsigned i = 0; i < 1U << sample->dimensions; i++) {
        unsigned corner = sample->gathers ? gathered[i] : i;
        emu_tap tap = {.weight = weight};
        int64_t at[3];
        for (unsigned axis = 0; axis < 3; axis++) {
            at[axis] = pairs[axis].index[corner >> axis & 1];
            tap.weight *= corner >> axis & 1 ? pairs[axis].weight : 1 - pairs[axis].weight;
        }
        if (at[0] != OUTSIDE && at[1] != OUTSIDE && at[2] != OUTSIDE) {
            tap.address = gh_texel_address(&texels, (uint64_t)at[0] * gh_texel_bytes(&texels), (uint64_t)at[1],
                                           (uint64_t)at[2], GH_MIN(sample->layer, texels.layers - 1));
        }
        if (tap.weight > 0 || sample->gathers) out->taps[out->count++] = tap;
    }
}

void emu_find_taps(const gh_texture *texture, const emu_sample *sample, emu_taps *out) {
    double level = fmin(fmax(sample->level + texture->level_bias, texture->least_level), texture->greatest_level);
    level = sample->gathers ? 0 : fmin(fmax(level, 0), texture->texels.levels - 1);
    level = texture->filters_levels && emu_reads_floats(texture) ? round(level * WEIGHT_STEPS) / WEIGHT_STEPS
                                                                 : floor(level + 0.5);
    float beyond = (float)(level - floor(level));
    out->count = 0;
    add_level(texture, sample, (unsigned)level, 1 - beyond, out);
    if (beyond > 0) add_level(texture, sample, (unsigned)level + 1, beyond, out);
}

static float from_srgb(float value) {
    return value <= 0.04045F ? value / 12.92F : powf((value + 0.055F) / 1.055F, 2.4F);
}

static uint32_t decode_channel(const gh_texture *texture, const uint8_t *bytes, unsigned channel) {
    unsigned size = texture->texels.channel_bytes, unused = 32 - 8 * size;
    uint32_t bits = 0;
    memcpy(&bits, bytes + channel * size, size);
    if (texture->texels.kind == GH_FLOAT_CHANNELS)
        return size == 2 ? gh_float_bits(gh_f16_to_float((uint16_t)bits)) : bits;
    bool is_signed = texture->texels.kind == GH_SIGNED_CHANNELS;
    if (is_signed) bits = (uint32_t)((int32_t)(bits << unused) >> unused);
    if (!texture->reads_normalised) return bits;
    float value = fmaxf((float)(int32_t)bits / (float)(UINT32_MAX >> (unused + is_signed)), -1);
    return gh_float_bits(texture->is_srgb && channel < 3 ? from_srgb(value) : value);
}

void emu_decode_texel(const gh_texture *texture, const uint8_t *bytes, uint32_t out[4]) {
    for (unsigned channel = 0; channel < 4; channel++) {
        out[channel] = channel >= texture->texels.channels ? 0
                       : bytes                             ? decode_channel(texture, bytes, channel)
                       : texture->is_buffer                ? 0
                                                           : gh_float_bits(texture->border[channel]);
    }
}
