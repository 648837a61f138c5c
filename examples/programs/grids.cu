// Eleven kernels with large grids, for trying `heddle exec --sample`. In all but the last, every block
// does the same work. The program prints a checksum of each result.
#include <cstdio>
#include <vector>

constexpr int SIDE = 512, COUNT = SIDE * SIDE, TILE = 16;

__device__ int place() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int row() { return blockIdx.y * blockDim.y + threadIdx.y; }

__global__ void copy(const float *in, float *out) { out[place()] = in[place()]; }

__global__ void saxpy(const float *in, float *out) { out[place()] += 3 * in[place()]; }

__global__ void gather(const float *in, float *out) { out[place()] = in[place() * 3 % COUNT]; }

__global__ void polynomial(const float *in, float *out) {
    float x = in[place()] / 64, sum = 0;
    for (int power = 0; power < 24; power++) sum = sum * x + power;
    out[place()] = sum;
}

__global__ void roots(const float *in, float *out) {
    out[place()] = sqrtf(in[place()]) + 1 / (1 + in[place()]);
}

__global__ void reduce(const float *in, float *out) {
    __shared__ float sums[256];
    sums[threadIdx.x] = in[place()];
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

__global__ void histogram(const float *in, float *out) {
    __shared__ int bins[64];
    if (threadIdx.x < 64) bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[int(in[place()])], 1);
    __syncthreads();
    if (threadIdx.x < 64) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

__global__ void transpose(const float *in, float *out) {
    __shared__ float tile[TILE][TILE + 1];
    tile[threadIdx.y][threadIdx.x] = in[row() * SIDE + place()];
    __syncthreads();
    int x = blockIdx.y * TILE + threadIdx.x, y = blockIdx.x * TILE + threadIdx.y;
    out[y * SIDE + x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void stencil(const float *in, float *out) {
    auto at = [&](int y, int x) { return in[(y & (SIDE - 1)) * SIDE + (x & (SIDE - 1))]; };
    int x = place(), y = row();
    out[y * SIDE + x] = at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1) - 4 * at(y, x);
}

// A 512 x 16 matrix times a 16 x 512 one.
__global__ void matmul(const float *in, float *out) {
    __shared__ float a[TILE][TILE], b[TILE][TILE];
    a[threadIdx.y][threadIdx.x] = in[row() * TILE + threadIdx.x];
    b[threadIdx.y][threadIdx.x] = in[threadIdx.y * SIDE + place()];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < TILE; k++) sum += a[threadIdx.y][k] * b[k][threadIdx.x];
    out[row() * SIDE + place()] = sum;
}

// The later a block, the more it adds up.
__global__ void triangle(const float *in, float *out) {
    float sum = 0;
    for (int k = 0; k < blockIdx.x / 256; k++) sum += in[(place() * 9 + k) % COUNT];
    out[place()] = sum;
}

int main() {
    std::vector<float> host(COUNT);
    for (int i = 0; i < COUNT; i++) host[i] = i * 37 % 64;
    float *in, *out;
    cudaMalloc(&in, COUNT * sizeof(float));
    cudaMalloc(&out, COUNT * sizeof(float));
    cudaMemcpy(in, host.data(), COUNT * sizeof(float), cudaMemcpyHostToDevice);

    auto run = [&](auto kernel, dim3 grid, dim3 block) {
        cudaMemset(out, 0, COUNT * sizeof(float));
        kernel<<<grid, block>>>(in, out);
        cudaMemcpy(host.data(), out, COUNT * sizeof(float), cudaMemcpyDeviceToHost);
        double sum = 0;
        for (int i = 0; i < COUNT; i++) sum += host[i] * (i % 7);
        printf("%.9g\n", sum);
    };
    for (auto kernel : {copy, saxpy, gather, polynomial, roots, reduce, histogram})
        run(kernel, COUNT / 256, 256);
    for (auto kernel : {transpose, stencil, matmul})
        run(kernel, dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE));
    run(triangle, COUNT / 256, 256);
    return cudaGetLastError();
}
