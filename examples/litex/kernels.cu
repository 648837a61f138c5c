// y = a * x + y, with the factor in constant memory.
__constant__ float a = 2.0f;

extern "C" __global__ void saxpy(const float *x, float *y, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = a * x[i] + y[i];
}
