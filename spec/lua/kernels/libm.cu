// The toolkit's own maths functions, which reach the device as long sequences of ordinary instructions.

template <class T> __device__ T evaluate(int which, T x) {
    switch (which) {
    case 1: return exp(x);
    case 2: return log(x);
    case 3: return sin(x);
    case 4: return tan(x);
    case 5: return atan(x);
    case 6: return pow(x, T(2.5));
    case 7: return fmod(x, T(0.375));
    default: return 1 / sqrt(x);
    }
}

extern "C" __global__ void evaluate_f32(float *values, int which) {
    values[threadIdx.x] = evaluate(which, values[threadIdx.x]);
}

extern "C" __global__ void evaluate_f64(double *values, int which) {
    values[threadIdx.x] = evaluate(which, values[threadIdx.x]);
}
