// cuBLAS's copies of vectors and matrices between the host and the device.
#include "bindings/cuda/blas/blas.h"
#include "bindings/cuda/calls/memory.h"

// `columns` runs of `rows` elements. A vector is one row.
typedef struct transfer {
    enum cudaMemcpyKind kind;
    int64_t rows, columns, element_bytes;
    const void *from;
    int64_t from_step;
    void *to;
    int64_t to_step;
    cudaStream_t stream;
    bool is_async;
} transfer;

static gh_status copy(gh_call *call, transfer job) {
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "elemSize", job.element_bytes, 1));
    if (job.rows < 0 || job.columns < 0) return GH_BLAS_INVALID("a size is negative");
    if (job.from_step <= 0 || job.to_step <= 0)
        return GH_BLAS_INVALID("a leading dimension or increment is not positive");
    gh_box box = {.height = (uint64_t)job.columns, .depth = 1};
    gh_box_place from = {.address = (uintptr_t)job.from}, to = {.address = (uintptr_t)job.to};
    bool is_packed = job.from_step == job.rows && job.to_step == job.rows;
    bool overflows = __builtin_mul_overflow(job.rows, job.element_bytes, &box.width);
    if (is_packed || job.columns == 1) {
        overflows |= __builtin_mul_overflow(box.width, box.height, &box.width);
        box.height = 1;
    } else {
        overflows |= __builtin_mul_overflow(job.from_step, job.element_bytes, &from.row_pitch);
        overflows |= __builtin_mul_overflow(job.to_step, job.element_bytes, &to.row_pitch);
    }
    if (overflows) return GH_BLAS_INVALID("the size in bytes overflows");
    GH_RETURN_IF_FAILED(gh_call_direction(call, job.kind, &to, &from));
    return gh_call_fail_as(call, cudaErrorInvalidValue, gh_call_copy(call, to, from, box, job.stream, job.is_async));
}

#define VECTOR(Int) Int n, Int size, const void *x, Int incx, void *y, Int incy
#define MATRIX(Int) Int rows, Int cols, Int size, const void *A, Int lda, void *B, Int ldb
#define TRANSFER(name, suffix, parameters, ...) \
    GH_BLAS_ENTRY(name##suffix, #name, (parameters), copy(call, (transfer){__VA_ARGS__, NULL, false})); \
    GH_BLAS_ENTRY(name##Async##suffix, #name "Async", (parameters, cudaStream_t stream), \
                  copy(call, (transfer){__VA_ARGS__, stream, true}))
#define TRANSFERS(verb, kind, suffix, Int) \
    TRANSFER(cublas##verb##Vector, suffix, VECTOR(Int), kind, 1, n, size, x, incx, y, incy); \
    TRANSFER(cublas##verb##Matrix, suffix, MATRIX(Int), kind, rows, cols, size, A, lda, B, ldb)

TRANSFERS(Set, cudaMemcpyHostToDevice, , int);
TRANSFERS(Get, cudaMemcpyDeviceToHost, , int);
TRANSFERS(Set, cudaMemcpyHostToDevice, _64, int64_t);
TRANSFERS(Get, cudaMemcpyDeviceToHost, _64, int64_t);
