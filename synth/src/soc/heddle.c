/* Device memory holds, from low addresses to high: the launch's constant bank, the allocations, and
 * then the running kernel's code, literals and local memory. */

#include "heddle.h"

#define REGISTER(gpu, name) ((gpu)->registers[HEDDLE_REGISTER_##name / 4])
#define ALIGNMENT 256u
#define HEADER_BYTES 16u

/* Reading an image. Its body is in the postcard format, in which a number takes seven bits a byte,
 * and a list or a string follows its length. */

struct reader {
    const uint8_t *at, *end;
    /* Once this is set, every number reads as 0, which ends every list. */
    int failed;
};

/* Gives a number's lower 64 bits. Only an instruction can have any above those. */
static uint64_t long_number(struct reader *in, uint64_t *upper) {
    uint64_t value = *upper = 0;
    for (unsigned shift = 0; shift < 128 && in->at != in->end && !in->failed; shift += 7) {
        uint64_t bits = *in->at & 0x7f;
        if (shift < 64) value |= bits << shift;
        if (shift + 7 > 64) *upper |= shift < 64 ? bits >> (64 - shift) : bits << (shift - 64);
        if (*in->at++ < 0x80) return value;
    }
    in->failed = 1;
    return 0;
}

static uint64_t wide_number(struct reader *in) {
    uint64_t upper, value = long_number(in, &upper);
    in->failed |= upper != 0;
    return value;
}

static uint32_t number(struct reader *in) {
    uint64_t value = wide_number(in);
    in->failed |= value > UINT32_MAX;
    return in->failed ? 0 : (uint32_t)value;
}

/* Each item takes a byte at least. */
static uint32_t length(struct reader *in) {
    uint32_t count = number(in);
    in->failed |= count > (size_t)(in->end - in->at);
    return in->failed ? 0 : count;
}

/* Passes a list of numbers, and gives its start. */
static const uint8_t *numbers(struct reader *in, uint32_t *count) {
    *count = length(in);
    const uint8_t *start = in->at;
    uint64_t upper;
    for (uint32_t left = *count; left > 0; left--) long_number(in, &upper);
    return start;
}

/* Passes a string, and says whether it is `name`. */
static int string_is(struct reader *in, const char *name) {
    int same = 1;
    for (uint32_t left = length(in); left > 0; left--, in->at++)
        same = same && *name != 0 && *in->at == (uint8_t)*name++;
    return same && *name == 0;
}

/* Reads a kernel, and says whether it has this name. */
static int read_kernel(struct reader *in, const char *name, struct heddle_kernel *kernel) {
    int is_named = string_is(in, name);
    kernel->code = numbers(in, &kernel->instructions);
    kernel->literals = numbers(in, &kernel->literal_words);
    kernel->registers = number(in);
    kernel->shared_bytes = number(in);
    kernel->local_bytes = number(in);
    number(in); /* How much of that is spills. */
    kernel->max_threads = number(in) ? number(in) : HEDDLE_MAX_BLOCK_THREADS;
    kernel->parameter_count = length(in);
    kernel->parameters = in->at;
    for (uint32_t left = kernel->parameter_count; left > 0; left--) {
        uint64_t end = number(in);
        in->failed |= end + number(in) > HEDDLE_MAX_PARAMETER_BYTES;
        number(in); /* Whether it is a float. */
    }
    /* Each instruction's line of PTX, and perhaps its file and line of CUDA; and then the files. */
    for (uint32_t left = length(in); left > 0; left--) {
        number(in);
        for (int words = number(in) ? 2 : 0; words > 0; words--) number(in);
    }
    for (uint32_t left = length(in); left > 0; left--) string_is(in, "");
    return is_named;
}

/* The __device__ variables are one segment, and the __constant__ ones another. */
struct segment {
    uint32_t bytes, initial_bytes, symbol_count, relocation_count;
    const uint8_t *initial, *symbols, *relocations;
};

static void read_segment(struct reader *in, struct segment *segment) {
    segment->bytes = number(in);
    segment->initial_bytes = length(in);
    segment->initial = in->at;
    in->at += segment->initial_bytes;
    in->failed |= segment->initial_bytes > segment->bytes;
    segment->symbol_count = length(in);
    segment->symbols = in->at;
    for (uint32_t left = segment->symbol_count; left > 0; left--) {
        string_is(in, "");
        uint64_t offset = number(in);
        in->failed |= offset + number(in) > segment->bytes;
    }
    segment->relocation_count = length(in);
    segment->relocations = in->at;
    for (uint32_t left = segment->relocation_count; left > 0; left--) {
        in->failed |= (uint64_t)number(in) + 8 > segment->bytes;
        number(in); /* Which segment it points into. */
    }
}

