#include "bindings/cuda/blas/kernels.h"

#include <inttypes.h>
#include <pthread.h>

#include "bindings/cuda/calls/launch.h"
#include "bindings/cuda/calls/registration.h"

enum { GEMM_F32, GEMM_F64, GEMM_C32, GEMM_C64, GEMM_I32, TRSM_F32, TRSM_F64, TRSM_C32, TRSM_C64 };

static const char *const symbols[] = {"cublas_gemm_f32", "cublas_gemm_f64", "cublas_gemm_c32",
                                      "cublas_gemm_c64", "cublas_gemm_i32", "cublas_trsm_f32",
                                      "cublas_trsm_f64", "cublas_trsm_c32", "cublas_trsm_c64"};

// From the first kernel of an operation.
static const int kernel_offsets[] = {[GH_BLAS_F32] = GEMM_F32,
                                     [GH_BLAS_F64] = GEMM_F64,
                                     [GH_BLAS_COMPLEX_F32] = GEMM_C32,
                                     [GH_BLAS_COMPLEX_F64] = GEMM_C64,
                                     [GH_BLAS_I32] = GEMM_I32};

static void register_kernels(void) { gh_register_own_kernels("cuBLAS", gh_blas_fatbin, symbols, GH_COUNT(symbols)); }

static int64_t pieces(int64_t length, int64_t piece) { return (length - 1) / piece + 1; }

// Takes `description`, which findings show.
static gh_status launch(gh_call *call, cudaStream_t stream, int kernel, void *job, int64_t down, int64_t across,
                        int64_t members, char *description) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_kernels);
    gh_launch_shape shape = {.grid = {1, 1, 1},
                             .has_block = true,
                             .block = {GH_BLAS_THREADS, 1, 1},
                             .has_shared = true,
                             .config = gh_intern(description)};
    free(description);
    int32_t blocks;
    if (__builtin_mul_overflow(down, across, &blocks) || __builtin_mul_overflow(blocks, members, &blocks))
        return gh_call_unsupported(call,
                                   "the result is too large for gpuharness, whose kernel has at most 2^31 blocks");
    shape.grid[0] = blocks;
    return gh_call_launch(call, (const void *)&symbols[kernel], shape, &job, stream);
}

static bool is_null(const gh_blas_matrix *matrix) {
    return !matrix->start && !matrix->table && matrix->element != GH_BLAS_ONES;
}

// The commonest overlap, which is certain. The kernels make any other a race.
static bool share_start(const gh_blas_matrix *x, const gh_blas_matrix *y) {
    return x->start == y->start && x->table == y->table;
}

static int64_t leading_dimension(const gh_blas_matrix *matrix) { return GH_MAX(matrix->row_step, matrix->column_step); }

static gh_status check_factor(gh_call *call, const char *name, const gh_blas_matrix *factor,
                              const gh_blas_matrix *result) {
    if (is_null(factor)) return GH_BLAS_INVALID("`%s` is null", name);
    return share_start(factor, result) ? GH_BLAS_INVALID("the result would overwrite `%s` while it is read", name)
                                       : NULL;
}

gh_status gh_blas_launch_gemm(gh_call *call, cudaStream_t stream, gh_blas_arithmetic arithmetic, gh_gemm job,
                              int64_t members) {
    if (!job.m || !job.n || !members) return NULL;
    if (is_null(&job.d)) return GH_BLAS_INVALID("the pointer to the result is null");
    // What will not be read is left out, since a GPU's check for races goes by the arguments.
    if (gh_blas_is_known_zero(&job.beta)) {
        job.c = (gh_blas_matrix){0};
    } else if (is_null(&job.c) && !job.beta.on_device.start) {
        return GH_BLAS_INVALID("`C` is null, but beta is not 0");
    }
    int64_t lda = leading_dimension(&job.a), ldb = leading_dimension(&job.b);
    if (!job.k || gh_blas_is_known_zero(&job.alpha)) {
        job.a = job.b = (gh_blas_matrix){0};
    } else {
        GH_RETURN_IF_FAILED(check_factor(call, "A", &job.a, &job.d));
        GH_RETURN_IF_FAILED(check_factor(call, "B", &job.b, &job.d));
    }
    job.rounding = (int32_t)arithmetic.rounding;
    job.sums_in_half = arithmetic.sums_in_half;
    return launch(call, stream, GEMM_F32 + kernel_offsets[arithmetic.sum], &job, pieces(job.m, GH_GEMM_TILE),
                  pieces(job.n, GH_GEMM_TILE), members,
                  gh_format("%s with m %" PRId64 ", n %" PRId64 ", k %" PRId64 ", leading dimensions %" PRId64
                            ", %" PRId64 ", %" PRId64,
                            call->name, job.m, job.n, job.k, lda, ldb, leading_dimension(&job.d)));
}

gh_status gh_blas_launch_trsm(gh_call *call, cudaStream_t stream, gh_trsm job, int64_t members) {
    if (!job.m || !job.n || !members) return NULL;
    if (is_null(&job.b)) return GH_BLAS_INVALID("`B` is null");
    if (gh_blas_is_known_zero(&job.alpha)) {
        job.a = (gh_blas_matrix){0};
    } else {
        GH_RETURN_IF_FAILED(check_factor(call, "A", &job.a, &job.b));
    }
    return launch(call, stream, TRSM_F32 + kernel_offsets[job.b.element], &job, 1, pieces(job.n, GH_BLAS_THREADS),
                  members, gh_format("%s with a triangle of %" PRId64 " rows", call->name, job.m));
}
