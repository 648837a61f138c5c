__device__ float factor = 2;

static __device__ __noinline__ float offset() { return 8; }

__device__ float scale(float value) { return factor * value + offset(); }
