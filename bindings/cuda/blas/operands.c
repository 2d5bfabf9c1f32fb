#include "bindings/cuda/blas/operands.h"

#include "runtime/core/pointers.h"
#include "runtime/data/number.h"

typedef struct data_type {
    int type;
    const char *name;
    gh_blas_element element;
    gh_type part;
    bool is_complex;
} data_type;

#define TYPE(type, ...) \
    { type, #type, __VA_ARGS__ }
static const data_type data_types[] = {
    TYPE(CUDA_R_16F, GH_BLAS_F16, GH_F16, false),        TYPE(CUDA_R_16BF, GH_BLAS_BF16, GH_BF16, false),
    TYPE(CUDA_R_32F, GH_BLAS_F32, GH_F32, false),        TYPE(CUDA_R_64F, GH_BLAS_F64, GH_F64, false),
    TYPE(CUDA_R_8I, GH_BLAS_I8, GH_I8, false),           TYPE(CUDA_R_32I, GH_BLAS_I32, GH_I32, false),
    TYPE(CUDA_C_8I, GH_BLAS_COMPLEX_I8, GH_I8, true),    TYPE(CUDA_C_32F, GH_BLAS_COMPLEX_F32, GH_F32, true),
    TYPE(CUDA_C_64F, GH_BLAS_COMPLEX_F64, GH_F64, true),
};

static const data_type *find_type(int type) {
    for (size_t i = 0; i < GH_COUNT(data_types); i++) {
        if (data_types[i].type == type) return &data_types[i];
    }
    return NULL;
}

bool gh_blas_find_element(int type, gh_blas_element *out) {
    const data_type *found = find_type(type);
    if (found) *out = found->element;
    return found;
}

// The table in the documentation of cublasGemmEx.
static const struct {
    int compute_type, factor_type, result_type, scale_type;
    gh_blas_element sum;
} products[] = {
    {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, GH_BLAS_F32},
    {CUBLAS_COMPUTE_32I, CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, GH_BLAS_I32},
    {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, GH_BLAS_F32},
    {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, GH_BLAS_F32},
    {CUBLAS_COMPUTE_32F, CUDA_R_8I, CUDA_R_32F, CUDA_R_32F, GH_BLAS_F32},
    {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, GH_BLAS_F32},
    {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, GH_BLAS_F32},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, GH_BLAS_F32},
    {CUBLAS_COMPUTE_32F, CUDA_C_8I, CUDA_C_32F, CUDA_C_32F, GH_BLAS_COMPLEX_F32},
    {CUBLAS_COMPUTE_32F, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, GH_BLAS_COMPLEX_F32},
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, GH_BLAS_F64},
    {CUBLAS_COMPUTE_64F, CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, GH_BLAS_COMPLEX_F64},
};

static int plain_compute_type(int type) {
    switch (type) {
    case CUBLAS_COMPUTE_16F_PEDANTIC: return CUBLAS_COMPUTE_16F;
    case CUBLAS_COMPUTE_32I_PEDANTIC: return CUBLAS_COMPUTE_32I;
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9: return CUBLAS_COMPUTE_32F;
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT: return CUBLAS_COMPUTE_64F;
    default: return type;
    }
}

// Where a program allows less precision it gets less, so that a tolerance which holds here also holds on tensor cores.
static gh_blas_rounding rounding_for(const gh_call *call, int compute_type) {
    enum { AMPERE = 8 };
    if (compute_type == CUBLAS_COMPUTE_32F_FAST_16F) return GH_BLAS_TO_F16;
    if (gh_device_describe(call->device)->major < AMPERE) return GH_BLAS_EXACT;
    if (compute_type == CUBLAS_COMPUTE_32F_FAST_16BF) return GH_BLAS_TO_BF16;
    if (compute_type != CUBLAS_COMPUTE_32F_FAST_TF32) return GH_BLAS_EXACT;
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    return override && strcmp(override, "0") == 0 ? GH_BLAS_EXACT : GH_BLAS_TO_TF32;
}

bool gh_blas_find_arithmetic(const gh_call *call, int compute_type, int a_type, int b_type, int c_type,
                             gh_blas_arithmetic *out) {
    int plain = plain_compute_type(compute_type);
    for (size_t i = 0; i < GH_COUNT(products) && a_type == b_type; i++) {
        if (products[i].compute_type != plain || products[i].factor_type != a_type || products[i].result_type != c_type)
            continue;
        *out = (gh_blas_arithmetic){products[i].sum, products[i].scale_type, rounding_for(call, compute_type),
                                    plain == CUBLAS_COMPUTE_16F};
        return true;
    }
    return false;
}

gh_report *gh_blas_append_types(gh_report *report, int compute_type, int a_type, int b_type, int c_type) {
    const int types[] = {a_type, b_type, c_type};
    for (size_t i = 0; i < GH_COUNT(types); i++) {
        const data_type *found = find_type(types[i]);
        if (found) {
            gh_report_append(report, "%c of %s, ", "ABC"[i], found -> name);
        } else {
            gh_report_append(report, "%c of type %d, ", "ABC"[i], types[i]);
        }
    }
    return gh_report_append(report, "and compute type %d", compute_type);
}

gh_blas_matrix gh_blas_matrix_of(gh_blas_operand operand) {
    return (gh_blas_matrix){.start = operand.is_table ? NULL : (char *)operand.pointer,
                            .table = operand.is_table ? (char *const *)operand.pointer : NULL,
                            .row_step = 1,
                            .column_step = operand.leading,
                            .batch_step = operand.stride,
                            .element = (int32_t)find_type(operand.type)->element};
}

gh_blas_matrix gh_blas_transposed(gh_blas_matrix matrix) {
    int64_t row_step = matrix.row_step;
    matrix.row_step = matrix.column_step;
    matrix.column_step = row_step;
    return matrix;
}

gh_blas_matrix gh_blas_apply(int operation, gh_blas_matrix matrix) {
    matrix.is_conjugated = operation == CUBLAS_OP_C;
    return operation == CUBLAS_OP_N ? matrix : gh_blas_transposed(matrix);
}

gh_status gh_blas_read_scale(gh_call *call, const char *name, const void *pointer, int type, bool is_on_device,
                             gh_blas_scale *out) {
    if (!pointer) return GH_BLAS_INVALID("`%s` is null", name);
    const data_type *scale = find_type(type);
    *out = (gh_blas_scale){0};
    if (is_on_device) {
        out->on_device = (gh_blas_matrix){.start = (char *)pointer, .element = (int32_t)scale->element};
        return NULL;
    }
    if (gh_pointer_describe(call->runtime, (uintptr_t)pointer).kind == GH_MEMORY_DEVICE)
        return GH_BLAS_INVALID("`%s` is in device memory, but the pointer mode says that it is on the host", name);
    double parts[2] = {0};
    gh_elements_to_doubles(scale->part, pointer, scale->is_complex ? 2 : 1, parts);
    out->real = parts[0];
    out->imaginary = parts[1];
    return NULL;
}

bool gh_blas_is_known_zero(const gh_blas_scale *scale) {
    return !scale->on_device.start && scale->real == 0 && scale->imaginary == 0;
}
