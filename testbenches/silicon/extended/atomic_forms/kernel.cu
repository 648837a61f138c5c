// Every form of `atom`, in each space. A thread has a cell of its own, and keeps both what it found
// there and what it left.
typedef unsigned long long u64;

#define ONE(space, form, type, letter, where)                                                      \
    asm volatile("atom" space "." form " %0, [%1], %2;"                                            \
                 : "=" letter(*(type*)&found) : "l"(where), letter((type)b) : "memory")
#define TWO(space, form, type, letter, where)                                                      \
    asm volatile("atom" space "." form " %0, [%1], %2, %3;"                                        \
                 : "=" letter(*(type*)&found) : "l"(where), letter((type)b), letter((type)~a) : "memory")

// Odd threads use the upper part of their cell, and generic addresses go to either memory.
#define TRY(how, form, type, letter)                                                               \
    _Pragma("unroll") for (int space = 0; space < 3; space++) {                                    \
        volatile u64* cell = space == 0 || space == 2 && i % 3 ? out + i : cells + i;              \
        int shift = i % 2 * (64 - 8 * sizeof(type));                                               \
        u64 found = 0, at = (u64)cell + shift / 8;                                                 \
        *cell = shift ? a << shift | a >> (64 - shift) : a;                                        \
        if (space == 0) how(".global", form, type, letter, __cvta_generic_to_global((void*)at));   \
        if (space == 1) how(".shared", form, type, letter, __cvta_generic_to_shared((void*)at));   \
        if (space == 2) how(".relaxed.sys", form, type, letter, at);                               \
        out[i] = *cell;                                                                            \
        out[64 + i] = found;                                                                       \
        out += 128;                                                                                \
    }

#define KERNEL(name, forms)                                                                        \
    extern "C" __global__ void name(const u64* operands, u64* out) {                               \
        __shared__ u64 cells[64];                                                                  \
        int i = threadIdx.x;                                                                       \
        u64 a = operands[i], b = operands[64 + i];                                                 \
        forms                                                                                      \
    }
#define WORD(form) TRY(ONE, form, unsigned, "r")
#define PAIR(form) TRY(ONE, form, u64, "l")

KERNEL(words, WORD("add.u32") WORD("min.u32") WORD("max.u32") WORD("min.s32") WORD("max.s32")
              WORD("inc.u32") WORD("dec.u32") WORD("and.b32") WORD("or.b32") WORD("xor.b32")
              WORD("exch.b32") TRY(TWO, "cas.b32", unsigned, "r") TRY(TWO, "cas.b16", unsigned short, "h"))
KERNEL(pairs, PAIR("add.u64") PAIR("min.u64") PAIR("max.u64") PAIR("min.s64") PAIR("max.s64")
              PAIR("and.b64") PAIR("or.b64") PAIR("xor.b64") PAIR("exch.b64") TRY(TWO, "cas.b64", u64, "l"))
KERNEL(singles, WORD("add.f32"))
KERNEL(doubles, PAIR("add.f64"))
// ptxas 13.0 adds the wrong upper half in shared memory if the operand is part of a 64-bit register.
KERNEL(halves, b = *(const volatile unsigned*)(operands + 64 + i);
               WORD("add.noftz.f16x2") TRY(ONE, "add.noftz.f16", unsigned short, "h"))