static uint64_t little_endian(const uint8_t *bytes, unsigned count) {
    uint64_t value = 0;
    while (count-- > 0) value = value << 8 | bytes[count];
    return value;
}

static uint32_t crc32(const uint8_t *at, const uint8_t *end) {
    uint32_t crc = ~0u;
    while (at != end) {
        crc ^= *at++;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320u : 0);
    }
    return ~crc;
}

/* The header is eight bytes of magic, the version, and the body's checksum. Later versions only add to the end. */
static int is_whole_image(const uint8_t *image, size_t bytes) {
    if (bytes < HEADER_BYTES || little_endian(image, 8) != 0x000a0d4e49424889u) return 0;
    uint64_t version = little_endian(image + 8, 4), checksum = little_endian(image + 12, 4);
    return version >= 1 && version <= 3 && checksum == crc32(image + HEADER_BYTES, image + bytes);
}

/* Device memory. */

void *heddle_host(const struct heddle *gpu, uint64_t pointer) {
    return (uint8_t *)gpu->memory + ((uint32_t)pointer - HEDDLE_GLOBAL_START);
}

/* The stores are volatile, so that they stay before the start of a launch, and call no memcpy. */
static void store(struct heddle *gpu, uint32_t address, uint64_t value, unsigned bytes) {
    volatile uint8_t *at = heddle_host(gpu, address);
    for (; bytes > 0; bytes--, value >>= 8) *at++ = (uint8_t)value;
}

static void copy(struct heddle *gpu, uint32_t address, const uint8_t *from, uint32_t bytes) {
    for (uint32_t done = 0; done < bytes; done++) store(gpu, address + done, from[done], 1);
}

static void clear(struct heddle *gpu, uint32_t start, uint32_t end) {
    for (; start < end; start += 4) *(volatile uint32_t *)heddle_host(gpu, start) = 0;
}

static uint64_t round_up(uint64_t bytes, uint32_t power_of_two) {
    return (bytes + power_of_two - 1) & ~(uint64_t)(power_of_two - 1);
}

static int has_room(const struct heddle *gpu, uint64_t end) {
    return end <= HEDDLE_MACHINE_MEMORY_END && end - HEDDLE_GLOBAL_START <= gpu->memory_bytes;
}

enum heddle_result heddle_allocate(struct heddle *gpu, uint32_t bytes, uint64_t *pointer) {
    uint64_t end = gpu->free_address + round_up(bytes, ALIGNMENT);
    if (!has_room(gpu, end)) return HEDDLE_OUT_OF_MEMORY;
    clear(gpu, gpu->free_address, (uint32_t)end);
    *pointer = gpu->free_address;
    gpu->free_address = (uint32_t)end;
    return HEDDLE_OK;
}

/* Modules. */

static void initialise(struct heddle *gpu, const struct heddle_module *module,
                       const struct segment *segment, uint32_t address) {
    struct reader in = {segment->relocations, module->end, 0};
    copy(gpu, address, segment->initial, segment->initial_bytes);
    for (uint32_t left = segment->relocation_count; left > 0; left--) {
        uint32_t place = address + number(&in);
        uint32_t target = number(&in) ? module->constant_address : module->global_address;
        store(gpu, place, little_endian(heddle_host(gpu, place), 8) + target, 8);
    }
}

enum heddle_result heddle_load(struct heddle *gpu, struct heddle_module *module, const void *image,
                               size_t bytes) {
    static const char *const needs_a_host[] = {HEDDLE_HOST_AREAS};
    const uint8_t *start = image;
    if (!is_whole_image(start, bytes)) return HEDDLE_BAD_IMAGE;

    struct reader in = {start + HEADER_BYTES, start + bytes, 0};
    struct heddle_kernel kernel;
    struct segment global, constant;
    module->kernels = in.at;
    module->end = in.end;
    for (uint32_t left = length(&in); left > 0; left--) read_kernel(&in, "", &kernel);
    module->variables = in.at;
    read_segment(&in, &global);
    read_segment(&in, &constant);
    if (in.failed) return HEDDLE_BAD_IMAGE;

    uint64_t pointer, global_bytes = round_up(global.bytes, ALIGNMENT);
    module->global_address = gpu->free_address;
    module->constant_address = (uint32_t)(gpu->free_address + global_bytes);
    for (size_t area = 0; area < sizeof needs_a_host / sizeof *needs_a_host; area++)
        if (heddle_find_variable(module, needs_a_host[area], &pointer) == HEDDLE_OK)
            return HEDDLE_UNSUPPORTED;
    uint64_t all_bytes = global_bytes + constant.bytes;
    if (all_bytes > UINT32_MAX || heddle_allocate(gpu, (uint32_t)all_bytes, &pointer) != HEDDLE_OK)
        return HEDDLE_OUT_OF_MEMORY;
    initialise(gpu, module, &global, module->global_address);
    initialise(gpu, module, &constant, module->constant_address);
    return HEDDLE_OK;
}

