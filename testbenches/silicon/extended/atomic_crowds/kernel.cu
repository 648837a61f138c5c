// Atomics for which lanes, warps and blocks contend, with results that no order can change.
#include <cuda/atomic>
#include <cuda_fp16.h>

extern "C" __global__ void sums(unsigned long long* wide, double* real, __half* halves) {
    __shared__ unsigned long long partial;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) partial = 0;
    __syncthreads();
    atomicAdd(&partial, 0x9e3779b97f4a7c15ull * i);
    atomicAdd(real + i % 3, 0.25 * i);
    asm volatile("red.release.gpu.global.max.s64 [%0], %1;" ::"l"(wide + 1), "l"(-1000003ll * (i - 77)));
    if (i % 8 < 3) atomicAdd(halves + i % 8, __float2half(i % 5));
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(wide, partial);
}

// Every eighth thread takes one lock, and changes plain memory under it.
extern "C" __global__ void locked(int* lock, unsigned* guarded) {
    cuda::atomic_ref<int, cuda::thread_scope_device> held(*lock);
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i % 8 != 0) return;
    while (held.exchange(1, cuda::memory_order_acquire) != 0) {}
    guarded[0] += i;
    guarded[32 + i / 8 % 3 * 32] += 1;
    held.store(0, cuda::memory_order_release);
}

// Each block waits for the one that drew the ticket before its own, and carries its work on.
extern "C" __global__ void relay(unsigned* flags, unsigned* chain) {
    __shared__ unsigned ticket;
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> finished(flags[32]);
    unsigned stale = chain[threadIdx.x];
    if (threadIdx.x == 0) {
        ticket = atomicAdd(flags, 1);
        while (finished.load(cuda::memory_order_acquire) != ticket) {}
    }
    __syncthreads();
    chain[threadIdx.x] = 3 * chain[threadIdx.x] + ticket + threadIdx.x + (stale == ~0u);
    __syncthreads();
    if (threadIdx.x == 0) finished.store(ticket + 1, cuda::memory_order_release);
}
