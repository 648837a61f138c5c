// Adds up 32 columns of a matrix. Its one warp waits for each row before it asks for the next.
extern "C" __global__ void columns(const unsigned* matrix, unsigned* sums, int width, int height) {
    unsigned sum = 0;
#pragma unroll 1
    for (int row = 0; row < height; row++) sum += matrix[row * width + threadIdx.x];
    sums[threadIdx.x] = sum;
}
