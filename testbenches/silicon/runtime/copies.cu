// Pitched and three-dimensional memory, symbols, and memory that the host shares.
#include <cstdlib>
#include <vector>
#include "check.cuh"

__device__ int table[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__managed__ int counter = 5;
__global__ void twice(int* p) { p[threadIdx.x] *= 2, atomicAdd(&counter, 1); }

void describe(const void* p) {
    cudaPointerAttributes it;
    cudaPointerGetAttributes(&it, p);
    printf("type %d, device %d, same on the device %d\n", it.type, it.device, it.devicePointer == p);
}

int main() {
    std::vector<int> in(7 * 5 * 3), out(in.size());
    for (size_t i = 0; i < in.size(); i++) in[i] = i * i;
    int *plane, *flat, *pinned, *managed, *alias;
    size_t pitch;
    cudaMallocPitch(&plane, &pitch, 28, 15), cudaMalloc(&flat, 420);
    SHOW(cudaMemcpy2D(plane, pitch, in.data(), 28, 28, 15, cudaMemcpyHostToDevice));
    SHOW(cudaMemset2D(plane + 2, pitch, 0x11, 6, 4));
    SHOW(cudaMemcpy2DAsync(flat, 28, plane, pitch, 28, 15, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(out.data(), flat, 420, cudaMemcpyDefault));
    printf("pitch %zu, %08x\n", pitch, digest(out.data(), out.size()));

    cudaPitchedPtr volume;
    cudaMemcpy3DParms up = {}, down = {};
    SHOW(cudaMalloc3D(&volume, make_cudaExtent(28, 5, 3)));
    up.srcPtr = make_cudaPitchedPtr(in.data(), 28, 7, 5), up.dstPtr = volume;
    up.extent = make_cudaExtent(28, 5, 3), up.kind = cudaMemcpyHostToDevice;
    down.srcPtr = volume, down.dstPtr = make_cudaPitchedPtr(out.data(), 28, 7, 5);
    down.srcPos = make_cudaPos(4, 1, 1), down.dstPos = make_cudaPos(8, 2, 0);
    down.extent = make_cudaExtent(16, 3, 2), down.kind = cudaMemcpyDeviceToHost;
    SHOW(cudaMemcpy3D(&up));
    SHOW(cudaMemset3D(volume, 0x22, make_cudaExtent(9, 2, 2)));
    SHOW(cudaMemcpy3D(&down));
    printf("%zu by %zu, %08x\n", volume.xsize, volume.ysize, digest(out.data(), out.size()));

    cudaMemcpyToSymbol(table, in.data() + 9, 8, 12);
    cudaGetSymbolAddress((void**)&alias, table);
    twice<<<1, 6>>>(alias);
    cudaMemcpyFromSymbol(out.data(), table, 24, 8);
    printf("table %d %d %d %d, counter %d\n", out[0], out[1], out[3], out[4], counter);

    int* own = (int*)aligned_alloc(4096, 4096);
    cudaHostAlloc(&pinned, 64, cudaHostAllocMapped), cudaMallocManaged(&managed, 64);
    SHOW(cudaHostRegister(own, 4096, cudaHostRegisterMapped));
    SHOW(cudaHostRegister(own, 4096, cudaHostRegisterMapped));
    for (int* p : {pinned, own}) {
        cudaHostGetDevicePointer(&alias, p, 0);
        p[2] = 21, p[5] = 4;
        twice<<<1, 3>>>(alias);
        cudaDeviceSynchronize();
        printf("mapped %d %d\n", p[2], p[5]);
    }
    SHOW(cudaHostUnregister(own));
    for (const int* p : {flat + 3, pinned, managed, own}) describe(p);

    // More than Heddle's memory in all, so what is freed must be used again.
    for (int turn = 0; turn < 6; turn++) {
        int *large, *small;
        if (cudaMalloc(&large, 200 << 20) || cudaMalloc(&small, 4) || cudaFree(large)) puts("no room");
    }
    SHOW(cudaDeviceReset());
    cudaMemcpyFromSymbol(out.data(), table, 4);
    printf("after a reset, table %d\n", out[0]);
}
