#include "runtime/data/random.h"

#include <float.h>
#include <math.h>

#include "runtime/base/rng.h"
#include "runtime/base/simd.h"
#include "runtime/data/minifloat.h"

// Number `index` of the sequence from `state`. No draw depends on the one before, so loops over them vectorise.
static inline uint64_t draw(uint64_t state, size_t index) { return gh_scramble(state + (index + 1) * GH_RNG_STEP); }

// Integers

static gh_status integer_bound(gh_type type, const char *name, gh_number bound, int64_t *out) {
    uint64_t element;
    GH_RETURN_IF_FAILED(gh_report_prefix(gh_number_store(type, bound, &element), "%s: ", name));
    *out = gh_number_load(type, &element).integer;
    return NULL;
}

// Uniform in [0, span].
static uint64_t scale_draw(uint64_t bits, uint64_t span) {
    __extension__ typedef unsigned __int128 wide;
    return (uint64_t)(((wide)bits * span + bits) >> 64);
}

static inline void draw_integers(char *out, size_t size, size_t count, uint64_t state, uint64_t min, uint64_t max) {
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, &(uint64_t){min + scale_draw(draw(state, i), max - min)}, size);
}

static gh_status fill_integers(gh_type type, void *elements, size_t count, uint64_t state,
                               const gh_random_options *options) {
    int64_t min = type == GH_I8 ? INT8_MIN : 0, max = 100;
    if (gh_type_size(type) == 1) max = min + UINT8_MAX;
    if (options->has_min) GH_RETURN_IF_FAILED(integer_bound(type, "min", options->min, &min));
    if (options->has_max) GH_RETURN_IF_FAILED(integer_bound(type, "max", options->max, &max));
    if (gh_type_is_signed_integer(type) ? min > max : (uint64_t)min > (uint64_t)max) {
        return gh_fail(GH_INVALID_ARGUMENT, "min (%s) is above max (%s)", gh_element_format(type, &min).text,
                       gh_element_format(type, &max).text);
    }
    // A constant size turns each memcpy into one store.
    switch (gh_type_size(type)) {
    case 1: draw_integers(elements, 1, count, state, min, max); break;
    case 2: draw_integers(elements, 2, count, state, min, max); break;
    case 4: draw_integers(elements, 4, count, state, min, max); break;
    default: draw_integers(elements, 8, count, state, min, max);
    }
    return NULL;
}

// Floats

typedef struct float_range {
    double min, max;
    double lowest, highest; // the type's values in [min, max)
} float_range;

// The nearest value of the type at or beyond `value`, which lies within its finite range.
static double round_toward(gh_type type, double value, gh_rounding direction) {
    if (type == GH_F64) return value;
    if (type != GH_F32) return gh_minifloat_decode(type, gh_minifloat_encode(type, value, direction, false));
    float nearest = (float)value;
    if (direction == GH_ROUND_UP) return nearest < value ? nextafterf(nearest, INFINITY) : nearest;
    return nearest > value ? nextafterf(nearest, -INFINITY) : nearest;
}

static double largest_value(gh_type type) {
    if (type == GH_F64) return DBL_MAX;
    if (type == GH_F32) return FLT_MAX;
    return gh_minifloat_decode(type, gh_minifloat_encode(type, INFINITY, GH_ROUND_NEAREST_EVEN, true));
}

static gh_status float_bound(gh_type type, const char *name, gh_number bound, double *out) {
    *out = gh_number_to_double(bound);
    if (fabs(*out) <= largest_value(type)) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "%s: %s does not fit %s, whose largest finite value is %s", name,
                   gh_number_format(bound).text, gh_type_names[type],
                   gh_number_format(gh_real(largest_value(type))).text);
}

static gh_status find_float_range(gh_type type, const gh_random_options *options, float_range *range) {
    *range = (float_range){.min = -1, .max = 1};
    if (options->has_min) GH_RETURN_IF_FAILED(float_bound(type, "min", options->min, &range->min));
    if (options->has_max) GH_RETURN_IF_FAILED(float_bound(type, "max", options->max, &range->max));
    if (type == GH_F8E8M0) range->min = fmax(range->min, gh_minifloat_decode(type, 0));
    range->lowest = round_toward(type, range->min, GH_ROUND_UP);
    if (range->lowest >= range->max) {
        return gh_fail(GH_INVALID_ARGUMENT, "no %s is at least min (%s) and below max (%s)", gh_type_names[type],
                       gh_number_format(gh_real(range->min)).text, gh_number_format(gh_real(range->max)).text);
    }
    range->highest = round_toward(type, nextafter(range->max, -INFINITY), GH_ROUND_DOWN);
    return NULL;
}

static inline double draw_float(uint64_t state, size_t index, float_range range) {
    uint64_t bits = draw(state, index) >> 12 | UINT64_C(0x3FF) << 52;
    double from_one_to_two;
    memcpy(&from_one_to_two, &bits, sizeof bits);
    // Weighing the two ends cannot overflow, as max - min can.
    double value = range.min * (2 - from_one_to_two) + range.max * (from_one_to_two - 1);
    value = GH_MAX(value, range.lowest);
    return GH_MIN(value, range.highest);
}

GH_VECTORISED(draw_floats, (gh_type type, char *out, size_t count, uint64_t state, float_range range),
              (type, out, count, state, range)) {
    switch (type) {
    case GH_F64:
        for (size_t i = 0; i < count; i++) memcpy(out + 8 * i, &(double){draw_float(state, i, range)}, 8);
        break;
    case GH_F32:
        for (size_t i = 0; i < count; i++) memcpy(out + 4 * i, &(float){(float)draw_float(state, i, range)}, 4);
        break;
    case GH_F16:
        for (size_t i = 0; i < count; i++)
            memcpy(out + 2 * i, &(uint16_t){gh_f16_from_float((float)draw_float(state, i, range))}, 2);
        break;
    case GH_BF16:
        for (size_t i = 0; i < count; i++)
            memcpy(out + 2 * i, &(uint16_t){gh_bf16_from_float((float)draw_float(state, i, range))}, 2);
        break;
    default:
        for (size_t i = 0; i < count; i++)
            out[i] = (char)gh_minifloat_encode(type, draw_float(state, i, range), GH_ROUND_NEAREST_EVEN, false);
    }
}

gh_status gh_random_fill(gh_type type, void *elements, size_t count, const gh_random_options *options) {
    // Scrambled, so that no two seeds that a user would pick give one sequence at two offsets.
    uint64_t state = gh_scramble(options->seed);
    if (!gh_type_is_float(type)) return fill_integers(type, elements, count, state, options);
    float_range range;
    GH_RETURN_IF_FAILED(find_float_range(type, options, &range));
    draw_floats[gh_best_vector_level()](type, elements, count, state, range);
    return NULL;
}
