// cuBLASLt's product, its epilogues, and the choice of an algorithm, of which there is one.
#include <inttypes.h>

#include "bindings/cuda/blas/descriptors.h"
#include "bindings/cuda/blas/kernels.h"

enum { A, B, C, D, MATRICES };

// What the bias vector receives, if it is an output: the sums along the rows of D or A, or the columns of B.
typedef enum gradient { NO_GRADIENT, OF_D, OF_A, OF_B } gradient;

typedef struct epilogue {
    int number;
    gh_blas_activation activation;
    bool has_aux;
    gradient gradient;
    bool may_add_bias; // with CUBLASLT_EPILOGUE_BIAS in the number
} epilogue;

static const epilogue epilogues[] = {
    {CUBLASLT_EPILOGUE_DEFAULT, GH_BLAS_IDENTITY, false, NO_GRADIENT, false},
    {CUBLASLT_EPILOGUE_BIAS, GH_BLAS_IDENTITY, false, NO_GRADIENT, true},
    {CUBLASLT_EPILOGUE_RELU, GH_BLAS_RELU, false, NO_GRADIENT, true},
    {CUBLASLT_EPILOGUE_RELU_AUX, GH_BLAS_RELU, true, NO_GRADIENT, true},
    {CUBLASLT_EPILOGUE_GELU, GH_BLAS_GELU, false, NO_GRADIENT, true},
    {CUBLASLT_EPILOGUE_GELU_AUX, GH_BLAS_GELU, true, NO_GRADIENT, true},
    {CUBLASLT_EPILOGUE_DRELU, GH_BLAS_DRELU, true, NO_GRADIENT, false},
    {CUBLASLT_EPILOGUE_DRELU_BGRAD, GH_BLAS_DRELU, true, OF_D, false},
    {CUBLASLT_EPILOGUE_DGELU, GH_BLAS_DGELU, true, NO_GRADIENT, false},
    {CUBLASLT_EPILOGUE_DGELU_BGRAD, GH_BLAS_DGELU, true, OF_D, false},
    {CUBLASLT_EPILOGUE_BGRADA, GH_BLAS_IDENTITY, false, OF_A, false},
    {CUBLASLT_EPILOGUE_BGRADB, GH_BLAS_IDENTITY, false, OF_B, false},
};

// What the descriptors say, once they agree.
typedef struct plan {
    gh_lt_operation operation;
    gh_lt_layout layouts[MATRICES];
    int64_t m, n, k;
    epilogue epilogue;
    gh_blas_arithmetic arithmetic;
    bool is_possible; // cuBLASLt has such a product
} plan;

static gh_status read_layout(gh_call *call, int which, const void *descriptor, gh_lt_layout *out) {
    const char *name = (const char *[]){"Adesc", "Bdesc", "Cdesc", "Ddesc"}[which];
    GH_RETURN_IF_FAILED(gh_lt_read_layout(call, name, descriptor, out));
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "order", out->order, CUBLASLT_ORDER_COL32_2R_4R4));
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "batch mode", out->batch_mode, CUBLASLT_BATCH_MODE_POINTER_ARRAY));
    if (!gh_blas_find_element(out->type, &(gh_blas_element){0}))
        return gh_call_unsupported(call, "`%s` has data type %d, with which gpuharness has no product", name,
                                   out->type);
    if (out->order > CUBLASLT_ORDER_ROW || out->plane_offset)
        return gh_call_unsupported(call, "`%s` is tiled or planar, and gpuharness has only rows and columns", name);
    if (out->rows > INT64_MAX || out->columns > INT64_MAX || out->batch_count < 0)
        return GH_BLAS_INVALID("`%s` has a negative size or batch count", name);
    bool is_by_rows = out->order == CUBLASLT_ORDER_ROW;
    int64_t least = (int64_t)(is_by_rows ? out->columns : out->rows);
    if (out->leading >= least || (which == C && !out->leading)) return NULL; // 0 repeats one row or column of C
    return GH_BLAS_INVALID("the leading dimension of `%s` is %" PRId64 ", but it has %" PRId64 " %s", name,
                           out->leading, least, is_by_rows ? "columns" : "rows");
}

