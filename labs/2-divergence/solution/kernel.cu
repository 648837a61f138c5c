// Stirs the odd elements in one way, and the even ones in another.
extern "C" __global__ void stir(const unsigned* values, unsigned* out, int rounds) {
    // The first half of a block takes its even elements, and the second half its odd ones.
    int half = blockDim.x / 2, odd = threadIdx.x >= half;
    int i = blockIdx.x * blockDim.x + 2 * (threadIdx.x - odd * half) + odd;
    unsigned value = values[i];
    if (i % 2) {
        for (int round = 0; round < rounds; round++) value = value * 1664525u + (value >> 7);
    } else {
        for (int round = 0; round < rounds; round++) value = (value ^ 0x9e3779b9u) + (value << 3);
    }
    out[i] = value;
}
