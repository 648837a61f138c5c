// Does what its first argument says, as a process.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#ifndef GREETING
#define GREETING "hello"
#endif

__global__ void greet(int n) { printf("%s %d\n", GREETING, n + threadIdx.x); }
__global__ void insist(int n) { assert(n > 0); }
__global__ void spin(volatile int* p) { while (*p == 0) {} }
__global__ void store(int* p) { *p = 1; }
__global__ void restore(volatile int* step, int* p) { for (*step = 1; *step != 2;) {} *p = 0; }
__global__ void ask(volatile int* turn) { for (int n = 1; n <= 50; n++) for (*turn = n; *turn;) {} }

int main(int argc, char** argv) {
    auto is = [&](const char* name) { return argc > 1 && !strcmp(argv[1], name); };
    int *p, n = 0;
    cudaMalloc(&p, 4), cudaMemset(p, 0, 4);
    if (is("echo")) for (int i = 2; i < argc; i++) printf("[%s]", argv[i]);
    if (is("read") && scanf("%d", &n) != 1) return 9;
    if (is("touch")) *(volatile int*)p = 1;
    if (is("assert")) insist<<<1, 1>>>(0);
    if (is("spin")) spin<<<1, 1>>>(p);
    if (is("null")) store<<<1, 1>>>(nullptr);
    if (is("large")) puts(cudaGetErrorName(cudaMalloc(&p, 512 << 20)));
    if (is("restore")) {
        volatile int* step;
        cudaMallocHost((void**)&step, 4);
        *step = 0;
        cudaHostRegister(&n, 4, cudaHostRegisterMapped), cudaHostGetDevicePointer(&p, &n, 0);
        std::thread other([&] {
            while (*step != 1) std::this_thread::yield();
            n = 5, __sync_synchronize();
            *step = 2;
        });
        restore<<<1, 1>>>(step, p), cudaDeviceSynchronize(), other.join();
        return printf("%d\n", n), 0;
    }
    if (is("answer")) {
        volatile int* turn;
        cudaMallocHost((void**)&turn, 4);
        *turn = 0;
        ask<<<1, 20>>>(turn), cudaStreamQuery(0);
        // The host answers each question with 0. It sees a question again only if its answer was undone.
        for (int last = 0, question; cudaStreamQuery(0) == cudaErrorNotReady;)
            for (int look = 0; look < 100000; look++)
                if ((question = *turn)) *turn = 0, n += question == last, last = question;
        return printf("%d\n", n), 0;
    }
    if (is("fork")) {
        if (fork() == 0) _exit(cudaFree(p));
        wait(&n), n = WEXITSTATUS(n);
    }
    if (is("describe")) {
        cudaDeviceProp device;
        cudaFuncAttributes kernel;
        cudaGetDeviceProperties(&device, 0), cudaFuncGetAttributes(&kernel, store);
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, store, 64, 0);
        printf("%s: %d SMs, %d threads, %zu bytes, %d blocks, a block of %d\n", device.name, device.multiProcessorCount,
               device.maxThreadsPerMultiProcessor, device.sharedMemPerBlock, n, kernel.maxThreadsPerBlock);
        return 0;
    }
    if (is("time")) {
        cudaEvent_t start, end;
        float milliseconds;
        cudaEventCreate(&start), cudaEventCreate(&end);
        cudaEventRecord(start), store<<<1, 1>>>(p), cudaEventRecord(end);
        cudaEventElapsedTime(&milliseconds, start, end);
        printf("%g", milliseconds);
        return 0;
    }
    greet<<<1, 2>>>(n);
    if (cudaError_t error = cudaDeviceSynchronize()) puts(cudaGetErrorName(error));
    return is("status") ? atoi(argv[2]) : 0;
}
