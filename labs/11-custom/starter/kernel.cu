// The CRC-32 of each thread's message. Word i of thread t is words[i * blockDim.x + t], lowest byte first.
extern "C" __device__ unsigned __heddle_custom0(unsigned a, unsigned b, unsigned c);

extern "C" __global__ void crc32(const unsigned* words, unsigned* out, int length) {
    unsigned crc = ~0u;
    for (int i = 0; i < length; i++) {
        crc ^= words[i * blockDim.x + threadIdx.x];
        for (int bit = 0; bit < 32; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    out[threadIdx.x] = ~crc;
}
