// The kernels of the textbook's claims. `heddle compile kernels.cu --out kernels.ptx` makes the PTX.

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void polynomial(float* out) {
    float x = threadIdx.x, y = 0;
    #pragma unroll
    for (int n = 0; n < 64; n++) y = y * x + 1;
    out[thread_number()] = y;
}

// The front end would turn a plain `if` into a select, so the two arms are opaque to it.
extern "C" __global__ void branch(unsigned* out, int rounds) {
    unsigned value = threadIdx.x;
    #pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        if ((threadIdx.x + round) % 2) asm volatile("add.u32 %0, %0, 3;" : "+r"(value));
        else asm volatile("xor.b32 %0, %0, 5;" : "+r"(value));
    }
    out[thread_number()] = value;
}

extern "C" __global__ void select(unsigned* out, int rounds) {
    unsigned value = threadIdx.x;
    #pragma unroll 1
    for (int round = 0; round < rounds; round++) value = (threadIdx.x + round) % 2 ? value + 3 : value ^ 5;
    out[thread_number()] = value;
}

// A thread with several outputs loads each coefficient once for them all.
template <int OUTPUTS> __device__ void horner(const float* coefficients, float* out) {
    int first = blockIdx.x * blockDim.x * OUTPUTS + threadIdx.x;
    float y[OUTPUTS] = {};
    #pragma unroll 8
    for (int term = 0; term < 32; term++)
        for (int n = 0; n < OUTPUTS; n++) y[n] = y[n] * float(first + n * blockDim.x) + coefficients[term];
    for (int n = 0; n < OUTPUTS; n++) out[first + n * blockDim.x] = y[n];
}
extern "C" __global__ void one_output(const float* coefficients, float* out) { horner<1>(coefficients, out); }
extern "C" __global__ void four_outputs(const float* coefficients, float* out) { horner<4>(coefficients, out); }

extern "C" __global__ void roundings(float* out, float a, float c) {
    out[0] = __fadd_rn(__fmul_rn(a, a), c);
    out[1] = fmaf(a, a, c);
}

__constant__ float table[64];

extern "C" __global__ void look_up(float* out, int stride) {
    float sum = 0;
    for (int n = 0; n < 32; n++) sum += table[threadIdx.x % 32 * stride + n];
    out[thread_number()] = sum;
}

// Each reads a strip of an image, 8 pixels wide.
extern "C" __global__ void strip_of_array(const float* image, float* out, int width) {
    int pixel = thread_number();
    out[pixel] = image[pixel / 8 * width + pixel % 8];
}
extern "C" __global__ void strip_of_texture(cudaTextureObject_t image, float* out) {
    int pixel = thread_number();
    out[pixel] = tex2D<float>(image, pixel % 8, pixel / 8);
}
