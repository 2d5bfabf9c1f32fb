// The source of sample.ptx. In a copy at /tmp: nvcc -G -ptx -arch=sm_80 sample.cu
struct Base {
    long base;
};
enum Switch { OFF, ON };
typedef struct : Base {
    Switch on;
    int count : 7;
    union {
        const float *from;
        float pair[2];
    };
} Sample;
extern "C" __global__ void sample(Sample s, double *out) { *out = s.on + s.count + s.pair[1] + s.base; }
