// What programs for older toolkits use, and CUDA 13 has dropped. `cuda_runtime.h` ends by including this.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
cudaError_t cudaThreadSynchronize(void);
cudaError_t cudaThreadExit(void);
cudaError_t cudaThreadSetLimit(enum cudaLimit limit, size_t value);
cudaError_t cudaThreadGetLimit(size_t *value, enum cudaLimit limit);
cudaError_t cudaThreadSetCacheConfig(enum cudaFuncCache preference);
cudaError_t cudaThreadGetCacheConfig(enum cudaFuncCache *preference);
#ifdef __cplusplus
}

inline cudaMemLocation heddleLocation(int device) {
    cudaMemLocation location;
    location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    location.id = device == cudaCpuDeviceId ? 0 : device;
    return location;
}
inline cudaError_t cudaMemPrefetchAsync(const void *start, size_t bytes, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(start, bytes, heddleLocation(device), 0, stream);
}
inline cudaError_t cudaMemAdvise(const void *start, size_t bytes, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(start, bytes, advice, heddleLocation(device));
}
inline cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count) {
    return cudaGraphAddDependencies(graph, from, to, NULL, count);
}
inline cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to, size_t *count) {
    return cudaGraphGetEdges(graph, from, to, NULL, count);
}
#endif

// Shuffles with no mask are among the threads that are there. The host's pass over a file still declares them.
#ifdef __CUDA_ARCH__
template <class T> __device__ T __shfl(T value, int lane, int width = warpSize) {
    return __shfl_sync(__activemask(), value, lane, width);
}
template <class T> __device__ T __shfl_up(T value, unsigned distance, int width = warpSize) {
    return __shfl_up_sync(__activemask(), value, distance, width);
}
template <class T> __device__ T __shfl_down(T value, unsigned distance, int width = warpSize) {
    return __shfl_down_sync(__activemask(), value, distance, width);
}
template <class T> __device__ T __shfl_xor(T value, int mask, int width = warpSize) {
    return __shfl_xor_sync(__activemask(), value, mask, width);
}
#endif

// A texture reference is a managed variable that holds a texture object. That takes the word `texture` from the
// program, so it is done only for a file that declares one.
#if defined(HEDDLE_TEXTURE_REFERENCES) && defined(__CUDACC__)
template <class T, int dimensions = 1, cudaTextureReadMode mode = cudaReadModeElementType> struct HeddleTexture {
    int normalized;
    cudaTextureFilterMode filterMode;
    cudaTextureAddressMode addressMode[3];
    cudaChannelFormatDesc channelDesc;
    cudaTextureObject_t object;
};
#define HEDDLE_ANY_TEXTURE template <class T, int dimensions, cudaTextureReadMode mode>
#define HEDDLE_TEXTURE HeddleTexture<T, dimensions, mode>

// What a sample is: a texel, or as many floats as that has channels.
template <class T, int mode, int channels = 0> struct HeddleSample { typedef T type; };
template <class T> struct HeddleSample<T, cudaReadModeNormalizedFloat, 0> {
    template <class U> static char (&count(decltype(U::x) *))[sizeof(U) / sizeof(U::x)];
    template <class U> static char (&count(...))[1];
    typedef typename HeddleSample<T, cudaReadModeNormalizedFloat, sizeof count<T>(0)>::type type;
};
template <class T> struct HeddleSample<T, cudaReadModeNormalizedFloat, 1> { typedef float type; };
template <class T> struct HeddleSample<T, cudaReadModeNormalizedFloat, 2> { typedef float2 type; };
template <class T> struct HeddleSample<T, cudaReadModeNormalizedFloat, 4> { typedef float4 type; };

#define HEDDLE_FETCH(name) \
    template <class T, int dimensions, cudaTextureReadMode mode, class... Place> \
    __device__ typename HeddleSample<T, mode>::type name(const HEDDLE_TEXTURE &reference, Place... place) { \
        return name<typename HeddleSample<T, mode>::type>(reference.object, place...); \
    }
HEDDLE_FETCH(tex1Dfetch)
HEDDLE_FETCH(tex1D)
HEDDLE_FETCH(tex2D)
HEDDLE_FETCH(tex3D)
HEDDLE_FETCH(tex1DLayered)
HEDDLE_FETCH(tex2DLayered)

