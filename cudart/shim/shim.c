// The library that a CUDA program loads in the place of libcudart.so.
//
// It knows almost nothing of CUDA. It sends each call to `heddle exec`, and then reads and writes the
// program's memory as it is told, until it is given the result. `src/host.rs` is the other end.
// With a VERSION of 0 it stands in for the driver, libcuda.so, only so that Heddle can refuse that.

#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef uint64_t word;

enum { RETURN, READ, WRITE, MEASURE, KEEP, EXPOSE, PRINT, CALLERS };
enum { ARGUMENTS = 10, FRAMES = 32 };

struct call { word thread, arguments[ARGUMENTS]; char name[64]; };
struct request { word kind, address, bytes; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int server = -1;
// Whether this process has made a call of its own, and whether its parent had before the fork.
static int has_begun, is_barred;
// What it registered as it started. A child that is forked before it has begun registers that again.
static struct call *registered;
static size_t registrations;
static word threads;
static __thread word thread;

static void fail(const char *what) {
    fprintf(stderr, "heddle: %s: %s\n", what, strerror(errno));
    fflush(NULL);
    _exit(2);
}

static void transfer(int sends, void *start, size_t bytes) {
    for (char *next = start; bytes > 0;) {
        ssize_t moved = sends ? send(server, next, bytes, MSG_NOSIGNAL) : recv(server, next, bytes, 0);
        if (moved > 0) {
            next += moved, bytes -= moved;
        } else if (moved == 0 || errno != EINTR) {
            if (moved == 0) errno = ECONNRESET;
            fail(errno == EFAULT ? "a CUDA call was given a bad pointer to the host's memory" : "the GPU has gone");
        }
    }
}

static void answer(word value) { transfer(1, &value, sizeof value); }

static char *receive(size_t bytes) {
    char *text = calloc(bytes + 1, 1);
    if (!text) fail("cannot take the GPU's output");
    transfer(0, text, bytes);
    return text;
}

// The program itself comes first.
static int find_base(struct dl_phdr_info *object, size_t size, void *base) {
    *(word *)base = object->dlpi_addr;
    return size > 0;
}

static void send_callers(void) {
    void *frames[FRAMES];
    word base = 0, places[FRAMES] = {0};
    dl_iterate_phdr(find_base, &base);
    for (int count = backtrace(frames, FRAMES), n = 0; n < count; n++) places[n] = (word)frames[n] - base - 1;
    transfer(1, places, sizeof places);
}

static word exchange(struct call *call) {
    transfer(1, call, sizeof *call);
    for (;;) {
        struct request request;
        transfer(0, &request, sizeof request);
        void *address = (void *)request.address;
        switch (request.kind) {
        case RETURN: return request.address;
        case READ: transfer(1, address, request.bytes); break;
        case WRITE: transfer(0, address, request.bytes); break;
        case MEASURE: answer(strlen(address)); break;
        case KEEP: answer((word)receive(request.bytes)); break;
        case CALLERS: send_callers(); break;
        case EXPOSE: {
            word within_page = request.address % getpagesize();
            answer(mprotect((char *)address - within_page, request.bytes + within_page, PROT_READ | PROT_WRITE));
            break;
        }
        case PRINT: {
            char *text = receive(request.bytes);
            fwrite(text, 1, request.bytes, request.address == 1 ? stdout : stderr);
            free(text);
        }
        }
    }
}

// As with NVIDIA's library, a child gets a GPU of its own, unless its parent has begun to use one.
static void after_fork(void) {
    if (server >= 0) close(server);
    server = -1, is_barred = has_begun;
    pthread_mutex_init(&lock, NULL);
}

// Under `heddle debug`, Ctrl-C brings the prompt back, and the program lives on.
__attribute__((constructor)) static void heed_debugger(void) {
    if (getenv("HEDDLE_DEBUGGED")) signal(SIGINT, SIG_IGN);
}

static int connection(void) {
    const char *path = getenv("HEDDLE_GPU");
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    snprintf(place.sun_path, sizeof place.sun_path, "%s", path ? path : "");
    int connected = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!path) errno = ENOENT;
    if (!path || connect(connected, (struct sockaddr *)&place, sizeof place)) fail("cannot reach the GPU at $HEDDLE_GPU");
    return connected;
}

static int receive_file(void) {
    int file;
    char byte;
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof file)];
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
    errno = ECONNRESET;
    if (TEMP_FAILURE_RETRY(recvmsg(server, &message, MSG_CMSG_CLOEXEC)) < 1 || !CMSG_FIRSTHDR(&message))
        fail("the GPU has gone");
    memcpy(&file, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof file);
    return file;
}

