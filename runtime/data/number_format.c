// Numbers as text, the same in every locale.
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "runtime/data/minifloat.h"
#include "runtime/data/number.h"

GH_PRINTF(1, 2) static gh_number_text print(const char *format, ...) {
    gh_number_text result;
    locale_t previous = uselocale(gh_c_locale());
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(result.text, sizeof result.text, format, arguments) < 0) result.text[0] = '\0';
    va_end(arguments);
    uselocale(previous);
    return result;
}

static double read_as(gh_type type, const char *text) {
    double value = strtod_l(text, NULL, gh_c_locale());
    if (type == GH_F64) return value;
    if (type == GH_F32) return (float)value;
    return gh_minifloat_decode(type, gh_minifloat_encode(type, value, GH_ROUND_NEAREST_EVEN, false));
}

static gh_number_text format_float(gh_type type, double value) {
    if (isnan(value)) return print("nan");
    if (isinf(value)) return print("%f", value);
    int decimals = 0;
    while (decimals < DBL_DECIMAL_DIG - 1 && read_as(type, print("%.*e", decimals, value).text) != value) decimals++;
    gh_number_text scientific = print("%.*e", decimals, value);
    int exponent = (int)strtol(strchr(scientific.text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16) return scientific;
    return print("%.*f", GH_MAX(decimals - exponent, 1), value);
}

gh_number_text gh_number_format(gh_number number) {
    return number.is_integer ? print("%" PRId64, number.integer) : format_float(GH_F64, number.real);
}

gh_number_text gh_element_format(gh_type type, const void *element) {
    gh_number number = gh_number_load(type, element);
    if (type == GH_PTR) return print("0x%" PRIx64, (uint64_t)number.integer);
    if (type == GH_U64) return print("%" PRIu64, (uint64_t)number.integer);
    return number.is_integer ? gh_number_format(number) : format_float(type, number.real);
}

gh_number_text gh_number_format_briefly(double value) { return isnan(value) ? print("nan") : print("%.3g", value); }