HEDDLE_ANY_TEXTURE cudaError_t cudaUnbindTexture(HEDDLE_TEXTURE &reference) {
    cudaError_t error = cudaDeviceSynchronize();
    cudaDestroyTextureObject(reference.object);
    reference.object = 0;
    return error;
}

HEDDLE_ANY_TEXTURE cudaError_t heddleBind(size_t *offset, HEDDLE_TEXTURE &reference, cudaResourceDesc resource) {
    cudaTextureDesc description = {};
    for (int axis = 0; axis < 3; axis++) description.addressMode[axis] = reference.addressMode[axis];
    description.filterMode = reference.filterMode, description.readMode = mode;
    description.normalizedCoords = reference.normalized;
    if (offset) *offset = 0;
    cudaError_t error = cudaUnbindTexture(reference);
    return error ? error : cudaCreateTextureObject(&reference.object, &resource, &description, NULL);
}

HEDDLE_ANY_TEXTURE cudaError_t cudaBindTexture(size_t *offset, HEDDLE_TEXTURE &reference, const void *start,
                                               const cudaChannelFormatDesc &channels, size_t bytes = 1 << 30) {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear.devPtr = (void *)start, resource.res.linear.desc = channels, resource.res.linear.sizeInBytes = bytes;
    return heddleBind(offset, reference, resource);
}
HEDDLE_ANY_TEXTURE cudaError_t cudaBindTexture(size_t *offset, HEDDLE_TEXTURE &reference, const void *start, size_t bytes = 1 << 30) {
    return cudaBindTexture(offset, reference, start, cudaCreateChannelDesc<T>(), bytes);
}

HEDDLE_ANY_TEXTURE cudaError_t cudaBindTexture2D(size_t *offset, HEDDLE_TEXTURE &reference, const void *start,
                                                 const cudaChannelFormatDesc &channels, size_t width, size_t height, size_t pitch) {
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D.devPtr = (void *)start, resource.res.pitch2D.desc = channels;
    resource.res.pitch2D.width = width, resource.res.pitch2D.height = height, resource.res.pitch2D.pitchInBytes = pitch;
    return heddleBind(offset, reference, resource);
}
HEDDLE_ANY_TEXTURE cudaError_t cudaBindTexture2D(size_t *offset, HEDDLE_TEXTURE &reference, const void *start, size_t width,
                                                 size_t height, size_t pitch) {
    return cudaBindTexture2D(offset, reference, start, cudaCreateChannelDesc<T>(), width, height, pitch);
}

// An array has its own channels.
HEDDLE_ANY_TEXTURE cudaError_t cudaBindTextureToArray(HEDDLE_TEXTURE &reference, cudaArray_const_t array,
                                                      const cudaChannelFormatDesc & = cudaChannelFormatDesc()) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = (cudaArray_t)array;
    return heddleBind(NULL, reference, resource);
}

// The same calls as C makes them.
HEDDLE_ANY_TEXTURE cudaError_t cudaUnbindTexture(HEDDLE_TEXTURE *reference) { return cudaUnbindTexture(*reference); }
HEDDLE_ANY_TEXTURE cudaError_t cudaBindTexture(size_t *offset, HEDDLE_TEXTURE *reference, const void *start,
                                               const cudaChannelFormatDesc *channels, size_t bytes = 1 << 30) {
    return cudaBindTexture(offset, *reference, start, *channels, bytes);
}
HEDDLE_ANY_TEXTURE cudaError_t cudaBindTexture2D(size_t *offset, HEDDLE_TEXTURE *reference, const void *start,
                                                 const cudaChannelFormatDesc *channels, size_t width, size_t height, size_t pitch) {
    return cudaBindTexture2D(offset, *reference, start, *channels, width, height, pitch);
}
HEDDLE_ANY_TEXTURE cudaError_t cudaBindTextureToArray(HEDDLE_TEXTURE *reference, cudaArray_const_t array, const cudaChannelFormatDesc *) {
    return cudaBindTextureToArray(*reference, array);
}

#define texture __managed__ HeddleTexture
#endif
