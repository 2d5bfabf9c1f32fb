// Launching the kernels of kernels/blas.cu on a program's stream. An empty job launches nothing.
#pragma once

#include "bindings/cuda/blas/operands.h"

// Fills in the job's precision.
GH_MUST_USE gh_status gh_blas_launch_gemm(gh_call *call, cudaStream_t stream, gh_blas_arithmetic arithmetic,
                                          gh_gemm job, int64_t members);
GH_MUST_USE gh_status gh_blas_launch_trsm(gh_call *call, cudaStream_t stream, gh_trsm job, int64_t members);