static gh_status find_sizes(gh_call *call, plan *self) {
    int64_t rows[MATRICES], columns[MATRICES];
    for (int i = 0; i < MATRICES; i++) {
        const gh_lt_layout *layout = &self->layouts[i];
        bool is_transposed = (i == A && self->operation.transa) || (i == B && self->operation.transb);
        rows[i] = (int64_t)(is_transposed ? layout->columns : layout->rows);
        columns[i] = (int64_t)(is_transposed ? layout->rows : layout->columns);
        if (layout->batch_count != self->layouts[D].batch_count) {
            return GH_BLAS_INVALID("the batch count of %c is %d, but that of D is %d", "ABC"[i], layout -> batch_count,
                                   self -> layouts[D].batch_count);
        }
    }
    self->m = rows[D];
    self->n = columns[D];
    self->k = columns[A];
    if (rows[A] == self->m && rows[B] == self->k && columns[B] == self->n && rows[C] == self->m &&
        columns[C] == self->n)
        return NULL;
    gh_report *report = GH_BLAS_INVALID("the sizes do not agree");
    for (int i = 0; i < MATRICES; i++) {
        gh_report_append(report, "%s%s is %" PRId64 " x %" PRId64, i ? ", " : ": ",
                         (const char *[]){"op(A)", "op(B)", "C", "D"}[i], rows[i], columns[i]);
    }
    return report;
}

static gh_status find_epilogue(gh_call *call, plan *self) {
    int number = self->operation.epilogue;
    for (size_t i = 0; i < GH_COUNT(epilogues); i++) {
        self->epilogue = epilogues[i];
        if (number == epilogues[i].number) return NULL;
        if (epilogues[i].may_add_bias && number == (epilogues[i].number | CUBLASLT_EPILOGUE_BIAS)) return NULL;
    }
    return GH_BLAS_INVALID("%d is no epilogue", number);
}

static gh_status check_operation(gh_call *call, const gh_lt_operation *operation) {
    static const gh_lt_operation zeros;
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "transa", operation->transa, CUBLAS_OP_C));
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "transb", operation->transb, CUBLAS_OP_C));
    GH_RETURN_IF_FAILED(gh_blas_require_one_of(call, "pointer mode", operation->pointer_mode,
                                               CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST));
    if (operation->fill_mode != CUBLAS_FILL_MODE_FULL) return gh_call_unsupported(call, "gpuharness fills all of D");
    if (memcmp(&operation->scaling, &zeros.scaling, sizeof zeros.scaling) == 0) return NULL;
    return gh_call_unsupported(call, "gpuharness does not have the scale and amax attributes");
}

// A vector of the epilogue has the result's type, or any floating one if the sums are in single precision.
static bool suits(const plan *self, int type) {
    if (type == -1 || type == self->layouts[D].type) return true;
    return self->arithmetic.sum == GH_BLAS_F32 && (type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F);
}

static gh_status find_arithmetic(gh_call *call, plan *self) {
    const gh_lt_operation *operation = &self->operation;
    const gh_lt_layout *layouts = self->layouts;
    if (layouts[D].type == CUDA_R_8I)
        return gh_call_unsupported(call, "gpuharness has no product with a result of 8 bits");
    self->is_possible = layouts[C].type == layouts[D].type && layouts[C].order == layouts[D].order &&
                        operation->transc == CUBLAS_OP_N &&
                        gh_blas_find_arithmetic(call, operation->compute_type, layouts[A].type, layouts[B].type,
                                                layouts[D].type, &self->arithmetic) &&
                        operation->scale_type == self->arithmetic.scale_type;
    if (!self->is_possible || operation->epilogue == CUBLASLT_EPILOGUE_DEFAULT) return NULL;
    if (self->arithmetic.sum != GH_BLAS_F32 && self->arithmetic.sum != GH_BLAS_F64)
        return gh_call_unsupported(call, "gpuharness has epilogues only for real floating-point numbers");
    // cuBLASLt has no epilogue for a result in the order of rows, nor for factors of 8 bits.
    self->is_possible = layouts[D].order == CUBLASLT_ORDER_COL && layouts[A].type != CUDA_R_8I &&
                        suits(self, operation->bias_type) && suits(self, operation->aux_type);
    return NULL;
}

static gh_status make_plan(gh_call *call, const void *handle, const void *operation,
                           const void *const layouts[MATRICES], plan *out) {
    GH_RETURN_IF_FAILED(gh_blas_check_light_handle(call, handle));
    GH_RETURN_IF_FAILED(gh_lt_read_operation(call, operation, &out->operation));
    GH_RETURN_IF_FAILED(check_operation(call, &out->operation));
    for (int i = 0; i < MATRICES; i++) GH_RETURN_IF_FAILED(read_layout(call, i, layouts[i], &out->layouts[i]));
    GH_RETURN_IF_FAILED(find_sizes(call, out));
    GH_RETURN_IF_FAILED(find_epilogue(call, out));
    return find_arithmetic(call, out);
}

