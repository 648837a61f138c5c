// nvcc: -arch=compute_80 -Xcompiler -O2
// `wmma` in each shape, type and layout: what each thread holds of A, B and C, and the product.
#include "tiles.cuh"
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;

// Each matrix lies in a corner of a square of this side.
const int SIDE = 48, AREA = SIDE * SIDE, WARPS = 4;
struct Out {
    unsigned a[32][8], b[32][8], c[32][8], d[AREA];
};

template <int M, int N, int K, class Use, class Factor, class Added, class Sum, class Left, class Right>
__global__ void product(const unsigned (*in)[3][AREA], Out* outs, layout_t layout, bool saturates) {
    __shared__ __align__(32) Factor staged[AREA];
    auto& [a, b, c] = in[blockIdx.x];
    Out& out = outs[blockIdx.x];
    for (int n = threadIdx.x; n < sizeof staged / 16; n += 32) ((uint4*)staged)[n] = ((const uint4*)b)[n];
    __syncwarp();
    fragment<matrix_a, M, N, K, Use, Left> left;
    fragment<matrix_b, M, N, K, Use, Right> right;
    fragment<accumulator, M, N, K, Added> added;
    fragment<accumulator, M, N, K, Sum> sum;
    load_matrix_sync(left, (const Factor*)a, SIDE);
    load_matrix_sync(right, staged, SIDE);
    load_matrix_sync(added, (const Added*)c, SIDE, layout);
    memcpy(out.a[threadIdx.x], left.x, sizeof left.x);
    memcpy(out.b[threadIdx.x], right.x, sizeof right.x);
    memcpy(out.c[threadIdx.x], added.x, sizeof added.x);
    if constexpr (sizeof(Factor) == 1) mma_sync(sum, left, right, added, saturates);
    else mma_sync(sum, left, right, added);
    store_matrix_sync((Sum*)out.d, sum, SIDE, layout);
}

void fill(void* start, Format format, Style style) {
    for (int n = 0; n < AREA; n++) {
        unsigned bits = number(format, style, 0);
        memcpy((char*)start + n * format.bits / 8, &bits, format.bits / 8);
    }
}

template <int M, int N, int K, class Use, class Factor, class Added, class Sum, class Left, class Right>
void run(const char* name, Format factor, Format added, layout_t layout) {
    static unsigned in[WARPS][3][AREA], (*device_in)[3][AREA];
    static Out out[WARPS], *device_out;
    Style styles[WARPS] = {NEAR, SPREAD, SPECIAL, SPARSE};
    for (int warp = 0; warp < WARPS; warp++)
        for (int matrix = 0; matrix < 3; matrix++) fill(in[warp][matrix], matrix < 2 ? factor : added, styles[warp]);
    cudaMalloc(&device_in, sizeof in), cudaMalloc(&device_out, sizeof out), cudaMemset(device_out, 0, sizeof out);
    cudaMemcpy(device_in, in, sizeof in, cudaMemcpyHostToDevice);
    product<M, N, K, Use, Factor, Added, Sum, Left, Right><<<WARPS, 32>>>(device_in, device_out, layout, layout == mem_col_major);
    cudaMemcpy(out, device_out, sizeof out, cudaMemcpyDeviceToHost);
    printf("%s m%dn%dk%d %s: a %08x b %08x c %08x all %08x\n", name, M, N, K, layout == mem_row_major ? "row" : "col",
           hash(out->a, sizeof out->a), hash(out->b, sizeof out->b), hash(out->c, sizeof out->c), hash(out, sizeof out));
    cudaFree(device_in), cudaFree(device_out);
}

template <int M, int N, int K, class Use, class Factor, class Added, class Sum>
void in_both_layouts(const char* name, Format factor, Format added) {
    run<M, N, K, Use, Factor, Added, Sum, row_major, col_major>(name, factor, added, mem_row_major);
    run<M, N, K, Use, Factor, Added, Sum, col_major, row_major>(name, factor, added, mem_col_major);
}

template <class Factor, class Added, class Sum>
void in_three_shapes(const char* name, Format factor, Format added) {
    in_both_layouts<16, 16, 16, Factor, Factor, Added, Sum>(name, factor, added);
    in_both_layouts<32, 8, 16, Factor, Factor, Added, Sum>(name, factor, added);
    in_both_layouts<8, 32, 16, Factor, Factor, Added, Sum>(name, factor, added);
}

int main() {
    in_three_shapes<half, float, float>("f16", F16, F32);
    in_three_shapes<half, half, half>("packed", F16, F16);
    in_three_shapes<half, half, float>("widened", F16, F16);
    in_three_shapes<half, float, half>("narrowed", F16, F32);
    in_three_shapes<nv_bfloat16, float, float>("bf16", BF16, F32);
    in_three_shapes<signed char, int, int>("s8", BYTE, WORD);
    in_three_shapes<unsigned char, int, int>("u8", BYTE, WORD);
    in_both_layouts<16, 16, 8, precision::tf32, float, float, float>("tf32", TF32, F32);
}
