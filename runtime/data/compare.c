// Blocks of both sides are widened to doubles and screened by a vector loop. Only the pairs that it cannot vouch for
// are judged one by one.
#include "runtime/data/compare.h"

#include <math.h>

#include "runtime/data/number.h"
#include "runtime/data/shape.h"
#include "runtime/data/vectorise.h"

enum { BLOCK = 512, LANES = 16, WORST_SHOWN = 3 };

typedef struct tolerance {
    double rtol, atol;
    double exact_below; // the magnitude from which a double may not hold an element
} tolerance;

typedef struct difference {
    size_t element;
    double distance, excess; // from the expected value, and beyond the tolerance
} difference;

typedef struct comparison {
    gh_elements actual, expected;
    gh_compare_options options;
    tolerance allowed;
    bool has_mask;
    size_t differing;
    difference first, worst[WORST_SHOWN];
} comparison;

static const void *element_at(gh_elements elements, size_t index) {
    return (const char *)elements.data + index * gh_type_size(elements.type);
}

// Returns how many elements the block at `start` holds.
static size_t widen_block(gh_elements elements, size_t start, double block[BLOCK]) {
    size_t count = GH_MIN(BLOCK, elements.count - start);
    gh_elements_to_doubles(elements.type, element_at(elements, start), count, block);
    return count;
}

// Tolerances

typedef struct squares {
    // By lane, so that every width of vector adds in the same order.
    double sum[LANES], count[LANES], largest[LANES], highest[LANES];
} squares;

// Of the values whose magnitude lies below some ceiling.
typedef struct magnitudes {
    double count, rms, largest, largest_positive;
} magnitudes;

GH_VECTORISED static void add_squares(const double block[BLOCK], double ceiling, double scale,
                                      squares *restrict total) {
    for (size_t row = 0; row < BLOCK; row += LANES) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < LANES; lane++) {
            double value = block[row + lane], kept = fabs(value) < ceiling ? value : 0;
            total->sum[lane] += kept * scale * (kept * scale);
            total->count[lane] += fabs(value) < ceiling ? 1 : 0;
            total->largest[lane] = GH_MAX(fabs(kept), total->largest[lane]);
            total->highest[lane] = GH_MAX(kept, total->highest[lane]);
        }
    }
}

static magnitudes measure_scaled(gh_elements elements, double ceiling, double scale) {
    squares total = {0};
    double block[BLOCK], sum = 0;
    for (size_t start = 0; start < elements.count; start += BLOCK) {
        for (size_t i = widen_block(elements, start, block); i < BLOCK; i++) block[i] = NAN;
        add_squares(block, ceiling, scale, &total);
    }
    magnitudes found = {0};
    for (size_t lane = 0; lane < LANES; lane++) {
        sum += total.sum[lane];
        found.count += total.count[lane];
        found.largest = GH_MAX(found.largest, total.largest[lane]);
        found.largest_positive = GH_MAX(found.largest_positive, total.highest[lane]);
    }
    found.rms = found.count > 0 ? sqrt(sum / found.count) / scale : 0;
    return found;
}

// Squares of f64 values can overflow, which would let anything pass, or vanish.
static magnitudes measure(gh_elements elements, double ceiling) {
    magnitudes found = measure_scaled(elements, ceiling, 1);
    if (isinf(found.rms)) return measure_scaled(elements, ceiling, 0x1p-600);
    return elements.type == GH_F64 && found.rms < 0x1p-400 ? measure_scaled(elements, ceiling, 0x1p600) : found;
}

// A mask's -1e4, -1e9 or FLT_MAX stands for infinity, and would let any of the real values pass. Masks add up, so
// negative ones need not be alike. A spectrum's peak is no mask: it is seldom negative, and may have only noise around
// it.
static bool drop_mask(gh_elements elements, magnitudes *all) {
    enum { LEAST_NEGATIVE = 1000, LEAST_POSITIVE = 500000000, GAP = 16 };
    bool is_negative = all->largest_positive <= all->largest / GAP;
    if (all->largest < (is_negative ? LEAST_NEGATIVE : LEAST_POSITIVE)) return false;
    magnitudes rest = measure(elements, all->largest * (is_negative ? 0.2 : 0.9));
    bool is_noise = all->largest < LEAST_POSITIVE && rest.largest > 0 && rest.largest < all->largest * 1e-10;
    if (rest.count == 0 || rest.largest > all->largest / GAP || is_noise) return false;
    *all = rest;
    return true;
}

