// The clocks and the grid's number from launch to launch, and which space each pointer is in.
#include "check.cuh"

struct Stamp { unsigned long long grid, cycles, nanoseconds; unsigned low; };
__managed__ Stamp stamps[3];

__global__ void stamp(int i, int cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
    Stamp now;
    asm volatile("mov.u64 %0, %%gridid;" : "=l"(now.grid));
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now.nanoseconds));
    now.cycles = clock64();
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now.low));
    stamps[i] = now;
}

struct Parameter { int words[4]; };
__constant__ int constants[4];
__device__ int variable;
const char* const NAMES[] = {"constant", "variable", "shared", "local", "parameter", "host", "null", "shared + 2^32"};
__managed__ bool spaces[8][5];

__global__ void classify(const __grid_constant__ Parameter parameter, int* host) {
    __shared__ int shared;
    int local;
    const void* volatile pointers[] = {constants + 3, &variable, &shared, &local, &parameter, host, nullptr, (char*)&shared + (1ull << 32)};
    for (int i = 0; i < 8; i++) {
        const void* it = pointers[i];
        bool* is = spaces[i];
        is[0] = __isGlobal(it), is[1] = __isShared(it), is[2] = __isConstant(it), is[3] = __isLocal(it), is[4] = __isGridConstant(it);
    }
}

int main() {
    char* buffer;
    cudaEvent_t events[4];
    cudaMalloc(&buffer, 32 << 20);
    for (auto& event : events) cudaEventCreate(&event);
    stamp<<<1, 1>>>(0, 3000);
    cudaEventRecord(events[0]), stamp<<<1, 1>>>(1, 0), cudaEventRecord(events[1]);
    cudaMemcpyAsync(buffer, buffer + (16 << 20), 16 << 20, cudaMemcpyDeviceToDevice);
    cudaEventRecord(events[2]), stamp<<<1, 1>>>(2, 0), cudaEventRecord(events[3]);
    SHOW(cudaDeviceSynchronize());

    printf("the next grid's number is %llu more\n", stamps[1].grid - stamps[0].grid);
    printf("clock64 goes on: %d\n", stamps[1].cycles > stamps[0].cycles && stamps[2].cycles > stamps[1].cycles);
    printf("clock is its lower half: %d\n", stamps[2].low - unsigned(stamps[2].cycles) < 2000);
    float inner, outer, timer = (stamps[2].nanoseconds - stamps[1].nanoseconds) * 1e-6;
    cudaEventElapsedTime(&inner, events[1], events[2]), cudaEventElapsedTime(&outer, events[0], events[3]);
    printf("globaltimer lies between the events' times: %d\n", inner <= timer && timer <= outer);

    int host;
    classify<<<1, 1>>>({}, &host), cudaDeviceSynchronize();
    for (int i = 0; i < 8; i++) {
        bool* is = spaces[i];
        printf("%s: global %d, shared %d, constant %d, local %d, parameter %d\n", NAMES[i], is[0], is[1], is[2], is[3], is[4]);
    }
}
