/* A driver for Heddle's GPU, in freestanding C99: no library, no heap and no operating system.
 *
 *     struct heddle gpu = {.registers = ..., .memory = ..., .memory_bytes = ...};
 *     heddle_open(&gpu);
 *     heddle_load(&gpu, &module, image, sizeof image);
 *     heddle_find_kernel(&module, "saxpy", &kernel);
 *     heddle_allocate(&gpu, 4 * count, &buffer);
 *     heddle_launch(&gpu, &kernel, &shape, arguments);
 *     heddle_wait(&gpu, &fault);
 *
 * The CPU must be little-endian. One launch runs at a time. Kernels that call printf, assert or
 * malloc are refused, and there are no textures.
 */
#ifndef HEDDLE_H
#define HEDDLE_H

#include <stddef.h>
#include <stdint.h>

#include "heddle_machine.h"
#include "heddle_registers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What every function returns. heddle_explain says each in words. */
enum heddle_result {
    HEDDLE_OK,
    HEDDLE_RUNNING,
    HEDDLE_FAULTED,
    HEDDLE_IDLE,
    HEDDLE_NO_GPU,
    HEDDLE_BAD_IMAGE,
    HEDDLE_UNSUPPORTED,
    HEDDLE_NOT_FOUND,
    HEDDLE_OUT_OF_MEMORY,
    HEDDLE_BAD_SHAPE,
    HEDDLE_TOO_LONG,
    HEDDLE_TOO_MANY_REGISTERS,
};

struct heddle {
    /* Set these before heddle_open. */
    volatile uint32_t *registers; /* Where the CPU finds the control port. */
    void *memory;                 /* Where it finds the GPU's address HEDDLE_GLOBAL_START. */
    uint32_t memory_bytes;        /* How much there is from there on. */
    /* Writes the CPU's data cache back, invalidates it, and fences. NULL if `memory` is not cached. */
    void (*synchronize)(void);

    /* The driver's own. */
    uint32_t free_address;
    uint64_t cycles, launches;
};

/* These point into the image, which must outlive them. */
struct heddle_module {
    const uint8_t *kernels, *variables, *end;
    uint32_t global_address, constant_address;
};

struct heddle_kernel {
    const struct heddle_module *module;
    const uint8_t *code, *literals, *parameters;
    uint32_t instructions, literal_words, parameter_count;
    uint32_t registers, shared_bytes, local_bytes, max_threads;
};

/* What CUDA writes between <<< and >>>. A size of 0 is refused. */
struct heddle_shape {
    uint32_t grid[3], block[3], shared_bytes;
};

/* `kind` is a HEDDLE_FAULT_. The rest means something only where the kind names a thread or an address. */
struct heddle_fault {
    uint32_t kind, block[3], thread, pc, address;
};

/* Ends whatever the GPU was doing, and forgets every allocation and module. */
enum heddle_result heddle_open(struct heddle *gpu);

/* Allocates zeros. `pointer` is what a kernel takes as an argument. */
enum heddle_result heddle_allocate(struct heddle *gpu, uint32_t bytes, uint64_t *pointer);

/* Where the CPU finds what a pointer points at. Use it only while no launch runs. */
void *heddle_host(const struct heddle *gpu, uint64_t pointer);

/* Checks the image that `heddle compile -o FILE.hbin` wrote, and allocates and initialises its variables. */
enum heddle_result heddle_load(struct heddle *gpu, struct heddle_module *module, const void *image,
                               size_t bytes);

/* A name is the PTX's: that of a function which is not extern "C" is mangled. */
enum heddle_result heddle_find_kernel(const struct heddle_module *module, const char *name,
                                      struct heddle_kernel *kernel);

/* Finds a __device__ or __constant__ variable. */
enum heddle_result heddle_find_variable(const struct heddle_module *module, const char *name,
                                        uint64_t *pointer);

/* Starts a kernel. `arguments` points at each argument, as for cudaLaunchKernel. Its code lies after
 * the allocations, so allocate nothing until it has ended. */
enum heddle_result heddle_launch(struct heddle *gpu, const struct heddle_kernel *kernel,
                                 const struct heddle_shape *shape, void *const *arguments);

/* Gives HEDDLE_RUNNING until the launch ends, then HEDDLE_OK or HEDDLE_FAULTED once, and then
 * HEDDLE_IDLE. It clears the interrupt, and after a fault the GPU. `fault` may be NULL. */
enum heddle_result heddle_poll(struct heddle *gpu, struct heddle_fault *fault);

/* Polls until the launch has ended. */
enum heddle_result heddle_wait(struct heddle *gpu, struct heddle_fault *fault);

/* Ends any launch, and returns once the GPU has left the bus. Allocations and modules stay. */
void heddle_abort(struct heddle *gpu);

/* A HEDDLE_COUNTER_ of the last launch, if that neither faulted nor was aborted. */
uint64_t heddle_counter(const struct heddle *gpu, uint32_t counter);

const char *heddle_explain(enum heddle_result result);

#ifdef __cplusplus
}
#endif
#endif
