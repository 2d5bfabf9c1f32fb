// cuBLAS's triangular solves, single and batched.
#include "bindings/cuda/blas/kernels.h"

typedef struct solve {
    const void *handle;
    int side, uplo, trans, diag;
    int64_t m, n;
    const void *alpha;
    gh_blas_operand a, b;
    int64_t members;
} solve;

static gh_status check(gh_call *call, const solve *s) {
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "side", s->side, CUBLAS_SIDE_RIGHT));
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "uplo", s->uplo, CUBLAS_FILL_MODE_UPPER));
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "trans", s->trans, CUBLAS_OP_C));
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "diag", s->diag, CUBLAS_DIAG_UNIT));
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "m", s->m, 0));
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "n", s->n, 0));
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "batchCount", s->members, 0));
    int64_t order = s->side == CUBLAS_SIDE_LEFT ? s->m : s->n;
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "lda", s->a.leading, GH_MAX(order, 1)));
    return gh_blas_require_at_least(call, "ldb", s->b.leading, GH_MAX(s->m, 1));
}

static gh_status run(gh_call *call, solve s) {
    gh_blas_settings settings;
    GH_RETURN_IF_FAILED(gh_blas_use_handle(call, s.handle, &settings));
    GH_RETURN_IF_FAILED(check(call, &s));
    gh_trsm job = {.m = s.m,
                   .n = s.n,
                   .a = gh_blas_apply(s.trans, gh_blas_matrix_of(s.a)),
                   .b = gh_blas_matrix_of(s.b),
                   .is_upper = (s.uplo == CUBLAS_FILL_MODE_UPPER) == (s.trans == CUBLAS_OP_N),
                   .has_unit_diagonal = s.diag == CUBLAS_DIAG_UNIT};
    // X A = B is solved as its transpose.
    if (s.side == CUBLAS_SIDE_RIGHT) {
        job.m = s.n;
        job.n = s.m;
        job.a = gh_blas_transposed(job.a);
        job.b = gh_blas_transposed(job.b);
        job.is_upper = !job.is_upper;
    }
    bool is_on_device = settings.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
    GH_RETURN_IF_FAILED(gh_blas_read_scale(call, "alpha", s.alpha, s.b.type, is_on_device, &job.alpha));
    return gh_blas_launch_trsm(call, settings.stream, job, s.members);
}

#define PARAMETERS(Int) \
    void *handle, int side, int uplo, int trans, int diag, Int m, Int n, const void *alpha, const void *A, Int lda, \
        const void *B, Int ldb
#define RUN(type, is_table, count) \
    run(call, (solve){handle, \
                      side, \
                      uplo, \
                      trans, \
                      diag, \
                      m, \
                      n, \
                      alpha, \
                      {A, type, lda, 0, is_table}, \
                      {B, type, ldb, 0, is_table}, \
                      count})
#define SIZED(name, suffix, Int, type) \
    GH_BLAS_ENTRY(name##_v2##suffix, #name, (PARAMETERS(Int)), RUN(type, false, 1)); \
    GH_BLAS_ENTRY(name##Batched##suffix, #name "Batched", (PARAMETERS(Int), Int count), RUN(type, true, count))
#define TYPED(name, type) \
    SIZED(name, , int, type); \
    SIZED(name, _64, int64_t, type)

TYPED(cublasStrsm, CUDA_R_32F);
TYPED(cublasDtrsm, CUDA_R_64F);
TYPED(cublasCtrsm, CUDA_C_32F);
TYPED(cublasZtrsm, CUDA_C_64F);
