// Launches that follow pointers which lie in device memory. It fails if it is given an argument.
#include <cstdio>
#include <cuda_profiler_api.h>

struct Node { Node *next; int value; };
struct Step { float scale; short offset; Node *first; };

__constant__ int bonus;
__device__ int *totals;

template <int TIMES> __global__ void walk(Step step, float more, double most) {
    int sum = 0;
    for (Node *node = step.first; node; node = node->next) sum += node->value;
    totals[threadIdx.x] += TIMES * (sum * step.scale + step.offset + bonus + more + most);
    if (threadIdx.x == 0 && TIMES == 2) printf("total %d\n", totals[0]);
}

int main(int count, char **) {
    Node *first = nullptr, *node;
    for (int value = 1; value <= 3; value++, first = node) {
        Node own = {first, value};
        cudaMalloc(&node, sizeof own);
        cudaMemcpy(node, &own, sizeof own, cudaMemcpyHostToDevice);
    }
    int *sums, seven = 7;
    cudaMalloc(&sums, 32 * sizeof(int));
    cudaMemset(sums, 0, 32 * sizeof(int));
    cudaMemcpyToSymbol(totals, &sums, sizeof sums);
    cudaMemcpyToSymbol(bonus, &seven, sizeof seven);

    cudaEvent_t events[13];
    for (auto &event : events) cudaEventCreate(&event);
    cudaEventRecord(events[0]);
    for (int launch = 1; launch <= 12; launch++) {
        if (launch == 5) cudaProfilerStart();
        (launch == 2 ? walk<2> : walk<1>)<<<1, 32>>>({0.5f, -2, first}, 1.1f, 1e-3);
        if (launch == 11) cudaProfilerStop();
        cudaEventRecord(events[launch]);
    }
    cudaMemcpy(&seven, sums + 31, sizeof seven, cudaMemcpyDeviceToHost);
    printf("last %d, timed", seven);
    for (int launch = 1; launch <= 12; launch++) {
        float time;
        cudaEventElapsedTime(&time, events[launch - 1], events[launch]);
        if (time > 0) printf(" %d", launch);
    }
    printf("\n");
    return count > 1;
}
