// Each process has a GPU to itself, unless it was forked from one that had begun to use CUDA.
#include <cstdlib>
#include <sys/wait.h>
#include <unistd.h>
#include "check.cuh"

__device__ int total = 100;
__managed__ int managed = 5;
__global__ void add(int* p, int n) { *p = total += n + managed; }

void work(const char* who, int n) {
    int *p, result = 0;
    cudaMalloc(&p, 4), add<<<1, 1>>>(p, n), cudaMemcpy(&result, p, 4, cudaMemcpyDeviceToHost);
    printf("%s: %d, %s\n", who, result, cudaGetErrorName(cudaGetLastError()));
}

template <typename F> void in_child(F act) {
    fflush(stdout);
    if (fork() == 0) act(), exit(0);
    wait(nullptr);
}

int main(int argc, char**) {
    if (argc > 1) return work("another program", 7), 0;
    int number, gate[2], last[2];
    in_child([] { managed = 6, work("first child", 1), cudaDeviceReset(); });
    in_child([] { in_child([] { work("grandchild", 2); }), work("second child", 3); });
    in_child([] { cudaGetDeviceCount(new int), in_child([] { SHOW(cudaFree(nullptr)); }); });
    in_child([] { cudaGetErrorName(cudaSuccess), in_child([] { SHOW(cudaFree(nullptr)); }); });
    in_child([] { add<<<1, 1>>>(nullptr, 0), SHOW(cudaDeviceSynchronize()); });

    // These two are forked before their parent begins. One works beside it, and one after it has gone.
    fflush(stdout);
    if (pipe(last) == 0 && fork() == 0) return close(last[1]), read(last[0], &number, 1), work("orphan", 5), 0;
    if (pipe(gate) == 0 && fork() == 0) return read(gate[0], &number, 1), work("late child", 4), 0;
    work("parent", 10), fflush(stdout);
    if (write(gate[1], "", 1) == 1) wait(nullptr);

    in_child([&] {
        int* p;
        SHOW(cudaMalloc(&p, 4));
        SHOW(cudaDeviceSynchronize());
        SHOW(cudaGetDeviceCount(&number));
        SHOW(cudaGetDevice(&number));
        printf("%s\n", cudaGetErrorString(cudaFree(nullptr)));
    });
    in_child([] { execl("/proc/self/exe", "again", "again", nullptr); });
    work("parent", 20);
}
