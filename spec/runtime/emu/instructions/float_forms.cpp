// Float instructions: the host's arithmetic in each of its rounding modes, and the host functions in NVIDIA's headers.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include "spec/runtime/emu/instructions/forms.hpp"

using bf16 = __nv_bfloat16;
using bf16x2 = __nv_bfloat162;

template <> inline constexpr char letter<__half> = 'h';
template <> inline constexpr char letter<__half2> = 'H';
template <> inline constexpr char letter<bf16> = 'g';
template <> inline constexpr char letter<bf16x2> = 'G';
template <> inline constexpr char letter<float2> = 'F';
template <> inline constexpr const char *name<__half> = "f16";
template <> inline constexpr const char *name<bf16> = "bf16";

static const struct Rounding {
    const char *name;
    int mode;
    __half (*to_f16)(float);
    bf16 (*to_bf16)(float);
    __half (*f16_from_s64)(long long);
} roundings[] = {
    {"rn", FE_TONEAREST, __float2half_rn, __float2bfloat16_rn, __ll2half_rn},
    {"rz", FE_TOWARDZERO, __float2half_rz, __float2bfloat16_rz, __ll2half_rz},
    {"rm", FE_DOWNWARD, __float2half_rd, __float2bfloat16_rd, __ll2half_rd},
    {"rp", FE_UPWARD, __float2half_ru, __float2bfloat16_ru, __ll2half_ru},
};

struct Flush {
    bool on;
    template <class T> T operator()(T x) const {
        return on && std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(T(0), x) : x;
    }
    const char *name() const { return on ? ".ftz" : ""; }
};

template <class T> static T saturated(T x) { return x > 1 ? 1 : x > 0 ? x : 0; }

template <class T> static void arithmetic(const Rounding &r, Flush f) {
    auto form = [&](const char *opcode) {
        return Form("%s.%s%s.%s", opcode, r.name, f.name(), name<T>).rounded(r.mode);
    };
    form("add").is([=](T a, T b) { return f(f(a) + f(b)); });
    form("sub").is([=](T a, T b) { return f(f(a) - f(b)); });
    form("mul").is([=](T a, T b) { return f(f(a) * f(b)); });
    form("div").is([=](T a, T b) { return f(f(a) / f(b)); });
    form("fma").is([=](T a, T b, T c) { return f(std::fma(f(a), f(b), f(c))); });
    form("mad").is([=](T a, T b, T c) { return f(std::fma(f(a), f(b), f(c))); });
    form("rcp").is([=](T a) { return f(1 / f(a)); });
    form("sqrt").is([=](T a) { return std::sqrt(f(a)); });
    Form("cvt.%si%s.%s.%s", r.name, f.name(), name<T>, name<T>).rounded(r.mode).is([=](T a) {
        return std::nearbyint(f(a));
    });
}

static void only_f32(const Rounding &r, Flush f) {
    auto form = [&](const char *opcode, const char *rest) {
        return Form("%s.%s%s.%s", opcode, r.name, f.name(), rest).rounded(r.mode);
    };
    form("add", "sat.f32").is([=](float a, float b) { return saturated(f(f(a) + f(b))); });
    form("fma", "sat.f32").is([=](float a, float b, float c) { return saturated(f(fmaf(f(a), f(b), f(c)))); });
    form("mul", "f32x2").is([=](float2 a, float2 b) { return float2{f(f(a.x) * f(b.x)), f(f(a.y) * f(b.y))}; });
    form("cvt", "f32.f64").any_nan().is([=](double a) { return f(float(a)); });
    if (f.on) return;
    form("sub", "f32.f16").is([](__half a, float b) { return float(a) - b; });
    form("fma", "f32.bf16").is([](bf16 a, bf16 b, float c) { return fmaf(a, b, c); });
}

template <class T> static T extreme(T a, T b, bool least) {
    if (a == 0 && b == 0) return std::signbit(a) == least ? a : b;
    return std::isnan(a) ? b : std::isnan(b) ? a : least ? std::min(a, b) : std::max(a, b);
}

