// Turns a square image a quarter turn clockwise. A block of 32 x 8 threads moves a tile of 32 x 32.
extern "C" __global__ void rotate(const unsigned* image, unsigned* out, int side) {
    __shared__ unsigned tile[32][33];
    int left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int row = threadIdx.y; row < 32; row += 8)
        tile[row][threadIdx.x] = image[(side - 1 - left - row) * side + top + threadIdx.x];
    __syncthreads();
    for (int row = threadIdx.y; row < 32; row += 8)
        out[(top + row) * side + left + threadIdx.x] = tile[threadIdx.x][row];
}
