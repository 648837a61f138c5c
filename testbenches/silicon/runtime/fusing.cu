// Products and sums that ptxas fuses or leaves apart, for what lies between them and for their type.
#include <cstdio>
#include <cuda_fp16.h>

template <class T> __constant__ T scale = T(0.7);
template <class T> __device__ __noinline__ T minus(T a, T b) { return a - b; }
template <class T> __device__ __noinline__ T determinant(T a, T b, T c, T d) { return a * b - c * d; }

#define SHAPES(X) \
    X(division_between, T p = a * b; y = d / e; x = p - y) \
    X(root_between, T p = a * b; y = sqrt(fabs(d)); x = y - p) \
    X(quotient_between, T p = a * b; y = T(int(d * 1000) / (int(e * 9) | 1)); x = p - y) \
    X(unsigned_between, T p = a * b; y = T(unsigned(fabs(d) * 1000) / (unsigned(fabs(e) * 9) | 1)); x = p - y) \
    X(barrier_between, T p = a * b; __syncthreads(); x = p - c) \
    X(fence_between, T p = a * b; __threadfence_block(); x = p - __shfl_xor_sync(~0u, c, 1)) \
    X(shuffle_between, T p = a * b; x = p - __shfl_xor_sync(~0u, c, 1)) \
    X(across_a_call, x = minus(a * b, c); y = determinant(c, d, e, f)) \
    X(butterfly, T p = a * b; T q = c * d; x = p - q; y = q - p - e) \
    X(shared_and_own, T p = a * b; x = p - e; y = p - c * d) \
    X(chosen, T p = a * b; x = e > 0 ? p - c : d - p) \
    X(cross_product, x = a * e - b * d; y = (b * f - c * e) * x - (c * d - a * f)) \
    X(interpolation, x = a * (1 - f) - b * f; y = (c - d) * e - x * x) \
    X(stencil, x = a + b + c + d - 4 * e; y = T(0.2) * x - T(1.7) * f) \
    X(invariant_few, T p = a * b; x = c; for (int i = 0; i < 12; i++) x = -fabs(x) - p) \
    X(invariant_many, T p = a * b; x = c; for (int i = 0; i < 200; i++) x = fabs(x) - p) \
    X(carried, y = a * b; x = c; _Pragma("unroll 1") for (int i = 0; i < 9 + int(f * 3); i++) { x -= y; y = x * T(0.3); } y = 0) \
    X(invariant_kept, T p = a * b; x = c; _Pragma("unroll 1") for (int i = 0; i < 12; i++) x = fabs(x) - p) \
    X(literal_factor, T p = a * T(0.3); y = d / e; x = p - y) \
    X(parameter_factor, T p = a * k; x = c; for (int i = 0; i < 9 + int(f * 3); i++) x = fabs(x) - p) \
    X(constant_factor, T p = a * T(scale<T>); if (e > 0) { y = sqrt(e); x = y - p; }) \
    X(rotation, x = a; y = b; for (int i = 0; i < 21 + int(f); i++) { T t = x * c - y * d; y = x * d + y * c; x = t; }) \
    X(rounded_by_name, x = __fmul_rn(a, b) - c; y = __fsub_rn(float(d) * float(e), f))

#define HALF_SHAPES(X) \
    X(half_sum, x = a * b + c; y = d - e * f) \
    X(half_two_products, x = a * b + c * d; y = __hsub_rn(e * f, a)) \
    X(half_shared, T p = a * b; x = p + e; y = p + c * d) \
    X(half_stored, T p = a * b; x = p + c; y = p) \
    X(half_negated, x = -(a * b) - c; y = __hadd_sat(d * e, f))

#define KERNEL(name, body)                                            \
    template <class T> __global__ void name(const T* in, T* out, T k) { \
        const T* v = in + 6 * threadIdx.x;                            \
        T a = v[0], b = v[1], c = v[2], d = v[3], e = v[4], f = v[5]; \
        T x = a, y = b;                                               \
        body;                                                         \
        out[2 * threadIdx.x] = x, out[2 * threadIdx.x + 1] = y;       \
    }
__device__ __half2 __hsub_rn(__half2 a, __half2 b) { return __hsub2_rn(a, b); }
__device__ __half2 __hadd_sat(__half2 a, __half2 b) { return __hadd2_sat(a, b); }
SHAPES(KERNEL)
HALF_SHAPES(KERNEL)

// `Scalar` is the type of which a `T` holds one or two.
template <class T, class Scalar = T> void run(const char* name, void (*kernel)(const T*, T*, T)) {
    Scalar* in;
    unsigned *out, state = 1, hash = 0;
    cudaMallocManaged(&in, 6 * 32 * sizeof(T));
    cudaMallocManaged(&out, 2 * 32 * sizeof(T));
    for (unsigned i = 0; i < 6 * 32 * sizeof(T) / sizeof(Scalar); i++)
        in[i] = Scalar((int((state = state * 1664525 + 1013904223) >> 4) - (1 << 27)) / 100000007.0);
    kernel<<<1, 32>>>((T*)in, (T*)out, *(T*)in);
    cudaDeviceSynchronize();
    for (unsigned i = 0; i < 16 * sizeof(T); i++) hash = (hash ^ out[i]) * 16777619 + (hash >> 7);
    printf("%s %zu of %zu bytes %08x\n", name, sizeof(T) / sizeof(Scalar), sizeof(Scalar), hash);
    cudaFree(in), cudaFree(out);
}

int main() {
#define RUN(name, body) run<float>(#name, name<float>), run<double>(#name, name<double>);
#define RUN_HALVES(name, body) run<__half>(#name, name<__half>), run<__half2, __half>(#name, name<__half2>);
    SHAPES(RUN)
    HALF_SHAPES(RUN_HALVES)
}
