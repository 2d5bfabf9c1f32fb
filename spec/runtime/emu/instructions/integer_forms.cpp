// Integer instructions: C++'s own operators where it has them, else the manual's description, bit by bit.
#include "spec/runtime/emu/instructions/forms.hpp"

using u32 = uint32_t;
using s32 = int32_t;
using s128 = __int128;

template <class T> using Exact = std::conditional_t<std::is_signed_v<T>, s128, unsigned __int128>;

template <class T> static T high(T a, T b) { return T(Exact<T>(a) * b >> width<T>); }

template <class T> static bool bit(T value, unsigned place) { return value >> place & 1; }

// A zero divisor gives all ones in the code that ptxas writes.
template <class T> static void arithmetic() {
    const char *t = name<T>;
    Form("add.%s", t).is([](T a, T b) -> T { return a + b; });
    Form("sub.%s", t).is([](T a, T b) -> T { return a - b; });
    Form("mul.lo.%s", t).is([](T a, T b) -> T { return a * b; });
    Form("mul.hi.%s", t).is([](T a, T b) { return high(a, b); });
    Form("mad.lo.%s", t).is([](T a, T b, T c) -> T { return a * b + c; });
    Form("mad.hi.%s", t).is([](T a, T b, T c) -> T { return high(a, b) + c; });
    Form("div.%s", t).is([](T a, T b) -> T { return b ? Exact<T>(a) / b : -1; });
    Form("rem.%s", t).is([](T a, T b) -> T { return b ? Exact<T>(a) % b : -1; });
    Form("min.%s", t).is([](T a, T b) { return std::min(a, b); });
    Form("max.%s", t).is([](T a, T b) { return std::max(a, b); });
    Form("sad.%s", t).is([](T a, T b, T c) -> T { return std::max(a, b) - std::min(a, b) + c; });
    Form("shr.%s", t).is([](T a, u32 b) -> T { return Exact<T>(a) >> std::min(b, 64U); });
    Form("selp.%s", t).is([](T a, T b, bool c) { return c ? a : b; });
    Form("slct.%s.s32", t).is([](T a, T b, s32 c) { return c >= 0 ? a : b; });
    for (int i = 0; i < 6; i++) Form("setp.%s.%s", comparisons[i], t).is([=](T a, T b) { return compared(i, a, b); });
    Form("set.lt.u32.%s", t).is([](T a, T b) { return a < b ? ~0U : 0; });
    Form("set.ge.xor.f32.%s", t).is([](T a, T b, bool c) { return (a >= b) != c ? 1.0F : 0.0F; });
    if constexpr (std::is_signed_v<T>) {
        Form("abs.%s", t).is([](T a) -> T { return a < 0 ? -s128(a) : a; });
        Form("neg.%s", t).is([](T a) -> T { return -a; });
    } else {
        const char *const spelt[] = {"lo", "ls", "hi", "hs"};
        for (int i = 0; i < 4; i++) Form("setp.%s.%s", spelt[i], t).is([=](T a, T b) { return compared(i + 2, a, b); });
    }
}

template <class T, class Wide> static void widening() {
    Form("mul.wide.%s", name<T>).is([](T a, T b) -> Wide { return Wide(a) * b; });
    Form("mad.wide.%s", name<T>).is([](T a, T b, Wide c) -> Wide { return Wide(a) * b + c; });
}

template <class T> static void logic() {
    Form("and.b%u", width<T>).is([](T a, T b) -> T { return a & b; });
    Form("or.b%u", width<T>).is([](T a, T b) -> T { return a | b; });
    Form("xor.b%u", width<T>).is([](T a, T b) -> T { return a ^ b; });
    Form("not.b%u", width<T>).is([](T a) -> T { return ~a; });
    Form("cnot.b%u", width<T>).is([](T a) -> T { return !a; });
    Form("shl.b%u", width<T>).is([](T a, u32 b) -> T { return Exact<T>(a) << std::min(b, 64U); });
}

