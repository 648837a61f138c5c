// A kernel's heap under many threads and sizes, and when its limit and printf's can be set.
#include <cassert>
#include "check.cuh"

constexpr int THREADS = 192;
__device__ unsigned char* pieces[THREADS];
__managed__ int wrong, got;

__device__ int bytes_of(int i, int round) { return 1 + (i * 37 + round * 11) % 61 * (i % 3 ? 3 : 150); }

// Each thread frees what another took in the launch before, and takes another size in its place.
__global__ void exchange(int round, bool last) {
    int i = (blockIdx.x * blockDim.x + threadIdx.x) * (round % 2 ? 1 : 5) % THREADS;
    if (round > 0 && (pieces[i][0] != i || pieces[i][bytes_of(i, round - 1) - 1] != i)) atomicAdd(&wrong, 1);
    free(pieces[i]);
    if (last) return;
    pieces[i] = (unsigned char*)malloc(bytes_of(i, round));
    if (!pieces[i] || (size_t)pieces[i] % 16) atomicAdd(&wrong, 1);
    else pieces[i][0] = pieces[i][bytes_of(i, round) - 1] = i;
}

__global__ void take(size_t bytes) {
    void* piece = malloc(bytes);
    if (piece) atomicAdd(&got, 1);
    __syncthreads();
    free(piece);
}

__global__ void plain() {}
__global__ void might_free(void* piece) { free(piece); }
__global__ void might_fail(int n) { assert(n); }
__global__ void twice() {
    void* volatile piece = malloc(100);
    free(piece), free(piece);
}

void show_limits() {
    size_t heap, output;
    cudaDeviceGetLimit(&heap, cudaLimitMallocHeapSize), cudaDeviceGetLimit(&output, cudaLimitPrintfFifoSize);
    printf("heap %zu, printf %zu\n", heap, output);
}

void set_limits(size_t bytes) {
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes));
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, bytes));
    show_limits();
}

int main() {
    plain<<<1, 1>>>(), set_limits(1000);
    might_fail<<<1, 1>>>(1), set_limits((5 << 20) + 1);
    might_free<<<1, 1>>>(nullptr), set_limits(16 << 20);
    cudaDeviceReset(), show_limits();

    for (int round = 0; round < 3; round++) exchange<<<3, THREADS / 3>>>(round, round == 2);
    SHOW(cudaDeviceSynchronize());
    printf("wrong %d\n", wrong);
    const int requests[][2] = {{1, 5 << 20}, {40, 0}, {6, 1 << 20}, {2, 9 << 20}};
    for (auto [threads, bytes] : requests) {
        got = 0, take<<<1, threads>>>(bytes), cudaDeviceSynchronize();
        printf("%d of %d threads get %d bytes\n", got, threads, bytes);
    }
    twice<<<1, 1>>>();
    SHOW(cudaDeviceSynchronize());
}
