// The host conversions in NVIDIA's cuda_fp16.h, cuda_bf16.h and cuda_fp8.h, for C.
#pragma once

#include <stdint.h>

#include "runtime/base/type.h"

typedef enum toolkit_rounding { TOOLKIT_RN, TOOLKIT_RZ, TOOLKIT_RD, TOOLKIT_RU } toolkit_rounding;

float toolkit_decode(gh_type type, uint16_t bits);
// To nearest even. Only the fp8 types can saturate.
uint16_t toolkit_encode_double(gh_type type, double value, bool saturate);
// Only f16 and bf16.
uint16_t toolkit_encode_float(gh_type type, float value, toolkit_rounding rounding);
