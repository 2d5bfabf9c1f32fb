// The kernels behind cuBLAS's calls. blas_abi.h has their contract.
//
// They touch exactly the elements that the call names, so that the checks see a wrong size or stride. The types in
// memory are chosen at run time, outside the loop that multiplies, which leaves one kernel for each type of sum.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/blas_abi.h"

namespace {

constexpr int WARP = 32, WARPS = GH_BLAS_THREADS / WARP, TILE = GH_GEMM_TILE;

template <class R> struct alignas(sizeof(R)) complex {
    R real, imaginary;
    __device__ complex operator+(complex z) const { return {real + z.real, imaginary + z.imaginary}; }
    __device__ complex operator-(complex z) const { return {real - z.real, imaginary - z.imaginary}; }
    __device__ complex operator*(complex z) const {
        return {real * z.real - imaginary * z.imaginary, real * z.imaginary + imaginary * z.real};
    }
    // Scaled first, so that the squares neither overflow nor vanish.
    __device__ complex operator/(complex z) const {
        R scale = fabs(z.real) + fabs(z.imaginary), x = z.real / scale, y = z.imaginary / scale, norm = x * x + y * y;
        complex product = complex{real / scale, imaginary / scale} * complex{x, -y};
        return {product.real / norm, product.imaginary / norm};
    }
    __device__ bool operator==(complex z) const { return real == z.real && imaginary == z.imaginary; }
};
using c32 = complex<float>;
using c64 = complex<double>;
using i32 = uint32_t; // so that sums wrap

template <class T> struct type {};
template <class T> __device__ T number(type<T>, double real, double) { return T(real); }
__device__ i32 number(type<i32>, double real, double) { return int32_t(real); }
template <class R> __device__ complex<R> number(type<complex<R>>, double real, double imaginary) {
    return {R(real), R(imaginary)};
}

template <class T> __device__ T conjugate_if(bool, T x) { return x; }
template <class R> __device__ complex<R> conjugate_if(bool yes, complex<R> z) {
    return {z.real, yes ? -z.imaginary : z.imaginary};
}

template <class T> __device__ T rounded(int, T x) { return x; }
__device__ float rounded(int rounding, float x) {
    if (rounding == GH_BLAS_TO_F16) return __half2float(__float2half(x));
    if (rounding == GH_BLAS_TO_BF16) return __bfloat162float(__float2bfloat16(x));
    if (rounding == GH_BLAS_EXACT) return x;
    // The carry would turn the greatest NaNs into 0.
    uint32_t bits = __float_as_uint(x);
    return __uint_as_float((min(bits & 0x7FFFFFFF, 0x7FC00000u) + 0x1000) & 0x7FFFE000 | bits & 0x80000000);
}
__device__ c32 rounded(int rounding, c32 z) { return {rounded(rounding, z.real), rounded(rounding, z.imaginary)}; }

// An element in memory, and the types of sum that it goes with.
template <class T, class Stored> __device__ T widen(type<T>, const Stored *at) { return T(*at); }
__device__ c32 widen(type<c32>, const complex<int8_t> *at) { return {float(at->real), float(at->imaginary)}; }
struct one {};
template <class T> __device__ T widen(type<T> t, const one *) { return number(t, 1, 0); }

// Calls `use` with the first element of a member, as a pointer of the type that it is stored in.
template <class Stored, class F> __device__ void use_as(const gh_blas_matrix &matrix, int64_t member, F use) {
    use(matrix.table ? (Stored *)matrix.table[member] : (Stored *)matrix.start + member * matrix.batch_step);
}
template <class F> __device__ void with_member(type<float>, const gh_blas_matrix &matrix, int64_t member, F use) {
    switch (matrix.element) {
    case GH_BLAS_F32: return use_as<float>(matrix, member, use);
    case GH_BLAS_F16: return use_as<__half>(matrix, member, use);
    case GH_BLAS_BF16: return use_as<__nv_bfloat16>(matrix, member, use);
    case GH_BLAS_I8: return use_as<const int8_t>(matrix, member, use);
    default: return use((const one *)nullptr);
    }
}
template <class F> __device__ void with_member(type<double>, const gh_blas_matrix &matrix, int64_t member, F use) {
    matrix.element == GH_BLAS_F64 ? use_as<double>(matrix, member, use) : use((const one *)nullptr);
}
template <class F> __device__ void with_member(type<i32>, const gh_blas_matrix &matrix, int64_t member, F use) {
    matrix.element == GH_BLAS_I32 ? use_as<i32>(matrix, member, use) : use_as<const int8_t>(matrix, member, use);
}
template <class F> __device__ void with_member(type<c32>, const gh_blas_matrix &matrix, int64_t member, F use) {
    matrix.element == GH_BLAS_COMPLEX_F32 ? use_as<c32>(matrix, member, use)
                                          : use_as<const complex<int8_t>>(matrix, member, use);
}
template <class F> __device__ void with_member(type<c64>, const gh_blas_matrix &matrix, int64_t member, F use) {
    use_as<c64>(matrix, member, use);
}

struct place {
    int64_t member, row, column;
    __device__ int64_t in(const gh_blas_matrix &matrix) const {
        return row * matrix.row_step + column * matrix.column_step;
    }
};

template <class T> __device__ T load(const gh_blas_matrix &matrix, place at) {
    T value;
    with_member(type<T>(), matrix, at.member, [&](auto *first) { value = widen(type<T>(), first + at.in(matrix)); });
    return value;
}

template <class T, class Stored> __device__ void narrow(Stored *to, T value) { *to = Stored(value); }
template <class T, class Stored> __device__ void narrow(const Stored *, T) {} // no result has such a type

template <class T> __device__ void store(const gh_blas_matrix &matrix, place at, T value) {
    with_member(type<T>(), matrix, at.member, [&](auto *first) { narrow(first + at.in(matrix), value); });
}

template <class T> __device__ T scale_at(const gh_blas_scale &scale, place at) {
    return scale.on_device.start ? load<T>(scale.on_device, at) : number(type<T>(), scale.real, scale.imaginary);
}

// An undefined value is a finding only once it steers a thread, so this makes each result do that. Neither way has any
// effect that matters.
template <class T> __device__ T checked(T result) {
    uint32_t words[sizeof(T) / 4], mixed = 0;
    memcpy(words, &result, sizeof result);
    for (uint32_t word : words) mixed += word;
    if (mixed == 0x7FA5A5A5) __threadfence_block();
    return result;
}

// gemm. A block keeps a slab of A and one of B in shared memory, each as DEPTH lines of TILE numbers. A warp has
// COLUMNS columns of the tile, and each of its lanes ROWS rows of those, so that most instructions are multiply-adds.

constexpr int ROWS = TILE / WARP, COLUMNS = TILE / WARPS;

template <class T> struct alignas(16) slab {
    static constexpr int DEPTH = 128 / sizeof(T);
    T line[DEPTH][TILE + 4]; // the padding spreads a column over the banks
};

// A factor as the slab sees it: `width` numbers across, `across_step` apart, and `deep_step` between lines.
struct strip {
    const gh_blas_matrix &matrix;
    int64_t across_step, deep_step, offset;
    int width;
};

// Lanes take whichever direction is contiguous in memory.
template <class T> __device__ void stage(slab<T> &to, strip from, int64_t member, int64_t k, int depth, int rounding) {
    constexpr int PITCH = sizeof to.line[0] / sizeof(T);
    bool goes_deep = from.width == 1 || (from.deep_step == 1 && from.across_step != 1);
    int lanes = goes_deep ? depth : from.width, turns = goes_deep ? from.width : depth;
    int64_t lane_step = goes_deep ? from.deep_step : from.across_step;
    int64_t turn_step = goes_deep ? from.across_step : from.deep_step;
    int lane_pitch = goes_deep ? PITCH : 1, turn_pitch = goes_deep ? 1 : PITCH, warp = threadIdx.x / WARP;
    bool is_conjugated = from.matrix.is_conjugated;
    with_member(type<T>(), from.matrix, member, [&](auto *first) {
#pragma unroll 1
        for (int lane = threadIdx.x % WARP; lane < lanes; lane += WARP) {
            auto *source = first + (from.offset + k * from.deep_step + lane * lane_step + warp * turn_step);
            T *target = to.line[0] + lane * lane_pitch + warp * turn_pitch;
#pragma unroll 1
            for (int turn = warp; turn < turns; turn += WARPS) {
                T value = conjugate_if(is_conjugated, widen(type<T>(), source));
                *target = rounding && sizeof *first == sizeof(T) ? rounded(rounding, value) : value;
                source += WARPS * turn_step;
                target += WARPS * turn_pitch;
            }
        }
    });
}

template <class T> __device__ void multiply(const slab<T> &a, const slab<T> &b, int depth, T (&sums)[COLUMNS][ROWS]) {
    struct alignas(16) columns {
        T at[COLUMNS];
    };
#pragma unroll 2
    for (int k = 0; k < depth; k++) {
        columns right = ((const columns *)b.line[k])[threadIdx.x / WARP];
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            T left = a.line[k][i * WARP + threadIdx.x % WARP];
#pragma unroll
            for (int j = 0; j < COLUMNS; j++) sums[j][i] = sums[j][i] + left * right.at[j];
        }
    }
}

