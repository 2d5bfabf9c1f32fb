// The two compilers. Each fills `out` but for the inputs that the scan for headers has listed already.
//
// Both fail with GH_COMPILE_ERROR if they refuse the source or an option, GH_NOT_FOUND if they refuse only an
// expression, GH_UNSUPPORTED if they cannot work at all, and GH_INTERRUPTED.
#pragma once

#include "runtime/compile/headers.h"

// The file name under which errors in the expressions appear. NVRTC chose it; nvcc is given the same.
#define GH_EXPRESSION_FILE "__nv_name_map"

GH_MUST_USE gh_status gh_nvrtc_compile(const gh_unit *unit, const gh_headers *headers, gh_build *out);
GH_MUST_USE gh_status gh_nvcc_compile(const gh_unit *unit, const gh_headers *headers, gh_build *out);

// The failure that a compiler's log describes, cut to a readable length and with places written as file:line.
GH_MUST_USE gh_status gh_diagnose(const char *log);