static void predicates() {
    Form("and.pred").is([](bool a, bool b) { return a && b; });
    Form("or.pred").is([](bool a, bool b) { return a || b; });
    Form("xor.pred").is([](bool a, bool b) { return a != b; });
    Form("not.pred").is([](bool a) { return !a; });
    Form("setp.lt.and.s32 d, a, b, !c").is([](s32 a, s32 b, bool c) { return a < b && !c; });
    Form("setp.lt.or.s32 p|d, a, b, c").is([](s32 a, s32 b, bool c) { return !(a < b) || c; });
    Form("setp.eq.b32 _|d, a, b").is([](u32 a, u32 b) { return a != b; });
    Form("lop3.b32 d, a, b, c, 0x1A").is([](u32 a, u32 b, u32 c) { return ((a & b) | c) ^ a; });
    Form("lop3.b32 d, a, b, c, 0x40").is([](u32 a, u32 b, u32 c) { return a & b & ~c; });
    Form("lop3.or.b32 _|d, a, b, c, 0x80, e").is([](u32 a, u32 b, u32 c, bool e) { return (a & b & c) || e; });
    Form("lop3.and.b32 t|d, a, b, c, 0x80, e").is([](u32 a, u32 b, u32 c, bool e) { return (a & b & c) && e; });
}

template <class T> static u32 highest_bit(T a) {
    for (int i = width<T> - 1; i >= 0; i--)
        if (bit(a, i) != (a < 0)) return i;
    return ~0U;
}

// The manual restricts positions and lengths to 8 bits.
template <class T> static void fields() {
    Form("bfind.%s", name<T>).is([](T a) { return highest_bit(a); });
    Form("bfind.shiftamt.%s", name<T>).is([](T a) { return ~highest_bit(a) ? width<T> - 1 - highest_bit(a) : ~0U; });
    Form("and.b32 b, b, 255; and.b32 c, c, 255; bfe.%s d, a, b, c", name<T>).is([](T a, u32 b, u32 c) {
        u32 start = b & 255, length = c & 255;
        bool sign = std::is_signed_v<T> && length && bit(a, std::min(start + length - 1, width<T> - 1));
        T d = 0;
        for (u32 i = 0; i < width<T>; i++) d |= T(i < length && start + i < width<T> ? bit(a, start + i) : sign) << i;
        return d;
    });
}

template <class T> static void bit_counts() {
    Form("popc.b%u", width<T>).is([](T a) { return __builtin_popcountll(a); });
    Form("clz.b%u", width<T>).is([](T a) { return width<T> - 1 - highest_bit(a); });
    Form("brev.b%u", width<T>).is([](T a) {
        T d = 0;
        for (u32 i = 0; i < width<T>; i++) d = d << 1 | bit(a, i);
        return d;
    });
    Form("and.b32 c, c, 255; and.b32 e, e, 255; bfi.b%u d, a, b, c, e", width<T>).is([](T a, T b, u32 c, u32 e) {
        for (u32 i = 0, at = c & 255; i < (e & 255) && at < width<T>; i++, at++)
            b = (b & ~(T(1) << at)) | T(bit(a, i)) << at;
        return b;
    });
}

static void masks(const char *mode, u32 (*limit)(u32)) {
    Form("shf.l.%s.b32", mode).is([=](u32 a, u32 b, u32 c) {
        return u32(uint64_t(b) << limit(c) | uint64_t(a) >> (32 - limit(c)));
    });
    Form("shf.r.%s.b32", mode).is([=](u32 a, u32 b, u32 c) {
        return u32(uint64_t(b) << (32 - limit(c)) | uint64_t(a) >> limit(c));
    });
    Form("szext.%s.u32", mode).is([=](u32 a, u32 b) { return u32(a % (1ULL << limit(b))); });
    Form("szext.%s.s32", mode).is([=](s32 a, u32 b) { return limit(b) ? a << (32 - limit(b)) >> (32 - limit(b)) : 0; });
    Form("bmsk.%s.b32", mode).is([=](u32 a, u32 b) {
        u32 d = 0;
        for (u32 i = limit(a); i < limit(a) + limit(b) && i < 32; i++) d |= 1U << i;
        return d;
    });
}

// `source` gives the number of the byte of b:a that goes to byte i.
template <class Source> static void permutation(const char *mode, Source source) {
    Form("prmt.b32%s", mode).is([=](u32 a, u32 b, u32 c) {
        u32 d = 0;
        for (u32 i = 0; i < 4; i++) {
            u32 number = source(c, i);
            int8_t byte = (number & 4 ? b : a) >> 8 * (number & 3);
            d |= u32(uint8_t(number & 8 ? byte >> 7 : byte)) << 8 * i;
        }
        return d;
    });
}

