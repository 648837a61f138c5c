// nvcc: -arch=compute_80 -Xcompiler -O2
// Every form of `mma` on FP16, BF16, TF32 and bytes.
#include "tiles.cuh"

FORM(f16_k16, false, MMA("m16n8k16", "f32.f16.f16.f32") LONG(FOUR))
FORM(f16_k8, false, MMA("m16n8k8", "f32.f16.f16.f32") SHORT(FOUR))
FORM(packed_k16, true, MMA("m16n8k16", "f16.f16.f16.f16") LONG("{%0, %1}"))
FORM(packed_k8, true, MMA("m16n8k8", "f16.f16.f16.f16") SHORT("{%0, %1}"))
FORM(bf16_k16, false, MMA("m16n8k16", "f32.bf16.bf16.f32") LONG(FOUR))
FORM(bf16_k8, false, MMA("m16n8k8", "f32.bf16.bf16.f32") SHORT(FOUR))
FORM(tf32_k8, false, MMA("m16n8k8", "f32.tf32.tf32.f32") LONG(FOUR))
FORM(tf32_k4, false, MMA("m16n8k4", "f32.tf32.tf32.f32") SHORT(FOUR))

#define BYTES(name, types)                                                         \
    FORM(name##_k32, false, MMA("m16n8k32", types) LONG(FOUR))                     \
    FORM(name##_k16, false, MMA("m16n8k16", types) SHORT(FOUR))                    \
    FORM(name##_m8, false, MMA("m8n8k16", types) "{%0, %1}, {%4}, {%8}, {%0, %1};") \
    void name() { CHECK(name##_k32, BYTE, WORD, 8, 16), CHECK(name##_k16, BYTE, WORD, 4, 16), CHECK(name##_m8, BYTE, WORD, 4, 16); }
BYTES(s8_s8, "s32.s8.s8.s32")
BYTES(s8_u8, "s32.s8.u8.s32")
BYTES(u8_s8, "satfinite.s32.u8.s8.s32")
BYTES(u8_u8, "s32.u8.u8.s32")
BYTES(saturated, "satfinite.s32.s8.s8.s32")

// Volta's shape, in which each eight threads multiply matrices of their own. A thread has eight sums.
#define VOLTA(name, is_packed, form, d, c, last)                                                                  \
    FORM(name, is_packed, "{ .reg .b32 s<8>; mma.sync.aligned.m8n8k4." form " " d ", {%4, %5}, {%8, %9}, " c "; " last " }")
#define EIGHT "{s0, s1, s2, s3, s4, s5, s6, s7}"
#define FOLD "xor.b32 %0, s0, s7; xor.b32 %1, s1, s4; xor.b32 %2, s2, s5; xor.b32 %3, s3, s6;"
#define HALVES "{s0, s1, s2, s3}", "{%0, %1, %1, %0}", "xor.b32 %0, s0, s3; xor.b32 %1, s1, s2;"
#define APPLY(macro, ...) macro(__VA_ARGS__)
#define LAYOUT(name, layouts)                                                                             \
    VOLTA(name##_f32, false, layouts ".f32.f16.f16.f32", EIGHT, "{%0, %1, %2, %3, %3, %2, %1, %0}", FOLD) \
    VOLTA(name##_widened, false, layouts ".f32.f16.f16.f16", EIGHT, "{%6, %7, %7, %6}", FOLD)             \
    APPLY(VOLTA, name##_packed, true, layouts ".f16.f16.f16.f16", HALVES)                                 \
    void name() { CHECK(name##_f32, F16, F32, 8, 32), CHECK(name##_widened, F16, F32, 8, 32), CHECK(name##_packed, F16, F16, 8, 32); }
LAYOUT(row_col, "row.col")
LAYOUT(row_row, "row.row")
LAYOUT(col_col, "col.col")
LAYOUT(col_row, "col.row")

// 2^-25 is a tie between 0 and the least FP16 number. Row r adds 2^(-39 - r) to it, which decides the tie if it is kept.
void least_term() {
    Tile* tile;
    unsigned* out;
    cudaMallocManaged(&tile, sizeof *tile), cudaMallocManaged(&out, 512);
    *tile = {};
    tile->b[0][0] = 0x1000, tile->b[0][1] = 1;
    for (int row = 0; row < 10; row++) tile->a[row][0] = 0x0400, tile->a[row][1] = 0x200 >> row;
    packed_k16<<<1, 32>>>(tile, (uint2*)out);
    cudaDeviceSynchronize();
    for (int row = 0; row < 10; row++) printf("2^-25 + 2^%d: %04x\n", -39 - row, out[8 * row]);
}

int main() {
    CHECK(f16_k16, F16, F32, 8, 64), CHECK(f16_k8, F16, F32, 4, 64);
    CHECK(packed_k16, F16, F16, 8, 64), CHECK(packed_k8, F16, F16, 4, 64);
    CHECK(bf16_k16, BF16, F32, 8, 64), CHECK(bf16_k8, BF16, F32, 4, 64);
    CHECK(tf32_k8, TF32, F32, 8, 64), CHECK(tf32_k4, TF32, F32, 4, 64);
    s8_s8(), s8_u8(), u8_s8(), u8_u8(), saturated();
    row_col(), row_row(), col_col(), col_row();
    least_term();
}
