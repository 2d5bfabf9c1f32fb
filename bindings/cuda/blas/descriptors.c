#include "bindings/cuda/blas/descriptors.h"

#include <stddef.h>

typedef struct preference {
    uint32_t tag, search_mode, reduction_schemes, alignments[4];
    float waves;
    uint64_t workspace_bytes, implementations;
} preference;

// The sizes of the header's opaque types.
_Static_assert(sizeof(gh_lt_layout) <= 64 && sizeof(gh_lt_operation) <= 256 && sizeof(preference) <= 64, "too large");

typedef struct attribute {
    size_t offset, size; // 0 for a number that names none
} attribute;

#define FIELD(type, field) \
    { offsetof(type, field), sizeof((type *)NULL)->field }

// By the numbers of cublasLtMatrixLayoutAttribute_t.
#define LAYOUT(field) FIELD(gh_lt_layout, field)
static const attribute layout_attributes[] = {
    LAYOUT(type),        LAYOUT(order),        LAYOUT(rows),         LAYOUT(columns),    LAYOUT(leading),
    LAYOUT(batch_count), LAYOUT(batch_stride), LAYOUT(plane_offset), LAYOUT(batch_mode),
};

// By those of cublasLtMatmulDescAttributes_t.
#define OPERATION(field) FIELD(gh_lt_operation, field)
static const attribute operation_attributes[] = {
    [0] = OPERATION(compute_type),
    [1] = OPERATION(scale_type),
    [2] = OPERATION(pointer_mode),
    [3] = OPERATION(transa),
    [4] = OPERATION(transb),
    [5] = OPERATION(transc),
    [6] = OPERATION(fill_mode),
    [7] = OPERATION(epilogue),
    [8] = OPERATION(bias),
    [10] = OPERATION(bias_stride),
    [11] = OPERATION(aux),
    [12] = OPERATION(aux_leading),
    [13] = OPERATION(aux_stride),
    [14] = OPERATION(alpha_stride),
    [15] = OPERATION(sm_count_target),
    [17] = OPERATION(scaling.pointers[0]),
    [18] = OPERATION(scaling.pointers[1]),
    [19] = OPERATION(scaling.pointers[2]),
    [20] = OPERATION(scaling.pointers[3]),
    [21] = OPERATION(scaling.pointers[4]),
    [22] = OPERATION(aux_type),
    [23] = OPERATION(scaling.pointers[5]),
    [24] = OPERATION(scaling.pointers[6]),
    [25] = OPERATION(fast_accumulation),
    [26] = OPERATION(bias_type),
    [31] = OPERATION(scaling.modes[0]),
    [32] = OPERATION(scaling.modes[1]),
    [33] = OPERATION(scaling.modes[2]),
    [34] = OPERATION(scaling.modes[3]),
    [35] = OPERATION(scaling.modes[4]),
    [36] = OPERATION(scaling.pointers[7]),
    [37] = OPERATION(scaling.modes[5]),
};

// By those of cublasLtMatmulPreferenceAttributes_t.
#define PREFERENCE(field) FIELD(preference, field)
static const attribute preference_attributes[] = {
    [0] = PREFERENCE(search_mode),   [1] = PREFERENCE(workspace_bytes), [3] = PREFERENCE(reduction_schemes),
    [5] = PREFERENCE(alignments[0]), [6] = PREFERENCE(alignments[1]),   [7] = PREFERENCE(alignments[2]),
    [8] = PREFERENCE(alignments[3]), [9] = PREFERENCE(waves),           [12] = PREFERENCE(implementations),
};

typedef struct kind {
    gh_handle_class class;
    uint32_t tag;
    size_t size;
    const attribute *attributes;
    size_t attribute_count;
} kind;

#define KIND(noun, tag, type, attributes) \
    { {noun, free}, tag, sizeof(type), attributes, GH_COUNT(attributes) }
static const kind layouts = KIND("a matrix layout", 0x6C61796F, gh_lt_layout, layout_attributes),
                  operations = KIND("a matmul descriptor", 0x6D61746D, gh_lt_operation, operation_attributes),
                  preferences = KIND("a matmul preference", 0x70726566, preference, preference_attributes);

// Needs the lock of the handles.
static gh_status find(gh_call *call, const kind *self, const char *name, const void *descriptor, void **out) {
    enum { ADDRESS_BITS = 56 };
    if (!descriptor) return GH_BLAS_INVALID("`%s` is null", name);
    if ((uintptr_t)descriptor >> ADDRESS_BITS)
        return gh_call_fail_as(call, cudaErrorInvalidValue, gh_handle_find(call, &self->class, descriptor, out));
    *out = (void *)descriptor;
    if (memcmp(descriptor, &self->tag, sizeof self->tag) == 0) return NULL;
    return GH_BLAS_INVALID("`%s` has not been initialised as %s", name, self->class.noun);
}

static gh_status read_whole(gh_call *call, const kind *self, const char *name, const void *descriptor, void *out) {
    GH_HANDLES_LOCKED;
    void *found = NULL;
    GH_RETURN_IF_FAILED(find(call, self, name, descriptor, &found));
    memcpy(out, found, self->size);
    return NULL;
}

gh_status gh_lt_read_layout(gh_call *call, const char *name, const void *descriptor, gh_lt_layout *out) {
    return read_whole(call, &layouts, name, descriptor, out);
}

gh_status gh_lt_read_operation(gh_call *call, const void *descriptor, gh_lt_operation *out) {
    return read_whole(call, &operations, "computeDesc", descriptor, out);
}

