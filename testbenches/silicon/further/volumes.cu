// Every format of texel, through volumes, layers, gathers and plain samples, with every way past an edge.
#include "show.cuh"
#include <cstring>

enum Kind { FLAT, VOLUME, LAYERS, ROWS, GATHER, GATHER_LAST, GATHER_INTEGERS, VOXEL };
const int THREADS = 64, W = 7, H = 5, D = 6;

__global__ void sample(cudaTextureObject_t t, Kind kind, float4* all) {
    float4 p = all[threadIdx.x], &r = all[threadIdx.x];
    if (kind == FLAT) r = tex2D<float4>(t, p.x, p.y);
    if (kind == VOLUME) r = tex3D<float4>(t, p.x, p.y, p.z);
    if (kind == LAYERS) r = tex2DLayered<float4>(t, p.x, p.y, p.w);
    if (kind == ROWS) r = tex1DLayered<float4>(t, p.x, p.w);
    if (kind == GATHER) r = tex2Dgather<float4>(t, p.x, p.y);
    if (kind == GATHER_LAST) r = tex2Dgather<float4>(t, p.x, p.y, 3);
    if (kind == GATHER_INTEGERS) (int4&)r = tex2Dgather<int4>(t, p.x, p.y, 1);
    if (kind == VOXEL)
        asm("tex.3d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6, %7, %7}];"
            : "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w)
            : "l"(t), "r"((int)p.x), "r"((int)p.y), "r"((int)p.w));
}

struct Format { const char* name; int bits; cudaChannelFormatKind kind; bool as_fraction; };
const auto F = cudaChannelFormatKindFloat, U = cudaChannelFormatKindUnsigned, S = cudaChannelFormatKindSigned;
const Format FORMATS[] = {{"f32", 32, F}, {"f16", 16, F}, {"unorm8", 8, U, 1}, {"snorm8", 8, S, 1}, {"unorm16", 16, U, 1},
                          {"snorm16", 16, S, 1}, {"u16", 16, U}, {"s16", 16, S}, {"s32", 32, S}};

// Floats are of much the same size, but for a few at the ends of their range.
unsigned texel(Format format) {
    unsigned bits = next(), choice = next() % 64, sign = 1u << (format.bits - 1);
    unsigned infinity = format.bits == 32 ? 0x7f800000 : 0x7c00, corners[] = {0, 0, 1, infinity, infinity + 9, sign - 1, infinity - 1};
    if (choice < 7) return corners[choice] | (bits & sign);
    if (format.kind != F) return bits;
    return format.bits == 32 ? (bits & 0x8fffffff) | 0x30000000 : bits & (choice % 4 ? 0xbfff : 0x87ff);
}

unsigned run(Kind kind, Format format, int channels, int mode, bool linear, bool normalized, float4* all) {
    bool has_layers = kind == LAYERS || kind == ROWS, is_deep = has_layers || kind == VOLUME || kind == VOXEL;
    int height = kind == ROWS ? 1 : H, depth = is_deep ? D : 1, size = format.bits / 8, bits = format.bits;
    static unsigned char texels[W * H * D * 16];
    for (int n = 0; n < W * height * depth * channels; n++) {
        unsigned value = texel(format);
        memcpy(texels + n * size, &value, size);
    }
    cudaArray_t array;
    cudaChannelFormatDesc layout = {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, format.kind};
    cudaMalloc3DArray(&array, &layout, make_cudaExtent(W, kind == ROWS ? 0 : H, is_deep ? D : 0), has_layers ? cudaArrayLayered : 0);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(texels, W * channels * size, W, height), copy.dstArray = array;
    copy.extent = make_cudaExtent(W, height, depth), copy.kind = cudaMemcpyHostToDevice;
    cudaMemcpy3D(&copy);

    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    cudaTextureDesc how = {};
    for (int axis = 0; axis < 3; axis++) how.addressMode[axis] = cudaTextureAddressMode((mode + axis) % 4);
    how.filterMode = cudaTextureFilterMode(linear), how.readMode = cudaTextureReadMode(format.as_fraction), how.normalizedCoords = normalized;
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &how, nullptr);

    auto place = [&](int side) { return (int(next() % 6144) - 1024) / 4096.0f * (normalized ? 1 : side); };
    for (int n = 0; n < THREADS; n++) all[n] = {place(W), place(H), place(D), float(int(next() % (D + 3)) - 1)};
    sample<<<1, THREADS>>>(texture, kind, all);
    cudaDeviceSynchronize(), cudaDestroyTextureObject(texture), cudaFreeArray(array);
    return hash(all, THREADS * sizeof *all);
}

int main() {
    float4* all;
    cudaMallocManaged(&all, THREADS * sizeof *all);
    const char* names[] = {"flat", "volume", "layers", "rows", "gather", "gather last", "gather integers", "voxel"};
    for (int kind = 0; kind < 8; kind++)
        for (Format format : FORMATS) {
            bool gives_floats = format.kind == F || format.as_fraction;
            if (kind >= GATHER && kind <= GATHER_INTEGERS && gives_floats == (kind == GATHER_INTEGERS)) continue;
            printf("%s %s:", names[kind], format.name);
            for (int mode = 0; mode < 4; mode++)
                printf(" %08x", run(Kind(kind), format, 4 >> (mode + kind) % 3, mode, gives_floats && mode != kind % 4, kind != VOXEL && mode % 2 == kind / 2 % 2, all));
            printf(" %s\n", cudaGetErrorName(cudaGetLastError()));
        }
}
