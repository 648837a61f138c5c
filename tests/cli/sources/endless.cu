// A kernel that never ends, and a thread that acts once it is running.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <unistd.h>

__global__ void greet() { printf("from the kernel\n"); }

__global__ void spin(volatile int* running, volatile int* never) {
    *running = 1;
    while (*never == 0) {}
}

int main(int argc, char** argv) {
    auto is = [&](const char* name) { return argc > 1 && !strcmp(argv[1], name); };
    int* flags;
    if (is("stubborn")) signal(SIGINT, SIG_IGN), signal(SIGTERM, SIG_IGN);
    if (is("stubborn") && fork() == 0) for (setsid();;) pause();
    cudaMallocHost(&flags, 8), flags[0] = flags[1] = 0;
    std::thread other([&] {
        while (*(volatile int*)flags == 0) usleep(1000);
        puts("running"), fflush(stdout);
        if (is("exit")) exit(3);
        if (is("die")) raise(SIGKILL);
        if (is("chatter")) for (;;) puts("more");
    });
    greet<<<1, 1>>>(), spin<<<64, 64>>>(flags, flags + 1);
    cudaDeviceSynchronize();
    puts("the launch returned");
}
