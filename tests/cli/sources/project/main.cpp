#include <cstdio>
#include <cuda_runtime.h>

void run(const float* numbers, float* results);

int main() {
    float *numbers, *results;
    cudaMallocManaged(&numbers, 32 * 4), cudaMallocManaged(&results, 3 * 4);
    for (int n = 0; n < 32; n++) numbers[n] = n;
    run(numbers, results);
    cudaError_t error = cudaThreadSynchronize();
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    printf("%g %g %g %d\n", results[0], results[1], results[2], properties.clockRate > 0);
    return error;
}
