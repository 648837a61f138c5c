// Several host threads, each with its own stream and its own last error; and calls back to the host.
#include <thread>
#include <vector>
#include "check.cuh"

struct Step { char scale; double offset; };
__global__ void advance(int* p, Step step) { p[threadIdx.x] = p[threadIdx.x] * step.scale + step.offset; }
__host__ int width(int* p) { advance<<<1, 2>>>(p, {1, 100}); return 4; }

void work(int id, int* result) {
    cudaStream_t stream;
    int* p;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMallocAsync(&p, 128, stream), cudaMemsetAsync(p, 0, 128, stream);
    if (id == 2) cudaSetDevice(99);
    for (int turn = 0; turn < 5; turn++) advance<<<1, 8 + id, 0, stream>>>(p, {2, double(id)});
    cudaMemcpyAsync(result, p + 7 + id, 4, cudaMemcpyDeviceToHost, stream);
    cudaFreeAsync(p, stream), cudaStreamSynchronize(stream), cudaStreamDestroy(stream);
    result[1] = cudaGetLastError();
}

int main() {
    int results[6][2], *p;
    std::vector<std::thread> threads;
    for (int id = 0; id < 6; id++) threads.emplace_back(work, id, results[id]);
    for (auto& thread : threads) thread.join();
    for (auto& result : results) printf("%d, error %d\n", result[0], result[1]);

    cudaMallocManaged(&p, 64), cudaMemset(p, 0, 64);
    advance<<<1, 8>>>(p, {2, double(width(p))});
    cudaLaunchConfig_t config = {1, 3};
    SHOW(cudaLaunchKernelEx(&config, advance, p, Step{1, 1}));
    cudaLaunchHostFunc(0, [](void* p) { printf("%d %d %d\n", ((int*)p)[0], ((int*)p)[2], ((int*)p)[7]); }, p);
    cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t status, void*) { printf("status %d\n", status); }, nullptr, 0);
    SHOW(cudaDeviceSynchronize());
}