static gh_status refuse(gh_call *call, const plan *self) {
    const gh_lt_operation *operation = &self->operation;
    if (self->layouts[C].order != self->layouts[D].order)
        return gh_call_misuse(call, cudaErrorNotSupported, "C and D must have the same order, of rows or of columns");
    gh_report *report = gh_call_misuse(call, cudaErrorNotSupported, "cuBLASLt has no product with ");
    gh_blas_append_types(report, operation->compute_type, self->layouts[A].type, self->layouts[B].type,
                         self->layouts[C].type);
    return gh_report_append(report,
                            " that has scale type %d and epilogue %d, and gives D of type %d in the order of %s",
                            operation->scale_type, operation->epilogue, self->layouts[D].type,
                            self->layouts[D].order == CUBLASLT_ORDER_ROW ? "rows" : "columns");
}

static gh_blas_matrix matrix_at(const void *pointer, const gh_lt_layout *layout) {
    gh_blas_matrix matrix =
        gh_blas_matrix_of((gh_blas_operand){pointer, layout->type, layout->leading, layout->batch_stride,
                                            layout->batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY});
    return layout->order == CUBLASLT_ORDER_ROW ? gh_blas_transposed(matrix) : matrix;
}

static gh_status read_scales(gh_call *call, const plan *self, const void *alpha, const void *beta, gh_gemm *job) {
    int mode = self->operation.pointer_mode, type = self->operation.scale_type;
    GH_RETURN_IF_FAILED(gh_blas_read_scale(call, "alpha", alpha, type, mode != CUBLAS_POINTER_MODE_HOST, &job->alpha));
    job->alpha.on_device.row_step = mode >= CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) return NULL;
    bool is_vector = mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    GH_RETURN_IF_FAILED(
        gh_blas_read_scale(call, "beta", beta, type, is_vector || mode == CUBLAS_POINTER_MODE_DEVICE, &job->beta));
    job->beta.on_device.row_step = is_vector;
    if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST)
        job->alpha.on_device.batch_step = self->operation.alpha_stride;
    return NULL;
}

static gh_blas_matrix epilogue_matrix(const plan *self, const void *pointer, int type, int64_t leading,
                                      int64_t stride) {
    return gh_blas_matrix_of(
        (gh_blas_operand){pointer, type == -1 ? self->layouts[D].type : type, leading, stride, false});
}

static gh_status add_epilogue(gh_call *call, const plan *self, gh_gemm *job, gh_blas_matrix *bias) {
    const gh_lt_operation *operation = &self->operation;
    bool adds_bias = operation->epilogue & CUBLASLT_EPILOGUE_BIAS;
    job->activation = (int32_t)self->epilogue.activation;
    if (adds_bias || self->epilogue.gradient) {
        if (!operation->bias) return GH_BLAS_INVALID("the epilogue needs CUBLASLT_MATMUL_DESC_BIAS_POINTER");
        *bias = epilogue_matrix(self, operation->bias, operation->bias_type, 0, operation->bias_stride);
    }
    if (adds_bias) job->bias = *bias;
    if (!self->epilogue.has_aux) return NULL;
    if (!operation->aux) return GH_BLAS_INVALID("the epilogue needs CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER");
    int multiple = job->activation == GH_BLAS_RELU || job->activation == GH_BLAS_DRELU ? 128 : 8;
    if (operation->aux_leading < self->m || operation->aux_leading % multiple || operation->aux_stride % multiple) {
        return GH_BLAS_INVALID("CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD is %" PRId64 ", but must be at least the %" PRId64
                               " rows of D, and like the batch stride a multiple of %d",
                               operation->aux_leading, self->m, multiple);
    }
    job->aux =
        epilogue_matrix(self, operation->aux, operation->aux_type, operation->aux_leading, operation->aux_stride);
    return NULL;
}

// The sums along a matrix's rows are its product with a column of ones.
static gh_gemm bias_gradient(gradient source, const gh_gemm *job, gh_blas_matrix bias) {
    return (gh_gemm){.m = source == OF_B ? job->n : job->m,
                     .n = 1,
                     .k = source == OF_D ? job->n : job->k,
                     .a = source == OF_D   ? job->d
                          : source == OF_A ? job->a
                                           : gh_blas_transposed(job->b),
                     .b = {.element = GH_BLAS_ONES},
                     .d = bias,
                     .alpha = {.real = 1}};
}

static gh_status check_in_place(gh_call *call, const gh_gemm *job) {
    const gh_blas_matrix *c = &job->c, *d = &job->d;
    if (c->start != d->start || c->table != d->table || gh_blas_is_known_zero(&job->beta)) return NULL;
    if (c->row_step == d->row_step && c->column_step == d->column_step) return NULL;
    return GH_BLAS_INVALID("C is D, so their layouts must be the same");
}

// As cublasLtMatmulAlgo_t and cublasLtMatmulHeuristicResult_t.
typedef struct algorithm {
    uint64_t tag, uses_workspace, rest[6];
} algorithm;

typedef struct heuristic {
    algorithm algorithm;
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
} heuristic;

static const heuristic the_one = {.algorithm = {.tag = 0x6770756861726E73}, .waves = 1};

