// Adds rows[y] to each pixel of row y.
extern "C" __global__ void brighten(const unsigned* image, const unsigned* rows, unsigned* out, int width, int height) {
    int x = threadIdx.x;
    int y = threadIdx.y;
    out[y * width + x] = image[y * width + x] + rows[y];
}
