// A "mask" is a large constant that stands for minus infinity, such as the -1e9 in masked attention scores. It must not
// widen the tolerance of the other values, so the scale leaves it out.
//
// Magnitudes are sorted into binades (ranges between powers of two). Each boundary between two is a cut that may part
// outliers from the rest. The further those above a cut stand out, the less they count: fully up to a factor of GAP,
// and not at all from twice that. So the scale is a continuous function of the values.
//
// Standing out does not make a mask, since a spectrum's peak does too, and its rounding errors do spread to the rest.
// `mask_factor` takes for a mask only what is unlikely to be a peak; `outlier_factor` takes all that could be one.
#include "runtime/data/scale.h"

#include <math.h>

#include "runtime/base/memory.h"
#include "runtime/data/number.h"

enum { BLOCK = 512, BINADES = 2047, FRACTION_BITS = 52, BIAS = 1023 };

static const double GAP = 32;
// A mask stands out above these too, whatever the other values are.
static const double ORDINARY = 1e7, ORDINARY_NEGATIVE = 16;

typedef struct binade {
    size_t count;
    double squares; // in units of the binade's own power of two, so that they neither overflow nor vanish
    double least, largest;
    bool has_positive;
} binade;

// A binade that has values, or the zeros, with the sums over it and all below it.
typedef struct level {
    binade own;
    size_t count;
    long double squares;
    double scale;
} level;

typedef GH_VEC(level) level_list;

typedef struct cut {
    double least, largest; // of the magnitudes above it
    double share;          // of the values that lie above
    bool is_negative;      // all of those
    double below;          // the largest magnitude below it
} cut;

// By what factor the values above a cut stand out: their least, over the largest of `floor`, the values below, and
// their own spread. The spread counts because masks are nearly equal to each other, and real data are not.
static double factor_above(cut at, double floor) {
    return at.least / fmax(fmax(at.below, at.largest - at.least), floor);
}

static double outlier_factor(cut at) { return factor_above(at, 1); }

// Values count as a mask if they are huge. Negative ones, such as -1e4, count sooner if all of these hold:
// - they are a large share of the values, which a peak is not, and the rest are of order 1 rather than rounding noise;
// - they are within a factor of 4 of each other, since up to four masks may have been added together;
// - they stand out above ORDINARY_NEGATIVE.
static double mask_factor(cut at) {
    double huge = factor_above(at, ORDINARY);
    if (!at.is_negative || at.below == 0) return huge;
    double common = at.least * at.share / fmax(at.below, 1 / at.below);
    double alike = 2 * GAP * 4 * (at.least / at.largest);
    return fmax(huge, fmin(fmin(common, alike), at.least / ORDINARY_NEGATIVE));
}

static void add_value(binade *binades, size_t *zeros, double value) {
    double magnitude = fabs(value), significand;
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    uint64_t exponent = bits >> FRACTION_BITS;
    *zeros += bits == 0;
    if (bits == 0 || exponent == BINADES) return;
    bits += (BIAS - exponent) << FRACTION_BITS;
    memcpy(&significand, &bits, sizeof bits);
    if (exponent == 0) significand = 2 * (significand - 1);
    binade *to = &binades[exponent];
    to->least = to->count++ ? GH_MIN(to->least, magnitude) : magnitude;
    to->largest = GH_MAX(to->largest, magnitude);
    to->squares += significand * significand;
    to->has_positive |= value > 0;
}

// The first level is that of the zeros, even if there are none.
static level_list sort_into_levels(gh_type type, const void *elements, size_t count) {
    binade *binades = gh_alloc(BINADES, sizeof *binades);
    level total = {0};
    double block[BLOCK];
    for (size_t start = 0; start < count; start += BLOCK) {
        size_t length = GH_MIN(BLOCK, count - start);
        gh_elements_to_doubles(type, (const char *)elements + start * gh_type_size(type), length, block);
        for (size_t i = 0; i < length; i++) add_value(binades, &total.count, block[i]);
    }
    level_list levels = {0};
    GH_PUSH(&levels, total);
    for (int exponent = 0; exponent < BINADES; exponent++) {
        if (!binades[exponent].count) continue;
        total.own = binades[exponent];
        total.count += total.own.count;
        total.squares += ldexpl(total.own.squares, 2 * (exponent - BIAS));
        GH_PUSH(&levels, total);
    }
    free(binades);
    return levels;
}

static double rms_up_to(const level *top) { return top->count ? (double)sqrtl(top->squares / top->count) : 0; }

// From the bottom up, so that what is left below a cut has already lost outliers of its own.
static double rms_without(double (*factor)(cut), const level_list *levels) {
    level *all = levels->items;
    for (size_t top = 1; top < levels->count; top++) {
        double rms = all[top].scale = rms_up_to(&all[top]);
        cut at = {.largest = all[top].own.largest, .is_negative = true};
        for (size_t first = top; first > 0 && all[first - 1].count; first--) {
            const level *rest = &all[first - 1];
            at.least = all[first].own.least;
            at.below = rest->own.largest;
            at.share = 1 - (double)rest->count / (double)all[top].count;
            at.is_negative &= !all[first].own.has_positive;
            double weight = fmax(2 - factor(at) / GAP, 0);
            if (weight < 1) all[top].scale = fmin(all[top].scale, weight * rms + (1 - weight) * rest->scale);
        }
    }
    return all[levels->count - 1].scale;
}

// Rounded down to the least magnitude in its binade.
static double median_of_nonzero(const level_list *levels) {
    size_t zeros = levels->items[0].count, others = levels->items[levels->count - 1].count - zeros;
    const level *at = levels->items;
    while (2 * (at->count - zeros) < others) at++;
    return at->own.least;
}

gh_scale gh_measure_scale(gh_type type, const void *elements, size_t count) {
    level_list levels = sort_into_levels(type, elements, count);
    gh_scale scale = {.rms = rms_without(mask_factor, &levels)};
    scale.has_mask = scale.rms < rms_up_to(&levels.items[levels.count - 1]);
    double ordinary = fmin(scale.rms, rms_without(outlier_factor, &levels));
    scale.typical = fmin(median_of_nonzero(&levels), fmax(ordinary, 1));
    GH_VEC_FREE(&levels);
    return scale;
}