// Connects, and maps device memory at a multiple of 4 GiB. As on a GPU, the program cannot touch it,
// but for the parts that are pinned or managed.
static void start(void) {
    static word base;
    const word span = 1ull << 32, preferred = 0x200000000000;
    if (!base) {
        void *room = mmap((void *)preferred, 2 * span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (room == MAP_FAILED) fail("cannot map device memory");
        base = ((word)room + span - 1) & -span;
        // Children inherit this one, and Heddle stays for as long as any of them has it open.
        connection();
        pthread_atfork(NULL, NULL, after_fork);
    }
    server = connection();
    transfer(1, &(struct call){.arguments = {base, VERSION, is_barred}}, sizeof(struct call));
    int memory = receive_file();
    if (!is_barred && mmap((void *)base, span, PROT_NONE, MAP_SHARED | MAP_FIXED, memory, 0) == MAP_FAILED)
        fail("cannot map device memory");
    close(memory);
    for (size_t n = 0; n < registrations && !is_barred; n++)
        if (registered[n].name[0]) exchange(&registered[n]);
}

static word forward(const char *name, const word arguments[ARGUMENTS]) {
    pthread_mutex_lock(&lock);
    struct call call = {.thread = thread ? thread : (thread = ++threads)};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    snprintf(call.name, sizeof call.name, "%s", name);
    if (server < 0) start();
    has_begun |= !strstr(name, "__cudaRegister");
    if (!has_begun) {
        registered = realloc(registered, ++registrations * sizeof call);
        if (!registered) fail("cannot register a kernel");
        registered[registrations - 1] = call;
    }
    word result = exchange(&call);
    pthread_mutex_unlock(&lock);
    return result;
}

#define SEND(name, ...) forward(name, (word[ARGUMENTS]){__VA_ARGS__})
// `--default-stream per-thread` adds a suffix to some names.
#define PER_THREAD(name) \
    __typeof__(name) name##_ptsz __attribute__((alias(#name))); \
    __typeof__(name) name##_ptds __attribute__((alias(#name)));
// Nearly every argument is an integer or a pointer. Those that a function lacks are noise, like the
// upper half of an `int`, and the other end ignores them.
#define FORWARD(name) \
    word name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j) { \
        return SEND(#name, a, b, c, d, e, f, g, h, i, j); \
    } \
    PER_THREAD(name)

#if VERSION == 0

// Whatever uses the driver starts with one of these.
FORWARD(cuInit)
FORWARD(cuDriverGetVersion)
FORWARD(cuGetProcAddress)
FORWARD(cuGetProcAddress_v2)

#else

#include "forwarded.h"

// This comes as the program exits, which must not wait for another thread's launch.
void __cudaUnregisterFatBinary(word module) {
    if (has_begun ? pthread_mutex_trylock(&lock) : pthread_mutex_lock(&lock)) return;
    for (size_t n = 0; n < registrations && !has_begun; n++)
        if (registered[n].arguments[0] == module) registered[n].name[0] = 0;
    if (server >= 0) exchange(&(struct call){.name = "__cudaUnregisterFatBinary"});
    pthread_mutex_unlock(&lock);
}

// The rest pass structs by value, or call the program back.

typedef struct { unsigned x, y, z; } dim3;
typedef struct { word width, height, depth; } extent;
typedef struct { word start, pitch, width, height; } pitched;
typedef struct { int x, y, z, w, kind; } channels;
typedef struct { dim3 grid, block; word shared, stream; } shape;

// The arguments of one launch may make another.
enum { NESTED_LAUNCHES = 64 };
static __thread shape shapes[NESTED_LAUNCHES];
static __thread unsigned pushed;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, word shared, word stream) {
    if (pushed == NESTED_LAUNCHES) errno = EOVERFLOW, fail("launches are nested too deeply");
    shapes[pushed++] = (shape){grid, block, shared, stream};
    return 0;
}

int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, word *shared, word *stream) {
    shape top = pushed ? shapes[--pushed] : (shape){0};
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    return 0;
}

int cudaLaunchKernel(word kernel, dim3 grid, dim3 block, word arguments, word shared, word stream) {
    shape launch = {grid, block, shared, stream};
    return SEND("cudaLaunchKernel", (word)&launch, kernel, arguments);
}
__typeof__(cudaLaunchKernel) __cudaLaunchKernel __attribute__((alias("cudaLaunchKernel")));

channels cudaCreateChannelDesc(int x, int y, int z, int w, int kind) { return (channels){x, y, z, w, kind}; }

int cudaMalloc3D(word out, extent size) { return SEND("cudaMalloc3D", out, size.width, size.height, size.depth); }

int cudaMalloc3DArray(word out, word format, extent size, unsigned flags) {
    return SEND("cudaMalloc3DArray", out, format, size.width, size.height, flags, size.depth);
}

int cudaMemset3DAsync(pitched to, int value, extent size, word stream) {
    return SEND("cudaMemset3DAsync", to.start, to.pitch, value, size.width, size.height, stream, size.depth, to.height);
}

int cudaMemset3D(pitched to, int value, extent size) { return cudaMemset3DAsync(to, value, size, 0); }

int cudaLaunchHostFunc(word stream, void (*function)(void *), void *data) {
    int status = SEND("cudaLaunchHostFunc", stream, (word)function);
    if (status == 0) function(data);
    return status;
}

int cudaStreamAddCallback(word stream, void (*function)(word, int, void *), void *data, unsigned flags) {
    int status = SEND("cudaStreamAddCallback", stream, (word)function, flags);
    if (status == 0) function(stream, SEND("cudaStreamSynchronize", stream), data);
    return status;
}

PER_THREAD(cudaLaunchKernel)
PER_THREAD(__cudaLaunchKernel)
PER_THREAD(cudaMemset3D)
PER_THREAD(cudaMemset3DAsync)
PER_THREAD(cudaLaunchHostFunc)
PER_THREAD(cudaStreamAddCallback)

#endif