static double default_atol(comparison *c, double rtol) {
    magnitudes found = measure(c->expected, INFINITY);
    while (drop_mask(c->expected, &found)) c->has_mask = true;
    return rtol * found.rms;
}

static double default_rtol(gh_type type) {
    static const double by_type[GH_TYPE_COUNT] = {
        [GH_F64] = 1e-12, [GH_F32] = 1e-5, [GH_F16] = 2e-3, [GH_BF16] = 1.6e-2, [GH_F8E4M3] = 0.125, [GH_F8E5M2] = 0.25,
    };
    return by_type[type];
}

static gh_status check_tolerance(const char *name, double value) {
    if (value >= 0 && isfinite(value)) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "%s must be finite and not negative, not %s", name,
                   gh_number_format(gh_real(value)).text);
}

static bool is_wide_integer(gh_type type) { return type == GH_I64 || type == GH_U64 || type == GH_PTR; }

static gh_status choose_tolerance(comparison *c) {
    double rtol = c->options.has_rtol ? c->options.rtol : default_rtol(c->actual.type);
    double atol = c->options.has_atol ? c->options.atol : 0;
    GH_RETURN_IF_FAILED(check_tolerance("rtol", rtol));
    GH_RETURN_IF_FAILED(check_tolerance("atol", atol));
    if (!c->options.has_atol && rtol > 0) atol = default_atol(c, rtol);
    bool wide = is_wide_integer(c->actual.type) || is_wide_integer(c->expected.type);
    c->allowed = (tolerance){rtol, atol, wide ? 0x1p53 : INFINITY};
    return NULL;
}

// Judging

static inline bool plainly_close(double actual, double expected, tolerance allowed) {
    return (fabs(actual - expected) <= allowed.atol + allowed.rtol * fabs(expected)) &
           (fabs(actual) < allowed.exact_below) & (fabs(expected) < allowed.exact_below);
}

GH_VECTORISED static bool all_plainly_close(const double *actual, const double *expected, size_t count,
                                            tolerance allowed) {
    uint64_t doubts = 0;
    for (size_t i = 0; i < count; i++) doubts |= plainly_close(actual[i], expected[i], allowed) ? 0 : 1;
    return doubts == 0;
}

// A long double holds any 64-bit integer.
static long double exact_value(gh_elements elements, size_t index) {
    gh_number number = gh_number_load(elements.type, element_at(elements, index));
    if (!number.is_integer) return number.real;
    return gh_type_is_signed_integer(elements.type) ? (long double)number.integer
                                                    : (long double)(uint64_t)number.integer;
}

static void note_difference(comparison *c, difference found) {
    if (c->differing == 0) c->first = found;
    size_t place = GH_MIN(c->differing, WORST_SHOWN);
    for (; place > 0 && found.excess > c->worst[place - 1].excess; place--) {
        if (place < WORST_SHOWN) c->worst[place] = c->worst[place - 1];
    }
    if (place < WORST_SHOWN) c->worst[place] = found;
    c->differing++;
}

static void judge(comparison *c, size_t element, double actual, double expected) {
    if (plainly_close(actual, expected, c->allowed)) return;
    if (!isfinite(actual) || !isfinite(expected)) {
        bool same = actual == expected || (c->options.equal_nan && isnan(actual) && isnan(expected));
        if (!same) note_difference(c, (difference){element, INFINITY, INFINITY});
        return;
    }
    long double wanted = exact_value(c->expected, element), distance = fabsl(exact_value(c->actual, element) - wanted);
    long double excess = distance - (c->allowed.atol + c->allowed.rtol * fabsl(wanted));
    if (excess > 0) note_difference(c, (difference){element, (double)distance, (double)excess});
}

static void find_differences(comparison *c) {
    double actual[BLOCK], expected[BLOCK];
    for (size_t start = 0; start < c->actual.count; start += BLOCK) {
        size_t count = widen_block(c->actual, start, actual);
        widen_block(c->expected, start, expected);
        if (all_plainly_close(actual, expected, count, c->allowed)) continue;
        for (size_t i = 0; i < count; i++) judge(c, start + i, actual[i], expected[i]);
    }
}