// ReLU's mask has a bit for each element, from the lowest of each byte. Its steps count bits, and are whole bytes.
__device__ uint8_t *mask_byte(const gh_blas_matrix &mask, place at) {
    return (uint8_t *)mask.start + ((at.member * mask.batch_step + at.in(mask)) >> 3);
}

// `lanes` are those of the warp that have an element, of which lane 0 has a row that is a multiple of 32.
template <class T> __device__ T activate(const gh_gemm &job, place at, unsigned lanes, T x) {
    const T root = T(0.7978845608028654), cubic = T(0.044715); // cuBLAS's GELU is the approximation by tanh
    if (job.activation == GH_BLAS_IDENTITY) return x;
    if (job.activation == GH_BLAS_DRELU) return *mask_byte(job.aux, at) >> (at.row & 7) & 1 ? x : 0;
    if (job.activation == GH_BLAS_RELU) {
        if (job.aux.start) {
            unsigned positive = __ballot_sync(lanes, x > 0);
            if (threadIdx.x % 8 == 0) *mask_byte(job.aux, at) = positive >> threadIdx.x % WARP;
        }
        return x < 0 ? 0 : x;
    }
    bool is_forward = job.activation == GH_BLAS_GELU;
    if (is_forward && job.aux.start) store(job.aux, at, x);
    T input = is_forward ? x : load<T>(job.aux, at), t = tanh(root * input * (1 + cubic * input * input));
    T slope = is_forward ? 0 : input * (1 - t * t) * root * (1 + 3 * cubic * input * input);
    return x * (1 + t + slope) / 2;
}
__device__ i32 activate(const gh_gemm &, place, unsigned, i32 x) { return x; }
template <class R> __device__ complex<R> activate(const gh_gemm &, place, unsigned, complex<R> z) { return z; }