enum heddle_result heddle_find_kernel(const struct heddle_module *module, const char *name,
                                      struct heddle_kernel *kernel) {
    struct reader in = {module->kernels, module->end, 0};
    kernel->module = module;
    for (uint32_t left = length(&in); left > 0; left--)
        if (read_kernel(&in, name, kernel)) return HEDDLE_OK;
    return HEDDLE_NOT_FOUND;
}

enum heddle_result heddle_find_variable(const struct heddle_module *module, const char *name,
                                        uint64_t *pointer) {
    struct reader in = {module->variables, module->end, 0};
    for (int is_constant = 0; is_constant <= 1; is_constant++) {
        struct segment segment;
        read_segment(&in, &segment);
        struct reader symbols = {segment.symbols, module->end, 0};
        for (uint32_t left = segment.symbol_count; left > 0; left--) {
            int is_named = string_is(&symbols, name);
            uint32_t offset = number(&symbols);
            number(&symbols); /* Its size. */
            if (!is_named) continue;
            *pointer = (is_constant ? module->constant_address : module->global_address) + offset;
            return HEDDLE_OK;
        }
    }
    return HEDDLE_NOT_FOUND;
}

/* Launches. */

static void synchronize(const struct heddle *gpu) {
    if (gpu->synchronize) gpu->synchronize();
}

void heddle_abort(struct heddle *gpu) {
    REGISTER(gpu, ABORT) = 1;
    while (REGISTER(gpu, STATUS) & HEDDLE_STATUS_ABORTING) continue;
    synchronize(gpu);
}

enum heddle_result heddle_open(struct heddle *gpu) {
    if (REGISTER(gpu, IDENTITY) != HEDDLE_IDENTITY) return HEDDLE_NO_GPU;
    heddle_abort(gpu);
    gpu->free_address = HEDDLE_MACHINE_FIRST_FREE;
    gpu->cycles = gpu->launches = 0;
    if (!has_room(gpu, gpu->free_address)) return HEDDLE_OUT_OF_MEMORY;
    clear(gpu, HEDDLE_GLOBAL_START, HEDDLE_GLOBAL_START + HEDDLE_BANK_PARAMETERS);
    return HEDDLE_OK;
}

/* The threads in a block, or 0 if the shape is impossible. The GPU checks its registers and warp slots itself. */
static uint32_t block_threads(const struct heddle_kernel *kernel, const struct heddle_shape *shape) {
    static const uint32_t max_grid[] = {HEDDLE_MAX_GRID};
    uint32_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (shape->grid[axis] == 0 || shape->grid[axis] > max_grid[axis]) return 0;
        if (shape->block[axis] > HEDDLE_MAX_BLOCK_THREADS) return 0;
        threads *= shape->block[axis];
    }
    if ((uint64_t)kernel->shared_bytes + shape->shared_bytes > HEDDLE_MACHINE_SHARED_BYTES) return 0;
    return threads <= kernel->max_threads && threads <= HEDDLE_MAX_BLOCK_THREADS ? threads : 0;
}

/* Kernels find a thread's x, y and z by multiplying its number by these. */
static uint32_t reciprocal(uint32_t divisor) {
    return ((1u << HEDDLE_RECIPROCAL_SHIFT) + divisor - 1) / divisor;
}

