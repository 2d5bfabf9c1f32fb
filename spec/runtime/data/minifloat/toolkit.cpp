#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

extern "C" {
#include "spec/runtime/data/minifloat/toolkit.h"
}

static __nv_fp8_interpretation_t fp8_kind(gh_type type) { return type == GH_F8E4M3 ? __NV_E4M3 : __NV_E5M2; }

float toolkit_decode(gh_type type, uint16_t bits) {
    if (type == GH_F16) return __half2float(__half_raw{bits});
    if (type == GH_BF16) return __bfloat162float(__nv_bfloat16_raw{bits});
    return __half2float(__nv_cvt_fp8_to_halfraw(bits, fp8_kind(type)));
}

uint16_t toolkit_encode_double(gh_type type, double value, bool saturate) {
    if (type == GH_F16) return __half_raw(__double2half(value)).x;
    if (type == GH_BF16) return __nv_bfloat16_raw(__double2bfloat16(value)).x;
    return __nv_cvt_double_to_fp8(value, saturate ? __NV_SATFINITE : __NV_NOSAT, fp8_kind(type));
}

uint16_t toolkit_encode_float(gh_type type, float value, toolkit_rounding rounding) {
    __half (*to_f16[])(float) = {__float2half_rn, __float2half_rz, __float2half_rd, __float2half_ru};
    __nv_bfloat16 (*to_bf16[])(float) = {__float2bfloat16_rn, __float2bfloat16_rz, __float2bfloat16_rd,
                                         __float2bfloat16_ru};
    return type == GH_F16 ? __half_raw(to_f16[rounding](value)).x : __nv_bfloat16_raw(to_bf16[rounding](value)).x;
}
