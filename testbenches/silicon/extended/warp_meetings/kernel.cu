// Shuffles, votes and matches whose threads are not all at one instruction.
#define KERNEL extern "C" __global__ void
constexpr unsigned ALL = 0xffffffff;

__device__ unsigned mix(unsigned x) { return (x + 1) * 0x9e3779b1u >> 7; }

// Each thread has eight words of `out`.
#define START                                                   \
    const unsigned t = threadIdx.x, lane = t % 32, x = mix(t);  \
    out += 8 * t

KERNEL both_arms(unsigned* out) {
    START;
    if (x & 4) {
        out[0] = __shfl_xor_sync(ALL, x + 1, 1);
        out[1] = __ballot_sync(ALL, x & 1);
        out[2] = __any_sync(ALL, x % 61 == 0) + 2 * __all_sync(ALL, x % 61 != 1);
    } else {
        out[3] = __shfl_xor_sync(ALL, x * 3, 5);
        out[4] = ~__ballot_sync(ALL, x & 2);
        out[5] = 4 * __any_sync(ALL, x % 59 == 0) + 8 * __all_sync(ALL, x % 59 != 1);
    }
    out[6] = __shfl_down_sync(ALL, x, 3);
    out[7] = __uni_sync(ALL, t < 40);
}

// The lower half shuffles alone while the upper half already waits for the whole warp.
__device__ __noinline__ unsigned swap(unsigned mask, unsigned x, unsigned by) {
    return __shfl_xor_sync(mask, x, by);
}

KERNEL halves(unsigned* out) {
    START;
    unsigned y = x;
    if (lane < 16) y = swap(0xffff, y, 3) + 1;
    out[0] = y = swap(ALL, y, 17);
    if (lane >= 16) y = swap(0xffff0000, y, 6) + 2;
    out[1] = y = swap(ALL, y, 21);
    // One instruction, which each quarter reaches a different number of times.
#pragma unroll 1
    for (unsigned trip = 0; trip <= lane / 8; trip++) {
        unsigned mask = trip == lane / 8 ? ALL : 0xffu << (lane & 24);
        y = y * 5 + __shfl_xor_sync(mask, y, trip == lane / 8 ? 9 : 1);
    }
    out[2] = y;
}

KERNEL exited(unsigned* out) {
    START;
    if (lane % 8 >= 6) return;
    out[0] = __ballot_sync(ALL, x & 1);
    out[1] = __all_sync(ALL, lane % 8 < 6) + 2 * __uni_sync(ALL, lane % 8 < 6);
    if (lane >= 24) {
        // These work for a while and exit, and the others wait for that.
        for (unsigned i = 0; i < x % 5; i++) out[2] += mix(i + x);
        return;
    }
    out[3] = __ballot_sync(ALL, 1);
    out[4] = __shfl_xor_sync(ALL, x, 1);
    out[5] = __match_any_sync(ALL, x % 3);
}

// Masks that the data decides.
KERNEL groups(unsigned* out) {
    START;
    unsigned group = __match_any_sync(ALL, x % 5);
    out[0] = group;
    out[1] = __shfl_sync(group, x, __ffs(group) - 1);
    out[2] = __ballot_sync(group, x & 8);
    unsigned chosen = __ballot_sync(ALL, x & 16);
    if (x & 16) {
        out[3] = __match_any_sync(chosen, (unsigned long long)(x % 2) << 40 | x % 3);
        out[4] = __reduce_add_sync(chosen, x);
    } else {
        out[3] = __reduce_min_sync(~chosen, int(x << 9)) ^ __reduce_max_sync(~chosen, x << 9);
        out[4] = __reduce_and_sync(~chosen, x | 0xff00) + __reduce_or_sync(~chosen, 1u << x % 32);
    }
    int same;
    out[5] = __match_all_sync(group, x % 10 < 5 || x % 5 < 2, &same) + same;
    out[6] = __match_all_sync(ALL, (unsigned long long)(t / 48) << 32, &same) ^ same;
    out[7] = __reduce_xor_sync(group, x);
}

// Tiles of eight that loop for different times.
KERNEL tiles(unsigned* out) {
    START;
    unsigned tile = 0xffu << (lane & 24), y = x, trips = 0;
    while (__any_sync(tile, y % 4 == 0) && trips < 9) {
        for (int by = 4; by > 0; by /= 2) y += __shfl_down_sync(tile, y, by, 8);
        y = mix(y + __shfl_up_sync(tile, y, 2, 8) + __shfl_sync(tile, y, trips + 6, 8));
        trips++;
    }
    out[0] = y;
    out[1] = trips;
    out[2] = __shfl_xor_sync(ALL, y, 8);
}

#define SHUFFLE(mode, b, c)                                                                   \
    asm volatile("{ .reg .pred p; shfl.sync." mode ".b32 %0|p, %1, %2, %3, -1; @p not.b32 %0, %0; }" \
                 : "=r"(y) : "r"(x), "r"(b), "r"(c))

// Lanes, limits and segments of every kind, with the predicate.
KERNEL modes(unsigned* out) {
    START;
    for (unsigned i = 0, y; i < 24; i++) {
        unsigned b = mix(x + i), c = i < 6 ? (32 - (1 << i)) << 8 | 31 : mix(b);
        SHUFFLE("idx", b, c);
        out[0] = out[0] * 3 + y;
        SHUFFLE("up", b % 7, i < 6 ? c - 31 : c);
        out[1] = out[1] * 3 + y;
        SHUFFLE("down", b % 40, c);
        out[2] = out[2] * 3 + y;
        SHUFFLE("bfly", b, c);
        out[3] = out[3] * 3 + y;
    }
}

// `__syncwarp` orders shared memory, from both arms too.
KERNEL exchange(unsigned* out) {
    START;
    __shared__ unsigned board[80];
    if (x & 1) {
        board[t] = x;
        __syncwarp();
        out[0] = board[t ^ 7];
        __syncwarp();
    } else {
        for (unsigned i = 0, y = x; i <= x % 4; i++) board[t] = y = mix(y);
        __syncwarp();
        out[1] = board[t ^ 9];
        __syncwarp();
    }
    board[t] = lane;
    __syncwarp();
    out[2] = board[t ^ 15];
}
