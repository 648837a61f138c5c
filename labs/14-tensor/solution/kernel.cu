#include <mma.h>
using namespace nvcuda;

constexpr int N = 128;

// c = a x b, where `a` lies row by row and `b` column by column. A block computes a square of 64 x 64.
extern "C" __global__ void product(const half* a, const half* b, float* c) {
    constexpr int STEP = 64, PITCH = STEP + 8;
    __shared__ __align__(32) half rows[64][PITCH], columns[64][PITCH];
    int row = threadIdx.x / 64 * 16, column = threadIdx.x / 32 % 2 * 32;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2];
    for (auto& sum : sums) wmma::fill_fragment(sum, 0);
    for (int first = 0; first < N; first += STEP) {
        for (int line = threadIdx.x / 8, k = threadIdx.x % 8 * 8; line < 64; line += 32) {
            *(uint4*)&rows[line][k] = *(const uint4*)&a[(blockIdx.y * 64 + line) * N + first + k];
            *(uint4*)&columns[line][k] = *(const uint4*)&b[(blockIdx.x * 64 + line) * N + first + k];
        }
        __syncthreads();
        for (int k = 0; k < STEP; k += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
            wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
            wmma::load_matrix_sync(left, &rows[row][k], PITCH);
            for (int j = 0; j < 2; j++) {
                wmma::load_matrix_sync(right, &columns[column + 16 * j][k], PITCH);
                wmma::mma_sync(sums[j], left, right, sums[j]);
            }
        }
        __syncthreads();
    }
    c += (blockIdx.y * 64 + row) * N + blockIdx.x * 64 + column;
    for (int j = 0; j < 2; j++) wmma::store_matrix_sync(c + 16 * j, sums[j], N, wmma::mem_row_major);
}
