// Barriers that count threads, that do not wait, and that reduce a predicate.
#define KERNEL extern "C" __global__ void
#define BARRIER(name, number, threads) \
    asm volatile(name " %0, %1;" ::"r"(number), "r"(threads) : "memory")

__device__ unsigned mix(unsigned x) { return (x + 1) * 0x9e3779b1u >> 7; }

// Each thread has eight words of `out`.
#define START                                                  \
    const unsigned t = threadIdx.x, warp = t / 32, x = mix(t); \
    __shared__ unsigned board[2][160];                         \
    out += 8 * t

// Two warps fill two buffers in turn, and three empty them.
KERNEL pipeline(unsigned* out) {
    START;
    for (unsigned round = 0; round < 6; round++) {
        unsigned side = round % 2;
        if (warp < 2) {
            if (round >= 2) BARRIER("bar.sync", 3 + side, 160);
            board[side][t] = mix(x + round);
            BARRIER("bar.arrive", 1 + side, 160);
        } else {
            BARRIER("bar.sync", 1 + side, 160);
            out[round] = board[side][(t * 7 + round) % 64];
            if (round < 4) BARRIER("bar.arrive", 3 + side, 160);
        }
    }
}

// A warp that has exited is not counted; one that has partly exited counts in full.
KERNEL survivors(unsigned* out) {
    START;
    if (warp == 2 || t % 32 >= 20) return;
    board[0][t] = x;
    BARRIER("barrier.sync", warp < 2 ? 15 : 7, 64);
    out[0] = board[0][warp < 2 ? t ^ 32 : t + (warp == 3 ? 32 : -32)];
    BARRIER("barrier.sync", 4, 128);
    out[1] = board[0][t % 32 + (warp < 2 ? 96 : 0)];
}

KERNEL tallies(unsigned* out) {
    START;
    out[0] = __syncthreads_count(x & 1);
    out[1] = __syncthreads_and(x != 0) + 2 * __syncthreads_and(t != 77);
    out[2] = __syncthreads_or(x == 0) + 2 * __syncthreads_or(t == 159);
    unsigned count;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.popc.u32 %0, %2, %3, !p; }"
                 : "=r"(count) : "r"(x % 3), "r"(warp < 2 ? 1 : 2), "r"(warp < 2 ? 64 : 96));
    out[3] = count;
    __syncthreads();
    if (warp == 4) return;
    out[4] = __syncthreads_count(x & 2);
}

// The barriers without `.aligned` may be reached from both arms of a branch.
KERNEL unaligned(unsigned* out) {
    START;
    if (x & 2) {
        board[0][t] = x;
        asm volatile("barrier.sync 1; // first arm" ::: "memory");
        out[0] = board[0][159 - t];
    } else {
        board[0][t] = mix(x);
        asm volatile("barrier.sync 1; // second arm" ::: "memory");
        out[1] = board[0][(t + 33) % 160];
    }
    out[2] = __shfl_xor_sync(0xffffffff, x, 1);
}
