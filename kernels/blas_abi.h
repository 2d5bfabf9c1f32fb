// The kernels behind cuBLAS's calls: what the device code and the host agree on.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    GH_BLAS_THREADS = 128, // in a block of either kernel
    GH_GEMM_TILE = 64,     // the rows, and the columns, of D that one block computes
};

typedef enum gh_blas_element {
    GH_BLAS_F16,
    GH_BLAS_BF16,
    GH_BLAS_F32,
    GH_BLAS_F64,
    GH_BLAS_I8,
    GH_BLAS_I32,
    GH_BLAS_COMPLEX_I8,
    GH_BLAS_COMPLEX_F32,
    GH_BLAS_COMPLEX_F64,
    GH_BLAS_ONES, // every element is 1, and no memory is read
} gh_blas_element;

// What single-precision factors are rounded to before they are multiplied, as on tensor cores.
typedef enum gh_blas_rounding { GH_BLAS_EXACT, GH_BLAS_TO_TF32, GH_BLAS_TO_F16, GH_BLAS_TO_BF16 } gh_blas_rounding;

// A batch of matrices. Member i starts at `table[i]` if there is a table, and otherwise `batch_step` elements after
// member i - 1. The two pointers are apart so that an analysis of the code can tell what is done with each.
typedef struct gh_blas_matrix {
    char *start;
    char *const *table;
    int64_t row_step, column_step, batch_step; // in elements
    int32_t element;                           // a gh_blas_element
    int32_t is_conjugated;
} gh_blas_matrix;

// Alpha or beta. On the device it is one number, or with a `row_step` one for each row of the result.
typedef struct gh_blas_scale {
    double real, imaginary; // unless `on_device` has a start
    gh_blas_matrix on_device;
} gh_blas_scale;

typedef enum gh_blas_activation {
    GH_BLAS_IDENTITY,
    GH_BLAS_RELU,  // writes to `aux`, if there is one, a bit for each element that is positive
    GH_BLAS_GELU,  // writes its input to `aux`, if there is one
    GH_BLAS_DRELU, // these two multiply by the derivative at what `aux` holds
    GH_BLAS_DGELU,
} gh_blas_activation;

// D = activation(alpha A B + beta C + bias), where A is m x k and B is k x n. C may be D. A and B are not read if
// alpha is one number and 0, nor an element of C whose beta is 0.
typedef struct gh_gemm {
    int64_t m, n, k;
    gh_blas_matrix a, b, c, d, bias, aux;
    gh_blas_scale alpha, beta;
    int32_t rounding;     // a gh_blas_rounding
    int32_t sums_in_half; // the sums are rounded to half precision as they grow
    int32_t activation;   // a gh_blas_activation
    // These two serve only the checks. A member of A, B or D that lacks the alignment faults, and the first byte of a
    // workspace is overwritten. Either may be 0.
    int32_t alignment;
    char *workspace;
} gh_gemm;

// B = X, where A X = alpha B, A is an m x m triangle and B is m x n. Only the triangle is read, without its diagonal
// if that is taken to be ones. Neither matrix is read if alpha is 0.
typedef struct gh_trsm {
    int64_t m, n;
    gh_blas_matrix a, b;
    gh_blas_scale alpha;
    int32_t is_upper, has_unit_diagonal;
} gh_trsm;

// The kernels are cublas_gemm_T(gh_gemm), with a block for each tile of each member, and cublas_trsm_T(gh_trsm), with a
// block for each GH_BLAS_THREADS columns of each member. T is the type of the sums: f32, f64, c32, c64, or for gemm
// i32. The fatbin has PTX alone, which a driver compiles at the first use.
extern const char gh_blas_fatbin[];
