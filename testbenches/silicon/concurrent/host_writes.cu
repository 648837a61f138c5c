// A thread of the host writes the bytes between those that a running kernel writes.
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>
#include "../runtime/check.cuh"

const int BYTES = 256;

__global__ void even_bytes(char* p, int turns) {
    for (volatile int turn = 0; turn < turns; turn++) p[2 * threadIdx.x] += 1;
}
__global__ void store(long long* p) { *p = 42; }

void race(const char* kind, char* host, char* device) {
    memset(host, 0, BYTES);
    std::atomic<bool> stop{false};
    int lost = 0, wrong = 0;
    char count = 0;
    std::thread other([&] {
        for (volatile char* p = host; !stop; count++, std::this_thread::yield())
            for (int i = 1; i < BYTES; i += 2) lost += p[i] != count, p[i] = count + 1;
    });
    even_bytes<<<1, BYTES / 2>>>(device, 20), cudaDeviceSynchronize();
    stop = true, other.join();
    for (int i = 0; i < BYTES; i += 2) wrong += host[i] != 20, lost += host[i + 1] != count;
    printf("%s: %d of the kernel's bytes are wrong, and %d of the host's were lost\n", kind, wrong, lost);
}

int main() {
    char *own = (char*)aligned_alloc(4096, 4096), *mirror, *pinned, *managed;
    long long* aligned;
    cudaMallocHost(&pinned, BYTES), cudaMallocManaged(&managed, BYTES);
    SHOW(cudaHostRegister(own + 3, 1024, cudaHostRegisterMapped));
    cudaHostGetDevicePointer(&mirror, own + 3, 0);
    race("registered", own + 3, mirror), race("pinned", pinned, pinned), race("managed", managed, managed);
    cudaHostGetDevicePointer(&aligned, own + 512, 0), store<<<1, 1>>>(aligned);
    SHOW(cudaDeviceSynchronize());
    printf("%lld\n", *(long long*)(own + 512));
}
