// Texture objects over arrays, plain memory and pitched memory.
#include <vector>
#include "check.cuh"

__managed__ float out[64];
__global__ void sample(cudaTextureObject_t t, float scale) {
    out[threadIdx.x] = tex2D<float>(t, (threadIdx.x % 8 * 2.25f - 2) * scale, (threadIdx.x / 8 * 1.125f - 1) * scale);
}
__global__ void colour(cudaTextureObject_t t) { out[threadIdx.x] = tex1D<float4>(t, threadIdx.x * 0.25f).z; }
__global__ void fetch(cudaTextureObject_t t) { out[threadIdx.x] = tex1Dfetch<int2>(t, threadIdx.x).y; }
__global__ void change(float* p) { p[threadIdx.x] = -1; }
void show(const char* what) { cudaDeviceSynchronize(), printf("%s: %g, %08x\n", what, out[27], digest(out, 64)); }

int main() {
    const int width = 13, height = 6, row = 4 * width;
    std::vector<float> image(width * height), back(image.size());
    for (size_t i = 0; i < image.size(); i++) image[i] = i * i % 37;
    cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>(), bytes = cudaCreateChannelDesc<uchar4>();
    cudaArray_t array, line;
    cudaTextureObject_t t;
    cudaMallocArray(&array, &floats, width, height), cudaMallocArray(&line, &bytes, 20);
    SHOW(cudaMemcpy2DToArray(array, 0, 0, image.data(), row, row, height, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2DToArray(array, 28, 3, image.data(), 12, 12, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2DToArray(array, 0, 5, image.data(), row, row, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2DFromArray(back.data(), row, array, 4, 1, row - 4, height - 1, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy2DToArray(line, 0, 0, image.data(), 80, 80, 1, cudaMemcpyHostToDevice));
    printf("%08x\n", digest(back.data(), back.size()));

    cudaResourceDesc in = {};
    cudaTextureDesc how = {};
    in.resType = cudaResourceTypeArray, in.res.array.array = array;
    cudaCreateTextureObject(&t, &in, &how, nullptr), sample<<<1, 64>>>(t, 1), show("point");
    how.filterMode = cudaFilterModeLinear, how.normalizedCoords = 1;
    how.addressMode[0] = cudaAddressModeMirror, how.addressMode[1] = cudaAddressModeBorder;
    cudaCreateTextureObject(&t, &in, &how, nullptr), sample<<<1, 64>>>(t, 0.125f), show("linear");
    in.res.array.array = line, how = {}, how.filterMode = cudaFilterModeLinear;
    SHOW(cudaCreateTextureObject(&t, &in, &how, nullptr));
    how.filterMode = cudaFilterModePoint, how.readMode = cudaReadModeNormalizedFloat;
    cudaCreateTextureObject(&t, &in, &how, nullptr), colour<<<1, 64>>>(t), show("bytes");

    float* plane;
    size_t pitch;
    cudaMallocPitch(&plane, &pitch, row, height);
    cudaMemset(plane, 0, pitch * height);
    cudaMemcpy2D(plane, pitch, image.data(), row, row, height, cudaMemcpyHostToDevice);
    in = {}, how = {}, in.resType = cudaResourceTypePitch2D;
    in.res.pitch2D = {plane, floats, width, height, pitch};
    cudaCreateTextureObject(&t, &in, &how, nullptr), sample<<<1, 64>>>(t, 1), show("pitched");
    change<<<1, 8>>>(plane), sample<<<1, 64>>>(t, 1), show("changed");
    SHOW(cudaDestroyTextureObject(t));
    in = {}, in.resType = cudaResourceTypeLinear;
    in.res.linear = {plane, cudaCreateChannelDesc<int2>(), 40};
    cudaCreateTextureObject(&t, &in, &how, nullptr), fetch<<<1, 64>>>(t), show("plain");
    SHOW(cudaFreeArray(array));
}
