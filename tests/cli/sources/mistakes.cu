// Makes the mistake that its argument names. A comment marks the line that is to blame for each.
#include <cstring>

__device__ int table[8];
__constant__ int taps[4];

__global__ void store(int* p, int i) { p[i] = 1; }  // store
__global__ void load(int* p, int i) { table[0] = p[i]; }  // load
__global__ void index(int i) { table[i] = 1; }  // index
__global__ void tap(int i) { table[0] = taps[i]; }  // tap
__global__ void count(int* p) { atomicAdd(p, 1); }  // count

enum Order { NONE, WARP, BLOCK };
template <Order order> __global__ void exchange(int* p, int distance) {
    extern __shared__ int words[];
    words[threadIdx.x] = threadIdx.x;
    if (order == WARP) __syncwarp();
    if (order == BLOCK) __syncthreads();
    p[threadIdx.x] = words[threadIdx.x ^ distance];  // exchange
}

__global__ void reuse(int* p) {
    __shared__ int words[64];
    words[threadIdx.x] = threadIdx.x;
    __syncthreads();
    p[threadIdx.x] = words[63 - threadIdx.x];
    words[threadIdx.x] = 0;  // reuse
    __syncthreads();
    p[threadIdx.x] += words[threadIdx.x ^ 1];
}

// With `apart` of 0, two blocks use the same words.
__global__ void shift(int* p, int apart) {
    int* mine = p + blockIdx.x * apart;
    mine[threadIdx.x] = blockIdx.x;  // shift
}

__global__ void neighbour(int* p, bool waits) {
    p[threadIdx.x] = threadIdx.x;
    if (waits) __syncthreads();
    table[threadIdx.x % 8] = p[63 - threadIdx.x] < 64;  // neighbour
}

__global__ void halves(int* p, int n, bool returns) {
    if (returns && threadIdx.x >= n) return;
    if (threadIdx.x < n) __syncthreads();  // halves
    p[threadIdx.x] = 1;
}

__global__ void sum(int* p, bool discards) {
    if (threadIdx.x >= 16) return;
    int above = __shfl_down_sync(0xffff, p[threadIdx.x], 8);  // sum
    p[32 + threadIdx.x] = discards && threadIdx.x >= 8 ? 0 : above;
}

__global__ void maximum(int* p) {
    int seen = *p, guess;
    do seen = atomicCAS(p, guess = seen, max(seen, (int)threadIdx.x));
    while (seen != guess);
}

int main(int, char** argv) {
    auto is = [&](const char* name) { return !strcmp(argv[1], name); };
    int host[64], *p, *next;
    cudaMalloc(&p, 256);  // allocate
    cudaMalloc(&next, 256);
    if (is("none")) {
        exchange<WARP><<<1, 64, 256>>>(p, 1), exchange<BLOCK><<<2, 64, 256>>>(p, 32);
        cudaMemcpy(next, p, 256, cudaMemcpyDeviceToDevice);
        load<<<1, 1>>>(next, 63), count<<<1, 64>>>(p), index<<<1, 1>>>(7), tap<<<1, 1>>>(3);
        cudaMemcpy(host, next, 256, cudaMemcpyDeviceToHost);
        shift<<<2, 32>>>(p, 32), neighbour<<<1, 64>>>(p, true), halves<<<1, 32>>>(p, 20, true);
        sum<<<1, 32>>>(p, true), maximum<<<2, 64>>>(p);
    }
    if (is("past")) store<<<1, 1>>>(p, 64);
    if (is("before")) store<<<1, 1>>>(next, -1);
    if (is("variable")) index<<<1, 1>>>(8);
    if (is("constant")) tap<<<1, 1>>>(4);
    if (is("shared")) exchange<BLOCK><<<1, 32, 132>>>(p, 32);
    if (is("freed")) cudaFree(p), store<<<1, 1>>>(p, 0), p = nullptr;
    if (is("host")) store<<<1, 1>>>(host, 0);
    if (is("unwritten")) store<<<1, 1>>>(p, 0), load<<<1, 1>>>(p, 1);
    if (is("unwritten-copy")) cudaMemcpy(next, p, 256, cudaMemcpyDeviceToDevice), load<<<1, 1>>>(next, 0);
    if (is("unwritten-atomic")) count<<<1, 1>>>(p);
    if (is("unwritten-shared")) exchange<BLOCK><<<1, 32, 256>>>(p, 32);
    if (is("unwritten-result")) cudaMemcpy(host, p, 256, cudaMemcpyDeviceToHost);  // result
    if (is("race-in-warp")) exchange<NONE><<<1, 32, 256>>>(p, 1);
    if (is("race-of-warps")) exchange<WARP><<<1, 64, 256>>>(p, 32);
    if (is("race-with-read")) reuse<<<1, 64>>>(p);
    if (is("race-of-blocks")) shift<<<2, 32>>>(p, 0);
    if (is("race-in-global")) cudaMemset(p, 0, 256), neighbour<<<1, 64>>>(p, false);
    if (is("barrier")) halves<<<1, 32>>>(p, 20, false);
    if (is("shuffle")) cudaMemset(p, 0, 256), sum<<<1, 32>>>(p, false);
    if (!is("leak")) cudaFree(p);
    cudaFree(next);
}
