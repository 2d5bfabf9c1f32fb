// cuBLAS's products: plain, Ex, batched and strided, each with sizes of 32 and of 64 bits.
#include <inttypes.h>

#include "bindings/cuda/blas/kernels.h"

typedef struct product {
    const void *handle;
    int transa, transb;
    int64_t m, n, k;
    const void *alpha, *beta;
    gh_blas_operand a, b, c;
    int64_t members;
    int compute_type, algorithm;
    bool must_be_real, must_be_complex; // by the name of a call that takes its matrices' types as arguments
    bool has_aligned_members;           // as cublasGemmBatchedEx asks
} product;

static gh_status check_leading(gh_call *call, const char *name, int64_t leading, const char *size, int64_t rows) {
    if (leading >= GH_MAX(rows, 1)) return NULL;
    return GH_BLAS_INVALID("`%s` is %" PRId64 ", but must be at least max(1, %s), and %s is %" PRId64, name, leading,
                           size, size, rows);
}

static gh_status check_sizes(gh_call *call, const product *p) {
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "transa", p->transa, CUBLAS_OP_C));
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "transb", p->transb, CUBLAS_OP_C));
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "m", p->m, 0));
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "n", p->n, 0));
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "k", p->k, 0));
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "batchCount", p->members, 0));
    GH_RETURN_IF_FAILED(check_leading(call, "lda", p->a.leading, p->transa ? "k" : "m", p->transa ? p->k : p->m));
    GH_RETURN_IF_FAILED(check_leading(call, "ldb", p->b.leading, p->transb ? "n" : "k", p->transb ? p->n : p->k));
    return check_leading(call, "ldc", p->c.leading, "m", p->m);
}

static bool is_algorithm(int number) {
    return (number >= CUBLAS_GEMM_DEFAULT && number <= CUBLAS_GEMM_ALGO23) || number == CUBLAS_GEMM_AUTOTUNE ||
           (number >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && number <= CUBLAS_GEMM_ALGO15_TENSOR_OP);
}

// The handle's mode loosens plain single precision, also where a call names it.
static int compute_type_under(int math_mode, int compute_type) {
    if (compute_type != CUBLAS_COMPUTE_32F) return compute_type;
    switch (math_mode % CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH) {
    case CUBLAS_TENSOR_OP_MATH: return CUBLAS_COMPUTE_32F_FAST_16F;
    case CUBLAS_TF32_TENSOR_OP_MATH: return CUBLAS_COMPUTE_32F_FAST_TF32;
    default: return compute_type;
    }
}

static bool is_aligned_to_words(const gh_blas_operand *factor) {
    return factor->leading % 4 == 0 && (factor->is_table || (uintptr_t)factor->pointer % 4 == 0);
}

static gh_status choose_arithmetic(gh_call *call, const product *p, int math_mode, gh_blas_arithmetic *out) {
    if (!is_algorithm(p->algorithm)) return GH_BLAS_INVALID("%d is no value for `algo`", p->algorithm);
    int compute_type = compute_type_under(math_mode, p->compute_type);
    bool suits_name = p->c.type == CUDA_C_32F ? !p->must_be_real : !p->must_be_complex;
    if (!suits_name || !gh_blas_find_arithmetic(call, compute_type, p->a.type, p->b.type, p->c.type, out)) {
        return gh_blas_append_types(gh_call_misuse(call, cudaErrorNotSupported, "it has no product with "),
                                    p->compute_type, p->a.type, p->b.type, p->c.type);
    }
    if (out->sum != GH_BLAS_I32 || (is_aligned_to_words(&p->a) && is_aligned_to_words(&p->b))) return NULL;
    return gh_call_misuse(call, cudaErrorNotSupported,
                          "a product of integers needs A and B aligned to 4 bytes, and `lda` and `ldb` multiples of 4");
}

// NVIDIA's cannot see the pointers in a table, so for tensor cores it documents an alignment that follows from k. More
// than the leading dimensions keep up from one column to the next would be of no use to it.
static int32_t member_alignment(const product *p, gh_blas_arithmetic arithmetic) {
    bool is_half = p->a.type == CUDA_R_16F || p->a.type == CUDA_R_16BF;
    if (!p->has_aligned_members || !(is_half || (p->a.type == CUDA_R_32F && arithmetic.rounding))) return 0;
    int64_t sizes = p->k | p->a.leading | p->b.leading | p->c.leading;
    return sizes % 8 == 0 ? 16 : sizes % 2 == 0 ? 4 : 0;
}

static gh_status multiply(gh_call *call, product p) {
    gh_blas_settings settings;
    gh_blas_arithmetic arithmetic = {0};
    GH_RETURN_IF_FAILED(gh_blas_use_handle(call, p.handle, &settings));
    GH_RETURN_IF_FAILED(check_sizes(call, &p));
    GH_RETURN_IF_FAILED(choose_arithmetic(call, &p, settings.math_mode, &arithmetic));
    gh_gemm job = {.m = p.m,
                   .n = p.n,
                   .k = p.k,
                   .a = gh_blas_apply(p.transa, gh_blas_matrix_of(p.a)),
                   .b = gh_blas_apply(p.transb, gh_blas_matrix_of(p.b)),
                   .c = gh_blas_matrix_of(p.c),
                   .d = gh_blas_matrix_of(p.c),
                   .alignment = member_alignment(&p, arithmetic),
                   .workspace = settings.workspace.bytes ? settings.workspace.start : NULL};
    bool is_on_device = settings.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
    GH_RETURN_IF_FAILED(gh_blas_read_scale(call, "alpha", p.alpha, arithmetic.scale_type, is_on_device, &job.alpha));
    GH_RETURN_IF_FAILED(gh_blas_read_scale(call, "beta", p.beta, arithmetic.scale_type, is_on_device, &job.beta));
    return gh_blas_launch_gemm(call, settings.stream, arithmetic, job, p.members);
}