static gh_status check_algorithm(gh_call *call, const algorithm *algo) {
    if (!algo || algo->tag == the_one.algorithm.tag) return NULL;
    return GH_BLAS_INVALID("`algo` did not come from cublasLtMatmulAlgoGetHeuristic");
}

GH_BLAS_CALL(cublasLtMatmul, ,
             (void *handle, void *operation, const void *alpha, const void *a, void *a_layout, const void *b,
              void *b_layout, const void *beta, const void *c, void *c_layout, void *d, void *d_layout,
              const algorithm *algo, void *workspace, size_t workspace_bytes, cudaStream_t stream),
             (handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, algo, workspace,
              workspace_bytes, stream)) {
    plan self = {0};
    const void *layouts[] = {a_layout, b_layout, c_layout || c ? c_layout : d_layout, d_layout};
    GH_RETURN_IF_FAILED(make_plan(call, handle, operation, layouts, &self));
    if (!self.is_possible) return refuse(call, &self);
    GH_RETURN_IF_FAILED(check_algorithm(call, algo));
    GH_RETURN_IF_FAILED(gh_blas_check_workspace(call, (gh_blas_workspace){workspace, workspace_bytes}));
    gh_gemm job = {.m = self.m,
                   .n = self.n,
                   .k = self.k,
                   .a = gh_blas_apply(self.operation.transa, matrix_at(a, &self.layouts[A])),
                   .b = gh_blas_apply(self.operation.transb, matrix_at(b, &self.layouts[B])),
                   .c = matrix_at(c, &self.layouts[C]),
                   .d = matrix_at(d, &self.layouts[D]),
                   .workspace = workspace_bytes && (!algo || algo->uses_workspace) ? workspace : NULL};
    gh_blas_matrix bias = {0};
    GH_RETURN_IF_FAILED(read_scales(call, &self, alpha, beta, &job));
    GH_RETURN_IF_FAILED(check_in_place(call, &job));
    GH_RETURN_IF_FAILED(add_epilogue(call, &self, &job, &bias));
    int64_t members = self.layouts[D].batch_count;
    GH_RETURN_IF_FAILED(gh_blas_launch_gemm(call, stream, self.arithmetic, job, members));
    if (!self.epilogue.gradient) return NULL;
    return gh_blas_launch_gemm(call, stream, (gh_blas_arithmetic){.sum = self.arithmetic.sum},
                               bias_gradient(self.epilogue.gradient, &job, bias), members);
}

// A program may ask what is possible, so a refusal is no finding in these two.
GH_BLAS_CALL(cublasLtMatmulAlgoGetHeuristic, ,
             (void *handle, void *operation, void *a, void *b, void *c, void *d, void *preference, int wanted,
              heuristic *heuristicResultsArray, int *returnAlgoCount),
             (handle, operation, a, b, c, d, preference, wanted, heuristicResultsArray, returnAlgoCount)) {
    GH_REQUIRE_POINTER(heuristicResultsArray);
    GH_REQUIRE_POINTER(returnAlgoCount);
    *returnAlgoCount = 0;
    plan self = {0};
    GH_RETURN_IF_FAILED(make_plan(call, handle, operation, (const void *[]){a, b, c ? c : d, d}, &self));
    bool allows_workspace = false;
    GH_RETURN_IF_FAILED(gh_lt_read_preference(call, preference, &allows_workspace));
    GH_RETURN_IF_FAILED(gh_blas_require_at_least(call, "requestedAlgoCount", wanted, 1));
    if (!self.is_possible) return gh_call_answer(call, cudaErrorNotSupported);
    heuristicResultsArray[0] = the_one;
    heuristicResultsArray[0].algorithm.uses_workspace = allows_workspace;
    for (int i = 1; i < wanted; i++) heuristicResultsArray[i] = (heuristic){.status = CUBLAS_STATUS_NOT_SUPPORTED};
    *returnAlgoCount = 1;
    return NULL;
}

GH_BLAS_CALL(cublasLtMatmulAlgoCheck, ,
             (void *handle, void *operation, void *a, void *b, void *c, void *d, const algorithm *algo,
              heuristic *result),
             (handle, operation, a, b, c, d, algo, result)) {
    GH_REQUIRE_POINTER(algo);
    GH_REQUIRE_POINTER(result);
    plan self = {0};
    GH_RETURN_IF_FAILED(make_plan(call, handle, operation, (const void *[]){a, b, c ? c : d, d}, &self));
    GH_RETURN_IF_FAILED(check_algorithm(call, algo));
    if (!self.is_possible) return gh_call_answer(call, cudaErrorNotSupported);
    *result = (heuristic){.algorithm = result->algorithm, .waves = the_one.waves};
    return NULL;
}
