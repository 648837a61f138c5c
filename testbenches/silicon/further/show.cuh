// Prints what a call returns, and clears the error. And numbers that are the same on every machine.
#include <cstdio>

#define SHOW(...) (printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(__VA_ARGS__)), (void)cudaGetLastError())

inline unsigned next() {
    static unsigned long long state = 1;
    return (state = state * 6364136223846793005 + 1442695040888963407) >> 32;
}

inline unsigned hash(const void* start, size_t bytes) {
    unsigned sum = 2166136261;
    for (size_t n = 0; n < bytes; n++) sum = (sum ^ ((const unsigned char*)start)[n]) * 16777619;
    return sum;
}
