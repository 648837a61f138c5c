// Gives the running sums of n numbers, last first. It has a bug, which docs/debugger.md finds.
__device__ __noinline__ int mirror(int index, int count) {
    return count - 1 - index;
}

extern "C" __global__ void reverse(const int* in, int* out, int n) {
    __shared__ int tile[65];
    int i = threadIdx.x, sum = 0;
    for (int k = 0; k <= i; k++) sum += in[k];
    tile[i] = sum;

    int j = mirror(i, n);
    int value = tile[j];
    out[i] = value;
}