template <class T> static void exact(Flush f) {
    const char *t = name<T>;
    Form("min%s.%s", f.name(), t).is([=](T a, T b) { return extreme(f(a), f(b), true); });
    Form("max%s.%s", f.name(), t).is([=](T a, T b) { return extreme(f(a), f(b), false); });
    Form("abs%s.%s", f.name(), t).any_nan().is([=](T a) { return std::abs(f(a)); });
    Form("neg%s.%s", f.name(), t).any_nan().is([=](T a) { return -f(a); });
    for (int i = 0; i < 6; i++) {
        Form("setp.%s%s.%s", comparisons[i], f.name(), t).is([=](T a, T b) { return compared(i, f(a), f(b)); });
        Form("setp.%su%s.%s", comparisons[i], f.name(), t).is([=](T a, T b) {
            return std::isunordered(a, b) || compared(i, f(a), f(b));
        });
    }
    Form("set.gt.or%s.s32.%s", f.name(), t).is([=](T a, T b, bool c) { return -int(f(a) > f(b) || c); });
}

template <class T> static void properties() {
    const char *t = name<T>;
    Form("setp.num.%s", t).is([](T a, T b) { return !std::isunordered(a, b); });
    Form("setp.nan.%s", t).is([](T a, T b) { return std::isunordered(a, b); });
    Form("copysign.%s", t).any_nan().is([](T a, T b) { return std::copysign(b, a); });
    Form("testp.finite.%s", t).is([](T a) { return std::isfinite(a); });
    Form("testp.infinite.%s", t).is([](T a) { return std::isinf(a); });
    Form("testp.number.%s", t).is([](T a) { return !std::isnan(a); });
    Form("testp.notanumber.%s", t).is([](T a) { return std::isnan(a); });
    Form("testp.normal.%s", t).is([](T a) { return std::isnormal(a) || a == 0; });
    Form("testp.subnormal.%s", t).is([](T a) { return std::fpclassify(a) == FP_SUBNORMAL; });
    Form("cvt.sat.%s.%s", t, t).is([](T a) { return saturated(a); });
}

static void other_f32(Flush f) {
    Form("slct%s.b32.f32", f.name()).is([=](int a, int b, float c) { return f(c) >= 0 ? a : b; });
    Form("cvt%s.f64.f32", f.name()).is([=](float a) { return double(f(a)); });
    Form("cvt.rni%s.s32.f32", f.name()).is([=](float a) {
        return std::isnan(a) ? 0 : clamped<int, double>(rintf(f(a)));
    });
    Form("cvt.rzi%s.s32.f32", f.name()).is([=](float a) { return std::isnan(a) ? 0 : clamped<int, double>(f(a)); });
    Form("cvt.rn%s.f16.f32", f.name()).is([=](float a) { return __float2half_rn(f(a)); });
    Form("cvt.rpi%s.s32.f32", f.name()).is([=](float a) {
        return std::isnan(a) ? 0 : clamped<int, double>(ceilf(f(a)));
    });
    Form("max%s.NaN.f32", f.name()).is([=](float a, float b) {
        return std::isunordered(a, b) ? NAN : extreme(f(a), f(b), false);
    });
    Form("min%s.xorsign.abs.f32", f.name()).is([=](float a, float b) {
        return extreme(fabsf(f(a)), fabsf(f(b)), true) * (std::signbit(a) == std::signbit(b) ? 1 : -1);
    });
    Form("max%s.abs.f32", f.name()).is([=](float a, float b, float c) {
        return extreme(extreme(fabsf(f(a)), fabsf(f(b)), false), fabsf(f(c)), false);
    });
}

