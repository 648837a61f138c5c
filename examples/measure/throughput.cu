// Eight independent chains of multiply-adds, 256 to a round.
template <class T> __device__ void multiply_add(T* out, T factor, T addend, int rounds) {
    T chains[8];
    for (int n = 0; n < 8; n++) chains[n] = threadIdx.x + n;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int n = 0; n < 256; n++) chains[n % 8] = fma(chains[n % 8], factor, addend);
    }
    T sum = 0;
    for (int n = 0; n < 8; n++) sum += chains[n];
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

extern "C" __global__ void fp32(float* out, float factor, float addend, int rounds) {
    multiply_add(out, factor, addend, rounds);
}

extern "C" __global__ void fp64(double* out, double factor, double addend, int rounds) {
    multiply_add(out, factor, addend, rounds);
}

extern "C" __global__ void copy(const float4* from, float4* to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i];
}