static void fill_launch_bank(struct heddle *gpu, const struct heddle_kernel *kernel,
                             const struct heddle_shape *shape, void *const *arguments) {
    const uint32_t bank = HEDDLE_GLOBAL_START;
    for (unsigned axis = 0; axis < 3; axis++) {
        store(gpu, bank + HEDDLE_BANK_BLOCK_SIZE + 4 * axis, shape->block[axis], 4);
        store(gpu, bank + HEDDLE_BANK_GRID_SIZE + 4 * axis, shape->grid[axis], 4);
    }
    store(gpu, bank + HEDDLE_BANK_ROW_RECIPROCAL, reciprocal(shape->block[0]), 4);
    store(gpu, bank + HEDDLE_BANK_PLANE_RECIPROCAL, reciprocal(shape->block[0] * shape->block[1]), 4);
    store(gpu, bank + HEDDLE_BANK_POINTER_HIGH, 0, 4);
    store(gpu, bank + HEDDLE_BANK_DYNAMIC_SHARED, shape->shared_bytes, 4);
    store(gpu, bank + HEDDLE_BANK_GLOBAL_SEGMENT, kernel->module->global_address, 4);
    store(gpu, bank + HEDDLE_BANK_CONSTANT_SEGMENT, kernel->module->constant_address, 4);
    store(gpu, bank + HEDDLE_BANK_LAUNCH_SEGMENT, bank, 4);
    store(gpu, bank + HEDDLE_BANK_SMS, HEDDLE_MACHINE_SMS, 4);
    store(gpu, bank + HEDDLE_BANK_WARPS, HEDDLE_MACHINE_WARPS, 4);
    store(gpu, bank + HEDDLE_BANK_PERIOD, HEDDLE_MACHINE_PERIOD, 8);
    store(gpu, bank + HEDDLE_BANK_CLOCK, gpu->cycles, 8);
    store(gpu, bank + HEDDLE_BANK_GRID_ID, ++gpu->launches, 8);

    struct reader in = {kernel->parameters, kernel->module->end, 0};
    for (uint32_t index = 0; index < kernel->parameter_count; index++) {
        uint32_t offset = number(&in), bytes = number(&in);
        number(&in); /* Whether it is a float. */
        copy(gpu, bank + HEDDLE_BANK_PARAMETERS + offset, arguments[index], bytes);
    }
}

/* Stores a list of the image's at `start`, and then zeros up to `end`. The caches fetch those, and a
 * kernel that runs off the end of its code stops at them. */
static void place(struct heddle *gpu, struct reader *in, uint32_t count, unsigned bytes, uint32_t start,
                  uint32_t end) {
    for (uint64_t upper; count > 0; count--, start += bytes) {
        store(gpu, start, long_number(in, &upper), bytes > 8 ? 8 : bytes);
        if (bytes > 8) store(gpu, start + 8, upper, 8);
    }
    clear(gpu, start, end);
}

static uint64_t after(uint64_t start, uint64_t bytes) {
    return round_up(start + bytes, HEDDLE_LINE_BYTES) + HEDDLE_MACHINE_SPARE_BYTES;
}

enum heddle_result heddle_launch(struct heddle *gpu, const struct heddle_kernel *kernel,
                                 const struct heddle_shape *shape, void *const *arguments) {
    uint32_t threads = block_threads(kernel, shape);
    uint64_t local_bytes = round_up(kernel->local_bytes, 16);
    uint64_t code = gpu->free_address;
    uint64_t literals = after(code, HEDDLE_MACHINE_INSTRUCTION_BYTES * (uint64_t)kernel->instructions);
    uint64_t local = after(literals, 4 * (uint64_t)kernel->literal_words);
    if (REGISTER(gpu, STATUS) != 0) return HEDDLE_RUNNING;
    if (threads == 0) return HEDDLE_BAD_SHAPE;
    if (kernel->instructions > HEDDLE_MACHINE_MAX_INSTRUCTIONS) return HEDDLE_TOO_LONG;
    if (kernel->registers > HEDDLE_MACHINE_THREAD_REGISTERS) return HEDDLE_TOO_MANY_REGISTERS;
    if (!has_room(gpu, local + local_bytes * HEDDLE_MACHINE_THREADS)) return HEDDLE_OUT_OF_MEMORY;

    struct reader in = {kernel->code, kernel->module->end, 0};
    place(gpu, &in, kernel->instructions, HEDDLE_MACHINE_INSTRUCTION_BYTES, (uint32_t)code, (uint32_t)literals);
    in.at = kernel->literals;
    place(gpu, &in, kernel->literal_words, 4, (uint32_t)literals, (uint32_t)local);
    fill_launch_bank(gpu, kernel, shape, arguments);
    __asm__ volatile("" ::: "memory"); /* The caller's stores to its buffers come first too. */
    synchronize(gpu);

    REGISTER(gpu, GRID_X) = shape->grid[0];
    REGISTER(gpu, GRID_Y) = shape->grid[1];
    REGISTER(gpu, GRID_Z) = shape->grid[2];
    REGISTER(gpu, BLOCK_THREADS) = threads;
    REGISTER(gpu, REGISTERS) = kernel->registers;
    REGISTER(gpu, SHARED_BYTES) =
        (uint32_t)round_up(kernel->shared_bytes + shape->shared_bytes, HEDDLE_SHARED_UNIT);
    REGISTER(gpu, LOCAL_BYTES) = (uint32_t)local_bytes;
    REGISTER(gpu, LOCAL_ADDRESS) = (uint32_t)local;
    REGISTER(gpu, CODE_ADDRESS) = (uint32_t)code;
    REGISTER(gpu, GLOBAL_END) = gpu->free_address;
    REGISTER(gpu, LAUNCH_BANK) = HEDDLE_GLOBAL_START;
    REGISTER(gpu, USER_BANK) = kernel->module->constant_address;
    REGISTER(gpu, LITERAL_BANK) = (uint32_t)literals;
    REGISTER(gpu, START) = 1;
    return HEDDLE_OK;
}

