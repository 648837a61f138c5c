// Asks for something that a card does and Heddle does not, and then exits with 0.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>

__global__ void store(int* p) { *p = 1; }
__global__ void chatter(const char* text) { printf("%.0s", text); }

int main(int, char** argv) {
    auto is = [&](const char* name) { return !strcmp(argv[1], name); };
    int *p, *own = (int*)aligned_alloc(4096, 4096);
    cudaMalloc(&p, 4);

    cudaLaunchAttribute attribute = {};
    cudaLaunchConfig_t config = {2, 1, 0, 0, &attribute, 1};
    if (is("cluster")) attribute.id = cudaLaunchAttributeClusterDimension, attribute.val.clusterDim = {2, 1, 1};
    if (attribute.id) cudaLaunchKernelEx(&config, store, p);

    cudaIpcMemHandle_t handle;
    if (is("other-process")) cudaIpcGetMemHandle(&handle, p);
    if (is("required-cluster")) cudaFuncSetAttribute(store, cudaFuncAttributeRequiredClusterWidth, 2);
    if (is("more-shared")) cudaFuncSetAttribute(store, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10);
    if (is("block")) store<<<1, 1024>>>(p);
    if (is("read-only")) cudaHostRegister(own, 4096, cudaHostRegisterReadOnly);
    if (is("own-address")) cudaHostRegister(own, 4096, 0), store<<<1, 1>>>(own), cudaDeviceSynchronize();
    if (is("large")) p = 0, cudaMalloc(&p, 2ull << 30), store<<<1, 1>>>(p), cudaDeviceSynchronize();
    if (is("chatter")) cudaMalloc(&p, 4096), cudaMemset(p, 0, 4096), cudaMemset(p, 'x', 4095), chatter<<<9, 256>>>((char*)p), cudaDeviceSynchronize();
    if (is("table")) return ((int (*)(void*, void*))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetExportTable"))(&p, own) == 0;

    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceViewDesc view = {cudaResViewFormatUnsignedBlockCompressed1, 8, 8};
    cudaTextureDesc description = {};
    cudaTextureObject_t texture;
    if (is("wide")) cudaMallocArray(&resource.res.array.array, &format, 1 << 16, 1);
    if (is("compressed")) {
        cudaMallocArray(&resource.res.array.array, &format, 8, 8);
        cudaCreateTextureObject(&texture, &resource, &description, &view);
    }
    puts(cudaGetErrorName(cudaGetLastError()));
}
