// The part of CUDA's device language that kernels get from clang with no CUDA toolkit.
// Each function has the result that it has under nvcc. One that would not is left out.
#pragma once

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

#include <stddef.h>

// With no debug information of their own, their instructions belong to the caller's line.
#define HEDDLE_FUNCTION static inline __device__ __attribute__((always_inline, nodebug))

#define HEDDLE_AXIS(sreg, axis) \
    HEDDLE_FUNCTION unsigned get_##axis() { return __nvvm_read_ptx_sreg_##sreg##_##axis(); } \
    __declspec(property(get = get_##axis)) unsigned axis;
#define HEDDLE_INDEX(name, sreg) \
    struct heddle_##name { HEDDLE_AXIS(sreg, x) HEDDLE_AXIS(sreg, y) HEDDLE_AXIS(sreg, z) }; \
    extern const __device__ __attribute__((weak)) heddle_##name name;
HEDDLE_INDEX(threadIdx, tid)
HEDDLE_INDEX(blockIdx, ctaid)
HEDDLE_INDEX(blockDim, ntid)
HEDDLE_INDEX(gridDim, nctaid)
constexpr int warpSize = 32;

#define HEDDLE_VECTORS(name, T) \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; }; \
    struct name##3 { T x, y, z; }; \
    struct __align__(sizeof(T) < 8 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    HEDDLE_FUNCTION name##2 make_##name##2(T x, T y) { return {x, y}; } \
    HEDDLE_FUNCTION name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    HEDDLE_FUNCTION name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HEDDLE_VECTORS(uchar, unsigned char)
HEDDLE_VECTORS(char, signed char)
HEDDLE_VECTORS(short, short)
HEDDLE_VECTORS(ushort, unsigned short)
HEDDLE_VECTORS(int, int)
HEDDLE_VECTORS(uint, unsigned)
HEDDLE_VECTORS(float, float)
HEDDLE_VECTORS(double, double)

// A function that is one PTX instruction. `k` is the kind of its registers.
#define HEDDLE_UNARY(T, k, name, ptx) \
    HEDDLE_FUNCTION T name(T a) { T d; asm(ptx " %0, %1;" : "=" k(d) : k(a)); return d; }
#define HEDDLE_BINARY(T, k, name, ptx) \
    HEDDLE_FUNCTION T name(T a, T b) { T d; asm(ptx " %0, %1, %2;" : "=" k(d) : k(a), k(b)); return d; }

// Floating point

#define HEDDLE_REAL(T, k, type, suffix) \
    HEDDLE_UNARY(T, k, sqrt##suffix, "sqrt.rn." type) \
    HEDDLE_UNARY(T, k, fabs##suffix, "abs." type) \
    HEDDLE_UNARY(T, k, floor##suffix, "cvt.rmi." type "." type) \
    HEDDLE_UNARY(T, k, ceil##suffix, "cvt.rpi." type "." type) \
    HEDDLE_UNARY(T, k, trunc##suffix, "cvt.rzi." type "." type) \
    HEDDLE_UNARY(T, k, rint##suffix, "cvt.rni." type "." type) \
    HEDDLE_BINARY(T, k, fmin##suffix, "min." type) \
    HEDDLE_BINARY(T, k, fmax##suffix, "max." type) \
    HEDDLE_FUNCTION T fma##suffix(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }
HEDDLE_REAL(float, "f", "f32", f)
HEDDLE_REAL(float, "f", "f32", )
HEDDLE_REAL(double, "d", "f64", )

#define HEDDLE_ROUNDED(mode) \
    HEDDLE_BINARY(float, "f", __fadd_##mode, "add." #mode ".f32") \
    HEDDLE_BINARY(float, "f", __fsub_##mode, "sub." #mode ".f32") \
    HEDDLE_BINARY(float, "f", __fmul_##mode, "mul." #mode ".f32") \
    HEDDLE_BINARY(float, "f", __fdiv_##mode, "div." #mode ".f32") \
    HEDDLE_FUNCTION float __fmaf_##mode(float a, float b, float c) { return __nvvm_fma_##mode##_f(a, b, c); } \
    HEDDLE_FUNCTION double __fma_##mode(double a, double b, double c) { return __nvvm_fma_##mode##_d(a, b, c); } \
    HEDDLE_BINARY(double, "d", __dadd_##mode, "add." #mode ".f64") \
    HEDDLE_BINARY(double, "d", __dmul_##mode, "mul." #mode ".f64")
HEDDLE_ROUNDED(rn)
HEDDLE_ROUNDED(rz)

HEDDLE_UNARY(float, "f", rsqrtf, "rsqrt.approx.f32")
HEDDLE_UNARY(float, "f", exp2f, "ex2.approx.f32")
HEDDLE_UNARY(float, "f", __log2f, "lg2.approx.f32")
HEDDLE_UNARY(float, "f", __sinf, "sin.approx.f32")
HEDDLE_UNARY(float, "f", __cosf, "cos.approx.f32")
HEDDLE_UNARY(float, "f", __saturatef, "cvt.sat.f32.f32")
HEDDLE_BINARY(float, "f", __fdividef, "div.approx.f32")
HEDDLE_FUNCTION float __expf(float a) { return exp2f(__fmul_rn(a, 1.44269504f)); }
HEDDLE_FUNCTION float __logf(float a) { return __fmul_rn(__log2f(a), 0.693147181f); }
HEDDLE_FUNCTION float __powf(float a, float b) { return exp2f(__fmul_rn(b, __log2f(a))); }

#define HEDDLE_NEEDS_NVCC(name) \
    template <class... T> __device__ float name(T...) __attribute__((unavailable("this needs nvcc; or use the faster __" #name)));
HEDDLE_NEEDS_NVCC(expf)
HEDDLE_NEEDS_NVCC(logf)
HEDDLE_NEEDS_NVCC(log2f)
HEDDLE_NEEDS_NVCC(powf)
HEDDLE_NEEDS_NVCC(sinf)
HEDDLE_NEEDS_NVCC(cosf)

HEDDLE_FUNCTION int __float_as_int(float a) { return __builtin_bit_cast(int, a); }
HEDDLE_FUNCTION unsigned __float_as_uint(float a) { return __builtin_bit_cast(unsigned, a); }
HEDDLE_FUNCTION float __int_as_float(int a) { return __builtin_bit_cast(float, a); }
HEDDLE_FUNCTION float __uint_as_float(unsigned a) { return __builtin_bit_cast(float, a); }

// Integers

HEDDLE_FUNCTION int abs(int a) { return a < 0 ? -a : a; }
HEDDLE_FUNCTION int __popc(unsigned a) { return __builtin_popcount(a); }
HEDDLE_FUNCTION int __clz(int a) { return a ? __builtin_clz(a) : 32; }
HEDDLE_FUNCTION int __ffs(int a) { return __builtin_ffs(a); }
HEDDLE_FUNCTION unsigned __brev(unsigned a) { return __builtin_bitreverse32(a); }
HEDDLE_BINARY(int, "r", __mulhi, "mul.hi.s32")
HEDDLE_BINARY(unsigned, "r", __umulhi, "mul.hi.u32")
HEDDLE_BINARY(unsigned long long, "l", __umul64hi, "mul.hi.u64")

template <class A, class B> HEDDLE_FUNCTION auto min(A a, B b) -> decltype(a + b) {
    return __builtin_elementwise_min(decltype(a + b)(a), decltype(a + b)(b));
}
template <class A, class B> HEDDLE_FUNCTION auto max(A a, B b) -> decltype(a + b) {
    return __builtin_elementwise_max(decltype(a + b)(a), decltype(a + b)(b));
}

// Warps and blocks. `__syncthreads` is clang's own.

HEDDLE_FUNCTION int __syncthreads_count(int a) { return __nvvm_bar0_popc(a); }
HEDDLE_FUNCTION int __syncthreads_and(int a) { return __nvvm_bar0_and(a); }
HEDDLE_FUNCTION int __syncthreads_or(int a) { return __nvvm_bar0_or(a); }
HEDDLE_FUNCTION void __brkpt() { asm volatile("brkpt;"); }
HEDDLE_FUNCTION void __trap() { asm volatile("trap;"); }
HEDDLE_FUNCTION void __syncwarp(unsigned mask = ~0u) { __nvvm_bar_warp_sync(mask); }
HEDDLE_FUNCTION unsigned __ballot_sync(unsigned mask, int a) { return __nvvm_vote_ballot_sync(mask, a); }
HEDDLE_FUNCTION int __all_sync(unsigned mask, int a) { return __nvvm_vote_all_sync(mask, a); }
HEDDLE_FUNCTION int __any_sync(unsigned mask, int a) { return __nvvm_vote_any_sync(mask, a); }
HEDDLE_FUNCTION unsigned __activemask() { return __nvvm_activemask(); }
HEDDLE_FUNCTION void __threadfence_block() { __nvvm_membar_cta(); }
HEDDLE_FUNCTION void __threadfence() { __nvvm_membar_gl(); }
HEDDLE_FUNCTION long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }

// `last` is the lane of a segment past which nothing is read.
#define HEDDLE_SHUFFLE(name, mode, last) \
    template <class T> HEDDLE_FUNCTION T name(unsigned mask, T value, int lane, int width = 32) { \
        struct Words { int word[sizeof(T) / 4]; } words = __builtin_bit_cast(Words, value); \
        for (int& word : words.word) word = __nvvm_shfl_sync_##mode##_i32(mask, word, lane, (32 - width) << 8 | last); \
        return __builtin_bit_cast(T, words); \
    }
HEDDLE_SHUFFLE(__shfl_sync, idx, 31)
HEDDLE_SHUFFLE(__shfl_up_sync, up, 0)
HEDDLE_SHUFFLE(__shfl_down_sync, down, 31)
HEDDLE_SHUFFLE(__shfl_xor_sync, bfly, 31)

// Memory

template <class T> HEDDLE_FUNCTION T __ldg(const T* address) { return *address; }

#define HEDDLE_ATOMIC(T, name, builtin) \
    HEDDLE_FUNCTION T name(T* address, T value) { return builtin(address, value, __ATOMIC_RELAXED); }
#define HEDDLE_ATOMICS(T) \
    HEDDLE_ATOMIC(T, atomicAdd, __atomic_fetch_add) \
    HEDDLE_ATOMIC(T, atomicSub, __atomic_fetch_sub) \
    HEDDLE_ATOMIC(T, atomicMin, __atomic_fetch_min) \
    HEDDLE_ATOMIC(T, atomicMax, __atomic_fetch_max) \
    HEDDLE_ATOMIC(T, atomicAnd, __atomic_fetch_and) \
    HEDDLE_ATOMIC(T, atomicOr, __atomic_fetch_or) \
    HEDDLE_ATOMIC(T, atomicXor, __atomic_fetch_xor) \
    HEDDLE_ATOMIC(T, atomicExch, __atomic_exchange_n) \
    HEDDLE_FUNCTION T atomicCAS(T* address, T expected, T value) { \
        __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
        return expected; \
    }
HEDDLE_ATOMICS(int)
HEDDLE_ATOMICS(unsigned)
HEDDLE_ATOMICS(unsigned long long)
HEDDLE_FUNCTION unsigned atomicInc(unsigned* address, unsigned most) { return __nvvm_atom_inc_gen_ui(address, most); }
HEDDLE_FUNCTION unsigned atomicDec(unsigned* address, unsigned most) { return __nvvm_atom_dec_gen_ui(address, most); }
HEDDLE_ATOMIC(float, atomicAdd, __atomic_fetch_add)
HEDDLE_ATOMIC(double, atomicAdd, __atomic_fetch_add)

// Textures of one float

typedef unsigned long long cudaTextureObject_t;

template <class T> HEDDLE_FUNCTION T tex2D(cudaTextureObject_t texture, float x, float y) {
    static_assert(__is_same(T, float), "other texels need nvcc");
    float4 d;
    asm volatile("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
                 : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w) : "l"(texture), "f"(x), "f"(y));
    return d.x;
}
