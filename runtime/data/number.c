#include "runtime/data/number.h"

#include <inttypes.h>
#include <math.h>

#include "runtime/base/simd.h"
#include "runtime/data/minifloat.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host must lay out elements as a GPU does");

// Element `index` of an array of `type` at any alignment.
#define ELEMENT(type, elements, index) \
    (*(type *)memcpy(&(type){0}, (const char *)(elements) + (index) * sizeof(type), sizeof(type)))

gh_number gh_number_load(gh_type type, const void *element) {
    switch (type) {
    case GH_I8: return gh_integer(ELEMENT(int8_t, element, 0));
    case GH_U8: return gh_integer(ELEMENT(uint8_t, element, 0));
    case GH_I16: return gh_integer(ELEMENT(int16_t, element, 0));
    case GH_U16: return gh_integer(ELEMENT(uint16_t, element, 0));
    case GH_I32: return gh_integer(ELEMENT(int32_t, element, 0));
    case GH_U32: return gh_integer(ELEMENT(uint32_t, element, 0));
    case GH_F16:
    case GH_BF16: return gh_real(gh_minifloat_decode(type, ELEMENT(uint16_t, element, 0)));
    case GH_F8E4M3:
    case GH_F8E5M2:
    case GH_F8E8M0:
    case GH_F6E2M3:
    case GH_F6E3M2:
    case GH_F4E2M1: return gh_real(gh_minifloat_decode(type, ELEMENT(uint8_t, element, 0)));
    case GH_F32: return gh_real(ELEMENT(float, element, 0));
    case GH_F64: return gh_real(ELEMENT(double, element, 0));
    default: return gh_integer(ELEMENT(int64_t, element, 0));
    }
}

// A double that rounds to any narrower float as `integer` itself would: the bits that do not fit stick to the last one.
static double round_to_odd(int64_t integer) {
    const int64_t exact = INT64_C(1) << 53, spare = (1 << 11) - 1;
    if ((integer > -exact && integer < exact) || (integer & spare) == 0) return (double)integer;
    return (double)((integer & ~spare) | (spare + 1));
}

static void store_float(gh_type type, gh_number number, void *element) {
    if (type == GH_F64) {
        memcpy(element, &(double){gh_number_to_double(number)}, sizeof(double));
        return;
    }
    double value = number.is_integer ? round_to_odd(number.integer) : number.real;
    if (type == GH_F32) {
        memcpy(element, &(float){(float)value}, sizeof(float));
        return;
    }
    uint16_t bits = gh_minifloat_encode(type, value, GH_ROUND_NEAREST_EVEN, false);
    memcpy(element, &bits, gh_type_size(type));
}

typedef struct integer_range {
    int64_t lowest;
    uint64_t highest;
} integer_range;

static integer_range range_of(gh_type type, bool either_sign) {
    uint64_t all_ones = UINT64_MAX >> (64 - 8 * gh_type_size(type));
    bool is_signed = gh_type_is_signed_integer(type);
    return (integer_range){.lowest = is_signed || either_sign ? -(int64_t)(all_ones / 2) - 1 : 0,
                           .highest = is_signed && !either_sign ? all_ones / 2 : all_ones};
}

// `number` is integral.
static bool fits(gh_number number, integer_range range) {
    if (!number.is_integer) {
        if (number.real < 0) return number.real >= (double)range.lowest;
        return number.real < 0x1p64 && (uint64_t)number.real <= range.highest;
    }
    if (number.integer >= 0) return (uint64_t)number.integer <= range.highest;
    return number.integer >= range.lowest || range.highest == UINT64_MAX;
}

static uint64_t integer_bits(gh_number number) {
    if (number.is_integer) return (uint64_t)number.integer;
    return number.real < 0 ? (uint64_t)(int64_t)number.real : (uint64_t)number.real;
}

// Other float types have an infinity, a NaN or a sign to show what became of such a value.
static gh_status check_float_fits(gh_type type, gh_number number) {
    if (type < GH_F8E8M0 || type > GH_F4E2M1) return NULL;
    double value = gh_number_to_double(number);
    double largest = gh_minifloat_decode(type, gh_minifloat_encode(type, INFINITY, GH_ROUND_NEAREST_EVEN, true));
    if (type == GH_F8E8M0 ? !(value < 0) : fabs(value) <= largest) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "%s does not fit %s (%g to %g)", gh_number_format(number).text,
                   gh_type_names[type], type == GH_F8E8M0 ? gh_minifloat_decode(type, 0) : -largest, largest);
}

static gh_status store(gh_type type, gh_number number, bool either_sign, void *element) {
    if (gh_type_is_float(type)) {
        GH_RETURN_IF_FAILED(check_float_fits(type, number));
        store_float(type, number, element);
        return NULL;
    }
    if (!number.is_integer && number.real != trunc(number.real)) {
        return gh_fail(GH_INVALID_ARGUMENT, "%s does not fit %s: it is not an integer", gh_number_format(number).text,
                       gh_type_names[type]);
    }
    integer_range range = range_of(type, either_sign);
    if (!fits(number, range)) {
        return gh_fail(GH_INVALID_ARGUMENT, "%s does not fit %s (%" PRId64 " to %" PRIu64 ")",
                       gh_number_format(number).text, gh_type_names[type], range.lowest, range.highest);
    }
    memcpy(element, &(uint64_t){integer_bits(number)}, gh_type_size(type));
    return NULL;
}

gh_status gh_number_store(gh_type type, gh_number number, void *element) { return store(type, number, false, element); }

gh_status gh_number_store_argument(gh_type type, gh_number number, void *element) {
    return store(type, number, true, element);
}

GH_VECTORISED(to_doubles, (gh_type type, const void *elements, size_t count, double *out),
              (type, elements, count, out)) {
    const char *bytes = elements;
    switch (type) {
    case GH_F32:
        for (size_t i = 0; i < count; i++) out[i] = ELEMENT(float, bytes, i);
        break;
    case GH_F64:
        for (size_t i = 0; i < count; i++) out[i] = ELEMENT(double, bytes, i);
        break;
    case GH_F16:
        for (size_t i = 0; i < count; i++) out[i] = gh_f16_to_float(ELEMENT(uint16_t, bytes, i));
        break;
    case GH_BF16:
        for (size_t i = 0; i < count; i++) out[i] = gh_bf16_to_float(ELEMENT(uint16_t, bytes, i));
        break;
    case GH_I32:
        for (size_t i = 0; i < count; i++) out[i] = ELEMENT(int32_t, bytes, i);
        break;
    case GH_U64:
    case GH_PTR:
        for (size_t i = 0; i < count; i++) out[i] = (double)ELEMENT(uint64_t, bytes, i);
        break;
    default:
        for (size_t i = 0; i < count; i++)
            out[i] = gh_number_to_double(gh_number_load(type, bytes + i * gh_type_size(type)));
    }
}

void gh_elements_to_doubles(gh_type type, const void *elements, size_t count, double *out) {
    to_doubles[gh_best_vector_level()](type, elements, count, out);
}
