// libheddle.so: a CUDA program's link to `heddle exec`, which the stand-ins for NVIDIA's libraries share.
//
// It knows almost nothing of CUDA. It sends each call over a line, and then reads and writes the program's
// memory as it is told, until it is given the result. `src/host.rs` is the other end. A line carries one call
// at a time, so there are as many as the program has ever had calls at once.

#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "link.h"

enum { RETURN, READ, WRITE, MEASURE, KEEP, EXPOSE, PRINT, CALLERS, START_HELPER, INVOKE, CATCH_UP };
enum { FRAMES = 32, IN_HOST_FUNCTION = 1 << 9 };

struct call { word thread, flavour, arguments[ARGUMENTS]; char name[64]; };
struct request { word kind, address, bytes; };
struct line { int file, is_busy; };

// It guards everything but the threads' own variables.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// The connection on which Heddle is asked for lines.
static int control = -1;
static struct line *lines;
static size_t line_count;
// Whether this process has made a call of its own, and whether its parent had before the fork.
static int has_begun, is_barred;
// What it registered as it started. A child that is forked before it has begun registers that again.
static struct call *registered;
static size_t registrations;
static word threads;
static __thread word thread;
static __thread int is_helper;

void heddle_fail(const char *what) {
    fprintf(stderr, "heddle: %s: %s\n", what, strerror(errno));
    fflush(NULL);
    _exit(2);
}

static void transfer(int file, int sends, void *start, size_t bytes) {
    for (char *next = start; bytes > 0;) {
        ssize_t moved = sends ? send(file, next, bytes, MSG_NOSIGNAL) : recv(file, next, bytes, 0);
        if (moved > 0) {
            next += moved, bytes -= moved;
        } else if (moved == 0 || errno != EINTR) {
            if (moved == 0) errno = ECONNRESET;
            heddle_fail(errno == EFAULT ? "a CUDA call was given a bad pointer to the host's memory" : "the GPU has gone");
        }
    }
}

static void answer(int file, word value) { transfer(file, 1, &value, sizeof value); }

static char *receive(int file, size_t bytes) {
    char *text = calloc(bytes + 1, 1);
    if (!text) heddle_fail("cannot take the GPU's output");
    transfer(file, 0, text, bytes);
    return text;
}

static int receive_file(int from) {
    int file;
    char byte;
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof file)];
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
    errno = ECONNRESET;
    if (TEMP_FAILURE_RETRY(recvmsg(from, &message, MSG_CMSG_CLOEXEC)) < 1 || !CMSG_FIRSTHDR(&message))
        heddle_fail("the GPU has gone");
    memcpy(&file, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof file);
    return file;
}

// Keeps a line, which starts busy, and gives its number. The lock must be held.
static size_t add_line(int file) {
    if (!(lines = realloc(lines, (line_count + 1) * sizeof *lines))) heddle_fail("cannot reach the GPU");
    lines[line_count] = (struct line){file, 1};
    return line_count++;
}

// The program itself comes first.
static int find_base(struct dl_phdr_info *object, size_t size, void *base) {
    *(word *)base = object->dlpi_addr;
    return size > 0;
}

static void send_callers(int file) {
    void *frames[FRAMES];
    word base = 0, places[FRAMES] = {0};
    dl_iterate_phdr(find_base, &base);
    for (int count = backtrace(frames, FRAMES), n = 0; n < count; n++) places[n] = (word)frames[n] - base - 1;
    transfer(file, 1, places, sizeof places);
}

static word obey(int file);

static void *help(void *file) {
    is_helper = 1;
    obey((int)(intptr_t)file);
    return NULL;
}

// Starts a thread that only does as it is told, and takes none of the program's signals.
static int start_helper(int file) {
    pthread_t helper;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&helper, NULL, help, (void *)(intptr_t)file);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? error : pthread_detach(helper);
}

// Does as Heddle says, until it gives a result.
static word obey(int file) {
    for (;;) {
        struct request request;
        transfer(file, 0, &request, sizeof request);
        void *address = (void *)request.address;
        switch (request.kind) {
        case RETURN: return request.address;
        case READ: transfer(file, 1, address, request.bytes); break;
        case WRITE: transfer(file, 0, address, request.bytes); break;
        case MEASURE: answer(file, strlen(address)); break;
        case KEEP: answer(file, (word)receive(file, request.bytes)); break;
        case CATCH_UP: answer(file, 0); break;
        case CALLERS: send_callers(file); break;
        case START_HELPER: answer(file, start_helper(receive_file(file))); break;
        case EXPOSE: {
            word within_page = request.address % getpagesize();
            answer(file, mprotect((char *)address - within_page, request.bytes + within_page, PROT_READ | PROT_WRITE));
            break;
        }
        case PRINT: {
            char *text = receive(file, request.bytes);
            fwrite(text, 1, request.bytes, request.address == 1 ? stdout : stderr);
            free(text);
            break;
        }
        case INVOKE: {
            word arguments[3];
            transfer(file, 0, arguments, sizeof arguments);
            ((void (*)(word, word, word))address)(arguments[0], arguments[1], arguments[2]);
            answer(file, 0);
        }
        }
    }
}