// The bounds are the manual's. A result near the smallest normal may be flushed on one side only.
static void approximations(Flush f) {
    const double tiny = f.on ? 0x1p-126 : 0x1p-148;
    auto form = [&](const char *opcode, double relative, double absolute) {
        return Form("%s%s.f32", opcode, f.name()).within(relative, absolute);
    };
    form("div.full", 0x1p-22, tiny).is([=](float a, float b) { return f(f(a) / f(b)); });
    form("div.approx", 0x1p-22, tiny).is([=](float a, float b) {
        return fabsf(b) > 0x1p126F ? a * copysignf(0, b) : f(f(a) / f(b));
    });
    form("rcp.approx", 0x1p-23, tiny).is([=](float a) { return f(1 / f(a)); });
    form("sqrt.approx", 0x1p-23, 0).is([=](float a) { return sqrtf(f(a)); });
    form("rsqrt.approx", exp2(-22.9), 0).is([=](float a) { return float(1 / sqrtl(f(a))); });
    form("ex2.approx", 0x1p-22, tiny).is([=](float a) { return f(float(exp2l(f(a)))); });
    form("lg2.approx", 0x1p-22, 0x1p-22).is([=](float a) { return float(log2l(f(a))); });
    form("sin.approx", 0, exp2(-20.5)).up_to(2 * M_PI).is([=](float a) { return float(sinl(f(a))); });
    form("cos.approx", 0, exp2(-20.5)).up_to(2 * M_PI).is([=](float a) { return float(cosl(f(a))); });
}

static void other_approximations() {
    Flush f{true};
    Form("tanh.approx.f32").within(0x1p-11, 0).is([](float a) { return float(tanhl(a)); });
    Form("tanh.approx.f16").within(0, exp2(-10.987)).is([](__half a) { return __double2half(tanh(float(a))); });
    Form("tanh.approx.bf16").within(0, 0x1p-8).is([](bf16 a) { return __double2bfloat16(tanh(float(a))); });
    Form("ex2.approx.f16x2").within(exp2(-9.9), 0x1p-24).is([](__half2 a) {
        return __floats2half2_rn(exp2f(a.x), exp2f(a.y));
    });
    Form("ex2.approx.ftz.bf16").within(0x1p-7, 0x1p-126).is([=](bf16 a) { return bf16(f(exp2f(a))); });
    Form("rsqrt.approx.f64").within(0x1p-50, 0).is([](double a) { return double(1 / sqrtl(a)); });
    auto upper = [=](double a) { return f(same_bits<double>(same_bits<uint64_t>(a) >> 32 << 32)); };
    Form("rcp.approx.ftz.f64").within(0x1p-19, 0x1p-1022).is([=](double a) { return f(1 / upper(a)); });
    Form("rsqrt.approx.ftz.f64").within(0x1p-19, 0).is([=](double a) { return 1 / sqrt(upper(a)); });
}

template <class Integer, class Real> static void integer_conversion(const Rounding &r) {
    Form("cvt.%s.%s.%s", r.name, name<Real>, name<Integer>).rounded(r.mode).is([](Integer a) {
        return Real((long double)a);
    });
    Form("cvt.%si.%s.%s", r.name, name<Integer>, name<Real>).rounded(r.mode).is([](Real a) {
        if (!std::isnan(a)) return clamped<Integer>(nearbyintl(a));
        return Integer(sizeof(Integer) == 8 || sizeof(Real) == 8 ? 1ULL << (width<Integer> - 1) : 0);
    });
}

template <class... Integers> static void integer_conversions(const Rounding &r) {
    (integer_conversion<Integers, float>(r), ...);
    (integer_conversion<Integers, double>(r), ...);
}

// The host cuts the exact result short and marks it if that lost anything, which leaves one rounding to the toolkit.
template <class T> static T fused(T a, T b, T c) {
    volatile float x = a, y = b, z = c;
    fesetround(FE_TOWARDZERO);
    feclearexcept(FE_INEXACT);
    volatile float cut = fmaf(x, y, z);
    bool inexact = fetestexcept(FE_INEXACT);
    fesetround(FE_TONEAREST);
    return T(same_bits<float>(same_bits<uint32_t>(float(cut)) | inexact));
}

template <class T> static T rectified(T a) { return float(a) <= 0 ? T(0.0F) : a; }