gh_status gh_lt_read_preference(gh_call *call, const void *descriptor, bool *allows_workspace) {
    preference found = {0};
    GH_RETURN_IF_FAILED(read_whole(call, &preferences, "preference", descriptor, &found));
    *allows_workspace = found.workspace_bytes > 0;
    return NULL;
}

static gh_status create(gh_call *call, const kind *self, void **descriptor, const void *value) {
    GH_REQUIRE_POINTER(descriptor);
    GH_HANDLES_LOCKED;
    *descriptor = gh_handle_create(&self->class, NULL, call->where, gh_copy_bytes(value, self->size));
    return NULL;
}

static gh_status initialise(gh_call *call, const kind *self, void *descriptor, size_t size, const void *value) {
    GH_REQUIRE_POINTER(descriptor);
    if (size < self->size) return gh_call_answer(call, cudaErrorMemoryAllocation);
    memcpy(descriptor, value, self->size);
    return NULL;
}

// Like free, it takes null.
static gh_status destroy(gh_call *call, const kind *self, const void *descriptor) {
    if (!descriptor) return NULL;
    GH_HANDLES_LOCKED;
    GH_RETURN_IF_FAILED(
        gh_call_fail_as(call, cudaErrorInvalidValue, gh_handle_find(call, &self->class, descriptor, &(void *){NULL})));
    gh_handle_destroy(descriptor, call->where);
    return NULL;
}

static gh_status find_attribute(gh_call *call, const kind *self, unsigned number, attribute *out) {
    *out = number < self->attribute_count ? self->attributes[number] : (attribute){0};
    return out->size ? NULL
                     : gh_call_unsupported(call, "gpuharness knows no attribute %u of %s", number, self->class.noun);
}

static gh_status check_buffer(gh_call *call, unsigned number, attribute field, const void *buf, size_t size) {
    GH_REQUIRE_POINTER(buf);
    return size == field.size ? NULL : GH_BLAS_INVALID("attribute %u has %zu bytes, not %zu", number, field.size, size);
}

static gh_status set(gh_call *call, const kind *self, void *descriptor, unsigned number, const void *buf, size_t size) {
    attribute field;
    GH_RETURN_IF_FAILED(find_attribute(call, self, number, &field));
    GH_RETURN_IF_FAILED(check_buffer(call, number, field, buf, size));
    GH_HANDLES_LOCKED;
    void *found = NULL;
    GH_RETURN_IF_FAILED(find(call, self, "descriptor", descriptor, &found));
    memcpy((char *)found + field.offset, buf, size);
    return NULL;
}

// A size of 0 asks for the attribute's.
static gh_status get(gh_call *call, const kind *self, void *descriptor, unsigned number, void *buf, size_t size,
                     size_t *sizeWritten) {
    attribute field;
    GH_RETURN_IF_FAILED(find_attribute(call, self, number, &field));
    if (size) GH_RETURN_IF_FAILED(check_buffer(call, number, field, buf, size));
    if (!size) GH_REQUIRE_POINTER(sizeWritten);
    GH_HANDLES_LOCKED;
    void *found = NULL;
    GH_RETURN_IF_FAILED(find(call, self, "descriptor", descriptor, &found));
    if (size) memcpy(buf, (char *)found + field.offset, size);
    if (sizeWritten) *sizeWritten = field.size;
    return NULL;
}

// `parameters` are the further ones of the two calls that make it, each after a comma.
#define DESCRIPTOR(name, self, value, parameters) \
    GH_BLAS_ENTRY(name##Create, #name "Create", (void **descriptor GH_LIST_ parameters), \
                  create(call, &(self), descriptor, value)); \
    GH_BLAS_ENTRY(name##Init_internal, #name "Init", (void *descriptor, size_t size GH_LIST_ parameters), \
                  initialise(call, &(self), descriptor, size, value)); \
    GH_BLAS_ENTRY(name##Destroy, #name "Destroy", (void *descriptor), destroy(call, &(self), descriptor)); \
    GH_BLAS_ENTRY(name##SetAttribute, #name "SetAttribute", \
                  (void *descriptor, unsigned number, const void *buf, size_t size), \
                  set(call, &(self), descriptor, number, buf, size)); \
    GH_BLAS_ENTRY(name##GetAttribute, #name "GetAttribute", \
                  (void *descriptor, unsigned number, void *buf, size_t size, size_t *written), \
                  get(call, &(self), descriptor, number, buf, size, written))

DESCRIPTOR(cublasLtMatrixLayout, layouts,
           (&(gh_lt_layout){
               .tag = layouts.tag, .type = type, .batch_count = 1, .rows = rows, .columns = cols, .leading = ld}),
           (, int type, uint64_t rows, uint64_t cols, int64_t ld));
DESCRIPTOR(cublasLtMatmulDesc, operations,
           (&(gh_lt_operation){.tag = operations.tag,
                               .compute_type = compute_type,
                               .scale_type = scale_type,
                               .fill_mode = CUBLAS_FILL_MODE_FULL,
                               .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
                               .bias_type = -1,
                               .aux_type = -1}),
           (, int compute_type, int scale_type));
DESCRIPTOR(cublasLtMatmulPreference, preferences,
           (&(preference){.tag = preferences.tag,
                          .reduction_schemes = 7,
                          .alignments = {256, 256, 256, 256},
                          .implementations = UINT64_MAX}),
           ());
