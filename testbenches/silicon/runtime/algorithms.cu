// Thrust and CUB, whose kernels choose their shapes from the device's attributes.
#include <cub/cub.cuh>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include "check.cuh"

struct ByLowByte { __device__ bool operator()(int a, int b) const { return (a & 255) < (b & 255); } };
void show(const char* what, thrust::host_vector<int> values) { printf("%s: %08x\n", what, digest(values.data(), values.size())); }

// CUB's functions are called twice: for the size of their scratch memory, and to work.
template <typename Call> void twice(Call call) {
    size_t bytes;
    call(nullptr, bytes);
    thrust::device_vector<char> scratch(bytes);
    SHOW(call(scratch.data().get(), bytes));
}

int main() {
    const int n = 20000;
    thrust::host_vector<int> host(n);
    for (unsigned i = 0; i < n; i++) host[i] = int(i * 2654435761u) >> 16;
    thrust::device_vector<int> in = host, out(n);
    printf("reduce: %d\n", thrust::reduce(in.begin(), in.end()));
    thrust::inclusive_scan(in.begin(), in.end(), out.begin()), show("scan", out);
    out = in, thrust::sort(out.begin(), out.end()), show("radix sort", out);
    out = in, thrust::stable_sort(out.begin(), out.end(), ByLowByte()), show("merge sort", out);

    int *from = in.data().get(), *to = out.data().get();
    twice([&](void* scratch, size_t& bytes) { return cub::DeviceReduce::Max(scratch, bytes, from, to, n); });
    printf("max: %d\n", int(out[0]));
    twice([&](void* scratch, size_t& bytes) { return cub::DeviceScan::ExclusiveSum(scratch, bytes, from, to, n); });
    show("exclusive sum", out);
    twice([&](void* scratch, size_t& bytes) { return cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, from, to, n); });
    show("descending", out);
}
