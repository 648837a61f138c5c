// Flags, attributes and fields that are easily ignored: each has its effect, or its error.
#include <cstdlib>
#include "check.cuh"
#define LAUNCH(...) (__VA_ARGS__, cudaGetLastError())

__device__ int table[4];
__managed__ int counted;
__global__ void empty() {}
__global__ void take(int** p) { *p = (int*)malloc(4), **p = 7; }
__global__ void give(int** p) { counted = **p; }

cudaError_t launch_with(cudaLaunchAttributeID id, cudaLaunchAttributeValue value) {
    cudaLaunchAttribute attribute = {id};
    attribute.val = value;
    cudaLaunchConfig_t config = {1, 1, 0, 0, &attribute, 1};
    return cudaLaunchKernelEx(&config, empty);
}

void memory() {
    char *p, *managed, *pinned, *own = (char*)aligned_alloc(4096, 4096);
    void* q;
    cudaMalloc(&p, 4096), cudaMallocManaged(&managed, 4096), cudaMallocHost(&pinned, 4096);
    SHOW(cudaMallocManaged(&q, 4, 0));
    SHOW(cudaMallocManaged(&q, 4, 3));
    SHOW(cudaMallocManaged(&q, 4, cudaMemAttachSingle));
    SHOW(cudaMallocManaged(&q, 4, cudaMemAttachHost));
    SHOW(cudaHostAlloc(&q, 4, 8));
    SHOW(cudaHostAlloc(&q, 4, 7));
    SHOW(cudaHostRegister(own, 4096, 16));
    SHOW(cudaHostGetDevicePointer(&q, pinned, 1));
    SHOW(cudaHostGetDevicePointer(&q, managed, 0));
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0}, host = {cudaMemLocationTypeHost, 0};
    cudaMemLocation absent = {cudaMemLocationTypeDevice, 9}, nowhere = {};
    SHOW(cudaMemPrefetchAsync(managed, 4096, gpu, 0));
    SHOW(cudaMemPrefetchAsync(managed, 4096, host, 0));
    SHOW(cudaMemPrefetchAsync(managed, 4096, absent, 0));
    SHOW(cudaMemPrefetchAsync(managed, 4096, nowhere, 0));
    SHOW(cudaMemPrefetchAsync(managed, 4096, gpu, 1));
    SHOW(cudaMemPrefetchAsync(managed, 0, gpu, 0));
    SHOW(cudaMemPrefetchAsync(managed, 1 << 28, gpu, 0));
    SHOW(cudaMemPrefetchAsync(&counted, 4, gpu, 0));
    SHOW(cudaMemPrefetchAsync(p, 4096, gpu, 0));
    SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetReadMostly, nowhere));
    SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetPreferredLocation, absent));
    SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetAccessedBy, gpu));
    SHOW(cudaMemAdvise(managed, 4096, (cudaMemoryAdvise)9, gpu));
    SHOW(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachGlobal));
    SHOW(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachSingle));
    SHOW(cudaStreamAttachMemAsync(0, managed, 0, 8));
    SHOW(cudaStreamAttachMemAsync(0, p, 0, cudaMemAttachGlobal));
    for (int kind = 0; kind < 5; kind++) {
        SHOW(cudaMemcpyToSymbol(table, pinned, 4, 0, (cudaMemcpyKind)kind));
        SHOW(cudaMemcpyFromSymbol(pinned, table, 4, 0, (cudaMemcpyKind)kind));
    }
    cudaMemcpy3DParms box = {};
    box.srcPtr = make_cudaPitchedPtr(p, 64, 64, 2), box.dstPtr = make_cudaPitchedPtr(p + 2048, 64, 64, 4);
    box.extent = make_cudaExtent(8, 3, 2), box.kind = cudaMemcpyDefault;
    SHOW(cudaMemcpy3D(&box));
    box.extent.height = 2, box.srcPos.x = 60;
    SHOW(cudaMemcpy3D(&box));
}

