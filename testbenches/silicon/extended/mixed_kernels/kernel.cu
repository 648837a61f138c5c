// Ordinary CUDA that leans on the compiler: wide division, many predicates, byte vectors, FP16
// storage, a jump table, a local array and tables in device memory.
#include <cuda_fp16.h>

// Modular exponentiation, with 64-bit remainders and a 128-bit product.
extern "C" __global__ void modular(const unsigned* in, unsigned long long* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long base = in[i], modulus = in[i + 64] | 1, result = 1;
    for (unsigned exponent = in[i + 128] & 63; exponent; exponent >>= 1) {
        if (exponent & 1) result = result * base % modulus;
        base = base * base % modulus;
    }
    long long wide = (long long)(base << 32 | in[i]);
    out[i] = result + __umul64hi(wide, 0x9e3779b97f4a7c15) + wide / ((int)in[i + 64] >> 9 | 1);
}

// Twelve conditions live across a loop: more than a thread has predicates.
extern "C" __global__ void conditions(const unsigned* in, unsigned* out, int rounds) {
    int i = threadIdx.x;
    bool flag[12];
    #pragma unroll
    for (int k = 0; k < 12; k++) flag[k] = in[(i + 17 * k) & 255] > in[k];
    unsigned sum = i;
    #pragma unroll 1
    for (int r = 0; r < rounds; r++) {
        #pragma unroll
        for (int k = 0; k < 12; k++) {
            sum = flag[k] ? sum * 3 + k : sum ^ (sum >> 5);
            flag[k] ^= flag[(k + 5) % 12] && (sum & 4);
        }
    }
    out[i] = sum;
}

// Converts pixels to grey through FP16, and back with saturation.
extern "C" __global__ void pixels(const uchar4* in, uchar4* out, __half* grey, int width) {
    int i = threadIdx.y * width + threadIdx.x;
    uchar4 p = in[i];
    float y = __saturatef((0.299f * p.x + 0.587f * p.y + 0.114f * p.z) * 0.005f - 0.1f);
    grey[i] = __float2half(y);
    int level = __float2int_rn(__half2float(grey[i]) * 300.0f);
    out[i] = make_uchar4(min(level, 255), abs(p.x - p.y), (p.z + p.w + 1) >> 1, __popc(p.x * p.w));
}

__device__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ const char* words[2] = {"warp", "weft"};

// A stack machine, whose program is each thread's input.
extern "C" __global__ void interpret(const unsigned* in, int* out) {
    int i = threadIdx.x, stack[12] = {i, 1}, top = 1;
    for (unsigned program = in[i]; program; program >>= 4) {
        int a = stack[top], b = stack[top - 1];
        switch (program & 15) {
            case 0: stack[++top] = primes[a & 7]; break;
            case 1: stack[top] = (unsigned)a + b; break;
            case 2: stack[top] = (unsigned)a * b; break;
            case 3: stack[top] = b / (a & 255 | 1); break;
            case 4: stack[top] = b; stack[top - 1] = a; break;
            case 5: if (top > 1) top--; break;
            case 6: stack[++top] = words[b & 1][a & 3]; break;
            case 7: stack[top] = (short)a >> (b & 7); break;
            case 8: stack[top] = a % 10; break;
            case 9: if (a == 1) goto halt; break;
            default: stack[++top] = program;
        }
    }
halt:
    out[i] = stack[top] ^ stack[top - 1] ^ top;
}
