// The squared distance from each point of `a` to each point of `b`. A point has `depth` coordinates.
extern "C" __global__ void distances(const int* a, const int* b, int* out, int points, int depth) {
    int i = blockIdx.y * 16 + threadIdx.y, j = blockIdx.x * 16 + threadIdx.x, sum = 0;
    for (int k = 0; k < depth; k++) {
        int gap = a[i * depth + k] - b[j * depth + k];
        sum += gap * gap;
    }
    out[i * points + j] = sum;
}
