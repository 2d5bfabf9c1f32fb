// Numbers as scripts have them, and single elements in host memory. This is the main header of runtime/data, whose
// functions work on plain host memory: they keep no state, and know no device, array object or Lua.
//
// A number is a 64-bit integer or a double. An element is the bytes of one value of a gh_type. Loading an element is
// exact; storing one rounds a float and refuses an integer that does not fit.
//
// Invariants:
// - An element may lie at any alignment.
// - Results depend on the arguments alone: not on the locale, nor on which vector instructions the processor has.
#pragma once

#include "runtime/base/report.h"
#include "runtime/base/type.h"

// All zeros is the float 0.
typedef struct gh_number {
    bool is_integer;
    union {
        double real;
        int64_t integer;
    };
} gh_number;

static inline gh_number gh_integer(int64_t value) { return (gh_number){.is_integer = true, .integer = value}; }

static inline gh_number gh_real(double value) { return (gh_number){.real = value}; }

static inline double gh_number_to_double(gh_number number) {
    return number.is_integer ? (double)number.integer : number.real;
}

// A u64 or ptr of 2^63 or more gives the negative integer with the same bits.
gh_number gh_number_load(gh_type type, const void *element);

// The nearest doubles to `count` elements. Here u64 and ptr are never negative.
void gh_elements_to_doubles(gh_type type, const void *elements, size_t count, double *out);

// A float type rounds to nearest even; what overflows is infinite, or NaN in f8e4m3. An integer type takes an integer
// or an integral float within its range; u64 and ptr also take the bits of a negative integer. Anything else fails with
// GH_INVALID_ARGUMENT, "300 does not fit u8 (0 to 255)", and leaves the element as it was.
GH_MUST_USE gh_status gh_number_store(gh_type type, gh_number number, void *element);
// The same for a kernel's parameter, whose signedness PTX does not show: what fits signed or unsigned is accepted.
GH_MUST_USE gh_status gh_number_store_argument(gh_type type, gh_number number, void *element);

// Text by value, so that gh_number_format(x).text can be an argument of printf.
typedef struct gh_number_text {
    char text[32];
} gh_number_text;

// The shortest text that reads back as the same number, whatever the locale: "3", "3.0", "0.1", "1e+30", "-inf", "nan".
gh_number_text gh_number_format(gh_number number);
// The shortest that reads back as the same element: "0.1" for an f32, u64 without a sign, ptr in hexadecimal.
gh_number_text gh_element_format(gh_type type, const void *element);
// Three significant digits, for a figure that is not meant to be read back.
gh_number_text gh_number_format_briefly(double value);
