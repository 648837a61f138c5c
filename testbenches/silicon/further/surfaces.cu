// Surfaces of every shape, written and read at every width, inside and outside; and views of their arrays.
#include "show.cuh"

template <class T> __global__ void touch(cudaSurfaceObject_t s, int shape, cudaSurfaceBoundaryMode mode, int4* places, T* values, bool writes) {
    int4 p = places[threadIdx.x];
    T& value = values[threadIdx.x];
    p.x *= sizeof(T);
    if (shape == 0) writes ? surf1Dwrite(value, s, p.x, mode) : surf1Dread(&value, s, p.x, mode);
    if (shape == 1) writes ? surf2Dwrite(value, s, p.x, p.y, mode) : surf2Dread(&value, s, p.x, p.y, mode);
    if (shape == 2) writes ? surf3Dwrite(value, s, p.x, p.y, p.z, mode) : surf3Dread(&value, s, p.x, p.y, p.z, mode);
    if (shape == 3) writes ? surf1DLayeredwrite(value, s, p.x, p.z, mode) : surf1DLayeredread(&value, s, p.x, p.z, mode);
    if (shape == 4) writes ? surf2DLayeredwrite(value, s, p.x, p.y, p.z, mode) : surf2DLayeredread(&value, s, p.x, p.y, p.z, mode);
}

__global__ void stray(cudaSurfaceObject_t s) { surf2Dwrite(1, s, 4000, 0); }
__global__ void layer(cudaTextureObject_t t) { printf("%u %u\n", tex2DLayered<unsigned>(t, 1, 0, 0), tex2DLayered<unsigned>(t, 1, 0, 9)); }

const int THREADS = 32, W = 11, H = 6, D = 3;
cudaResourceDesc resource = {cudaResourceTypeArray};
cudaSurfaceObject_t surface;

template <class T> void run(const char* name, int4* places, T* values) {
    for (int shape = 0; shape < 5; shape++) {
        bool has_rows = shape % 3 != 0, is_deep = shape >= 2;
        cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
        cudaMalloc3DArray(&resource.res.array.array, &format, make_cudaExtent(W, has_rows * H, is_deep * D),
                          cudaArraySurfaceLoadStore | (shape > 2 ? cudaArrayLayered : 0));
        static T texels[W * H * D];
        for (size_t n = 0; n < sizeof texels; n++) ((char*)texels)[n] = next();
        cudaMemcpy3DParms in = {}, out = {};
        in.srcPtr = out.dstPtr = make_cudaPitchedPtr(texels, W * sizeof(T), W, has_rows ? H : 1);
        in.dstArray = out.srcArray = resource.res.array.array, in.kind = out.kind = cudaMemcpyDefault;
        in.extent = out.extent = make_cudaExtent(W, has_rows ? H : 1, is_deep ? D : 1);
        cudaMemcpy3D(&in), cudaCreateSurfaceObject(&surface, &resource);
        printf("%s, shape %d:", name, shape);
        for (auto mode : {cudaBoundaryModeZero, cudaBoundaryModeClamp}) {
            for (int n = 0; n < THREADS; n++) places[n] = {int(next() % (W + 4)) - 2, int(next() % (H + 2)) - 1, int(next() % (D + 2)) - 1};
            touch<<<1, THREADS>>>(surface, shape, mode, places, values, false), cudaDeviceSynchronize();
            printf(" %08x", hash(values, THREADS * sizeof(T)));
        }
        // Each thread has a column of its own.
        for (int n = 0; n < THREADS; n++) places[n].x = n - 2;
        touch<<<1, THREADS>>>(surface, shape, cudaBoundaryModeZero, places, values, true), cudaMemcpy3D(&out);
        printf(" %08x %s\n", hash(texels, sizeof texels), cudaGetErrorName(cudaGetLastError()));
    }
}

int main() {
    int4 *places, *values;
    cudaMallocManaged(&places, THREADS * sizeof(int4)), cudaMallocManaged(&values, THREADS * sizeof(int4));
    run("byte", places, (unsigned char*)values), run("short2", places, (short2*)values), run("float2", places, (float2*)values);
    run("int4", places, values);

    static unsigned texels[4][128][128];
    for (int z = 0; z < 4; z++) texels[z][0][1] = 10 + z;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned>();
    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(128, 128, 4), copy.srcPtr = make_cudaPitchedPtr(texels, 512, 128, 128), copy.kind = cudaMemcpyDefault;
    SHOW(cudaMalloc3DArray(&copy.dstArray, &format, copy.extent, cudaArrayLayered));
    SHOW(cudaMemcpy3D(&copy));
    cudaTextureDesc how = {};
    cudaTextureObject_t texture;
    cudaResourceViewDesc view = {cudaResViewFormatUnsignedInt1, 128, 128, 4, 0, 0, 1, 2}, given;
    resource.res.array.array = copy.dstArray;
    SHOW(cudaCreateTextureObject(&texture, &resource, &how, &view));
    layer<<<1, 1>>>(texture), cudaDeviceSynchronize();
    SHOW(cudaGetTextureObjectResourceViewDesc(&given, texture)), printf("%u %u\n", given.firstLayer, given.lastLayer);
    view.format = cudaResViewFormatFloat2;
    SHOW(cudaCreateTextureObject(&texture, &resource, &how, &view));

    cudaMallocArray(&resource.res.array.array, &format, 8, 8, cudaArraySurfaceLoadStore), cudaCreateSurfaceObject(&surface, &resource);
    stray<<<1, 1>>>(surface);
    SHOW(cudaDeviceSynchronize());
}
