// Which streams wait for which, what the host can do while a kernel waits for it, and what follows a fault.
#include "show.cuh"
#include <atomic>
#include <thread>

std::atomic<int> go;
void hold(void*) { while (!go) std::this_thread::yield(); }
void tell(cudaStream_t, cudaError_t error, void* name) { printf("%s has %s\n", (char*)name, cudaGetErrorName(error)); }
__global__ void append(int* digits, int digit) { *digits = 10 * *digits + digit; }
__global__ void echo(volatile int* box, int rounds) {
    for (int round = 1; round <= rounds; round++) {
        while (box[0] != round) {}
        box[1] = 7 * round, __threadfence_system();
    }
}
__global__ void swap(int* a) {
    extern __shared__ int unused[];
    *a = 1;
}

void converse(volatile int* box, cudaStream_t stream, int* digits) {
    int* seen;
    cudaEvent_t done;
    cudaHostGetDevicePointer(&seen, (int*)box, 0), cudaEventCreate(&done);
    box[0] = box[1] = 0;
    echo<<<1, 1, 0, stream>>>(seen, 3);
    for (int round = 1; round <= 3; round++) {
        append<<<1, 1, 0, stream>>>(digits, round), cudaEventRecord(done, stream);
        printf("%s ", cudaGetErrorName(cudaEventQuery(done)));
        for (box[0] = round; box[1] != 7 * round;) {}
    }
    SHOW(cudaEventSynchronize(done)), printf("%d\n", *digits);
    *digits = 0;
}

int main() {
    int *digits, *device, *pinned, plain = 5;
    cudaStream_t blocking, free;
    cudaEvent_t event, unused;
    float time;
    cudaMallocHost(&digits, 4), cudaMalloc(&device, 4), cudaMallocHost(&pinned, 8), cudaEventCreate(&event), cudaEventCreate(&unused);
    cudaStreamCreate(&blocking), cudaStreamCreateWithFlags(&free, cudaStreamNonBlocking);
    // A card loads each kernel when it is first launched, and waits for others to do so.
    echo<<<1, 1>>>(pinned, 0), append<<<1, 1>>>(digits, 0), swap<<<1, 1>>>(device), cudaDeviceSynchronize(), *digits = 0;

    cudaEventRecord(unused, blocking), cudaLaunchHostFunc(blocking, hold, nullptr);
    append<<<1, 1>>>(digits, 2), cudaEventRecord(event);
    append<<<1, 1, 0, cudaStreamPerThread>>>(digits, 3);
    append<<<1, 1, 0, free>>>(digits, 1);
    SHOW(cudaStreamSynchronize(free));
    SHOW(cudaStreamQuery(0)), SHOW(cudaStreamQuery(cudaStreamPerThread)), SHOW(cudaEventElapsedTime(&time, unused, event));
    cudaStreamQuery(blocking), SHOW(cudaGetLastError());
    cudaStreamWaitEvent(free, event), cudaMemcpyAsync(device, &plain, 4, cudaMemcpyHostToDevice, free), plain = 6;
    SHOW(cudaStreamQuery(free)), SHOW(cudaStreamDestroy(blocking));
    std::thread waiter([] { cudaDeviceSynchronize(); });
    SHOW(cudaEventQuery(unused));
    go = 1, waiter.join();
    cudaMemcpyAsync(&plain, device, 4, cudaMemcpyDeviceToHost, free);
    printf("%d %d\n", *digits, plain), *digits = 0;

    converse(pinned, free, digits);
    alignas(4096) static int own[1024];
    cudaHostRegister(own, sizeof own, cudaHostRegisterMapped), converse(own, free, digits);

    int blocks, sms;
    void* arguments[] = {&device};
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, swap, 64, 0), cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    SHOW(cudaLaunchCooperativeKernel((void*)swap, blocks * sms, 64, arguments));
    SHOW(cudaLaunchCooperativeKernel((void*)swap, blocks * sms + 1, 64, arguments));

    go = 0, cudaLaunchHostFunc(free, hold, nullptr);
    cudaStreamAddCallback(free, tell, (void*)"the first callback", 0);
    append<<<1, 1, 0, free>>>(nullptr, 0);
    cudaStreamAddCallback(free, tell, (void*)"the second", 0);
    go = 1;
    cudaError_t error = cudaStreamSynchronize(free);
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    SHOW(error), SHOW(cudaStreamQuery(free));
}
