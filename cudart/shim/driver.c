// The library that a CUDA program loads in the place of libcuda.so. `driver.txt` lists its calls, each with the
// versions of CUDA that brought it, its `_v2`, and so on.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#include "link.h"

#define CALL(base, name, version) FORWARD(name)
#include "driver.h"
#undef CALL

enum { INVALID_VALUE = 1, NOT_FOUND = 500, NOT_SUPPORTED = 801 };
enum { FOUND, NO_SUCH_NAME, TOO_NEW };
enum { PER_THREAD_STREAM = 2 };

// Heddle has no such tables, and says so. NVIDIA's compilers ask only to reach a cache, and do well without.
int cuGetExportTable(const void **table, const void *identifier) {
    const word flavour = VERSION;
    Dl_info caller;
    const char *file = dladdr(__builtin_return_address(0), &caller) ? caller.dli_fname : "";
    if (strstr(file, "libnvrtc.") || strstr(file, "libnvJitLink.")) return NOT_SUPPORTED;
    return SEND("cuGetExportTable", (word)table, (word)identifier);
}

int cuGetProcAddress(const char *name, void **out, int version, word flags);
int cuGetProcAddress_v2(const char *name, void **out, int version, word flags, int *status);

static const struct { const char *name; int version; void *plain, *per_thread; } calls[] = {
#define CALL(base, name, version) {#base, version, name, name##_ptsz},
#include "driver.h"
    {"cuGetExportTable", 3000, cuGetExportTable, cuGetExportTable},
    {"cuGetProcAddress", 11030, cuGetProcAddress, cuGetProcAddress},
    {"cuGetProcAddress", 12000, cuGetProcAddress_v2, cuGetProcAddress_v2},
};

int cuGetProcAddress_v2(const char *name, void **out, int version, word flags, int *status) {
    if (!name || !out || flags > PER_THREAD_STREAM) return INVALID_VALUE;
    int found = NO_SUCH_NAME;
    *out = NULL;
    for (size_t n = 0; n < sizeof calls / sizeof *calls; n++) {
        if (strcmp(calls[n].name, name)) continue;
        if (calls[n].version <= version) *out = flags == PER_THREAD_STREAM ? calls[n].per_thread : calls[n].plain;
        found = *out ? FOUND : TOO_NEW;
    }
    if (status) *status = found;
    return 0;
}

int cuGetProcAddress(const char *name, void **out, int version, word flags) {
    int error = cuGetProcAddress_v2(name, out, version, flags, NULL);
    return error ? error : *out ? 0 : NOT_FOUND;
}
