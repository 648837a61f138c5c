// What the stand-ins for NVIDIA's two libraries share.

#include <stdint.h>

typedef uint64_t word;

enum { ARGUMENTS = 12 };
// Added to the library's version, in a call that was compiled with `--default-stream per-thread`.
enum { PER_THREAD = 1 << 8 };

// Sends a call to Heddle, and gives its result.
word heddle_call(word flavour, const char *name, const word arguments[ARGUMENTS]);
// Says that a fat binary is going, so that no later child registers its kernels.
void heddle_forget(word module);
__attribute__((noreturn)) void heddle_fail(const char *what);

#define SEND(name, ...) heddle_call(flavour, name, (word[ARGUMENTS]){__VA_ARGS__})

// Defines a function under its own name, and under the two that it has with a default stream for each thread.
#define DEFINE(type, name, parameters, ...) \
    type name parameters { const word flavour = VERSION; __VA_ARGS__ } \
    type name##_ptsz parameters { const word flavour = VERSION | PER_THREAD; __VA_ARGS__ } \
    __typeof__(name) name##_ptds __attribute__((alias(#name "_ptsz")));

// Nearly every argument is an integer or a pointer. Those that a function lacks are noise, like the
// upper half of an `int`, and the other end ignores them.
#define FORWARD(name) \
    DEFINE(word, name, \
           (word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l), \
           return SEND(#name, a, b, c, d, e, f, g, h, i, j, k, l);)