static void searches_and_permutations() {
    Form("and.b32 b, b, 31; rem.s32 c, c, 9; fns.b32 d, a, b, c").is([](u32 a, u32 b, s32 c) {
        s32 offset = c % 9, place = b & 31, count = std::abs(offset) - 1;
        if (!offset) return bit(a, place) ? place : -1;
        for (; place >= 0 && place<32; place += offset> 0 ? 1 : -1)
            if (bit(a, place) && count-- == 0) return place;
        return -1;
    });
    permutation("", [](u32 c, u32 i) { return c >> 4 * i & 15; });
    permutation(".f4e", [](u32 c, u32 i) { return (c & 3) + i; });
    permutation(".b4e", [](u32 c, u32 i) { return ((c & 3) - i) & 7; });
    permutation(".rc8", [](u32 c, u32) { return c & 3; });
    permutation(".ecl", [](u32 c, u32 i) { return std::max(c & 3, i); });
    permutation(".ecr", [](u32 c, u32 i) { return std::min(c & 3, i); });
    permutation(".rc16", [](u32 c, u32 i) { return (c & 1) * 2 + (i & 1); });
}

template <class T> static void products_of_24_bits() {
    auto product = [](T a, T b) { return int64_t(T(a << 8) >> 8) * int64_t(T(b << 8) >> 8); };
    Form("mul24.lo.%s", name<T>).is([=](T a, T b) -> T { return product(a, b); });
    Form("mul24.hi.%s", name<T>).is([=](T a, T b) -> T { return product(a, b) >> 16; });
    Form("mad24.lo.%s", name<T>).is([=](T a, T b, T c) -> T { return product(a, b) + c; });
    Form("mad24.hi.%s", name<T>).is([=](T a, T b, T c) -> T { return (product(a, b) >> 16) + c; });
    if (std::is_signed_v<T>)
        Form("mad24.hi.sat.s32").is([=](T a, T b, T c) { return clamped<s32>((product(a, b) >> 16) + c); });
}

static void saturation() {
    Form("add.sat.s32").is([](s32 a, s32 b) { return clamped<s32>(int64_t(a) + b); });
    Form("sub.sat.s32").is([](s32 a, s32 b) { return clamped<s32>(int64_t(a) - b); });
    Form("mad.hi.sat.s32").is([](s32 a, s32 b, s32 c) { return clamped<s32>(int64_t(high(a, b)) + c); });
    Form("min.relu.s32").is([](s32 a, s32 b) { return std::max(std::min(a, b), 0); });
    Form("cvt.pack.sat.s16.s32").is([](s32 a, s32 b) {
        return clamped<int16_t>(a) << 16 | uint16_t(clamped<int16_t>(b));
    });
    Form("cvt.pack.sat.u8.s32.b32").is([](s32 a, s32 b, u32 c) {
        return c << 16 | clamped<uint8_t>(a) << 8 | clamped<uint8_t>(b);
    });
    Form("cvt.pack.sat.s2.s32.b32").is([](s32 a, s32 b, u32 c) {
        return c << 4 | (std::clamp(a, -2, 1) & 3) << 2 | (std::clamp(b, -2, 1) & 3);
    });
}

// Each chain works on 64 bits in halves. After a subtraction, the code that ptxas writes adds 1 if nothing was
// borrowed.
static void carries() {
    Form("add.cc.u32 t, a, c; addc.u32 u, b, e; mov.b64 d, {t, u}").is([](u32 a, u32 b, u32 c, u32 e) {
        return (uint64_t(b) << 32 | a) + (uint64_t(e) << 32 | c);
    });
    Form("sub.cc.s32 t, a, c; subc.s32 u, b, e; mov.b64 d, {t, u}").is([](u32 a, u32 b, u32 c, u32 e) {
        return (uint64_t(b) << 32 | a) - (uint64_t(e) << 32 | c);
    });
    Form("mad.lo.cc.u32 t, a, b, c; madc.hi.u32 u, a, b, e; mov.b64 d, {t, u}").is([](u32 a, u32 b, u32 c, u32 e) {
        return uint64_t(a) * b + (uint64_t(e) << 32 | c);
    });
    Form("mad.lo.cc.s64 d, a, b, c; madc.hi.s64 d, a, b, 0").is([](int64_t a, int64_t b, uint64_t c) {
        return int64_t((s128(a) * b + c) >> 64);
    });
    Form("sub.cc.u64 a, a, c; subc.cc.u64 b, b, e; subc.u64 d, 0, 0")
        .is([](uint64_t a, uint64_t b, uint64_t c, uint64_t e) { return -int64_t(std::pair(b, a) < std::pair(e, c)); });
    Form("add.cc.u32 t, a, b; addc.cc.u32 t, c, 0; addc.u32 d, 0, 0").is([](u32 a, u32 b, u32 c) {
        return u32(a + b < a && !~c);
    });
    Form("sub.cc.u32 t, a, b; addc.u32 d, 0, 0").is([](u32 a, u32 b) { return u32(a >= b); });
}

