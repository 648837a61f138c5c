// Stirs the odd elements in one way, and the even ones in another.
extern "C" __global__ void stir(const unsigned* values, unsigned* out, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned value = values[i];
    if (i % 2) {
        for (int round = 0; round < rounds; round++) value = value * 1664525u + (value >> 7);
    } else {
        for (int round = 0; round < rounds; round++) value = (value ^ 0x9e3779b9u) + (value << 3);
    }
    out[i] = value;
}