void textures() {
    char *p, host[16] = {};
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaMalloc(&p, 4096), cudaMallocArray(&array, &format, 8, 8);
    SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 16, 16, 1, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy2DFromArray(host, 16, array, 0, 0, 16, 1, cudaMemcpyHostToDevice));
    SHOW(cudaMallocArray(&array, &format, 8, 8, 1 << 12));
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    cudaTextureDesc description = {};
    cudaTextureObject_t texture;
    resource.res.pitch2D = {p, format, 4, 4, 20};
    SHOW(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    resource.res.pitch2D = {p + 32, format, 4, 4, 32};
    SHOW(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    resource.res.pitch2D = {p, format, 4, 4, 32};
    SHOW(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    resource.resType = (cudaResourceType)7;
    SHOW(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
}

void streams() {
    cudaEvent_t event, other;
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    SHOW(cudaEventCreateWithFlags(&other, cudaEventInterprocess));
    SHOW(cudaEventRecordWithFlags(event, 0, cudaEventRecordExternal));
    SHOW(cudaEventRecordWithFlags(event, 0, 2));
    SHOW(cudaStreamWaitEvent(0, event, cudaEventWaitExternal));
    SHOW(cudaStreamWaitEvent(0, event, 2));
    SHOW(cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t, void*) { puts("called"); }, nullptr, 1));
    SHOW(cudaLaunchHostFunc(0, nullptr, nullptr));
}

void launches() {
    int blocks;
    cudaFuncAttributes attributes;
    cudaLaunchAttributeValue value = {};
    SHOW(launch_with(cudaLaunchAttributeCooperative, value));
    SHOW(launch_with((cudaLaunchAttributeID)99, value));
    value.clusterDim = {1, 1, 1};
    SHOW(launch_with(cudaLaunchAttributeClusterDimension, value));
    value = {}, value.sharedMemCarveout = 50;
    SHOW(launch_with(cudaLaunchAttributePreferredSharedMemoryCarveout, value));
    value.sharedMemCarveout = 101;
    SHOW(launch_with(cudaLaunchAttributePreferredSharedMemoryCarveout, value));
    SHOW(cudaFuncSetAttribute(empty, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024));
    SHOW(cudaFuncSetAttribute(empty, cudaFuncAttributePreferredSharedMemoryCarveout, 30));
    SHOW(cudaFuncSetAttribute(empty, (cudaFuncAttribute)99, 0));
    SHOW(LAUNCH(empty<<<1, 1, 1024>>>()));
    SHOW(LAUNCH(empty<<<1, 1, 1025>>>()));
    cudaFuncGetAttributes(&attributes, empty);
    printf("%d bytes, %d%%\n", attributes.maxDynamicSharedSizeBytes, attributes.preferredShmemCarveout);
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, empty, 32, 2048));
    printf("blocks fit: %d\n", blocks > 0);
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, empty, 32, 0, 2));
}

void device() {
    int** p;
    unsigned flags;
    size_t size;
    cudaFuncCache cache;
    cudaFuncAttributes attributes;
    SHOW(cudaSetDeviceFlags(3));
    SHOW(cudaInitDevice(0, cudaDeviceScheduleYield, 2));
    SHOW(cudaInitDevice(0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
    cudaGetDeviceFlags(&flags), printf("flags %u\n", flags);
    cudaDeviceSetCacheConfig(cudaFuncCachePreferEqual), cudaDeviceGetCacheConfig(&cache), printf("cache %d\n", cache);
    SHOW(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 32));
    cudaDeviceGetLimit(&size, cudaLimitMaxL2FetchGranularity), printf("%zu\n", size);
    SHOW(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 256));
    SHOW(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4));
    SHOW(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 4096));
    SHOW(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 0));
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    cudaMalloc(&p, 8), take<<<1, 1>>>(p);
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    give<<<1, 1>>>(p), cudaDeviceSynchronize(), printf("the heap holds %d\n", counted);
    cudaDeviceReset();
    cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize), cudaFuncGetAttributes(&attributes, empty);
    printf("after a reset: %zu, %d%%\n", size, attributes.preferredShmemCarveout);
    SHOW(LAUNCH(empty<<<1, 1, 1025>>>()));
}

int main() { memory(), textures(), streams(), launches(), device(); }
