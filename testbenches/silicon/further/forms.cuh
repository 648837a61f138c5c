// Runs each form of an instruction on the same operands, and prints a hash of its results.
//
// %0 is the result, and %1 to %3 are words. `a` to `c` are their lower halves, and `x` is the first two together.
#include "show.cuh"

const int THREADS = 256;
unsigned* words;

template <class Form> __global__ void apply(unsigned* words, Form form) {
    words[threadIdx.x] = form(words[THREADS + threadIdx.x], words[2 * THREADS + threadIdx.x], words[3 * THREADS + threadIdx.x]);
}

#define RUN(text, ending) \
    apply<<<1, THREADS>>>(words, [] __device__(unsigned first, unsigned second, unsigned third) { \
        unsigned result; \
        asm("{.reg .b16 a, b, c, d; .reg .b32 t; .reg .b64 x; .reg .pred p; mov.b32 {a, _}, %1; mov.b32 {b, _}, %2;" \
            "mov.b32 {c, _}, %3; mov.b64 x, {%2, %1};" text ending "}" : "=r"(result) : "r"(first), "r"(second), "r"(third)); \
        return result; \
    }); \
    cudaDeviceSynchronize(), printf("%08x %s\n", hash(words, 4 * THREADS), text);
#define FORM(text) RUN(text, "")
// Its result is `d`.
#define HALF(text) RUN(text, "cvt.u32.u16 %0, d;")

void draw(unsigned (*operand)()) {
    cudaMallocManaged(&words, 16 * THREADS);
    for (int n = THREADS; n < 4 * THREADS; n++) words[n] = operand();
}