static void read_fault(struct heddle *gpu, struct heddle_fault *fault) {
    REGISTER(gpu, WARP_SELECT) = REGISTER(gpu, FAULT_WARP);
    uint32_t y_and_z = REGISTER(gpu, WARP_BLOCK_YZ);
    fault->kind = REGISTER(gpu, FAULT_KIND);
    fault->block[0] = REGISTER(gpu, WARP_BLOCK_X);
    fault->block[1] = y_and_z & 0xffff;
    fault->block[2] = y_and_z >> 16;
    fault->thread = HEDDLE_WARP_SIZE * REGISTER(gpu, WARP_INDEX) + REGISTER(gpu, FAULT_LANE);
    fault->pc = REGISTER(gpu, FAULT_PC);
    fault->address = REGISTER(gpu, FAULT_ADDRESS);
}

enum heddle_result heddle_poll(struct heddle *gpu, struct heddle_fault *fault) {
    uint32_t status = REGISTER(gpu, STATUS);
    if (!(status & HEDDLE_STATUS_DONE)) return status ? HEDDLE_RUNNING : HEDDLE_IDLE;
    gpu->cycles += heddle_counter(gpu, HEDDLE_COUNTER_CYCLES);
    if (status & HEDDLE_STATUS_FAULTED) {
        if (fault) read_fault(gpu, fault);
        heddle_abort(gpu);
        return HEDDLE_FAULTED;
    }
    REGISTER(gpu, ACKNOWLEDGE) = 1;
    synchronize(gpu);
    __asm__ volatile("" ::: "memory");
    return HEDDLE_OK;
}

enum heddle_result heddle_wait(struct heddle *gpu, struct heddle_fault *fault) {
    enum heddle_result result;
    while ((result = heddle_poll(gpu, fault)) == HEDDLE_RUNNING) continue;
    return result;
}

uint64_t heddle_counter(const struct heddle *gpu, uint32_t counter) {
    return (uint64_t)gpu->registers[counter / 4 + 1] << 32 | gpu->registers[counter / 4];
}

const char *heddle_explain(enum heddle_result result) {
    switch (result) {
    case HEDDLE_OK: return "no error";
    case HEDDLE_RUNNING: return "a launch is running, or heddle_poll has not seen it end";
    case HEDDLE_FAULTED: return "the kernel faulted";
    case HEDDLE_IDLE: return "no launch is running";
    case HEDDLE_NO_GPU: return "no GPU with this driver's register map answers at `registers`";
    case HEDDLE_BAD_IMAGE: return "this is not a whole kernel image; make one with `heddle compile`";
    case HEDDLE_UNSUPPORTED: return "a kernel calls printf, assert or malloc, which this driver lacks";
    case HEDDLE_NOT_FOUND: return "the image has nothing of this name";
    case HEDDLE_OUT_OF_MEMORY: return "out of device memory";
    case HEDDLE_BAD_SHAPE: return "the grid, the block or its shared memory is empty or too large";
    case HEDDLE_TOO_MANY_REGISTERS: return "the kernel has more registers a thread than this machine's register_bits reach";
    case HEDDLE_TOO_LONG: return "the kernel has more instructions than this machine's pc_bits reach";
    }
    return "unknown result";
}
