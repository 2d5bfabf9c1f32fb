// Calls through NVIDIA's own headers. A line that ends with the name of its case is where a finding belongs.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <cstring>
#include <vector>

#include "../runtime_api/check.h"

#define GIVES(status, call) CHECK((call) == CUBLAS_STATUS_##status)
#define WORKS(call) GIVES(SUCCESS, call)

namespace {

const cublasOperation_t N = CUBLAS_OP_N;
const float one = 1, zero = 0;
cublasHandle_t handle;
float *a, *b, *c; // 2 x 3, 3 x 2 and an undefined 2 x 2

template <class T> T *fresh(size_t count) {
    T *buffer;
    OK(cudaMalloc((void **)&buffer, count * sizeof(T)));
    return buffer;
}

template <class T> T *put(std::vector<T> values) {
    T *buffer = fresh<T>(values.size());
    WORKS(cublasSetVector(values.size(), sizeof(T), values.data(), 1, buffer, 1));
    return buffer;
}

bool c_is(std::vector<float> expected) {
    std::vector<float> found(4);
    WORKS(cublasGetMatrix(2, 2, sizeof(float), c, 2, found.data(), 2));
    return found == expected;
}

struct light_product {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayout_t left, right, result;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t found[2] = {};
    int count = -1;

    light_product() {
        WORKS(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        WORKS(cublasLtMatrixLayoutCreate(&left, CUDA_R_32F, 2, 3, 2));
        WORKS(cublasLtMatrixLayoutCreate(&right, CUDA_R_32F, 3, 2, 3));
        WORKS(cublasLtMatrixLayoutCreate(&result, CUDA_R_32F, 2, 2, 2));
        WORKS(cublasLtMatmulPreferenceCreate(&preference));
    }
    template <class T> void set(cublasLtMatmulDescAttributes_t attribute, T value) {
        WORKS(cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof value));
    }
    cublasStatus_t search() {
        return cublasLtMatmulAlgoGetHeuristic((cublasLtHandle_t)handle, &operation, left, right, result, result,
                                              preference, 2, found, &count);
    }
};
#define MULTIPLY(p, right, algo) \
    cublasLtMatmul((cublasLtHandle_t)handle, &p.operation, &one, a, p.left, b, right, &zero, c, p.result, c, p.result, \
                   algo, nullptr, 0, nullptr)

void correct() {
    WORKS(cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 2));
    CHECK(c_is({22, 28, 49, 64}));
    WORKS(cublasSgemm(handle, N, N, 0, 2, 3, &one, nullptr, 1, nullptr, 3, &zero, nullptr, 1));
    WORKS(cublasSgemm(handle, N, N, 2, 2, 3, &zero, fresh<float>(6), 2, b, 3, &one, c, 2));

    // The scalars are read when the stream gets there.
    cudaStream_t stream, seen;
    OK(cudaStreamCreate(&stream));
    WORKS(cublasSetStream(handle, stream));
    WORKS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    CHECK(!cublasGetStream(handle, &seen) && seen == stream);
    float *scalars = put<float>({2, 9});
    OK(cudaMemsetAsync(scalars + 1, 0, sizeof(float), stream));
    c = fresh<float>(4);
    WORKS(cublasGemmEx(handle, N, N, 2, 2, 3, scalars, a, CUDA_R_32F, 2, b, CUDA_R_32F, 3, scalars + 1, c, CUDA_R_32F,
                       2, CUDA_R_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
    CHECK(c_is({44, 56, 98, 128}));
    WORKS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));

    // Streams may share what they only read, tables included.
    cudaStream_t other;
    OK(cudaStreamCreate(&other));
    float **as = put<float *>({a}), **bs = put<float *>({b}), **cs = put<float *>({c, fresh<float>(4)});
    float **ds = put<float *>({fresh<float>(4)});
    WORKS(cublasSgemmBatched(handle, N, N, 2, 2, 3, &one, as, 2, bs, 3, &zero, cs, 2, 1));
    WORKS(cublasSetStream(handle, other));
    WORKS(cublasSgemmBatched(handle, N, N, 2, 2, 3, &one, as, 2, bs, 3, &zero, ds, 2, 1));
    CHECK(c_is({22, 28, 49, 64}));

