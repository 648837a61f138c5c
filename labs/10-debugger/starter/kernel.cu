// Counts the values of each bin, and then gives each bin's start: the sum of the counts before it.
__device__ __noinline__ int bin_of(unsigned value, int bins) {
    return value / (1000 / bins);
}

extern "C" __global__ void starts(const unsigned* values, unsigned* out, int n) {
    __shared__ unsigned counts[64];
    int t = threadIdx.x;
    counts[t] = 0;
    __syncthreads();

    for (int i = t; i < n; i += blockDim.x) {
        int bin = bin_of(values[i], 64);
        atomicAdd(&counts[bin], 1);
    }
    __syncthreads();

    unsigned own = counts[t];
    for (int distance = 1; distance < 64; distance *= 2) {
        unsigned earlier = t >= distance ? counts[t - distance] : 0;
        __syncthreads();
        counts[t] += earlier;
    }
    out[t] = counts[t] - own;
}
