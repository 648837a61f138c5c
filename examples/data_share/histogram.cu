// Nothing here knows where `bins` is. The job puts it in the data share.
extern "C" __global__ void histogram(const unsigned char* bytes, int count, unsigned* bins) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        atomicAdd(&bins[bytes[i]], 1);
    }
}
