// A product of 256 x 256 matrices, once with FP32 multiply-adds and once on the tensor unit.
//
//     heddle exec examples/programs/tensor_product.cu --config tensor --counters
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <mma.h>
using namespace nvcuda;

constexpr int N = 256, THREADS = 256;

// Copies ROWS x COLUMNS of a matrix to shared memory, 16 bytes at a time.
template <int COLUMNS, class T, int ROWS, int PITCH>
__device__ void stage(T (&to)[ROWS][PITCH], const T* from) {
    constexpr int EACH = 16 / sizeof(T), ACROSS = COLUMNS / EACH;
#pragma unroll
    for (int turn = 0; turn < ROWS * ACROSS / THREADS; turn++) {
        int row = threadIdx.x / ACROSS + turn * (THREADS / ACROSS), column = threadIdx.x % ACROSS * EACH;
        *(uint4*)&to[row][column] = *(const uint4*)&from[row * N + column];
    }
}

// A block computes a square of 64 x 64, and each thread 4 x 4 of it. It takes A transposed, which suits it best.
__global__ void with_fmas(const float* a, const float* b, float* c) {
    constexpr int STEP = 16;
    __shared__ __align__(16) float left[STEP][64], right[STEP][64];
    int row = threadIdx.x / 16 * 4, column = threadIdx.x % 16 * 4;
    float sums[4][4] = {};
#pragma unroll 1
    for (int first = 0; first < N; first += STEP) {
        stage<64>(left, a + first * N + blockIdx.y * 64);
        stage<64>(right, b + first * N + blockIdx.x * 64);
        __syncthreads();
        for (int k = 0; k < STEP; k++) {
            float4 down = *(float4*)&left[k][row], across = *(float4*)&right[k][column];
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += (&down.x)[i] * (&across.x)[j];
        }
        __syncthreads();
    }
    c += (blockIdx.y * 64 + row) * N + blockIdx.x * 64 + column;
    for (int i = 0; i < 4; i++) *(float4*)&c[i * N] = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
}

// A block computes a square of 128 x 128, and each warp 2 x 4 fragments of it. It takes B transposed, so that a thread's
// two factors share a word. The padding keeps a fragment's words in different banks.
__global__ void __launch_bounds__(THREADS, 2) with_wmma(const half* a, const half* b, float* c) {
    constexpr int STEP = 64, PITCH = STEP + 8;
    __shared__ __align__(32) half left[128][PITCH], right[128][PITCH];
    int row = threadIdx.x / 64 * 32, column = threadIdx.x / 32 % 2 * 64;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2][4];
    for (auto& some : sums)
        for (auto& sum : some) wmma::fill_fragment(sum, 0);
    for (int first = 0; first < N; first += STEP) {
        stage<STEP>(left, a + blockIdx.y * 128 * N + first);
        stage<STEP>(right, b + blockIdx.x * 128 * N + first);
        __syncthreads();
        for (int k = 0; k < STEP; k += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> down[2];
            wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> across;
            for (int i = 0; i < 2; i++) wmma::load_matrix_sync(down[i], &left[row + 16 * i][k], PITCH);
            for (int j = 0; j < 4; j++) {
                wmma::load_matrix_sync(across, &right[column + 16 * j][k], PITCH);
                for (int i = 0; i < 2; i++) wmma::mma_sync(sums[i][j], down[i], across, sums[i][j]);
            }
        }
        __syncthreads();
    }
    c += (blockIdx.y * 128 + row) * N + blockIdx.x * 128 + column;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++) wmma::store_matrix_sync(c + 16 * (i * N + j), sums[i][j], N, wmma::mem_row_major);
}

double matrices[2][N][N];

// Runs a kernel on the matrices, rounded to its type and with one `transposed`. Says whether every sum is within `tolerance`.
template <class T>
bool check(const char* name, void (*kernel)(const T*, const T*, float*), int tile, int transposed, double tolerance) {
    T* factors;
    float* c;
    cudaMallocManaged(&factors, 2 * N * N * sizeof(T));
    cudaMallocManaged(&c, N * N * sizeof(float));
    for (int n = 0; n < 2 * N * N; n++) {
        int matrix = n / N / N, row = n / N % N, column = n % N;
        factors[n] = float(matrix == transposed ? matrices[matrix][column][row] : matrices[matrix][row][column]);
    }
    kernel<<<dim3(N / tile, N / tile), THREADS>>>(factors, factors + N * N, c);
    if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) return false;

    double worst = 0;
    for (int n = 0; n < N * N; n++) {
        double exact = 0;
        for (int k = 0; k < N; k++) exact += matrices[0][n / N][k] * matrices[1][k][n % N];
        if (!(fabs(c[n] - exact) <= worst)) worst = fabs(c[n] - exact);
    }
    printf("%s: the largest error is %.1e\n", name, worst);
    return worst <= tolerance;
}

int main() {
    for (auto& matrix : matrices)
        for (auto& row : matrix)
            for (double& number : row) number = 2.0 * rand() / RAND_MAX - 1;
    return !(check("FP32", with_fmas, 64, 0, 1e-4) && check("FP16", with_wmma, 128, 1, 2e-2));
}