template <class Part> static int64_t part(u32 word, u32 index) { return Part(word >> width<Part> * index); }

template <class Part, class Operation> static u32 by_parts(u32 a, u32 b, Operation operation) {
    u32 d = 0;
    for (u32 i = 0; i < 4 / sizeof(Part); i++)
        d |= u32(std::make_unsigned_t<Part>(operation(part<Part>(a, i), part<Part>(b, i)))) << width<Part> * i;
    return d;
}

template <class Part> constexpr const char *word_name = std::is_signed_v<Part> ? "s32" : "u32";

template <class A, class B> static void dot_products() {
    using Half = std::conditional_t<std::is_signed_v<A>, int16_t, uint16_t>;
    Form("dp4a.%s.%s", word_name<A>, word_name<B>).is([](u32 a, u32 b, u32 c) {
        for (u32 i = 0; i < 4; i++) c += part<A>(a, i) * part<B>(b, i);
        return c;
    });
    for (u32 first : {0, 2})
        Form("dp2a.%s.%s.%s", first ? "hi" : "lo", word_name<A>, word_name<B>).is([=](u32 a, u32 b, u32 c) -> u32 {
            return c + part<Half>(a, 0) * part<B>(b, first) + part<Half>(a, 1) * part<B>(b, first + 1);
        });
}

using operation = int64_t (*)(int64_t, int64_t);

static const std::pair<const char *, operation> video_operations[] = {
    {"add", [](int64_t a, int64_t b) { return a + b; }},
    {"sub", [](int64_t a, int64_t b) { return a - b; }},
    {"absdiff", [](int64_t a, int64_t b) { return std::abs(a - b); }},
    {"min", [](int64_t a, int64_t b) { return std::min(a, b); }},
    {"max", [](int64_t a, int64_t b) { return std::max(a, b); }},
    {"avrg", [](int64_t a, int64_t b) -> int64_t { return std::llround((a + b) / 2.0); }},
};

template <class Part> static void simd() {
    const char *t = word_name<Part>;
    int count = 4 / sizeof(Part);
    for (auto &each : video_operations) {
        operation f = each.second;
        Form("v%s%d.%s.%s.%s", each.first, count, t, t, t).is([=](u32 a, u32 b, u32) {
            return by_parts<Part>(a, b, f);
        });
        Form("v%s%d.%s.%s.%s.sat", each.first, count, t, t, t).is([=](u32 a, u32 b, u32) {
            return by_parts<Part>(a, b, [=](int64_t x, int64_t y) { return clamped<Part>(f(x, y)); });
        });
        Form("v%s%d.%s.%s.%s.add", each.first, count, t, t, t).is([=](u32 a, u32 b, u32 c) {
            for (int i = 0; i < count; i++) c += f(part<Part>(a, i), part<Part>(b, i));
            return c;
        });
    }
    for (int i = 0; i < 6; i++)
        Form("vset%d.%s.%s.%s", count, t, t, comparisons[i]).is([=](u32 a, u32 b, u32) {
            return by_parts<Part>(a, b, [=](int64_t x, int64_t y) { return compared(i, x, y); });
        });
    if (count == 4) return;
    for (int i : {0, 3, 4})
        Form("%s.%sx2", video_operations[i].first, name<Part>).is([=](u32 a, u32 b) {
            return by_parts<Part>(a, b, video_operations[i].second);
        });
}