// Reporting

static bool is_nan_at(gh_elements elements, size_t index) { return isnan(exact_value(elements, index)); }

static bool looks_fresh(gh_elements elements, size_t index) {
    return memcmp(element_at(elements, index), &(uint64_t){UINT64_MAX}, gh_type_size(elements.type)) == 0;
}

static void describe_difference(const comparison *c, const char *label, difference found, gh_text *out) {
    size_t at = found.element;
    gh_text_printf(out, "\n%s element %zu", label, at);
    if (c->options.shape && c->options.rank > 1) {
        gh_text_add(out, " at ");
        gh_shape_describe_position(c->options.shape, c->options.rank, at, out);
    }
    gh_text_printf(out, " is %s, expected %s", gh_element_format(c->actual.type, element_at(c->actual, at)).text,
                   gh_element_format(c->expected.type, element_at(c->expected, at)).text);
    if (isfinite(found.distance)) {
        gh_text_printf(out, " (off by %s)", gh_number_format_briefly(found.distance).text);
    } else if (is_nan_at(c->actual, at) && looks_fresh(c->actual, at)) {
        gh_text_add(out, " (every byte is 0xFF, as in memory that nothing has written)");
    } else if (is_nan_at(c->actual, at) && is_nan_at(c->expected, at)) {
        gh_text_add(out, " (equal_nan = true accepts this)");
    }
}

static void describe_differences(const comparison *c, gh_text *out) {
    gh_text_printf(out, "%zu of %zu elements", c->differing, c->actual.count);
    if (c->options.name) gh_text_printf(out, " of \"%s\"", c->options.name);
    gh_text_add(out, c->differing == 1 ? " differs" : " differ");
    if (c->allowed.rtol > 0 || c->allowed.atol > 0) {
        gh_text_printf(out, " (rtol %s, atol %s)", gh_number_format_briefly(c->allowed.rtol).text,
                       gh_number_format_briefly(c->allowed.atol).text);
    }
    if (c->has_mask)
        gh_text_add(out, "\nthe largest expected values look like a mask, so they did not count towards atol");
    bool first_is_worst = c->differing > 1 && c->worst[0].element == c->first.element;
    describe_difference(c, first_is_worst ? "first and worst:" : "first:", c->first, out);
    for (size_t i = 0; i < GH_MIN(c->differing, WORST_SHOWN); i++) {
        if (c->worst[i].element != c->first.element)
            describe_difference(c, i == 0 ? "worst:" : "then: ", c->worst[i], out);
    }
}

static gh_report *report_differences(const comparison *c) {
    gh_text text = {0};
    describe_differences(c, &text);
    gh_report *report = gh_fail(GH_MISMATCH, "%s", text.data);
    gh_text_free(&text);
    report->buffer = gh_copy_string(c->options.name);
    report->count = c->differing;
    report->has_offset = true;
    report->element = (int64_t)c->first.element;
    report->byte_offset = (int64_t)(c->first.element * gh_type_size(c->actual.type));
    return report;
}

static gh_report *report_lengths(const comparison *c) {
    gh_report *report = gh_fail(GH_MISMATCH, "the length is %zu, expected %zu", c->actual.count, c->expected.count);
    report->buffer = gh_copy_string(c->options.name);
    return report->buffer ? gh_report_prefix(report, "\"%s\": ", report->buffer) : report;
}

gh_status gh_compare_close(gh_elements actual, gh_elements expected, const gh_compare_options *options) {
    comparison c = {.actual = actual, .expected = expected};
    if (options) c.options = *options;
    GH_RETURN_IF_FAILED(choose_tolerance(&c));
    if (actual.count != expected.count) return report_lengths(&c);
    if (c.options.shape) GH_RETURN_IF_FAILED(gh_shape_check(c.options.shape, c.options.rank, actual.count));
    find_differences(&c);
    return c.differing ? report_differences(&c) : NULL;
}

gh_status gh_compare_equal(gh_elements actual, gh_elements expected, const gh_compare_options *options) {
    gh_compare_options exact = options ? *options : (gh_compare_options){0};
    exact.has_rtol = exact.has_atol = true;
    exact.rtol = exact.atol = 0;
    return gh_compare_close(actual, expected, &exact);
}
