/* The driver, with plain memory in the place of the GPU's registers. It takes the images of a kernel
 * `triple(in, out, shift)`, and of kernels that call printf. */

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "heddle.h"

#define REGISTER(name) registers[HEDDLE_REGISTER_##name / 4]

static uint32_t registers[1024], memory[16384];
static uint8_t image[1 << 20];

static size_t read_image(const char *path) {
    FILE *file = fopen(path, "rb");
    assert(file);
    size_t bytes = fread(image, 1, sizeof image, file);
    assert(feof(file) && fclose(file) == 0);
    return bytes;
}

static void damaged_images_are_refused(struct heddle *gpu, size_t bytes) {
    struct heddle_module module;
    for (size_t at = 0; at < bytes; at++) {
        assert(heddle_load(gpu, &module, image, at) == HEDDLE_BAD_IMAGE);
        image[at] ^= 0x10;
        assert(heddle_load(gpu, &module, image, bytes) == HEDDLE_BAD_IMAGE);
        image[at] ^= 0x10;
    }
}

static void a_launch_fills_the_registers_and_the_bank(struct heddle *gpu, struct heddle_kernel *kernel) {
    uint64_t in, out;
    uint32_t shift = 7;
    void *arguments[] = {&in, &out, &shift};
    assert(heddle_allocate(gpu, sizeof memory, &in) == HEDDLE_OUT_OF_MEMORY);
    assert(heddle_allocate(gpu, UINT32_MAX, &in) == HEDDLE_OUT_OF_MEMORY);
    assert(heddle_allocate(gpu, 32, &in) == HEDDLE_OK && heddle_allocate(gpu, 32, &out) == HEDDLE_OK);
    assert(in >= HEDDLE_MACHINE_FIRST_FREE && out >= in + 32);

    struct heddle_shape impossible[] = {
        {{0, 1, 1}, {4, 1, 1}, 0},
        {{2, 1, 1}, {4, 0, 1}, 0},
        {{2, 1, 1}, {64, 32, 1}, 0},
        {{2, 1, 1}, {4, 1, 1}, HEDDLE_MACHINE_SHARED_BYTES + 1},
    };
    for (size_t n = 0; n < sizeof impossible / sizeof *impossible; n++)
        assert(heddle_launch(gpu, kernel, &impossible[n], arguments) == HEDDLE_BAD_SHAPE);
    assert(REGISTER(START) == 0);

    struct heddle_shape shape = {{2, 3, 4}, {4, 5, 1}, 0};
    assert(heddle_launch(gpu, kernel, &shape, arguments) == HEDDLE_OK);
    assert(REGISTER(START) == 1 && REGISTER(GRID_Z) == 4 && REGISTER(BLOCK_THREADS) == 20);
    const uint32_t parameters[] = {(uint32_t)in, 0, (uint32_t)out, 0, shift};
    assert(memcmp(&memory[HEDDLE_BANK_PARAMETERS / 4], parameters, sizeof parameters) == 0);

    REGISTER(STATUS) = HEDDLE_STATUS_RUNNING;
    assert(heddle_poll(gpu, NULL) == HEDDLE_RUNNING);
    assert(heddle_launch(gpu, kernel, &shape, arguments) == HEDDLE_RUNNING);
    REGISTER(STATUS) = HEDDLE_STATUS_DONE;
    assert(heddle_poll(gpu, NULL) == HEDDLE_OK && REGISTER(ACKNOWLEDGE) == 1);
    REGISTER(STATUS) = 0;
    assert(heddle_poll(gpu, NULL) == HEDDLE_IDLE);
}

int main(int count, char **paths) {
    struct heddle gpu = {.registers = registers, .memory = memory, .memory_bytes = sizeof memory};
    struct heddle_module module;
    struct heddle_kernel kernel;
    assert(count == 3 && heddle_open(&gpu) == HEDDLE_NO_GPU);
    REGISTER(IDENTITY) = HEDDLE_IDENTITY;
    assert(heddle_open(&gpu) == HEDDLE_OK);

    size_t bytes = read_image(paths[1]);
    damaged_images_are_refused(&gpu, bytes);
    assert(heddle_load(&gpu, &module, image, bytes) == HEDDLE_OK);
    assert(heddle_find_kernel(&module, "tripl", &kernel) == HEDDLE_NOT_FOUND);
    assert(heddle_find_kernel(&module, "triples", &kernel) == HEDDLE_NOT_FOUND);
    assert(heddle_find_kernel(&module, "triple", &kernel) == HEDDLE_OK);
    a_launch_fills_the_registers_and_the_bank(&gpu, &kernel);

    bytes = read_image(paths[2]);
    assert(heddle_load(&gpu, &module, image, bytes) == HEDDLE_UNSUPPORTED);
    puts("PASS");
}
