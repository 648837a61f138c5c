/* Runs a kernel on the GPU, makes it fault, and runs it again. soc.py defines the addresses. */

#include "heddle.h"

#define COUNT 100

static const uint8_t image[] = {
#include "kernels.inc"
};

static void print(const char *text) {
    for (; *text; text++) {
        while (*(volatile uint32_t *)UART_TXFULL) continue;
        *(volatile uint32_t *)UART_RXTX = (uint8_t)*text;
    }
}

static void print_number(uint32_t number) {
    if (number >= 10) print_number(number / 10);
    print((char[]){(char)('0' + number % 10), 0});
}

/* The bench stops at the byte that ends a transmission. */
static void finish(const char *verdict) {
    print(verdict);
    print("\n\004");
    for (;;) continue;
}

static void expect(enum heddle_result result, enum heddle_result wanted) {
    if (result == wanted) return;
    print("FAIL: ");
    finish(heddle_explain(result));
}

/* The CPU has no floating point, so it writes whole numbers from 1 up as bits. */
static uint32_t float_bits(uint32_t whole) {
    uint32_t exponent = 0;
    while (whole >> exponent > 1) exponent++;
    return (127 + exponent) << 23 | (whole << (23 - exponent) & 0x7fffff);
}

static enum heddle_result saxpy(struct heddle *gpu, const struct heddle_kernel *kernel, uint64_t x,
                                uint64_t y, struct heddle_fault *fault) {
    static const struct heddle_shape shape = {.grid = {2, 1, 1}, .block = {64, 1, 1}};
    int count = COUNT;
    void *arguments[] = {&x, &y, &count};
    expect(heddle_launch(gpu, kernel, &shape, arguments), HEDDLE_OK);
    return heddle_wait(gpu, fault);
}

/* After so many runs, y[i] is 1 + 2 * runs * x[i]. */
static void check(const struct heddle *gpu, const uint32_t *y, uint32_t runs) {
    for (uint32_t i = 0; i < COUNT; i++)
        if (y[i] != float_bits(1 + 2 * runs * (i + 1))) finish("FAIL: a wrong result");
    print("saxpy: 100 results are right, after ");
    print_number((uint32_t)heddle_counter(gpu, HEDDLE_COUNTER_CYCLES));
    print(" cycles\n");
}

void run(void) {
    struct heddle gpu;
    struct heddle_module module;
    struct heddle_kernel kernel;
    struct heddle_fault fault;
    uint64_t x, y;
    gpu.registers = (volatile uint32_t *)GPU_REGISTERS;
    gpu.memory = (void *)GPU_MEMORY;
    gpu.memory_bytes = GPU_MEMORY_BYTES;
    gpu.synchronize = NULL; /* This CPU has no data cache. */
    expect(heddle_open(&gpu), HEDDLE_OK);
    expect(heddle_load(&gpu, &module, image, sizeof image), HEDDLE_OK);
    expect(heddle_find_kernel(&module, "saxpy", &kernel), HEDDLE_OK);
    expect(heddle_allocate(&gpu, 4 * COUNT, &x), HEDDLE_OK);
    expect(heddle_allocate(&gpu, 4 * COUNT, &y), HEDDLE_OK);
    uint32_t *host_x = heddle_host(&gpu, x), *host_y = heddle_host(&gpu, y);
    for (uint32_t i = 0; i < COUNT; i++) {
        host_x[i] = float_bits(i + 1);
        host_y[i] = float_bits(1);
    }

    expect(saxpy(&gpu, &kernel, x, y, &fault), HEDDLE_OK);
    check(&gpu, host_y, 1);

    expect(saxpy(&gpu, &kernel, 0, y, &fault), HEDDLE_FAULTED);
    if (fault.kind != HEDDLE_FAULT_ILLEGAL_ADDRESS) finish("FAIL: another kind of fault");
    print("saxpy of a null pointer: thread ");
    print_number(fault.thread);
    print(" faulted at address ");
    print_number(fault.address);
    print("\n");

    expect(saxpy(&gpu, &kernel, x, y, &fault), HEDDLE_OK);
    check(&gpu, host_y, 2);
    finish("PASS");
}

/* The CPU starts here. There are no variables to initialise, only a stack. */
__attribute__((naked, section(".start"))) void _start(void) {
    __asm__("li sp, %0\n"
            "j run" ::"i"(STACK_END));
}
