// nvcc: -arch=compute_80 -Xcompiler -O2
// 1,048,576 dot products of each type.
#include "tiles.cuh"

FORM(halves, false, MMA("m16n8k16", "f32.f16.f16.f32") LONG(FOUR))
FORM(halves_to_halves, true, MMA("m16n8k16", "f16.f16.f16.f16") LONG("{%0, %1}"))
FORM(brain_floats, false, MMA("m16n8k16", "f32.bf16.bf16.f32") LONG(FOUR))
FORM(tensor_floats, false, MMA("m16n8k8", "f32.tf32.tf32.f32") LONG(FOUR))
FORM(bytes, false, MMA("m16n8k32", "satfinite.s32.s8.u8.s32") LONG(FOUR))

int main() {
    CHECK(halves, F16, F32, 8, 8192);
    CHECK(halves_to_halves, F16, F16, 8, 8192);
    CHECK(brain_floats, BF16, F32, 8, 8192);
    CHECK(tensor_floats, TF32, F32, 8, 8192);
    CHECK(bytes, BYTE, WORD, 8, 8192);
}