static word exchange(int file, struct call *call) {
    transfer(file, 1, call, sizeof *call);
    return obey(file);
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }

// As with NVIDIA's library, a child gets a GPU of its own, unless its parent has begun to use one.
static void in_child(void) {
    if (control >= 0) close(control);
    while (line_count > 0) close(lines[--line_count].file);
    control = -1, is_barred = has_begun;
    pthread_mutex_unlock(&lock);
}

static int connection(void) {
    const char *path = getenv("HEDDLE_GPU");
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    snprintf(place.sun_path, sizeof place.sun_path, "%s", path ? path : "");
    int connected = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!path) errno = ENODEV, heddle_fail("run this program with `heddle exec`");
    if (connect(connected, (struct sockaddr *)&place, sizeof place)) heddle_fail("cannot reach the GPU at $HEDDLE_GPU");
    return connected;
}

static size_t take_line(void) {
    for (size_t n = 0; n < line_count; n++)
        if (!lines[n].is_busy) return lines[n].is_busy = 1, n;
    answer(control, 0);
    return add_line(receive_file(control));
}

// Connects, and maps device memory at a multiple of 4 GiB. As on a GPU, the program cannot touch it,
// but for the parts that are pinned or managed.
static void start(void) {
    static word base;
    const word span = 1ull << 32, preferred = 0x200000000000;
    if (!base) {
        void *room = mmap((void *)preferred, 2 * span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (room == MAP_FAILED) heddle_fail("cannot map device memory");
        base = ((word)room + span - 1) & -span;
        // Children inherit this one, and Heddle stays for as long as any of them has it open.
        connection();
        pthread_atfork(before_fork, in_parent, in_child);
    }
    control = connection();
    transfer(control, 1, &(struct call){.arguments = {base, is_barred}}, sizeof(struct call));
    int memory = receive_file(control);
    if (!is_barred && mmap((void *)base, span, PROT_NONE, MAP_SHARED | MAP_FIXED, memory, 0) == MAP_FAILED)
        heddle_fail("cannot map device memory");
    close(memory);
    size_t line = take_line();
    for (size_t n = 0; n < registrations && !is_barred; n++)
        if (registered[n].name[0]) exchange(lines[line].file, &registered[n]);
    lines[line].is_busy = 0;
}

word heddle_call(word flavour, const char *name, const word arguments[ARGUMENTS]) {
    pthread_mutex_lock(&lock);
    struct call call = {thread ? thread : (thread = ++threads), flavour | (is_helper ? IN_HOST_FUNCTION : 0)};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    snprintf(call.name, sizeof call.name, "%s", name);
    if (control < 0) start();
    has_begun |= !strstr(name, "__cudaRegister");
    if (!has_begun) {
        registered = realloc(registered, ++registrations * sizeof call);
        if (!registered) heddle_fail("cannot register a kernel");
        registered[registrations - 1] = call;
    }
    size_t line = take_line();
    int file = lines[line].file;
    pthread_mutex_unlock(&lock);

    word result = exchange(file, &call);
    pthread_mutex_lock(&lock);
    lines[line].is_busy = 0;
    pthread_mutex_unlock(&lock);
    return result;
}

void heddle_forget(word module) {
    pthread_mutex_lock(&lock);
    for (size_t n = 0; n < registrations && !has_begun; n++)
        if (registered[n].arguments[0] == module) registered[n].name[0] = 0;
    pthread_mutex_unlock(&lock);
}

// This is the last chance for the program's kernels to run, and to be heard.
__attribute__((destructor)) static void leave(void) {
    if (has_begun && control >= 0) heddle_call(0, "exit", (word[ARGUMENTS]){0});
}

// Whether the program itself names one of the stand-ins, so that none of its code has run yet.
static int is_linked(void) {
    const ElfW(Dyn) *entries = _r_debug.r_map->l_ld;
    const char *names = NULL;
    for (const ElfW(Dyn) *entry = entries; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) names = (const char *)entry->d_un.d_ptr;
    for (const ElfW(Dyn) *entry = entries; entry->d_tag != DT_NULL; entry++) {
        const char *name = entry->d_tag == DT_NEEDED ? names + entry->d_un.d_val : "";
        if (!strncmp(name, "libcudart.so", 12) || !strncmp(name, "libcuda.so", 10)) return 1;
    }
    return 0;
}

__attribute__((constructor)) static void arrive(int count, char **words) {
    // Under `heddle debug`, Ctrl-C brings the prompt back, and the program lives on.
    if (getenv("HEDDLE_DEBUGGED")) signal(SIGINT, SIG_IGN);
    // After `heddle env`, a program that is run on its own starts again under `heddle exec`.
    char *heddle = getenv("HEDDLE_COMMAND");
    if (!heddle || getenv("HEDDLE_GPU") || !is_linked()) return;
    char **command = calloc(count + 4, sizeof *command), *program = realpath("/proc/self/exe", NULL);
    if (!command || !program) heddle_fail("cannot start `heddle exec`");
    memcpy(command, (char *[]){heddle, "exec", program, "--"}, 4 * sizeof *command);
    memcpy(command + 4, words + 1, (count - 1) * sizeof *command);
    execv(heddle, command);
    heddle_fail("cannot start $HEDDLE_COMMAND");
}
