// Warp 2 writes a box in shared memory, and warp 0 reads it. The first argument names what lies
// between, and the second, if there is one, leaves out a step without which the two race.
#include <cstring>
#include <cuda/atomic>

enum Way { LEADER, FENCE_FIRST, RELAY, BARRIERS, ARRIVE, COUNTER, LOCK, RELEASE, GLOBAL_FLAG, MASKS, READERS };
const char* const WAYS[] = {"leader", "fence-first", "relay", "barriers", "arrive", "counter", "lock", "release", "global-flag", "masks", "readers"};

__device__ volatile int far_flag;
__device__ int out[96];

__device__ void meet(int barrier, int threads) { asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory"); }
__device__ void arrive(int barrier, int threads) { asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory"); }

// One lane raises a flag for its warp, and one waits for it.
__device__ void give(volatile int* flag, bool meets = true, bool fences = true) {
    if (meets) __syncwarp();
    if (threadIdx.x % 32 == 0 && fences) __threadfence_block();
    if (threadIdx.x % 32 == 0) *flag = 1;
}
__device__ void take(volatile int* flag, int value = 1, bool fences = true) {
    if (threadIdx.x % 32 == 0) {
        while (*flag != value) {}
        if (fences) __threadfence_block();
    }
    __syncwarp();
}

__global__ void hand_over(Way way, bool whole) {
    __shared__ int box[32], flags[2];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (threadIdx.x < 2) flags[lane] = 0;
    if (warp == 0) box[lane] = 0;
    __syncthreads();
    cuda::atomic_ref<int, cuda::thread_scope_block> flag(flags[0]);

    if (way == LOCK) {
        if (lane > 1) return;
        while (atomicCAS(flags, 0, 1)) {}
        __threadfence_block();
        box[0]++;
        if (whole) __threadfence_block();
        atomicExch(flags, 0);
    } else if (way == MASKS) {
        // Each half of the warp meets on its own, at one instruction.
        if (warp != 0) return;
        box[lane] = lane + 1;
        __syncwarp(0xffffu << (lane & 16));
        out[lane] = box[lane ^ (whole ? 15 : 16)];
    } else if (way == READERS) {
        // The first reader is the one that is left out, though many read after it.
        if (warp == 0) out[lane] = box[0], give(flags, true, whole);
        if (warp == 1) take(flags, 1, false), out[32 + lane] = box[0], give(flags + 1);
        if (warp == 2) take(flags), take(flags + 1), out[64 + lane] = box[0], __syncwarp();
        if (threadIdx.x == 64) box[0] = 1;
    } else if (warp == 2) {
        box[lane] = lane + 1;
        if (way == LEADER) give(flags, whole);
        if (way == FENCE_FIRST && whole) __threadfence_block();
        if (way == FENCE_FIRST) give(flags, true, false);
        if (way == RELAY) give(flags + 1);
        if (way == BARRIERS) meet(whole ? 1 : 3, whole ? 64 : 32);
        if (way == ARRIVE) arrive(1, 64);
        if (way == ARRIVE && !whole) box[lane] = -1;
        if (way == COUNTER && (whole || lane != 7)) __threadfence_block();
        if (way == COUNTER) atomicAdd(flags, 1);
        if (way == RELEASE) __syncwarp();
        if (way == RELEASE && lane == 0) flag.store(1, cuda::memory_order_release);
        if (way == GLOBAL_FLAG) give(&far_flag, true, whole);
    } else if (warp == 1) {
        // A fence of its own does not make it a link, unless it has read the first flag.
        if (way == RELAY && whole) take(flags + 1);
        if (way == RELAY) give(flags);
        if (way == BARRIERS && whole) meet(1, 64);
        if (way == BARRIERS) meet(2, 64);
    } else {
        if (way == LEADER || way == FENCE_FIRST || way == RELAY) take(flags);
        if (way == BARRIERS) meet(2, 64);
        if (way == ARRIVE) meet(1, 64);
        if (way == COUNTER) take(flags, 32);
        if (way == RELEASE && whole) while (!flag.load(cuda::memory_order_acquire)) {}
        if (way == RELEASE && !whole) while (!flag.load(cuda::memory_order_relaxed)) {}
        if (way == GLOBAL_FLAG) take(&far_flag);
        out[lane] = box[lane];
    }
}

int main(int count, char** arguments) {
    int way = 0;
    while (strcmp(WAYS[way], arguments[1])) way++;
    hand_over<<<1, 96>>>(Way(way), count == 2);
    return cudaDeviceSynchronize();
}