static void selectors() {
    for (int i = 0; i < 5; i++) {
        const char *v = video_operations[i].first;
        operation f = video_operations[i].second;
        Form("v%s.s32.u32.s32.sat", v).is([=](u32 a, s32 b) { return clamped<s32>(f(a, b)); });
        Form("v%s.s32.s32.u32.max d, a.h1, b.b2, c", v).is([=](u32 a, u32 b, s32 c) {
            return std::max<s32>(f(part<int16_t>(a, 1), part<uint8_t>(b, 2)), c);
        });
        Form("v%s.u32.s32.s32.sat d.b1, a.h0, b.b3, c", v)
            .disputed(strcmp(v, "absdiff") != 0)
            .is([=](u32 a, u32 b, u32 c) {
                return (c & ~0xFF00) | clamped<uint8_t>(f(part<int16_t>(a, 0), part<int8_t>(b, 3))) << 8;
            });
    }
    Form("vadd4.u32.u32.u32 d.b20, a.b0527, b.b4444, c").is([](u32 a, u32 b, u32 c) {
        return (c & 0xFF00FF00) | uint8_t((b >> 8) + b) << 16 | uint8_t((b >> 24) + b);
    });
    Form("vsub2.s32.s32.s32.add d.h1, a.h03, b.h12, c").is([](u32 a, u32, u32 c) -> u32 {
        return c + int16_t(a) - int16_t(a >> 16);
    });
    Form("vshl.u32.u32.u32.wrap.add").is([](u32 a, u32 b, u32 c) { return (a << (b & 31)) + c; });
    Form("vshr.s32.s32.u32.clamp").is([](s32 a, u32 b) { return a >> std::min(b, 31U); });
    Form("vset.s32.u32.lt.add").is([](s32 a, u32 b, u32 c) { return c + (int64_t(a) < int64_t(b)); });
    Form("vmad.s32.s32.u32.sat d, a, b, -c").disputed().is([](s32 a, u32 b, s32 c) {
        return clamped<s32>(s128(a) * b - c);
    });
    Form("vmad.s32.s32.s32 d, -a.b0, b.h1, c").is([](u32 a, u32 b, s32 c) { return c - int8_t(a) * int16_t(b >> 16); });
    Form("vmad.u32.u32.u32.po.shr15 d, a.h0, b.h0, c").disputed().is([](u32 a, u32 b, u32 c) -> u32 {
        return (uint64_t(a & 0xFFFF) * (b & 0xFFFF) + c + 1) >> 15;
    });
}

template <class To, class From> static void conversion() {
    Form("cvt.%s.%s", name<To>, name<From>).is([](From a) { return To(a); });
    using Limits = std::numeric_limits<From>;
    if (clamped<To, s128>(Limits::min()) != s128(Limits::min()) ||
        clamped<To, s128>(Limits::max()) != s128(Limits::max()))
        Form("cvt.sat.%s.%s", name<To>, name<From>).is([](From a) { return clamped<To, s128>(a); });
}

template <class To, class... From> static void conversions_to() { (conversion<To, From>(), ...); }

template <class... Types> static void conversions() { (conversions_to<Types, Types...>(), ...); }

void visit_integer_forms(form_visitor *visit) {
    visitor = visit;
    arithmetic<int16_t>(), arithmetic<uint16_t>(), arithmetic<s32>(), arithmetic<u32>();
    arithmetic<int64_t>(), arithmetic<uint64_t>();
    widening<int16_t, s32>(), widening<uint16_t, u32>(), widening<s32, int64_t>(), widening<u32, uint64_t>();
    logic<uint16_t>(), logic<u32>(), logic<uint64_t>(), predicates();
    fields<s32>(), fields<u32>(), fields<int64_t>(), fields<uint64_t>(), bit_counts<u32>(), bit_counts<uint64_t>();
    masks("wrap", [](u32 count) { return count % 32; });
    masks("clamp", [](u32 count) { return std::min(count, 32U); });
    searches_and_permutations(), products_of_24_bits<s32>(), products_of_24_bits<u32>(), saturation(), carries();
    dot_products<int8_t, int8_t>(), dot_products<int8_t, uint8_t>(), dot_products<uint8_t, int8_t>();
    simd<int8_t>(), simd<uint8_t>(), simd<int16_t>(), simd<uint16_t>(), selectors();
    conversions<int8_t, uint8_t, int16_t, uint16_t, s32, u32, int64_t, uint64_t>();
}