template <class T>
__device__ void finish(const gh_gemm &job, place corner, int columns, const T (&sums)[COLUMNS][ROWS]) {
    // A copy in local memory, which a loop can index, spares the code below from being unrolled.
    T kept[COLUMNS][ROWS];
    memcpy(kept, sums, sizeof kept);
#pragma unroll 1
    for (int i = 0; i < ROWS; i++) {
        place at = {corner.member, corner.row + i * WARP + threadIdx.x % WARP, corner.column};
        unsigned lanes = __ballot_sync(~0u, at.row < job.m);
        if (at.row >= job.m) continue;
        T alpha = scale_at<T>(job.alpha, at), beta = scale_at<T>(job.beta, at);
        T bias = job.bias.start ? load<T>(job.bias, at) : T();
        bool reads_c = !(beta == T());
#pragma unroll 1
        for (int j = 0; j < columns; j++, at.column++) {
            T x = alpha * kept[j][i];
            if (reads_c) x = x + beta * load<T>(job.c, at);
            store(job.d, at, checked(activate(job, at, lanes, x + bias)));
        }
    }
}

struct span {
    uintptr_t start, end;
    __device__ bool meets(span other) const { return start < other.end && other.start < end; }
};

// From the first element of a member to the end of its `last`.
template <class T> __device__ span span_of(const gh_blas_matrix &matrix, place last) {
    span bytes;
    with_member(type<T>(), matrix, last.member, [&](auto *first) {
        bytes = {uintptr_t(first), uintptr_t(first + last.in(matrix) + 1)};
    });
    return bytes;
}

// Faults as a wide load of NVIDIA's would.
__device__ void require_alignment(span bytes, int alignment) {
    if (!alignment || bytes.start % alignment == 0) return;
    checked(alignment == sizeof(uint4) ? *(const uint4 *)bytes.start : uint4{*(const uint32_t *)bytes.start});
}

// A block's barriers put its loads before its stores, which would hide a result that overwrites a factor. So a factor
// that lies among the results is read again after them, each element by two threads, of which one cannot be its writer.
template <class T> __device__ void probe(const gh_gemm &job, const gh_blas_matrix &factor, place last) {
    constexpr int READERS = GH_BLAS_THREADS / 2;
    place corner = {last.member, job.m - 1, job.n - 1};
    span read = span_of<T>(factor, last), written = span_of<T>(job.d, corner);
    require_alignment(read, job.alignment);
    require_alignment(written, job.alignment);
    if (!read.meets(written) && !(job.aux.start && read.meets(span_of<T>(job.aux, corner)))) return;
#pragma unroll 1
    for (place at = {last.member}; at.column <= last.column; at.column++) {
#pragma unroll 1
        for (at.row = threadIdx.x % READERS; at.row <= last.row; at.row += READERS) checked(load<T>(factor, at));
    }
}

__device__ int at_most(int64_t x, int most) { return x < most ? int(x) : most; }