    light_product p;
    p.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_BIAS);
    p.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, put<float>({-30, 1}));
    CHECK(!p.search() && p.count == 1 && !p.found[0].state && p.found[1].state);
    WORKS(MULTIPLY(p, p.right, &p.found[0].algo));
    CHECK(c_is({0, 29, 19, 65}));
    uint64_t columns;
    size_t size;
    WORKS(cublasLtMatrixLayoutGetAttribute(p.left, CUBLASLT_MATRIX_LAYOUT_COLS, &columns, sizeof columns, &size));
    CHECK(columns == 3 && size == sizeof columns);

    // A leading dimension of 0 repeats one column of C.
    light_product q;
    cublasLtMatrixLayout_t column;
    WORKS(cublasLtMatrixLayoutCreate(&column, CUDA_R_32F, 2, 2, 0));
    WORKS(cublasLtMatmul((cublasLtHandle_t)handle, &q.operation, &one, a, q.left, b, q.right, &one,
                         put<float>({100, 200}), column, c, q.result, nullptr, nullptr, 0, nullptr));
    CHECK(c_is({122, 228, 149, 264}));

    // A factor and the result may be parts of one matrix.
    float *whole = put<float>({1, 2, 0, 0, 3, 4, 0, 0, 5, 6});
    WORKS(cublasSgemm(handle, N, N, 2, 2, 3, &one, whole, 4, b, 3, &zero, whole + 2, 4));
    OK(cudaMemcpy2D(c, 8, whole + 2, 16, 8, 2, cudaMemcpyDefault));
    CHECK(c_is({22, 28, 49, 64}));

    p.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUDA_R_64F);
    CHECK(p.search() == CUBLAS_STATUS_NOT_SUPPORTED && p.count == 0);

    int major;
    CHECK(!cublasGetProperty(MAJOR_VERSION, &major) && major == CUBLAS_VER_MAJOR);
    CHECK(!strcmp(cublasGetStatusName(CUBLAS_STATUS_INVALID_VALUE), "CUBLAS_STATUS_INVALID_VALUE"));
}

void leading() {
    cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 3, b, 3, &zero, c, 2); // leading
    cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 3); // leading
}

void overrun() {
    cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 3); // overrun
}

// A replay reads the matrices anew, but keeps the host's scalars.
void captured() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    float alpha = 2;
    OK(cudaStreamCreate(&stream));
    WORKS(cublasSetStream(handle, stream));
    OK(cudaMemset(c, 0, 4 * sizeof(float)));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    WORKS(cublasSgemm(handle, N, N, 2, 2, 3, &alpha, a, 2, b, 3, &one, c, 2));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&replay, graph, 0));
    CHECK(c_is({0, 0, 0, 0}));
    alpha = 9;
    for (int i = 0; i < 2; i++) OK(cudaGraphLaunch(replay, stream));
    CHECK(c_is({88, 112, 196, 256}));
}

void undefined() {
    cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &one, c, 2);                // undefined
    cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, fresh<float>(6), 3, &zero, c, 2); // undefined
    const int i = 1, o = 0;
    void *bytes = fresh<char>(4);
    auto in = CUDA_R_8I, out = CUDA_R_32I;
    auto any = CUBLAS_GEMM_DEFAULT;
    cublasGemmEx(handle, N, N, 1, 1, 1, &i, bytes, in, 4, bytes, in, 4, &o, c, out, 1, out, any); // undefined
    auto side = CUBLAS_SIDE_LEFT;
    auto upper = CUBLAS_FILL_MODE_UPPER;
    cublasStrsm(handle, side, upper, N, CUBLAS_DIAG_UNIT, 2, 2, &one, fresh<float>(4), 2, a, 2); // undefined
}

void batch() {
    float *freed = fresh<float>(4), **as = put<float *>({a, a}), **bs = put<float *>({b, b});
    float **stale = put<float *>({c, freed}), *on_host[] = {a, a};
    OK(cudaFree(freed));
    cublasSgemmBatched(handle, N, N, 2, 2, 3, &one, as, 2, bs, 3, &zero, stale, 2, 2);      // batch
    cublasSgemmBatched(handle, N, N, 2, 2, 3, &one, on_host, 2, bs, 3, &zero, stale, 2, 1); // batch
}

void overlap() {
    cublasSgemmStridedBatched(handle, N, N, 2, 1, 3, &one, a, 2, 0, b, 3, 3, &zero, c, 2, 1, 2); // overlap
}

