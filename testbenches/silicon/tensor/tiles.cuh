// Operands for `mma`, drawn toward cancellation, subnormals and specials, and the kernels that multiply them.
#include "../further/show.cuh"
#include <cmath>
#include <cstring>
#include <vector>

// A float has `exponent` and `fraction` bits at the top of its `bits`. A byte has neither.
struct Format {
    int bits, exponent, fraction;
    int bias() const { return (1 << (exponent - 1)) - 1; }
    unsigned sign() const { return 1u << (bits - 1); }
};
const Format F16{16, 5, 10}, BF16{16, 8, 7}, TF32{32, 8, 10}, F32{32, 8, 23}, BYTE{8, 0, 0}, WORD{32, 0, 0};

enum Style { ANY, NEAR, SPREAD, MIRRORED, CANCELLED, TINY, SUBNORMAL, SPECIAL, SPARSE, HUGE_, STYLES };

// A number whose exponent is about `centre`.
inline unsigned number(Format format, Style style, int centre) {
    unsigned bits = next() >> (32 - format.bits), choice = next();
    if (!format.exponent) {
        unsigned corners[] = {0, format.sign(), format.sign() - 1, format.sign() * 2 - 1};
        unsigned near = format.bits == 32 ? bits % (1 << 20) : 0;
        return style < MIRRORED || choice % 4 == 0 ? bits : corners[style == HUGE_ ? 2 : choice / 4 % 4] ^ near;
    }
    int low = format.bits - 1 - format.exponent, top = 2 * format.bias() + 1, spread = style == SPREAD ? 15 : 2;
    unsigned sign = bits & format.sign(), fraction = bits & ((1u << low) - 1);
    if (style == ANY) return bits;
    if (style == SPARSE && choice % 8) return sign;
    if (choice / 8 % 4 == 0) fraction = fraction >> (choice / 32 % low) << (choice / 32 % low);
    if (style == SUBNORMAL && choice / 1024 % 2) fraction >>= choice / 2048 % low;
    if (style == SPECIAL && choice / 1024 % 24 == 0) {
        unsigned corners[] = {0, 0, 1, (top << low) - 1u, 0u + (top << low), 0u + (top << low), (top << low) | fraction};
        return sign | corners[next() % 7];
    }
    int exponent = centre + format.bias() + int(next() % (2 * spread + 1)) - spread;
    return sign | (exponent < 0 ? 0 : exponent >= top ? top - 1 : exponent) << low | fraction;
}

inline double value(Format format, unsigned bits) {
    int low = format.bits - 1 - format.exponent, exponent = (bits & (format.sign() - 1)) >> low;
    double significand = ((bits & ((1u << low) - 1)) >> (low - format.fraction)) + (exponent ? 1 << format.fraction : 0);
    return ldexp(bits & format.sign() ? -significand : significand, (exponent ? exponent : 1) - format.bias() - format.fraction);
}

// The bits of a value that is in range, cut toward zero.
inline unsigned bits_of(Format format, double x) {
    int exponent = x == 0 || ilogb(x) < 1 - format.bias() ? 1 - format.bias() : ilogb(x);
    unsigned units = ldexp(fabs(x), format.fraction - exponent);
    return (x < 0 ? format.sign() : 0) | (((exponent + format.bias() - 1) << format.fraction) + units);
}

// The rows of A and the columns of B, each of eight words; and C, with a word for each element.
struct Tile {
    unsigned a[16][8], b[8][8], c[16][8];
};