template <class T> __device__ void gemm(const gh_gemm &job) {
    __shared__ slab<T> a, b;
    unsigned down = (job.m + TILE - 1) / TILE, across = (job.n + TILE - 1) / TILE;
    place tile = {blockIdx.x / down / across, int64_t(blockIdx.x % down) * TILE,
                  int64_t(blockIdx.x / down % across) * TILE};
    strip left = {job.a, job.a.row_step, job.a.column_step, tile.row * job.a.row_step, at_most(job.m - tile.row, TILE)};
    strip right = {job.b, job.b.column_step, job.b.row_step, tile.column * job.b.column_step,
                   at_most(job.n - tile.column, TILE)};
    int first_column = threadIdx.x / WARP * COLUMNS, columns = min(right.width - first_column, COLUMNS);
    int64_t length = !job.alpha.on_device.row_step && scale_at<T>(job.alpha, tile) == T() ? 0 : job.k;

    // What lies past a matrix's edge is multiplied too, though it is never stored.
#pragma unroll 1
    for (int k = threadIdx.x / TILE; k < at_most(length, a.DEPTH); k += GH_BLAS_THREADS / TILE) {
        int i = threadIdx.x % TILE;
        if (i >= left.width) a.line[k][i] = T();
        if (i >= right.width) b.line[k][i] = T();
    }
    T sums[COLUMNS][ROWS] = {};
    for (int64_t k = 0; k < length; k += a.DEPTH) {
        int depth = at_most(length - k, a.DEPTH);
        stage(a, left, tile.member, k, depth, job.rounding);
        stage(b, right, tile.member, k, depth, job.rounding);
        __syncthreads();
        if (columns > 0) multiply(a, b, depth, sums);
        if (columns > 0 && job.sums_in_half) {
#pragma unroll
            for (int i = 0; i < COLUMNS * ROWS; i++)
                sums[i / ROWS][i % ROWS] = rounded(GH_BLAS_TO_F16, sums[i / ROWS][i % ROWS]);
        }
        __syncthreads();
    }
    if (length && !tile.row && !tile.column) {
        probe<T>(job, job.a, {tile.member, job.m - 1, job.k - 1});
        probe<T>(job, job.b, {tile.member, job.k - 1, job.n - 1});
    }
    if (job.workspace && !blockIdx.x && !threadIdx.x) *job.workspace = -1;
    if (columns > 0) finish(job, {tile.member, tile.row, tile.column + first_column}, columns, sums);
}

// A thread solves one column by substitution. A lone column has a second thread that only reads the triangle, so that
// a solution which overwrites it is a race.
template <class T> __device__ void trsm(const gh_trsm &job) {
    unsigned across = (job.n + GH_BLAS_THREADS - 1) / GH_BLAS_THREADS;
    place top = {blockIdx.x / across, 0, int64_t(blockIdx.x % across) * GH_BLAS_THREADS + threadIdx.x};
    bool solves = top.column < job.n;
    if (!solves && top.column != 1) return;
    T alpha = scale_at<T>(job.alpha, top), *x;
    use_as<T>(job.b, top.member, [&](T *first) { x = first + top.in(job.b); });
    if (alpha == T()) {
#pragma unroll 1
        for (int64_t row = 0; solves && row < job.m; row++) x[row * job.b.row_step] = T();
        return;
    }
    const T *a;
    use_as<T>(job.a, top.member, [&](T *first) { a = first; });
    int64_t start = job.is_upper ? job.m - 1 : 0, direction = job.is_upper ? -1 : 1;
    for (int64_t done = 0, row = start; done < job.m; done++, row += direction) {
        const T *factor = a + place{0, row, start}.in(job.a);
        if (!solves) {
#pragma unroll 1
            for (int64_t i = job.has_unit_diagonal; i <= done; i++, factor += direction * job.a.column_step)
                checked(*factor);
            continue;
        }
        T *known = x + start * job.b.row_step, rest = alpha * x[row * job.b.row_step];
#pragma unroll 1
        for (int64_t i = 0; i < done; i++, factor += direction * job.a.column_step, known += direction * job.b.row_step)
            rest = rest - conjugate_if(job.a.is_conjugated, *factor) * *known;
        *known = checked(job.has_unit_diagonal ? rest : rest / conjugate_if(job.a.is_conjugated, *factor));
    }
}

} // namespace

#define KERNEL(operation, name, T) \
    extern "C" __global__ __launch_bounds__(GH_BLAS_THREADS) void cublas_##operation##_##name( \
        const gh_##operation job) { \
        operation<T>(job); \
    }
KERNEL(gemm, f32, float)
KERNEL(gemm, f64, double)
KERNEL(gemm, c32, c32)
KERNEL(gemm, c64, c64)
KERNEL(gemm, i32, i32)
KERNEL(trsm, f32, float)
KERNEL(trsm, f64, double)
KERNEL(trsm, c32, c32)
KERNEL(trsm, c64, c64)
