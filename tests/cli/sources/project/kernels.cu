#include <curand_kernel.h>

texture<float, 1, cudaReadModeElementType> table;
extern __device__ float factor;
__device__ float scale(float value);

// Another file has one of this name too.
static __device__ __noinline__ float offset() { return 0.5f; }

__global__ void add(float* results) {
    float sum = tex1Dfetch(table, threadIdx.x);
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down(sum, distance);
    curandStatePhilox4_32_10_t state;
    curand_init(0, 0, 0, &state);
    // That is the first of Philox's published answers for a key and a counter of zeros.
    if (threadIdx.x == 0) results[0] = scale(sum) + offset(), results[1] = factor, results[2] = curand(&state) == 0x6627e8d5;
}

void run(const float* numbers, float* results) {
    cudaBindTexture(0, table, numbers, 32 * 4);
    add<<<1, 32>>>(results);
}
