// Turns a square image a quarter turn clockwise. A block of 32 x 8 threads moves a tile of 32 x 32.
extern "C" __global__ void rotate(const unsigned* image, unsigned* out, int side) {
    int x = blockIdx.x * 32 + threadIdx.x;
    for (int row = threadIdx.y; row < 32; row += 8) {
        int y = blockIdx.y * 32 + row;
        out[y * side + x] = image[(side - 1 - x) * side + y];
    }
}
