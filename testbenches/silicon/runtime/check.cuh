// Prints a call and the name of its result, and clears the last error.
#include <cstdio>
#define SHOW(call) (printf("%s: %s\n", #call, cudaGetErrorName(call)), cudaGetLastError())

template <typename T> unsigned digest(const T* values, size_t count) {
    unsigned hash = 2166136261u;
    for (size_t i = 0; i < count * sizeof(T); i++) hash = (hash ^ ((const unsigned char*)values)[i]) * 16777619u;
    return hash;
}
