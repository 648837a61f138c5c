// Built with -G: no optimisation, generic addresses, a local frame and debug sections.
struct Span { int first, last; };

extern "C" __global__ void runs(const unsigned* in, int* out) {
    __shared__ unsigned char bits[64];
    int t = threadIdx.x, counts[4] = {0, 0, 0, 0};
    bits[t] = in[t] & 3;
    __syncthreads();
    Span span = {t, t};
    while (span.first > 0 && bits[span.first - 1] != 0) counts[bits[--span.first]]++;
    while (span.last < 63 && bits[span.last + 1] != 0) counts[bits[++span.last]]++;
    out[t] = (span.last - span.first) * 1000 + counts[1] * 100 / (counts[2] + 1) + counts[3] % 3;
}