// The calls differ in three ways, and a macro spells out each: how they batch, whether they name their types, and the
// width of their sizes.
#define PRODUCT(name, suffix, Int, A_parameters, B_parameters, C_parameters, ...) \
    GH_BLAS_ENTRY(name##suffix, #name, \
                  (void *handle, int transa, int transb, Int m, Int n, Int k, const void *alpha, \
                   GH_LIST_ A_parameters, GH_LIST_ B_parameters, const void *beta, GH_LIST_ C_parameters), \
                  multiply(call, (product){handle, transa, transb, m, n, k, alpha, .beta = beta, __VA_ARGS__}))
#define ONE(X, type) \
    { X, type, ld##X, 0, false }
#define TABLE(X, type) \
    { X, type, ld##X, 0, true }
#define STRIDED(X, type) \
    { X, type, ld##X, stride##X, false }

#define PLAIN(name, suffix, Int, type, compute) \
    PRODUCT(name, suffix, Int, (const void *A, Int ldA), (const void *B, Int ldB), (void *C, Int ldC), ONE(A, type), \
            ONE(B, type), ONE(C, type), 1, compute, CUBLAS_GEMM_DEFAULT)
#define BATCHES(name, suffix, Int, type, compute) \
    PRODUCT(name##Batched, suffix, Int, (const void *A, Int ldA), (const void *B, Int ldB), \
            (const void *C, Int ldC, Int count), TABLE(A, type), TABLE(B, type), TABLE(C, type), count, compute, \
            CUBLAS_GEMM_DEFAULT); \
    PRODUCT(name##StridedBatched, suffix, Int, (const void *A, Int ldA, long long strideA), \
            (const void *B, Int ldB, long long strideB), (void *C, Int ldC, long long strideC, Int count), \
            STRIDED(A, type), STRIDED(B, type), STRIDED(C, type), count, compute, CUBLAS_GEMM_DEFAULT)
#define TYPED(name, version, type, compute) \
    PLAIN(name, version, int, type, compute); \
    PLAIN(name, version##_64, int64_t, type, compute); \
    BATCHES(name, , int, type, compute); \
    BATCHES(name, _64, int64_t, type, compute)

TYPED(cublasHgemm, , CUDA_R_16F, CUBLAS_COMPUTE_16F);
TYPED(cublasSgemm, _v2, CUDA_R_32F, CUBLAS_COMPUTE_32F);
TYPED(cublasDgemm, _v2, CUDA_R_64F, CUBLAS_COMPUTE_64F);
TYPED(cublasCgemm, _v2, CUDA_C_32F, CUBLAS_COMPUTE_32F);
TYPED(cublasZgemm, _v2, CUDA_C_64F, CUBLAS_COMPUTE_64F);
TYPED(cublasCgemm3m, , CUDA_C_32F, CUBLAS_COMPUTE_32F);
PLAIN(cublasZgemm3m, , int, CUDA_C_64F, CUBLAS_COMPUTE_64F);
PLAIN(cublasZgemm3m, _64, int64_t, CUDA_C_64F, CUBLAS_COMPUTE_64F);

#define EX(X, Int) const void *X, int type##X, Int ld##X
#define SINGLE_EX(name, suffix, Int, demand) \
    PRODUCT(name, suffix, Int, (EX(A, Int)), (EX(B, Int)), (EX(C, Int)), ONE(A, typeA), ONE(B, typeB), ONE(C, typeC), \
            1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT, .demand = true)
#define EXTENDED(suffix, Int) \
    SINGLE_EX(cublasSgemmEx, suffix, Int, must_be_real); \
    SINGLE_EX(cublasCgemmEx, suffix, Int, must_be_complex); \
    SINGLE_EX(cublasCgemm3mEx, suffix, Int, must_be_complex); \
    PRODUCT(cublasGemmEx, suffix, Int, (EX(A, Int)), (EX(B, Int)), (EX(C, Int), int compute, int algo), ONE(A, typeA), \
            ONE(B, typeB), ONE(C, typeC), 1, compute, algo); \
    PRODUCT(cublasGemmBatchedEx, suffix, Int, (EX(A, Int)), (EX(B, Int)), \
            (EX(C, Int), Int count, int compute, int algo), TABLE(A, typeA), TABLE(B, typeB), TABLE(C, typeC), count, \
            compute, algo, .has_aligned_members = true); \
    PRODUCT(cublasGemmStridedBatchedEx, suffix, Int, (EX(A, Int), long long strideA), (EX(B, Int), long long strideB), \
            (EX(C, Int), long long strideC, Int count, int compute, int algo), STRIDED(A, typeA), STRIDED(B, typeB), \
            STRIDED(C, typeC), count, compute, algo)

EXTENDED(, int);
EXTENDED(_64, int64_t);
