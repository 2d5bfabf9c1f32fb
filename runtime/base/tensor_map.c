#include "runtime/base/tensor_map.h"

#include <inttypes.h>

enum {
    FIRST_ARCH_WITH_PACKING = 100, // and with the swizzles that keep more than 16 bytes together
    UNIT = 16,
    MAX_BOX = 256,
    MAX_PIXELS = 1024,
    MAX_ELEMENT_STRIDE = 8,
    MAX_L2_PROMOTION = 3,
    PADDED_ROW = 128, // in values
};

#define MAX_SIZE (UINT64_C(1) << 32)
#define STRIDE_LIMIT (UINT64_C(1) << 40)
#define REQUIRE(condition, ...) \
    do { \
        if (!(condition)) return gh_fail(GH_INVALID_ARGUMENT, __VA_ARGS__); \
    } while (0)

const char *const gh_tensor_element_names[] = {"u8",       "u16", "u32",       "i32",       "u64",     "i64",
                                               "f16",      "f32", "f64",       "bf16",      "f32_ftz", "tf32",
                                               "tf32_ftz", "b4",  "b4_padded", "b6_padded", NULL};
const char *const gh_tensor_swizzle_names[] = {
    "none", "32B", "64B", "128B", "128B_atom_32B", "128B_atom_32B_flip_8B", "128B_atom_64B", NULL};

unsigned gh_tensor_element_bits(gh_tensor_element element) {
    static const uint8_t bits[GH_TENSOR_ELEMENT_COUNT] = {8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6};
    return bits[element];
}

gh_tensor_element gh_tensor_element_of_ptx(unsigned code) {
    enum { PTX_F32_FTZ = 8, PTX_F64, PTX_BF16 };
    switch (code) {
    case PTX_F32_FTZ: return GH_TENSOR_F32_FTZ;
    case PTX_F64: return GH_TENSOR_F64;
    case PTX_BF16: return GH_TENSOR_BF16;
    default: return (gh_tensor_element)code;
    }
}

unsigned gh_tensor_swizzle_span(gh_tensor_swizzle swizzle) {
    return swizzle == GH_SWIZZLE_NONE ? 0 : UNIT << GH_MIN(swizzle, GH_SWIZZLE_128);
}

static gh_status check_codes(const gh_tensor_map *map, int arch) {
    REQUIRE((unsigned)map->element < GH_TENSOR_ELEMENT_COUNT, "%u is no element type", map->element);
    REQUIRE((unsigned)map->swizzle < GH_SWIZZLE_COUNT, "%u is no swizzle", map->swizzle);
    REQUIRE((unsigned)map->interleave <= GH_INTERLEAVE_32, "%u is no interleave", map->interleave);
    REQUIRE((unsigned)map->fill <= GH_FILL_NAN, "%u is no fill", map->fill);
    REQUIRE(map->l2_promotion <= MAX_L2_PROMOTION, "%u is no L2 promotion", map->l2_promotion);
    const char *element = gh_tensor_element_names[map->element], *swizzle = gh_tensor_swizzle_names[map->swizzle];
    if (arch < FIRST_ARCH_WITH_PACKING) {
        REQUIRE(map->element < GH_TENSOR_B4, "the type %s needs sm_100, and the device is sm_%d", element, arch);
        REQUIRE(map->swizzle <= GH_SWIZZLE_128, "the swizzle %s needs sm_100, and the device is sm_%d", swizzle, arch);
    }
    REQUIRE(map->fill == GH_FILL_ZERO || gh_tensor_element_is_float(map->element), "%s has no NaN to fill with",
            element);
    REQUIRE(map->interleave != GH_INTERLEAVE_32 || map->swizzle == GH_SWIZZLE_32,
            "an interleave of 32 bytes needs the swizzle 32B, not %s", swizzle);
    if (!gh_tensor_element_is_padded(map->element)) return NULL;
    bool is_b6 = map->element == GH_TENSOR_B6_PADDED;
    REQUIRE(!is_b6 || map->interleave == GH_INTERLEAVE_NONE, "%s cannot be interleaved", element);
    REQUIRE(map->swizzle == GH_SWIZZLE_NONE || map->swizzle == GH_SWIZZLE_128 ||
                map->swizzle == GH_SWIZZLE_128_ATOM_32 || (is_b6 && map->swizzle == GH_SWIZZLE_128_ATOM_64),
            "%s cannot have the swizzle %s", element, swizzle);
    return NULL;
}

