#include <mma.h>
using namespace nvcuda;

constexpr int N = 128;

// c = a x b, where `a` lies row by row and `b` column by column. A block computes a square of 64 x 64.
extern "C" __global__ void product(const half* a, const half* b, float* c) {
    constexpr int STEP = 64, PITCH = STEP + 8;
    __shared__ __align__(32) half rows[64][PITCH], columns[64][PITCH];
    int row = threadIdx.x / 16, column = threadIdx.x % 16;
    float sums[4][4] = {};
    for (int first = 0; first < N; first += STEP) {
        for (int line = threadIdx.x / 8, k = threadIdx.x % 8 * 8; line < 64; line += 32) {
            *(uint4*)&rows[line][k] = *(const uint4*)&a[(blockIdx.y * 64 + line) * N + first + k];
            *(uint4*)&columns[line][k] = *(const uint4*)&b[(blockIdx.x * 64 + line) * N + first + k];
        }
        __syncthreads();
#pragma unroll 4
        for (int k = 0; k < STEP; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += float(rows[row + 16 * i][k]) * float(columns[column + 16 * j][k]);
        __syncthreads();
    }
    c += (blockIdx.y * 64 + row) * N + blockIdx.x * 64 + column;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[16 * (i * N + j)] = sums[i][j];
}
