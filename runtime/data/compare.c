// Blocks of both sides are widened to doubles and screened by a vector loop. Only the pairs that it cannot vouch for
// are judged one by one.
#include "runtime/data/compare.h"

#include <float.h>
#include <math.h>

#include "runtime/base/simd.h"
#include "runtime/data/error_map.h"
#include "runtime/data/number.h"
#include "runtime/data/scale.h"
#include "runtime/data/shape.h"

enum { BLOCK = 512, WORST_SHOWN = 3 };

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
    gh_scale scale; // of `expected`; zero unless `atol` is the default
    size_t differing;
    difference first, worst[WORST_SHOWN];
    size_t first_nonfinite; // among the actual values that differ
    gh_error_map *map;      // NULL unless one is being drawn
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

static double default_rtol(gh_type type) {
    static const double by_type[GH_TYPE_COUNT] = {
        [GH_F64] = 1e-12,   [GH_F32] = 1e-5,     [GH_F16] = 2e-3,    [GH_BF16] = 1.6e-2, [GH_F8E4M3] = 0.125,
        [GH_F8E5M2] = 0.25, [GH_F6E2M3] = 0.125, [GH_F6E3M2] = 0.25, [GH_F4E2M1] = 0.5,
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
    bool wide = is_wide_integer(c->actual.type) || is_wide_integer(c->expected.type);
    c->allowed = (tolerance){rtol, atol, wide ? 0x1p53 : INFINITY};
    return NULL;
}

// Judging

static inline bool plainly_close(double actual, double expected, tolerance allowed) {
    return (fabs(actual - expected) <= allowed.atol + allowed.rtol * fabs(expected)) &
           (fabs(actual) < allowed.exact_below) & (fabs(expected) < allowed.exact_below);
}

GH_VECTORISED(test_block, (const double *actual, const double *expected, size_t count, tolerance allowed, bool *out),
              (actual, expected, count, allowed, out)) {
    uint64_t misses = 0;
    for (size_t i = 0; i < count; i++) misses |= plainly_close(actual[i], expected[i], allowed) ? 0 : 1;
    *out = misses == 0;
}

static bool all_plainly_close(const double *actual, const double *expected, size_t count, tolerance allowed) {
    bool are_close;
    test_block[gh_best_vector_level()](actual, expected, count, allowed, &are_close);
    return are_close;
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
    if (c->map) gh_error_map_add(c->map, found.element);
}

static void judge(comparison *c, size_t element, double actual, double expected) {
    if (plainly_close(actual, expected, c->allowed)) return;
    if (!isfinite(actual) || !isfinite(expected)) {
        bool same = actual == expected || (c->options.equal_nan && isnan(actual) && isnan(expected));
        if (!same && !isfinite(actual)) c->first_nonfinite = GH_MIN(c->first_nonfinite, element);
        if (!same) note_difference(c, (difference){element, INFINITY, INFINITY});
        return;
    }
    long double wanted = exact_value(c->expected, element), distance = fabsl(exact_value(c->actual, element) - wanted);
    long double excess = distance - (c->allowed.atol + c->allowed.rtol * fabsl(wanted));
    if (excess > 0) note_difference(c, (difference){element, (double)distance, (double)excess});
}

// A quick pass. If it succeeds, the default `atol`, which is costly to work out, is not needed.
static bool is_plainly_close(const comparison *c) {
    double actual[BLOCK], expected[BLOCK];
    for (size_t start = 0; start < c->actual.count; start += BLOCK) {
        size_t count = widen_block(c->actual, start, actual);
        widen_block(c->expected, start, expected);
        if (!all_plainly_close(actual, expected, count, c->allowed)) return false;
    }
    return true;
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

static void draw_map(comparison c, gh_text *out) {
    c.map = gh_error_map_create(c.options.shape, c.options.rank);
    find_differences(&c);
    gh_error_map_draw(c.map, out);
    free(c.map);
}

static void describe_differences(const comparison *c, gh_text *out) {
    gh_text_printf(out, "%zu of %zu elements", c->differing, c->actual.count);
    if (c->options.name) gh_text_printf(out, " of \"%s\"", c->options.name);
    gh_text_add(out, c->differing == 1 ? " differs" : " differ");
    if (c->allowed.rtol > 0 || c->allowed.atol > 0) {
        gh_text_printf(out, " (rtol %s, atol %s)", gh_number_format_briefly(c->allowed.rtol).text,
                       gh_number_format_briefly(c->allowed.atol).text);
    }
    if (c->scale.has_mask)
        gh_text_add(out, "\nthe largest expected values look like a mask, so they did not count fully towards atol");
    bool first_is_worst = c->differing > 1 && c->worst[0].element == c->first.element;
    describe_difference(c, first_is_worst ? "first and worst:" : "first:", c->first, out);
    for (size_t i = 0; i < GH_MIN(c->differing, WORST_SHOWN); i++) {
        if (c->worst[i].element != c->first.element)
            describe_difference(c, i == 0 ? "worst:" : "then: ", c->worst[i], out);
    }
    if (c->options.shape && c->options.rank && c->differing > 1) draw_map(*c, out);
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

// Doubts

// An error above this share of a value can change its first digit.
static const double COARSE_RTOL = 0.05;

// Below this a right result may be zero.
static double underflow(gh_type type) {
    static const double by_type[GH_TYPE_COUNT] = {
        [GH_F64] = DBL_MIN,    [GH_F32] = FLT_MIN,   [GH_F16] = 0x1p-24,   [GH_BF16] = FLT_MIN, [GH_F8E4M3] = 0x1p-9,
        [GH_F8E5M2] = 0x1p-16, [GH_F6E2M3] = 0x1p-3, [GH_F6E3M2] = 0x1p-4, [GH_F4E2M1] = 0x1p-1};
    return by_type[type];
}

// Compares once more, coarsely, but at the scale of a typical value.
static gh_report *doubt_tolerance(comparison c) {
    double atol = c.allowed.atol;
    c.allowed.rtol = fmax(c.allowed.rtol, COARSE_RTOL);
    c.allowed.atol = c.allowed.rtol * c.scale.typical + underflow(c.actual.type);
    if (c.allowed.atol >= atol) return NULL;
    find_differences(&c);
    if (!c.differing) return NULL;
    c.scale.has_mask = false;
    return gh_report_append(
        report_differences(&c),
        "\nthe default atol of %s accepts that, but only the largest expected values make it so wide: "
        "a typical one is %s\nif their rounding errors do reach the others, give atol yourself",
        gh_number_format_briefly(atol).text, gh_number_format_briefly(c.scale.typical).text);
}

// That comparison is blind to small values beside larger typical ones, which matters once they are the majority. Zero
// has no digits, so it is judged as a thousandth of a typical value.
static gh_report *doubt_majority(const comparison *c) {
    double actual[BLOCK], expected[BLOCK], rtol = fmax(c->allowed.rtol, COARSE_RTOL);
    size_t wrong = 0;
    for (size_t start = 0; start < c->actual.count; start += BLOCK) {
        size_t count = widen_block(c->actual, start, actual);
        widen_block(c->expected, start, expected);
        for (size_t i = 0; i < count; i++) {
            double magnitude = expected[i] != 0 ? fabs(expected[i]) : c->scale.typical / 1000;
            wrong += fabs(actual[i] - expected[i]) > rtol * magnitude + underflow(c->actual.type);
        }
    }
    if (2 * wrong <= c->actual.count) return NULL;
    gh_report *report = gh_fail(GH_MISMATCH,
                                "%zu of %zu elements are off by more than %g%%\nthe default atol of %s accepts that; "
                                "if it is meant, give atol yourself",
                                wrong, c->actual.count, 100 * rtol, gh_number_format_briefly(c->allowed.atol).text);
    report->count = wrong;
    report->buffer = gh_copy_string(c->options.name);
    return report->buffer ? gh_report_prefix(report, "\"%s\": ", report->buffer) : report;
}

gh_report *gh_compare_shapes(const uint64_t *actual, size_t actual_rank, const uint64_t *expected, size_t rank) {
    if (actual_rank == rank && memcmp(actual, expected, rank * sizeof *actual) == 0) return NULL;
    gh_text text = {0};
    gh_shape_describe(actual, actual_rank, &text);
    gh_text_add(&text, ", expected ");
    gh_shape_describe(expected, rank, &text);
    gh_report *report = gh_fail(GH_MISMATCH, "the shape is %s", text.data);
    gh_text_free(&text);
    return report;
}

gh_status gh_compare_close(gh_elements actual, gh_elements expected, const gh_compare_options *options) {
    comparison c = {.actual = actual, .expected = expected, .first_nonfinite = SIZE_MAX};
    if (options) c.options = *options;
    if (c.options.doubt) *c.options.doubt = NULL;
    GH_RETURN_IF_FAILED(choose_tolerance(&c));
    if (actual.count != expected.count) return report_lengths(&c);
    if (c.options.shape) GH_RETURN_IF_FAILED(gh_shape_check(c.options.shape, c.options.rank, actual.count));
    bool has_default_atol = !c.options.has_atol && c.allowed.rtol > 0;
    if (has_default_atol) {
        if (is_plainly_close(&c)) return NULL;
        c.scale = gh_measure_scale(expected.type, expected.data, expected.count);
        c.allowed.atol = c.allowed.rtol * c.scale.rms;
    }
    find_differences(&c);
    if (c.options.first_nonfinite) *c.options.first_nonfinite = c.first_nonfinite;
    if (c.differing) return report_differences(&c);
    if (!has_default_atol || !c.options.doubt) return NULL;
    *c.options.doubt = doubt_tolerance(c);
    if (!*c.options.doubt) *c.options.doubt = doubt_majority(&c);
    return NULL;
}

gh_status gh_compare_equal(gh_elements actual, gh_elements expected, const gh_compare_options *options) {
    gh_compare_options exact = options ? *options : (gh_compare_options){0};
    exact.has_rtol = exact.has_atol = true;
    exact.rtol = exact.atol = 0;
    return gh_compare_close(actual, expected, &exact);
}