static gh_status check_tensor(const gh_tensor_map *map) {
    uint32_t least = map->mode == GH_TENSOR_IM2COL || map->interleave != GH_INTERLEAVE_NONE ? 3 : 1;
    REQUIRE(map->rank >= least && map->rank <= GH_TENSOR_MAX_RANK, "it has %u dimensions, but must have %u to %d",
            map->rank, least, GH_TENSOR_MAX_RANK);
    bool is_padded = gh_tensor_element_is_padded(map->element);
    unsigned align = is_padded || map->interleave == GH_INTERLEAVE_32 ? 2 * UNIT : UNIT;
    REQUIRE(map->address % align == 0, "the tensor's address must be a multiple of %u, but is %u past one", align,
            (unsigned)(map->address % align));
    for (uint32_t i = 0; i < map->rank; i++) {
        REQUIRE(map->shape[i] >= 1 && map->shape[i] <= MAX_SIZE,
                "the size of dimension %u is %" PRIu64 ", but must be from 1 to 2^32", i, map->shape[i]);
        REQUIRE(map->element_strides[i] >= 1 && map->element_strides[i] <= MAX_ELEMENT_STRIDE,
                "the element stride of dimension %u is %" PRIu64 ", but must be from 1 to %d", i,
                map->element_strides[i], MAX_ELEMENT_STRIDE);
        REQUIRE(i == 0 || (map->strides[i - 1] % align == 0 && map->strides[i - 1] < STRIDE_LIMIT),
                "the stride of dimension %u is %" PRIu64 " bytes, but must be a multiple of %u below 2^40", i,
                map->strides[i - 1], align);
    }
    unsigned multiple = is_padded ? PADDED_ROW : map->element == GH_TENSOR_B4 ? 2 : 1;
    REQUIRE(map->shape[0] % multiple == 0,
            "the size of dimension 0 is %" PRIu64 ", but for %s must be a multiple of %u", map->shape[0],
            gh_tensor_element_names[map->element], multiple);
    return NULL;
}

static gh_status check_box(const gh_tensor_map *map) {
    for (uint32_t i = 0; i < map->rank; i++) {
        REQUIRE(map->box[i] >= 1 && map->box[i] <= MAX_BOX,
                "the box's size in dimension %u is %" PRIu64 ", but must be from 1 to %d", i, map->box[i], MAX_BOX);
    }
    return NULL;
}

static gh_status check_pixels(const gh_tensor_map *map) {
    REQUIRE(map->box[0] >= 1 && map->box[0] <= MAX_BOX, "a pixel has %" PRIu64 " channels, but must have 1 to %d",
            map->box[0], MAX_BOX);
    REQUIRE(map->box[1] >= 1 && map->box[1] <= MAX_PIXELS, "a column has %" PRIu64 " pixels, but must have 1 to %d",
            map->box[1], MAX_PIXELS);
    // The corners of all dimensions share 16 bits.
    int64_t limit = INT64_C(1) << (16 / (map->rank - 2) - 1);
    for (uint32_t i = 0; i + 2 < map->rank; i++) {
        int64_t lower = map->lower[i], upper = map->upper[i];
        REQUIRE(lower >= -limit && lower < limit && upper >= -limit && upper < limit,
                "the corners in dimension %u are %" PRId64 " and %" PRId64 ", but must be from %" PRId64 " to %" PRId64,
                i + 1, lower, upper, -limit, limit - 1);
        REQUIRE(lower < (int64_t)map->shape[i + 1] + upper, "the corners leave no pixel in dimension %u", i + 1);
    }
    return NULL;
}

static gh_status check_row(const gh_tensor_map *map) {
    if (gh_tensor_element_is_padded(map->element)) {
        REQUIRE(map->box[0] == PADDED_ROW, "a row of the box has %" PRIu64 " values, but for %s must have %d",
                map->box[0], gh_tensor_element_names[map->element], PADDED_ROW);
    }
    if (map->interleave != GH_INTERLEAVE_NONE) return NULL;
    unsigned bits = (unsigned)map->box[0] * gh_tensor_element_bits(map->element);
    unsigned span = gh_tensor_swizzle_span(map->swizzle);
    REQUIRE(bits % (8 * UNIT) == 0, "a row of the box has %g bytes, but must have a multiple of %d", bits / 8.0, UNIT);
    REQUIRE(!span || bits / 8 <= span, "a row of the box has %u bytes, which is more than the swizzle's %u", bits / 8,
            span);
    return NULL;
}

gh_status gh_tensor_map_check(const gh_tensor_map *map, int arch) {
    GH_RETURN_IF_FAILED(check_codes(map, arch));
    GH_RETURN_IF_FAILED(check_tensor(map));
    GH_RETURN_IF_FAILED(map->mode == GH_TENSOR_TILED ? check_box(map) : check_pixels(map));
    return check_row(map);
}

uint64_t gh_tensor_map_extent(const gh_tensor_map *map) {
    uint64_t bytes = map->shape[0] * gh_tensor_element_bits(map->element) / 8, step;
    for (uint32_t i = 1; i < map->rank; i++) {
        if (__builtin_mul_overflow(map->shape[i] - 1, map->strides[i - 1], &step) ||
            __builtin_add_overflow(bytes, step, &bytes)) {
            return UINT64_MAX;
        }
    }
    return bytes;
}
