// CUDA's math library in both precisions. Each function fills a row of the output.
template <typename T> __device__ void functions(T* out) {
    int i = threadIdx.x;
    T x = (i * 37 % 32 + T(0.3)) / 33, y = T(1.37) * i + T(0.6), z = i % 2 ? -y : y;
    T results[] = {
        exp(z), exp2(z), expm1(x), log(y), log2(y), log10(y), log1p(x), pow(y, x), cbrt(z), hypot(x, z),
        tan(x), asin(x), acos(x), atan2(z, x), sinh(z), cosh(z), tanh(x), asinh(z), erf(x), erfc(x),
        fmod(z * z, y + 1), remainder(z, T(3)), round(z), floor(z), ldexp(x, i), fdim(y, z), rsqrt(y), sinpi(z),
    };
    for (int n = 0; n < sizeof results / sizeof *results; n++) out[n * 32 + i] = results[n];
}

extern "C" __global__ void library(float* singles, double* doubles) {
    functions(singles);
    functions(doubles);
}