template <class T, class Pair> static void halves() {
    const char *t = name<T>;
    Form("add.%s", t).is([](T a, T b) { return __hadd(a, b); });
    Form("sub.rn.%s", t).is([](T a, T b) { return __hsub(a, b); });
    Form("mul.%s", t).is([](T a, T b) { return __hmul(a, b); });
    Form("add.%sx2", t).is([](Pair a, Pair b) { return __hadd2(a, b); });
    Form("sub.%sx2", t).is([](Pair a, Pair b) { return __hsub2(a, b); });
    Form("mul.%sx2", t).is([](Pair a, Pair b) { return __hmul2(a, b); });
    Form("fma.rn.%s", t).is([](T a, T b, T c) { return fused(a, b, c); });
    Form("fma.rn.relu.%s", t).is([](T a, T b, T c) { return rectified(fused(a, b, c)); });
    Form("fma.rn.%sx2", t).is([](Pair a, Pair b, Pair c) { return Pair(fused(a.x, b.x, c.x), fused(a.y, b.y, c.y)); });
    Form("neg.%sx2", t).any_nan().is([](Pair a) { return __hneg2(a); });
    Form("abs.%s", t).any_nan().is([](T a) { return __habs(a); });
    Form("min.%s", t).is([](T a, T b) { return __hmin(a, b); });
    Form("max.%sx2", t).is([](Pair a, Pair b) { return __hmax2(a, b); });
    Form("min.NaN.%s", t).is([](T a, T b) { return __hisnan(a) || __hisnan(b) ? T(NAN) : __hmin(a, b); });
    Form("setp.le.%s", t).is([](T a, T b) { return __hle(a, b); });
    Form("setp.gtu.%sx2 p|d, a, b", t).is([](Pair a, Pair b) { return __hgtu(a.y, b.y); });
    Form("setp.ne.%sx2 d|q, a, b", t).is([](Pair a, Pair b) { return __hne(a.x, b.x); });
    Form("set.lt.%sx2.%sx2", t, t).is([](Pair a, Pair b) { return __hlt2(a, b); });
    Form("set.equ.u32.%sx2", t).is([](Pair a, Pair b) { return __hequ2_mask(a, b); });
    Form("set.ge.%s.f32", t).is([](float a, float b) { return T(a >= b ? 1.0F : 0.0F); });
    Form("cvt.f32.%s", t).any_nan().is([](T a) { return float(a); });
    Form("cvt.rn.%s.f64", t).any_nan().is([](double a) { return T(a); });
    Form("cvt.rn.%s.u64", t).is([](uint64_t a) { return T((unsigned long long)a); });
    Form("cvt.rzi.s16.%s", t).is([](T a) { return short(a); });
    Form("cvt.rzi.u64.%s", t).is([](T a) { return (unsigned long long)a; });
    Form("cvt.rmi.%s.%s", t, t).is([](T a) { return T(floorf(a)); });
    Form("cvt.rn.%sx2.f32", t).is([](float a, float b) { return Pair(T(b), T(a)); });
    Form("cvt.rn.relu.%sx2.f32", t).is([](float a, float b) { return Pair(rectified(T(b)), rectified(T(a))); });
}

static void only_f16() {
    auto flushed = [](__half a) { return fabsf(a) < 0x1p-14F ? __half(copysignf(0, a)) : a; };
    Form("add.sat.f16").is([](__half a, __half b) { return __hadd_sat(a, b); });
    Form("mul.sat.f16x2").is([](__half2 a, __half2 b) { return __hmul2_sat(a, b); });
    Form("add.ftz.f16").is([=](__half a, __half b) { return flushed(__hadd(flushed(a), flushed(b))); });
    Form("cvt.rn.satfinite.f16.f32").is([](float a) {
        return __half(std::isnan(a) ? a : std::clamp(a, -65504.0F, 65504.0F));
    });
    Form("cvt.rn.f16.bf16").is([](bf16 a) { return __half(float(a)); });
    Form("cvt.rn.bf16.f16").is([](__half a) { return bf16(float(a)); });
}

static void narrowing(const Rounding &r) {
    Form("cvt.%s.f16.f32", r.name).is([&](float a) { return r.to_f16(a); });
    Form("cvt.%s.bf16.f32", r.name).is([&](float a) { return r.to_bf16(a); });
    Form("cvt.%s.f16.s64", r.name).is([&](int64_t a) { return r.f16_from_s64(a); });
}

