// malloc, free, new and delete in kernels.
#include "check.cuh"

struct Shape { __device__ virtual int area() const = 0; __device__ virtual ~Shape() {} };
struct Square : Shape { int side; __device__ Square(int s) : side(s) {} __device__ int area() const { return side * side; } };
__device__ Shape* shapes[64];
__managed__ int total, failures;

__global__ void make() { shapes[threadIdx.x] = new Square(threadIdx.x); }
__global__ void use() { atomicAdd(&total, shapes[63 - threadIdx.x]->area()), delete shapes[63 - threadIdx.x]; }

// It asks for more in all than the heap has.
__global__ void churn() {
    for (int turn = 0; turn < 4; turn++) {
        int count = 12000 + threadIdx.x;
        volatile int* words = (int*)malloc(4 * count);
        if (!words || (size_t)words % 16) { atomicAdd(&failures, 1); continue; }
        words[0] = words[count - 1] = threadIdx.x;
        __syncthreads();
        if (words[0] != threadIdx.x || words[count - 1] != threadIdx.x) atomicAdd(&failures, 1);
        free((void*)words);
    }
    free(nullptr);
    if (malloc(1ull << 32)) atomicAdd(&failures, 1);
}

int main() {
    size_t bytes;
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 8 << 20));
    cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize);
    make<<<1, 64>>>(), use<<<1, 64>>>(), churn<<<1, 64>>>();
    SHOW(cudaDeviceSynchronize());
    printf("heap %zu, total %d, failures %d\n", bytes, total, failures);
}
