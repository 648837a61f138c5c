// nvcc: -lcuda
// The driver's contexts, linker, libraries, memory, arrays and graphs.
#include <cstdio>
#include <cstring>
#include <cuda.h>

void show(const char* call, CUresult result) {
    const char* name;
    cuGetErrorName(result, &name), printf("%s: %s\n", call, name);
}
#define SHOW(...) show(#__VA_ARGS__, __VA_ARGS__)
#define PTX(text) ".version 7.0\n.target sm_75\n.address_size 64\n" text "\n"

// Each file has a `step` of its own, and both have `twice`.
const char* caller = PTX(R"(.extern .func (.reg .b32 r) f(.reg .b32 x);
.global .u32 step = 100;
.weak .func (.reg .b32 r) twice(.reg .b32 x) { shl.b32 r, x, 1; ret; }
.visible .entry k(.param .u32 x, .param .u64 out) {
    .reg .b32 a, b; .reg .b64 p;
    ld.param.u32 a, [x]; ld.param.u64 p, [out]; ld.global.u32 b, [step];
    call (a), f, (a); call (a), twice, (a); add.u32 a, a, b; st.u32 [p], a; ret;
})");
const char* callee = PTX(R"(.global .u32 step = 3;
.visible .global .attribute(.managed) .u32 calls;
.weak .func (.reg .b32 r) twice(.reg .b32 x) { shl.b32 r, x, 1; ret; }
.visible .func (.reg .b32 r) f(.reg .b32 x) {
    .reg .b32 a; red.global.add.u32 [calls], 1; ld.global.u32 a, [step]; add.u32 a, a, x; call (r), twice, (a); ret;
})");

__global__ void fetch(CUtexObject texture) { printf("%g\n", tex2D<float>(texture, 1.0f, 0.5f)); }

int main() {
    CUcontext own, other, current;
    CUdeviceptr memory, start, calls;
    size_t bytes, pitch;
    unsigned flags, words[4];
    int active;
    SHOW(cuInit(1)), SHOW(cuInit(0)), SHOW(cuCtxSynchronize()), SHOW(cuCtxPopCurrent(&current)), SHOW(cuDevicePrimaryCtxRelease(0));
    SHOW(cuCtxCreate(&own, nullptr, 0, 0)), SHOW(cuCtxCreate(&other, nullptr, 0, 0)), SHOW(cuMemAlloc(&memory, 0)), SHOW(cuMemAlloc(&memory, 64));
    SHOW(cuCtxDestroy(other)), cuCtxGetCurrent(&current), cuDevicePrimaryCtxGetState(0, &flags, &active), printf("%d %d\n", current == own, active);
    SHOW(cuMemGetAddressRange(&start, &bytes, memory)), cuMemAlloc(&memory, 64);
    SHOW(cuMemGetAddressRange(&start, &bytes, memory + 9)), printf("%d %zu\n", start == memory, bytes);
    SHOW(cuPointerGetAttribute(&flags, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, memory)), printf("%u\n", flags);
    SHOW(cuPointerGetAttribute(&flags, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)words));
    SHOW(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_HOST_POINTER, memory));
    cuMemsetD8(memory, 1, 16), SHOW(cuMemsetD2D16(memory, 8, 0xabcd, 1, 2)), SHOW(cuMemsetD32(memory + 2, 0, 1));
    SHOW(cuMemcpyDtoH(words, memory + 60, 8)), cuMemcpyDtoH(words, memory, 16), printf("%x %x %x\n", words[0], words[1], words[2]);

    CUlinkState link;
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUmodule module;
    void* image;
    char log[256] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[] = {log, (void*)sizeof log};
    SHOW(cuModuleLoadDataEx(&module, PTX(".entry k("), 2, options, values)), printf("%d\n", log[0] != 0);
    SHOW(cuModuleLoad(&module, "no such file")), SHOW(cuLinkCreate(0, nullptr, nullptr, &link));
    for (const char* ptx : {caller, callee}) SHOW(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void*)ptx, strlen(ptx) + 1, "", 0, nullptr, nullptr));
    SHOW(cuLinkComplete(link, &image, &bytes)), SHOW(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
    SHOW(cuLibraryGetKernel(&kernel, library, "k")), SHOW(cuKernelGetFunction(&function, kernel)), SHOW(cuLinkDestroy(link));
    SHOW(cuFuncGetParamInfo(function, 1, &bytes, &pitch)), printf("%zu %zu\n", bytes, pitch), SHOW(cuFuncGetParamInfo(function, 2, &bytes, &pitch));

    struct { unsigned x; CUdeviceptr out; } packed = {4, memory};
    bytes = sizeof packed;
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra)), SHOW(cuLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
    CUstream stream;
    CUgraph graph;
    CUgraphExec ready;
    void* arguments[] = {&packed.x, &packed.out};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1};
    cuCtxSynchronize(), cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), cuStreamBeginCapture(config.hStream = stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    packed = {5, memory + 4}, SHOW(cuLaunchKernelEx(&config, (CUfunction)kernel, arguments, nullptr));
    cuStreamEndCapture(stream, &graph), cuGraphInstantiate(&ready, graph, 0), cuGraphLaunch(ready, stream), cuGraphLaunch(ready, stream);
    SHOW(cuStreamSynchronize(stream)), SHOW(cuLibraryGetManaged(&calls, &bytes, library, "calls")), cuMemcpyDtoH(words, memory, 8);
    printf("%u %u, %u calls\n", words[0], words[1], *(unsigned*)calls), SHOW(cuLibraryUnload(library));

    CUDA_ARRAY_DESCRIPTOR shape = {2, 2, CU_AD_FORMAT_UNSIGNED_INT16, 1};
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
    CUDA_TEXTURE_DESC how = {{}, CU_TR_FILTER_MODE_LINEAR};
    CUDA_MEMCPY2D copy = {};
    CUtexObject texture;
    unsigned short texels[] = {0, 65535, 9, 9};
    SHOW(cuArrayCreate(&resource.res.array.hArray, &shape));
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = texels, copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = resource.res.array.hArray;
    copy.srcPitch = copy.WidthInBytes = 4, copy.Height = 2;
    SHOW(cuMemcpy2D(&copy)), SHOW(cuTexObjectCreate(&texture, &resource, &how, nullptr));
    fetch<<<1, 1>>>(texture), cuCtxSynchronize(), cuCtxGetCurrent(&current), printf("%d\n", current == own);

    void* found;
    CUdriverProcAddressQueryResult status;
    SHOW(cuGetProcAddress("cuMemAlloc", &found, 12000, 0, &status)), printf("%d %d\n", found == (void*)cuMemAlloc, status);
    SHOW(cuGetProcAddress("cuLibraryUnload", &found, 11040, 0, &status)), printf("%d %d\n", !found, status);
    SHOW(cuGetProcAddress("cuNothing", &found, 12000, 0, &status)), printf("%d %d\n", !found, status);
    SHOW(cuCtxDestroy(own)), SHOW(cuMemAlloc(&memory, 4));
}
