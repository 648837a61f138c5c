// The squared distance from each point of `a` to each point of `b`. A point has `depth` coordinates.
extern "C" __global__ void distances(const int* a, const int* b, int* out, int points, int depth) {
    __shared__ int of_a[16][17], of_b[16][17];
    int x = threadIdx.x, y = threadIdx.y, sum = 0;
    for (int first = 0; first < depth; first += 16) {
        of_a[y][x] = a[(blockIdx.y * 16 + y) * depth + first + x];
        of_b[y][x] = b[(blockIdx.x * 16 + y) * depth + first + x];
        __syncthreads();
        for (int k = 0; k < 16; k++) {
            int gap = of_a[y][k] - of_b[x][k];
            sum += gap * gap;
        }
        __syncthreads();
    }
    out[(blockIdx.y * 16 + y) * points + blockIdx.x * 16 + x] = sum;
}