void overwrite() {
    cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, b + 2, 2); // overwrite
    float **as = put<float *>({a}), **bs = put<float *>({b}), **cs = put<float *>({a});
    cublasSgemmBatched(handle, N, N, 1, 1, 1, &one, as, 1, bs, 1, &zero, cs, 1, 1); // overwrite
    auto side = CUBLAS_SIDE_LEFT;
    cublasStrsm(handle, side, CUBLAS_FILL_MODE_UPPER, N, CUBLAS_DIAG_NON_UNIT, 2, 1, &one, a, 2, a + 3, 2); // overwrite
}

void misaligned() {
    auto H = CUDA_R_16F, F = CUDA_R_32F;
    auto any = CUBLAS_GEMM_DEFAULT;
    auto table = [](int offset) { return put<void *>({put(std::vector<short>(64)) + offset}); };
    void **x = table(0), **by_2 = table(1), **by_4 = table(2), **z = table(0);
    cublasGemmBatchedEx(handle, N, N, 1, 1, 7, &one, x, H, 8, by_2, H, 8, &zero, z, H, 8, 1, F, any);
    cublasGemmBatchedEx(handle, N, N, 1, 1, 8, &one, x, H, 2, by_4, H, 8, &zero, z, H, 8, 1, F, any);
    cublasGemmBatchedEx(handle, N, N, 1, 1, 8, &one, x, H, 8, by_4, H, 8, &zero, z, H, 8, 1, F, any); // misaligned
    cudaDeviceSynchronize();
}

// Two streams share a workspace. That is harmless for an algorithm that was chosen to need none.
void shared() {
    cudaStream_t streams[2];
    float *results[] = {c, fresh<float>(4)};
    char *space = fresh<char>(256), *other = fresh<char>(256);
    light_product p;
    p.search();
    for (cudaStream_t &stream : streams) OK(cudaStreamCreate(&stream));
    for (int i = 0; i < 2; i++) {
        auto light = (cublasLtHandle_t)handle;
        auto op = &p.operation;
        auto A = p.left, B = p.right, D = p.result;
        float *d = results[i];
        cublasLtMatmul(light, op, &one, a, A, b, B, &zero, d, D, d, D, &p.found[0].algo, other, 256, streams[i]);
        cublasLtMatmul(light, op, &one, a, A, b, B, &zero, d, D, d, D, nullptr, space, 256, streams[i]); // shared
    }
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < 2; i++) {
        WORKS(cublasSetStream(handle, streams[i]));
        WORKS(cublasSetWorkspace(handle, other, 256));
        cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, results[i], 2); // shared
    }
}

void interrupted() {
    cudaStream_t stream;
    cudaGraph_t graph;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cublasDestroy(handle); // interrupted
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);
    WORKS(cublasCreate(&handle));
}

void race() {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaDeviceSynchronize());
    OK(cudaMemsetAsync(a, 0, 4, stream));
    cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 2); // race
}

// The formatter would move the marks.
// clang-format off
void arguments() {
    const cudaDataType F = CUDA_R_32F, I8 = CUDA_R_8I;
    const cublasGemmAlgo_t any = CUBLAS_GEMM_DEFAULT;
    GIVES(INVALID_VALUE, cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 1, b, 3, &zero, c, 2)); // arguments
    GIVES(INVALID_VALUE, cublasSgemm_64(handle, N, CUBLAS_OP_T, 2, 2, 1, &one, a, 2, b, 1, &zero, c, 2)); // arguments
    GIVES(INVALID_VALUE, cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 1)); // arguments
    GIVES(INVALID_VALUE, cublasSgemm(handle, N, N, 2, 2, -1, &one, a, 2, b, 3, &zero, c, 2)); // arguments
    GIVES(INVALID_VALUE, cublasSgemm(handle, cublasOperation_t(7), N, 2, 2, 3, &one, a, 3, b, 3, &zero, c, 2)); // arguments
    GIVES(INVALID_VALUE, cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, nullptr, c, 2)); // arguments
    GIVES(INVALID_VALUE, cublasSgemm(handle, N, N, 2, 2, 3, a, a, 2, b, 3, &zero, c, 2)); // arguments
    GIVES(INVALID_VALUE, cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, a, 2)); // arguments
    GIVES(NOT_SUPPORTED, cublasGemmEx(handle, N, N, 2, 2, 3, &one, a, F, 2, b, CUDA_R_16F, 3, &zero, c, F, 2, CUBLAS_COMPUTE_32F, any)); // arguments
    GIVES(NOT_SUPPORTED, cublasGemmEx(handle, N, N, 2, 2, 3, &one, a, I8, 2, b, I8, 4, &zero, c, CUDA_R_32I, 2, CUBLAS_COMPUTE_32I, any)); // arguments
    GIVES(INVALID_VALUE, cublasStrsm(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_UPPER, N, CUBLAS_DIAG_UNIT, 2, 3, &one, b, 2, a, 2)); // arguments
    GIVES(NOT_SUPPORTED, cublasSgemmEx(handle, N, N, 1, 1, 1, &one, a, CUDA_C_32F, 1, b, CUDA_C_32F, 1, &zero, c, CUDA_C_32F, 1)); // arguments
    OK(cudaSetDevice(1));
    GIVES(EXECUTION_FAILED, cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 2)); // arguments
    WORKS(cublasDestroy(handle));
    GIVES(NOT_INITIALIZED, cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH)); // arguments
    OK(cudaGetLastError());
    WORKS(cublasCreate(&handle));
}

