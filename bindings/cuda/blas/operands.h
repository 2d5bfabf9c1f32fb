// From cuBLAS's types, matrices and scalars to what the kernels take.
#pragma once

#include "bindings/cuda/blas/blas.h"

// How a product is computed.
typedef struct gh_blas_arithmetic {
    gh_blas_element sum;
    int scale_type; // of alpha and beta
    gh_blas_rounding rounding;
    bool sums_in_half;
} gh_blas_arithmetic;

// False for a cudaDataType that no kernel takes.
bool gh_blas_find_element(int type, gh_blas_element *out);
// False unless cuBLAS has a product of that compute type with such factors and such a result.
bool gh_blas_find_arithmetic(const gh_call *call, int compute_type, int a_type, int b_type, int c_type,
                             gh_blas_arithmetic *out);
// Adds "A of CUDA_R_16F, ..." to a report about a combination that is not found.
gh_report *gh_blas_append_types(gh_report *report, int compute_type, int a_type, int b_type, int c_type);

// A column-major matrix, or a batch of them, as a call gives it.
typedef struct gh_blas_operand {
    const void *pointer;
    int type; // a cudaDataType that gh_blas_find_element knows
    int64_t leading, stride;
    bool is_table; // `pointer` leads to a pointer for each member
} gh_blas_operand;

gh_blas_matrix gh_blas_matrix_of(gh_blas_operand operand);
gh_blas_matrix gh_blas_transposed(gh_blas_matrix matrix);
// `operation` is a valid cublasOperation_t.
gh_blas_matrix gh_blas_apply(int operation, gh_blas_matrix matrix);

// Reads a scalar of a cudaDataType now, or if it `is_on_device`, has the kernel read it.
GH_MUST_USE gh_status gh_blas_read_scale(gh_call *call, const char *name, const void *pointer, int type,
                                         bool is_on_device, gh_blas_scale *out);
bool gh_blas_is_known_zero(const gh_blas_scale *scale);
