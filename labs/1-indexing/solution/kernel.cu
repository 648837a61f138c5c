// Adds rows[y] to each pixel of row y.
extern "C" __global__ void brighten(const unsigned* image, const unsigned* rows, unsigned* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) out[y * width + x] = image[y * width + x] + rows[y];
}