static void fp8(const char *t, __nv_fp8_interpretation_t kind) {
    Form("cvt.rn.satfinite.%sx2.f32", t).is([=](float a, float b) {
        return __nv_cvt_float2_to_fp8x2({b, a}, __NV_SATFINITE, kind);
    });
    Form("cvt.rn.satfinite.%sx2.f16x2", t).is([=](__half2 a) {
        return __nv_cvt_halfraw2_to_fp8x2(a, __NV_SATFINITE, kind);
    });
    Form("cvt.rn.f16x2.%sx2", t).is([=](uint16_t a) { return __half2(__nv_cvt_fp8x2_to_halfraw2(a, kind)); });
}

static void fp6(const char *t, __nv_fp6_interpretation_t kind) {
    Form("cvt.rn.satfinite.%sx2.f32", t).is([=](float a, float b) {
        return __nv_cvt_float2_to_fp6x2({b, a}, kind, cudaRoundNearest);
    });
    Form("{ .reg .b16 x; and.b16 x, a, 0x3F3F; cvt.rn.f16x2.%sx2 d, x; }", t).is([=](uint16_t a) {
        return __half2(__nv_cvt_fp6x2_to_halfraw2(a & 0x3F3F, kind));
    });
}

static void fp4() {
    Form("{ .reg .b8 x; cvt.rn.satfinite.e2m1x2.f32 x, a, b; cvt.u16.u8 d, x; }").is([](float a, float b) {
        return uint16_t(__nv_cvt_float2_to_fp4x2({b, a}, __NV_E2M1, cudaRoundNearest));
    });
    Form("{ .reg .b8 x; cvt.u8.u16 x, a; cvt.rn.f16x2.e2m1x2 d, x; }").is([](uint16_t a) {
        return __half2(__nv_cvt_fp4x2_to_halfraw2(uint8_t(a), __NV_E2M1));
    });
}

static void exponents(const char *modifiers, cudaRoundMode rounding, __nv_saturation_t saturation) {
    Form("cvt.%s.ue8m0x2.f32", modifiers).is([=](float a, float b) {
        return __nv_cvt_float2_to_e8m0x2({b, a}, saturation, rounding);
    });
    Form("cvt.%s.ue8m0x2.bf16x2", modifiers).is([=](bf16x2 a) {
        return __nv_cvt_bfloat162raw_to_e8m0x2(a, saturation, rounding);
    });
}

// tf32 has 11 significant bits.
static void tf32(const char *rounding, double (*round_to_integer)(double)) {
    Form("cvt.%s.tf32.f32", rounding).any_nan().is([=](float a) {
        // For .rna, ptxas only masks a NaN.
        if (std::isnan(a) && !strcmp(rounding, "rna")) return same_bits<float>(same_bits<uint32_t>(a) & 0xFFFFE000);
        if (!std::isfinite(a) || a == 0) return a;
        int exponent = std::max(std::ilogb(a), -126) - 10;
        return float(ldexp(round_to_integer(ldexp(a, -exponent)), exponent));
    });
}

void visit_float_forms(form_visitor *visit) {
    visitor = visit;
    for (const Rounding &r : roundings) {
        for (Flush f : {Flush{false}, Flush{true}}) arithmetic<float>(r, f), only_f32(r, f);
        arithmetic<double>(r, {false}), narrowing(r);
        integer_conversions<int8_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>(r);
    }
    for (Flush f : {Flush{false}, Flush{true}}) exact<float>(f), other_f32(f), approximations(f);
    exact<double>({false}), properties<float>(), properties<double>(), other_approximations();
    halves<__half, __half2>(), halves<bf16, bf16x2>(), only_f16();
    fp8("e4m3", __NV_E4M3), fp8("e5m2", __NV_E5M2);
    fp6("e2m3", __NV_E2M3), fp6("e3m2", __NV_E3M2), fp4();
    exponents("rz", cudaRoundZero, __NV_NOSAT), exponents("rz.satfinite", cudaRoundZero, __NV_SATFINITE);
    exponents("rp", cudaRoundPosInf, __NV_NOSAT), exponents("rp.satfinite", cudaRoundPosInf, __NV_SATFINITE);
    Form("cvt.rn.bf16x2.ue8m0x2").is([](uint16_t a) { return bf16x2(__nv_cvt_e8m0x2_to_bf162raw(a)); });
    tf32("rna", round), tf32("rn", nearbyint), tf32("rz", trunc);
}
