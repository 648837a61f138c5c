// The code that each mistake gets.
#include "check.cuh"

__device__ int table[4];
__global__ void empty() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void load(int* p) { table[0] = *p; }
#define LAUNCH(...) (__VA_ARGS__, cudaGetLastError())

int main() {
    int host[16] = {}, *p, *pinned, value;
    void* none;
    size_t size;
    float ms;
    cudaMalloc(&p, sizeof host), cudaMallocHost(&pinned, sizeof host);
    SHOW(cudaMalloc((void**)nullptr, 4));
    SHOW(cudaMalloc(&none, 0));
    printf("%p\n", none);
    SHOW(cudaFree(nullptr));
    SHOW(cudaFree(p + 1));
    SHOW(cudaFree(host));
    SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(p));
    SHOW(cudaMemcpy(p, host, 1 << 22, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(p + 1, host, sizeof host, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(p, nullptr, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, p, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(p, host, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(p, host, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(p, p + 1, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(p, host, 4, (cudaMemcpyKind)7));
    SHOW(cudaMemcpy2D(p, 4, host, 8, 8, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemset(p, 0, sizeof host + 1));
    SHOW(cudaMemcpyToSymbol(table, host, 20));
    SHOW(cudaMemcpyToSymbol(table, host, 8, 12));
    SHOW(cudaMemcpyToSymbol(host, host, 4));
    SHOW(cudaGetSymbolSize(&size, table));
    printf("%zu\n", size);
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostGetDevicePointer(&none, host, 0));
    SHOW(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)5000, 0));
    SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 64));
    SHOW(cudaDeviceSetLimit((cudaLimit)99, 1));

    cudaEvent_t timed, untimed, unused;
    cudaStream_t stream;
    cudaEventCreate(&timed), cudaEventCreate(&unused), cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    cudaEventRecord(timed), cudaEventRecord(untimed), cudaDeviceSynchronize();
    SHOW(cudaEventElapsedTime(&ms, timed, unused));
    SHOW(cudaEventElapsedTime(&ms, timed, untimed));
    SHOW(cudaEventQuery(unused));
    SHOW(cudaStreamCreateWithFlags(&stream, 9));
    SHOW(cudaStreamDestroy(0));

    SHOW(LAUNCH(empty<<<0, 1>>>()));
    SHOW(LAUNCH(empty<<<1, 0>>>()));
    SHOW(LAUNCH(empty<<<1, 1025>>>()));
    SHOW(LAUNCH(empty<<<1, dim3(1, 1, 65)>>>()));
    SHOW(LAUNCH(empty<<<dim3(1, 65536), 1>>>()));
    SHOW(LAUNCH(empty<<<1, 1, 49153>>>()));
    SHOW(LAUNCH(bounded<<<1, 65>>>()));
    SHOW(cudaLaunchKernel((void*)host, 1, 1, nullptr, 0, 0));
    SHOW(cudaFuncSetAttribute(empty, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, empty, 0, 0));
    printf("%s, %s\n", cudaGetErrorString(cudaErrorMemoryAllocation), cudaGetErrorName((cudaError_t)12345));

    load<<<1, 1>>>((int*)((char*)p + 1));
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    for (int again = 0; again < 2; again++) printf("%s\n", cudaGetErrorName(cudaGetLastError()));
    SHOW(cudaMemcpy(host, p, 4, cudaMemcpyDeviceToHost));
    SHOW(LAUNCH(empty<<<1, 1>>>()));
    SHOW(cudaGetDeviceCount(&value));
    SHOW(cudaFree(p));
}