inline Tile draw(Format factor, Format sum, int words) {
    Style style = Style(next() % STYLES);
    int count = words * 32 / factor.bits, left = next() % 9 - 4, right = next() % 9 - 4, added = next() % 33 - 16;
    if (factor.exponent && style >= TINY) {
        int least = factor.exponent < sum.exponent ? -28 : 1 - sum.bias(), depth = next() % 36;
        if (style == TINY) right = least + 4 - depth * (sum.bits == 16 ? 1 : 2) / 2 - (left = least / 2);
        if (style == SUBNORMAL) left = -factor.bias(), right = depth * factor.bias() / 24 - factor.bias() / 2;
        if (style == HUGE_) right = sum.bias() - 8 + depth / 4 - (left = sum.bias() / 2);
    }
    unsigned all[24][32];
    for (int line = 0; line < 24; line++)
        for (int k = 0; k < count; k++) {
            all[line][k] = number(factor, style, line < 16 ? left : right);
            if (style == MIRRORED && k >= count / 2 && next() % 16)
                all[line][k] = all[line][k - count / 2] ^ (line < 16 ? factor.sign() : next() % 8 == 0 ? factor.sign() >> (factor.exponent + factor.fraction) : 0);
        }
    Tile tile{};
    for (int line = 0; line < 24; line++)
        for (int k = 0; k < count; k++) (line < 16 ? tile.a[line] : tile.b[line - 16])[k * factor.bits / 32] |= all[line][k] << (k * factor.bits % 32);
    for (int row = 0; row < 16; row++)
        for (int column = 0; column < 8; column++) {
            tile.c[row][column] = number(sum, row % 4 == 3 ? SPARSE : style, left + right + (row % 2 ? added : 0));
            if (style != CANCELLED || !factor.exponent) continue;
            double total = 0;
            for (int k = 0; k < count; k++) total += value(factor, all[row][k]) * value(factor, all[16 + column][k]);
            if (fabs(total) < 60000) tile.c[row][column] = bits_of(sum, -total) ^ next() % 2;
        }
    return tile;
}

// A kernel in which each warp multiplies one tile. In `text`, %0 to %3 are the sums, %4 to %7 are A, and %8 and %9 are B.
#define FORM(name, is_packed, text)                                                                                     \
    __global__ void name(const Tile* tiles, uint2* out) {                                                               \
        int warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;         \
        const Tile& it = tiles[warp];                                                                                   \
        uint2 upper = *(const uint2*)&it.c[g][2 * t], lower = *(const uint2*)&it.c[g + 8][2 * t];                       \
        if (is_packed) upper = {upper.x | upper.y << 16, lower.x | lower.y << 16};                                      \
        asm(text : "+r"(upper.x), "+r"(upper.y), "+r"(lower.x), "+r"(lower.y)                                           \
            : "r"(it.a[g][t]), "r"(it.a[g + 8][t]), "r"(it.a[g][t + 4]), "r"(it.a[g + 8][t + 4]), "r"(it.b[g][t]), "r"(it.b[g][t + 4])); \
        if (is_packed) lower = {upper.y & 0xffff, upper.y >> 16}, upper = {upper.x & 0xffff, upper.x >> 16};            \
        out[64 * warp + 4 * g + t] = upper, out[64 * warp + 32 + 4 * g + t] = lower;                                    \
    }
#define MMA(shape, types) "mma.sync.aligned." shape ".row.col." types " "
#define FOUR "{%0, %1, %2, %3}"
#define LONG(sums) sums ", {%4, %5, %6, %7}, {%8, %9}, " sums ";"
#define SHORT(sums) sums ", {%4, %5}, {%8}, " sums ";"

// Prints the hash of each run of 1,024 tiles, which is 131,072 dot products.
inline void check(const char* name, void (*kernel)(const Tile*, uint2*), Format factor, Format sum, int words, int count) {
    std::vector<Tile> tiles(count);
    std::vector<unsigned> results(128 * count);
    for (Tile& tile : tiles) tile = draw(factor, sum, words);
    Tile* in;
    uint2* out;
    cudaMalloc(&in, count * sizeof(Tile)), cudaMalloc(&out, 512 * count);
    cudaMemcpy(in, tiles.data(), count * sizeof(Tile), cudaMemcpyHostToDevice);
    kernel<<<count / 4, 128>>>(in, out);
    printf("%s: %s", name, cudaGetErrorName(cudaMemcpy(results.data(), out, 512 * count, cudaMemcpyDeviceToHost)));
    for (int first = 0; first < count; first += 1024) printf(" %08x", hash(&results[128 * first], 512 * std::min(count - first, 1024)));
    printf("\n");
    cudaFree(in), cudaFree(out);
}
#define CHECK(name, ...) check(#name, name, __VA_ARGS__)
