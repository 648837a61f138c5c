// FP16 as cuda_fp16.h emits it. Each result is a row of the output.
#include <cuda_fp16.h>

extern "C" __global__ void exact(const __half2* as, const __half2* bs, const __half2* cs, __half2* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    __half2 a = as[i], b = bs[i], c = cs[i];
    __half x = __low2half(a), y = __high2half(b), z = __low2half(c);
    __half2 results[] = {
        a + b, a - b, a * b, __hfma2(a, b, c), __hadd2_sat(a, b), __hfma2_sat(a, b, c), -a, __habs2(a),
        __hmax2(a, b), __hmin2(a, b), __hlt2(a, b), __hneu2(a, b), __hisnan2(a), __hcmadd(a, b, c),
        h2floor(a), h2rint(a), __lowhigh2highlow(a), __floats2half2_rn(__low2float(a) * 3, __high2float(b) / 3),
        __halves2half2(x + y, x * y), __halves2half2(__hfma(x, y, z), __hsub_sat(x, y)),
        __halves2half2(x < y ? -x : __habs(y), __hmax(x, y)), __halves2half2(hceil(x), htrunc(y)),
        __halves2half2(__int2half_rd(__half2int_rn(x) + __hisinf(y)), __ushort2half_ru(__half2ushort_rz(y) + __hbge2(a, b))),
    };
    for (int n = 0; n < sizeof results / sizeof *results; n++) out[n * 192 + i] = results[n];
}

extern "C" __global__ void approximate(const __half2* as, const __half2* bs, __half2* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    __half2 a = as[i], b = bs[i];
    __half x = __low2half(a), y = __high2half(b);
    __half2 results[] = {
        a / b, h2sqrt(a), h2rsqrt(a), h2rcp(a), h2exp(a), h2exp2(a), h2exp10(a), h2log(a), h2log2(a),
        h2log10(a), h2sin(a), h2cos(a), __halves2half2(hexp(x), hlog(y)), __halves2half2(htanh(x), hsqrt(y)),
    };
    for (int n = 0; n < sizeof results / sizeof *results; n++) out[n * 192 + i] = results[n];
}
