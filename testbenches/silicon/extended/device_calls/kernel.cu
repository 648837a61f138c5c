// Recursion, pointers to functions, virtual calls, and structs by value.
#define KERNEL extern "C" __global__ void
#define CALLED __device__ __attribute__((noinline))

__device__ unsigned mix(unsigned x) { return (x + 1) * 0x9e3779b1u >> 7; }

// Each thread has eight words of `out`.
#define START                                   \
    const unsigned t = threadIdx.x, x = mix(t); \
    out += 8 * t

// Hofstadter's two sequences.
CALLED int male(int n);
CALLED int female(int n) { return n == 0 ? 1 : n - male(female(n - 1)); }
CALLED int male(int n) { return n == 0 ? 0 : n - female(male(n - 1)); }

// A list on the stack, which the deepest call walks and changes.
struct Node { Node* up; unsigned values[3]; };
CALLED unsigned descend(Node* up, unsigned depth, unsigned x) {
    Node node = {up, {x, mix(x), depth}};
    if (depth > 0) return descend(&node, depth - 1, mix(x)) * 3 + node.values[x % 3];
    for (Node* each = &node; each; each = each->up) x = each->values[x % 3] += x;
    return x;
}

// A recursion inside another, with a function that is not recursive between them.
CALLED unsigned between(unsigned x) { return descend(nullptr, x % 2, x) + x; }
CALLED unsigned outer(unsigned depth, unsigned x) {
    return depth == 0 ? x : between(outer(depth - 1, x + 1)) ^ x;
}

KERNEL recursion(unsigned* out) {
    START;
    out[0] = female(x % 5) * 100 + male(x % 4);
    out[1] = descend(nullptr, x % 4, x);
    out[2] = outer(x % 3, x);
}

using Step = unsigned (*)(unsigned, unsigned);
CALLED unsigned add(unsigned a, unsigned b) { return a + b; }
CALLED unsigned stir(unsigned a, unsigned b) { return mix(a) ^ b; }
CALLED unsigned spin(unsigned a, unsigned b) {
    for (unsigned i = 0; i < b % 4; i++) a = a << 5 | a >> 27;
    return a;
}
__device__ Step steps[3] = {add, stir, spin};
__constant__ Step backwards[2] = {spin, add};
__device__ Step chosen[40];
CALLED unsigned twice(Step step, unsigned a) { return step(step(a, 7), a); }
CALLED unsigned subtract(unsigned a, unsigned b) { return a - b; }

// One kernel leaves pointers for the next.
KERNEL choose(unsigned* out) {
    START;
    chosen[t] = x & 8 ? subtract : steps[x % 3];
    out[0] = chosen[t] == add;
}

KERNEL pointers(unsigned* out) {
    START;
    out[0] = steps[x % 3](x, t);
    out[1] = backwards[t % 2](x, t);
    out[2] = twice(x & 1 ? stir : spin, x);
    out[3] = chosen[39 - t](x, 1000);
}

struct Shape {
    unsigned size;
    __device__ virtual unsigned area() const { return 0; }
    __device__ virtual void grow(unsigned by) { size += by; }
};
struct Square : Shape {
    __device__ unsigned area() const override { return size * size; }
};
struct Pair : Shape {
    Shape *left, *right;
    __device__ unsigned area() const override { return left->area() + right->area() * size; }
    __device__ void grow(unsigned by) override { left->grow(by), right->grow(2 * by); }
};
CALLED unsigned measure(Shape* shape, unsigned by) { return shape->grow(by), shape->area(); }

KERNEL virtuals(unsigned* out) {
    START;
    Square a, b;
    Pair inner, whole;
    a.size = t, b.size = x % 100, inner.size = 3, whole.size = 5;
    inner.left = &a, inner.right = &b, whole.left = &inner, whole.right = &a;
    Shape* shapes[4] = {&a, &b, &inner, &whole};
    out[0] = measure(shapes[x % 4], t);
    out[1] = measure(shapes[t % 4], 1);
    out[2] = a.size + b.size;
}

struct Odd { signed char bytes[7]; };
struct Mixed { char tag; short count; long long total; float scale; };
struct Large { unsigned words[27]; };
CALLED Odd rotate(Odd odd, unsigned by) {
    Odd result;
    for (unsigned i = 0; i < 7; i++) result.bytes[i] = odd.bytes[(i + by) % 7] - 100;
    return result;
}
CALLED Mixed merge(char tag, Mixed a, short count, Mixed b) {
    return {char(tag + a.tag), short(count - b.count), a.total * b.total, a.scale + b.scale};
}
CALLED Large shuffle(Large large, unsigned depth) {
    large.words[large.words[depth] % 27] ^= large.words[26];
    if (depth == 0) return large;
    Large inner = shuffle(large, depth - 1);
    inner.words[20 + depth] += large.words[19];
    return inner;
}

KERNEL structs(unsigned* out) {
    START;
    Odd odd;
    for (unsigned i = 0; i < 7; i++) odd.bytes[i] = mix(x + i);
    odd = rotate(rotate(odd, t), x);
    for (unsigned i = 0; i < 7; i++) out[0] = out[0] * 3 + odd.bytes[i];
    Mixed mixed = {char(x), short(x >> 3), -1234567ll * x, float(t)};
    mixed = merge(-3, merge(t, mixed, -2, mixed), x, mixed);
    out[1] = mixed.tag, out[2] = mixed.count, out[3] = mixed.total >> 20, out[4] = mixed.scale;
    Large large;
    for (unsigned i = 0; i < 27; i++) large.words[i] = mix(x + i);
    large = shuffle(large, t % 2);
    for (unsigned i = 0; i < 27; i++) out[5] = out[5] * 3 + large.words[i];
}

// A barrier and shared memory inside a recursion.
CALLED unsigned fold(unsigned width, unsigned x) {
    __shared__ unsigned board[40];
    if (width == 0) return x;
    board[threadIdx.x] = x;
    __syncthreads();
    unsigned other = board[(threadIdx.x + width) % 40];
    __syncthreads();
    return fold(width / 2, x * 3 + other) ^ other;
}

KERNEL barriers(unsigned* out) {
    START;
    out[0] = fold(9, x);
}
