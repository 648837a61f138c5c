// The kernel of docs/tutorial.md. `nvcc -arch=sm_75 -ptx scale.cu` makes scale.ptx.
extern "C" __global__ void scale(const float* x, float* y, float a, float b) {
    int i = threadIdx.x;
    y[i] = a * x[i] + b;
}
