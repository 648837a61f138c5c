// A whole CUDA program: `heddle exec histogram.cu -- "some text"` counts the letters in the text.
// With -DFORGET_BARRIER it has a race, which `--sanitize` finds.
#include <cstdio>
#include <cstring>

__global__ void count(const char* text, int length, int* totals) {
    __shared__ int counts[26];
    if (threadIdx.x < 26) counts[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < length; i += blockDim.x) {
        unsigned letter = (text[i] | 32) - 'a';
        if (letter < 26) atomicAdd(&counts[letter], 1);
    }
#ifndef FORGET_BARRIER
    __syncthreads();
#endif
    if (threadIdx.x < 26) totals[threadIdx.x] = counts[threadIdx.x];
}

int main(int argc, char** argv) {
    const char* words = argc > 1 ? argv[1] : "A heddle lifts the threads of a warp, so that the weft can pass";
    int length = strlen(words), *totals;
    char* text;
    cudaMalloc(&text, length + 1);
    cudaMallocManaged(&totals, 26 * sizeof(int));
    cudaMemcpy(text, words, length, cudaMemcpyHostToDevice);
    count<<<1, 64>>>(text, length, totals);
    if (cudaError_t error = cudaDeviceSynchronize()) return puts(cudaGetErrorString(error)), 1;
    for (int letter = 0; letter < 26; letter++)
        if (totals[letter]) printf("%c %d\n", 'a' + letter, totals[letter]);
    cudaFree(text), cudaFree(totals);
}
