// Asks for the debugger in one thread of its second launch.
#include <cstdio>

struct Pair {
    int round;
    float scale;
};

__global__ void fill(float* out, Pair pair) {
    float value = pair.scale * threadIdx.x;
    if (pair.round == 2 && blockIdx.x == 1 && threadIdx.x == 5) __brkpt();
    out[blockIdx.x * 32 + threadIdx.x] = value;
}

int main() {
    float *out, last;
    cudaMalloc(&out, 256);
    for (int round = 1; round <= 2; round++) fill<<<2, 32>>>(out, {round, 0.5f * round});
    cudaMemcpy(&last, out + 63, 4, cudaMemcpyDeviceToHost);
    printf("last is %g\n", last);
}
