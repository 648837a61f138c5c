// The conversions of a kernel's printf, when its output appears, and a failed assertion.
#include <cassert>
#include <cmath>
#include "check.cuh"

__global__ void formats(int n, double x) {
    char word[4] = {'a', 'b', char('c' + n), 0};
    __shared__ char common[3];
    common[0] = 'x', common[1] = 'y', common[2] = 0;
    printf("[%d] [%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%i]\n", -n, n, n, -n, n, n, n, 0);
    printf("[%u] [%x] [%#X] [%o] [%#o] [%hd] [%hu] [%ld] [%llx]\n", -n, -n, 255, 8, 8, 65535, -1, -1l << 33, ~0ull);
    printf("[%f] [%.0f] [%10.3e] [%-8G] [%g] [%#g] [%a] [%lf]\n", x, 2.5, x, 1e-10, 1e5, 1.0, x, -0.0);
    printf("[%f] [%5F] [%e]\n", x / (n - 1), -x / (n - 1), 1e300);
    printf("[%s] [%6s] [%-6s] [%.2s] [%s] [%c] [%3c] 100%% \xc3\xa9\n", word, word, word, word, common, 'q', 'r');
    word[0] = common[0] = '!';
    printf("[%p] [%p] [%s] [%s] [%*d]\n", (void*)0x1234, (void*)0, word, "", 4, n);
    printf("gives %d\n", printf("%d %f ", 1, 2.0));
}

__global__ void lanes() {
    if (threadIdx.x % 8 == 1) printf("lane %u%s\n", threadIdx.x, threadIdx.x < 10 ? "" : " and more");
}

__global__ void fails(int limit) {
    printf("before the assertion\n");
    assert(limit > 3);
    printf("after it\n");
}

int main() {
    formats<<<1, 1>>>(1, 1.0 / 3);
    puts("the host is first");
    cudaDeviceSynchronize();
    lanes<<<1, 32>>>();
    SHOW(cudaStreamSynchronize(0));
    fails<<<1, 1>>>(3);
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaDeviceSynchronize());
}
