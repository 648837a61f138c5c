// C = A x B for square matrices whose side is a multiple of TILE.

constexpr int TILE = 32, ROWS = 4;

// Each thread reads its row and its column from global memory. A block is 16 x 16 threads.
extern "C" __global__ void naive(const float* a, const float* b, float* c, int n) {
    int row = blockIdx.y * 16 + threadIdx.y;
    int column = blockIdx.x * 16 + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

// A block copies a tile of each matrix to shared memory, and uses every element TILE times. A thread
// computes ROWS results, one above the other, so each value that it reads from `b_tile` serves ROWS times.
extern "C" __global__ void tiled(const float* a, const float* b, float* c, int n) {
    // The alignment lets the compiler read four neighbours of `a_tile` with one instruction.
    __shared__ __align__(16) float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y * ROWS;
    int row = blockIdx.y * TILE + y;
    int column = blockIdx.x * TILE + x;
    float sum[ROWS] = {};
    for (int start = 0; start < n; start += TILE) {
        for (int i = 0; i < ROWS; i++) {
            a_tile[y + i][x] = a[(row + i) * n + start + x];
            b_tile[y + i][x] = b[(start + y + i) * n + column];
        }
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            for (int i = 0; i < ROWS; i++) sum[i] += a_tile[y + i][k] * b_tile[k][x];
        __syncthreads();
    }
    for (int i = 0; i < ROWS; i++) c[(row + i) * n + column] = sum[i];
}
