// Counts the times that the host is told of something before it is in the host's own memory.
#include <cstdio>

const int ROUNDS = 200, WORDS = 1 << 14;
alignas(4096) volatile int box[WORDS];

__global__ void put(volatile int* place, int value) { *place = value; }

// The flag has the lower address, and the answer comes in the next word.
__global__ void tell(volatile int* box) {
    for (int round = 1; round <= ROUNDS; round++) {
        for (int n = 64; n < WORDS; n += 64) box[n] = round;
        __threadfence_system();
        for (box[0] = round; box[1] != round;) {}
    }
}

int main() {
    int *device, *seen, value = 0, copies = 0, stores = 0, messages = 0;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t copy;
    cudaMalloc(&device, 4), cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemcpyAsync(&value, device, 4, cudaMemcpyDeviceToHost, stream);
    cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&copy, graph);
    for (int round = 1; round <= ROUNDS; round++) {
        put<<<1, 1, 0, stream>>>(device, round), cudaGraphLaunch(copy, stream), cudaStreamSynchronize(stream);
        copies += value != round;
    }

    cudaHostRegister((void*)box, sizeof box, cudaHostRegisterMapped), cudaHostGetDevicePointer(&seen, (void*)box, 0);
    for (int round = 1; round <= ROUNDS; round++) {
        put<<<1, 1>>>(seen + 2, round), cudaDeviceSynchronize();
        stores += box[2] != round;
    }

    tell<<<1, 1>>>(seen);
    for (int round = 1; round <= ROUNDS; box[1] = round++) {
        while (box[0] != round) {}
        messages += box[WORDS - 64] != round;
    }
    printf("late: %d copies, %d stores, %d messages\n", copies, stores, messages);
    return cudaDeviceSynchronize();
}