void workspaces() {
    char *space = fresh<char>(512);
    light_product p;
    GIVES(INVALID_VALUE, cublasSetWorkspace(handle, space + 16, 4)); // workspaces
    GIVES(INVALID_VALUE, cublasSetWorkspace(handle, space + 256, 257)); // workspaces
    GIVES(INVALID_VALUE, cublasLtMatmul((cublasLtHandle_t)handle, &p.operation, &one, a, p.left, b, p.right, &zero, c, p.result, c, p.result, nullptr, space + 16, 4, nullptr)); // workspaces
    WORKS(cublasSetWorkspace(handle, space + 256, 256));
    WORKS(cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 2));
    OK(cudaFree(space));
    GIVES(INVALID_VALUE, cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 2)); // workspaces
    WORKS(cublasSetStream(handle, nullptr));
    WORKS(cublasSgemm(handle, N, N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 2));
}

void descriptors() {
    light_product p;
    size_t wide = 1;
    GIVES(INVALID_VALUE, cublasLtMatrixLayoutSetAttribute(p.left, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &wide, sizeof wide)); // descriptors
    GIVES(INVALID_VALUE, MULTIPLY(p, p.left, nullptr)); // descriptors
    p.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    GIVES(INVALID_VALUE, MULTIPLY(p, p.right, nullptr)); // descriptors
    GIVES(INVALID_VALUE, MULTIPLY(p, p.right, &p.found[0].algo)); // descriptors
    p.set(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLAS_COMPUTE_64F);
    GIVES(NOT_SUPPORTED, MULTIPLY(p, p.right, nullptr)); // descriptors
    cublasLtMatrixLayout_t by_rows;
    cublasLtOrder_t order = CUBLASLT_ORDER_ROW;
    light_product q;
    WORKS(cublasLtMatrixLayoutCreate(&by_rows, CUDA_R_32F, 2, 2, 2));
    WORKS(cublasLtMatrixLayoutSetAttribute(by_rows, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
    GIVES(NOT_SUPPORTED, cublasLtMatmul((cublasLtHandle_t)handle, &q.operation, &one, a, q.left, b, q.right, &one, a, by_rows, c, q.result, nullptr, nullptr, 0, nullptr)); // descriptors
    WORKS(cublasLtMatrixLayoutDestroy(p.right));
    GIVES(INVALID_VALUE, MULTIPLY(p, p.right, nullptr)); // descriptors
}
// clang-format on

void other() {
    GIVES(NOT_SUPPORTED, cublasSaxpy(handle, 2, &one, a, 1, b, 1)); // other
}

} // namespace

extern "C" int run(const char *name) {
    WORKS(cublasCreate(&handle));
    a = put<float>({1, 2, 3, 4, 5, 6});
    b = put<float>({1, 2, 3, 4, 5, 6});
    c = fresh<float>(4);
#define CASE(function) \
    if (!strcmp(name, #function)) function()
    CASE(correct);
    CASE(leading);
    CASE(undefined);
    CASE(batch);
    CASE(overlap);
    CASE(overwrite);
    CASE(misaligned);
    CASE(shared);
    CASE(interrupted);
    CASE(race);
    CASE(arguments);
    CASE(workspaces);
    CASE(descriptors);
    CASE(overrun);
    CASE(captured);
    CASE(other);
    cublasDestroy(handle);
    return 0;
}
