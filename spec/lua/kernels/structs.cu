// Struct parameters as people write them. Each kernel reads the members back, so the compiler is the judge of layout.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class... T> __device__ void report(double *out, T... values) { ((*out++ = (double)values), ...); }

struct Axpy {
    float *__restrict__ y;
    char tag;
    float scale;
    const float *x;
    int count;
};
extern "C" __global__ void axpy(Axpy p) {
    if (threadIdx.x < p.count) p.y[threadIdx.x] += p.scale * p.x[threadIdx.x];
}

namespace shapes {
enum class Mode : short { Backward = -1, Forward = 7 };
typedef unsigned char Byte;
typedef struct {
    Byte low;
    long long wide;
} Pair;
struct Tag {};

class Mixed {
    double hidden;

  public:
    static constexpr int kLimit = 3;
    bool flag;
    Mode mode;
    Tag tag;
    Pair pair;
    __half half;
    __nv_bfloat16 brain;
    float4 vector;
    dim3 extent;
    alignas(64) size_t aligned;
    short grid[2][3];
    Pair pairs[2];
    char label[6];
    __int128 huge;
    __device__ double secret() const { return hidden; }
};
__global__ void mixed(const __grid_constant__ Mixed m, double *out) {
    report(out, m.secret(), m.flag, (int)m.mode, m.pair.low, m.pair.wide, __half2float(m.half),
           __bfloat162float(m.brain), m.vector.w, m.extent.y, m.aligned, m.grid[1][0], m.pairs[1].wide, m.label[1],
           m.label[5], (long long)(m.huge >> 64), (long long)m.huge);
}
} // namespace shapes

// Root is no POD, so Middle's member lies in its padding.
struct Root {
    int n;
    char small;
    __device__ Root() {}
};
struct Middle : Root {
    char next;
};
template <class T> struct Holder {
    T held;
};
struct Leaf : shapes::Tag, Middle, Holder<double> {
    volatile int own;
};
struct Hider : Root {
    int n;
};
__global__ void inherited(Leaf a, Hider b, double *out) {
    report(out, a.n, a.small, a.next, a.held, a.own, b.n, b.Root::n);
}

struct Bits {
    int low : 3;
    unsigned : 2;
    unsigned high : 5;
    bool on : 1;
    long long wide : 40;
};
__global__ void bits(Bits b, double *out) { report(out, b.low, b.high, b.on, b.wide); }

struct __attribute__((packed)) Packed {
    char first;
    int narrow : 20;
    long long straddling : 50;
    double *out;
};
__global__ void packed(Packed p) { report(p.out, p.first, p.narrow, p.straddling); }

struct Variant {
    union {
        struct {
            short low, high;
        };
        int both;
    };
    union Number {
        float real;
        unsigned bits;
    } number;
};
__global__ void variant(Variant v, double *out) { report(out, v.both, v.number.bits); }

template <class T, int N> struct Array {
    T items[N];
};
template <class T, int N> __global__ void gather(Array<const T *, N> from, Holder<T> bias, T *out) {
    out[threadIdx.x] = *from.items[threadIdx.x] + bias.held;
}

namespace {
__global__ void unnamed(const __grid_constant__ Axpy, shapes::Tag, Holder<int> h, double *out) { report(out, h.held); }
} // namespace

struct Checked {
#ifdef __CUDACC_DEBUG__
    int second, first;
#else
    int first, second;
#endif
};
__global__ void checked(Checked c, double *out) { report(out, c.first, c.second); }
