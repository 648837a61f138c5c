// The library that a CUDA program loads in the place of libcudart.so. `runtime.txt` lists the calls that it
// only forwards. Those here pass structs by value, or need no GPU.

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

#include "link.h"

#include "runtime.h"

typedef struct { unsigned x, y, z; } dim3;
typedef struct { word width, height, depth; } extent;
typedef struct { word start, pitch, width, height; } pitched;
typedef struct { int x, y, z, w, kind; } channels;
// The start of a `cudaLaunchConfig_t`.
typedef struct { dim3 grid, block; word shared, stream; } shape;

void __cudaUnregisterFatBinary(word module) { heddle_forget(module); }

// The arguments of one launch may make another.
enum { NESTED_LAUNCHES = 64 };
static __thread shape shapes[NESTED_LAUNCHES];
static __thread unsigned pushed;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, word shared, word stream) {
    if (pushed == NESTED_LAUNCHES) errno = EOVERFLOW, heddle_fail("launches are nested too deeply");
    shapes[pushed++] = (shape){grid, block, shared, stream};
    return 0;
}

int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, word *shared, word *stream) {
    shape top = pushed ? shapes[--pushed] : (shape){0};
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    return 0;
}

#define LAUNCH(name, sent) \
    DEFINE(int, name, (word kernel, dim3 grid, dim3 block, word arguments, word shared, word stream), \
           shape launch = {grid, block, shared, stream}; return SEND(sent, (word)&launch, kernel, arguments);)
LAUNCH(cudaLaunchKernel, "cudaLaunchKernel")
LAUNCH(__cudaLaunchKernel, "cudaLaunchKernel")
LAUNCH(cudaLaunchCooperativeKernel, "cudaLaunchCooperativeKernel")

channels cudaCreateChannelDesc(int x, int y, int z, int w, int kind) { return (channels){x, y, z, w, kind}; }

DEFINE(int, cudaMalloc3D, (word out, extent size),
       return SEND("cudaMalloc3D", out, size.width, size.height, size.depth);)

DEFINE(int, cudaMalloc3DArray, (word out, word format, extent size, unsigned flags),
       return SEND("cudaMalloc3DArray", out, format, size.width, size.height, flags, size.depth);)

#define FILL(sent, stream) \
    SEND(sent, to.start, to.pitch, value, size.width, size.height, stream, size.depth, to.height)
DEFINE(int, cudaMemset3D, (pitched to, int value, extent size), return FILL("cudaMemset3D", 0);)
DEFINE(int, cudaMemset3DAsync, (pitched to, int value, extent size, word stream),
       return FILL("cudaMemset3DAsync", stream);)

// `flags` of 0 stand for the default stream that the caller was compiled with.
static int find_in_driver(word flavour, const char *name, void **out, int version, word flags, int *status) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*find)(const char *, void **, int, word, int *) = driver ? dlsym(driver, "cuGetProcAddress_v2") : NULL;
    if (!find) errno = ENOENT, heddle_fail("cannot load libcuda.so.1");
    return find(name, out, version, !flags && flavour & PER_THREAD ? 2 : flags, status);
}

DEFINE(int, cudaGetDriverEntryPointByVersion, (const char *name, void **out, int version, word flags, int *status),
       return find_in_driver(flavour, name, out, version, flags, status);)
DEFINE(int, cudaGetDriverEntryPoint, (const char *name, void **out, word flags, int *status),
       return find_in_driver(flavour, name, out, 1000 * VERSION, flags, status);)
