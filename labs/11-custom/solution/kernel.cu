// The CRC-32 of each thread's message. Word i of thread t is words[i * blockDim.x + t], lowest byte first.
extern "C" __device__ unsigned __heddle_custom0(unsigned a, unsigned b, unsigned c);

extern "C" __global__ void crc32(const unsigned* words, unsigned* out, int length) {
    unsigned crc = ~0u;
    for (int i = 0; i < length; i++) crc = __heddle_custom0(crc, words[i * blockDim.x + threadIdx.x], 0);
    out[threadIdx.x] = ~crc;
}
