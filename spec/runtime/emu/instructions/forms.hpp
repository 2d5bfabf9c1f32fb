// Describes a form by a C++ function: its parameters and result give the operands' types.
#pragma once

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

extern "C" {
#include "spec/runtime/emu/instructions/forms.h"
}

inline form_visitor *visitor;

template <class T> constexpr char letter = sizeof(T) == 8 ? 'l' : sizeof(T) == 4 ? 'i' : 's';
template <> inline constexpr char letter<bool> = 'p';
template <> inline constexpr char letter<float> = 'f';
template <> inline constexpr char letter<double> = 'd';

template <class T> constexpr unsigned width = 8 * sizeof(T);

template <class To, class From> To same_bits(const From &from) {
    alignas(8) unsigned char bytes[8] = {};
    memcpy(bytes, &from, sizeof from);
    To to;
    memcpy((void *)&to, bytes, sizeof to);
    return to;
}

// A byte lies extended in a 16-bit register.
template <class T> uint64_t register_bits(const T &value) {
    if constexpr (sizeof(T) == 1)
        return uint16_t(value);
    else
        return same_bits<uint64_t>(value);
}

class Form {
  public:
    // A statement with no operands gets d and the sources, in order.
    template <class... Words> explicit Form(const char *format, Words... words) {
        snprintf(text, sizeof text, format, words..., "");
    }

    Form &rounded(int mode) { return form.host_rounding = mode, *this; }
    Form &any_nan() { return form.any_nan = true, *this; }
    Form &disputed(bool is_so = true) { return form.is_disputed = is_so, *this; }
    Form &within(double relative, double absolute) { return form.relative = relative, form.absolute = absolute, *this; }
    Form &up_to(double largest) { return form.largest_source = largest, *this; }

    template <class Function> void is(Function function) { describe(function, &Function::operator()); }

  private:
    template <class Function, class... Sources, size_t... place>
    static uint64_t call(const Function &function, const uint64_t *sources, std::index_sequence<place...>) {
        return register_bits(function(same_bits<Sources>(sources[place])...));
    }

    template <class Function, class Result, class... Sources>
    void describe(const Function &function, Result (Function::*)(Sources...) const) {
        const char types[] = {letter<Result>, letter<Sources>..., 0};
        if (!strchr(text, ' ')) memcpy(text + strlen(text), " d, a, b, c, e", 2 + 3 * sizeof...(Sources));
        form.statement = text;
        form.types = types;
        form.context = &function;
        form.expect = [](const void *context, const uint64_t *sources) {
            return call<Function, Sources...>(*(const Function *)context, sources,
                                              std::index_sequence_for<Sources...>());
        };
        visitor(&form);
    }

    char text[256] = {};
    instruction_form form = {nullptr, nullptr, nullptr, nullptr, FE_TONEAREST, false, 0, 0, 0, false};
};

template <class T> constexpr const char *name = nullptr;
template <> inline constexpr const char *name<int8_t> = "s8";
template <> inline constexpr const char *name<uint8_t> = "u8";
template <> inline constexpr const char *name<int16_t> = "s16";
template <> inline constexpr const char *name<uint16_t> = "u16";
template <> inline constexpr const char *name<int32_t> = "s32";
template <> inline constexpr const char *name<uint32_t> = "u32";
template <> inline constexpr const char *name<int64_t> = "s64";
template <> inline constexpr const char *name<uint64_t> = "u64";
template <> inline constexpr const char *name<float> = "f32";
template <> inline constexpr const char *name<double> = "f64";

template <class T, class Wide> T clamped(Wide value) {
    return T(std::clamp<Wide>(value, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()));
}

template <class T> bool compared(int which, T a, T b) {
    const bool results[] = {a == b, a < b || a > b, (a < b), a <= b, (a > b), a >= b};
    return results[which];
}

inline const char *const comparisons[] = {"eq", "ne", "lt", "le", "gt", "ge"};
