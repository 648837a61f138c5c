// What a kernel has printed is shown after a failed assertion, which stops the rest of its warp.
#include <cassert>
#include "check.cuh"

__global__ void fail(int culprit) {
    if (threadIdx.x % 32 == 1) printf("a warp was here\n");
    __syncthreads();
    if (threadIdx.x == culprit) printf("thread %d fails next\n", culprit);
    assert(threadIdx.x != culprit);
    if (threadIdx.x < 32) printf("the rest of its warp went on\n");
}

int main() {
    fail<<<1, 64>>>(2);
    SHOW(cudaDeviceSynchronize());
}
