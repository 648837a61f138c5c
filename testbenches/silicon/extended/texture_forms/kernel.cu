// Each form of `tex`, with the bits of all four channels. Blocks take the places in turn.
#define SAMPLE(name, form, coordinates, type, letter)                                              \
    extern "C" __global__ void name(cudaTextureObject_t texture, const type* places, uint4* out) { \
        int i = blockIdx.x * blockDim.x + threadIdx.x;                                             \
        uint4 it;                                                                                  \
        asm("tex." form " {%0, %1, %2, %3}, [%4, " coordinates "];"                                \
            : "=r"(it.x), "=r"(it.y), "=r"(it.z), "=r"(it.w)                                       \
            : "l"(texture), letter(places[2 * i]), letter(places[2 * i + 1]));                     \
        out[i] = it;                                                                               \
    }

SAMPLE(row, "1d.v4.u32.f32", "{%5}", float, "f")
SAMPLE(plane, "2d.v4.u32.f32", "{%5, %6}", float, "f")
SAMPLE(row_index, "1d.v4.u32.s32", "{%5}", int, "r")
SAMPLE(plane_index, "2d.v4.u32.s32", "{%5, %6}", int, "r")
