// The C interface to a Verilated `heddle_gpu`; model.rs is its other half.
//
// ports.h is written for each build. It lists the narrow ports in the order of `Input` and `Output`.

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>

// What the Verilog prints is kept for the error message: standard output belongs to the command.
static thread_local std::string printed;

static int keep_printed(const char* format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    const int length = std::vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printed += text;
    return length;
}

#define VL_PRINTF keep_printed
#include "verilated.cpp"
#include "verilated_threads.cpp"

#include "Vgpu.h"
#include "ports.h"

struct Ports {
    uint32_t inputs[INPUT_COUNT];
    uint32_t outputs[OUTPUT_COUNT];
    uint8_t read_data[MAX_BEAT_BYTES];
    uint8_t write_data[MAX_BEAT_BYTES];
    uint8_t write_strobes[MAX_BEAT_BYTES / 8];
};

struct Model {
    VerilatedContext context;
    std::unique_ptr<Vgpu> gpu;
};

#define EXPORT extern "C" __attribute__((visibility("default")))

// A seed of zero starts memories and unreset registers at zero.
EXPORT Model* heddle_new(int seed) {
    Model* model = new Model;
    model->context.threads(1);
    model->context.fatalOnError(false);
    model->context.randReset(seed ? 2 : 0);
    model->context.randSeed(seed);
    model->gpu.reset(new Vgpu(&model->context, ""));
    printed.clear();
    return model;
}

EXPORT void heddle_delete(Model* model) {
    Verilated::threadContextp(&model->context);
    model->gpu->final();
    delete model;
}

// Samples the outputs and runs one clock edge. Returns null, or what a failed assertion printed,
// which is valid until this thread's next call.
EXPORT const char* heddle_clock(Model* model, Ports* ports, bool reset) {
    Verilated::threadContextp(&model->context);
    printed.clear();
    Vgpu& gpu = *model->gpu;

#define DRIVE(index, port) gpu.port = ports->inputs[index];
    FOR_EACH_INPUT(DRIVE)
    std::memcpy(&gpu.READ_DATA, ports->read_data, sizeof gpu.READ_DATA);
    gpu.reset = reset;
    gpu.clk = 0;
    gpu.eval();

#define SAMPLE(index, port) ports->outputs[index] = gpu.port;
    FOR_EACH_OUTPUT(SAMPLE)
    static_assert(sizeof gpu.READ_DATA <= sizeof ports->read_data, "the port is too wide");
    static_assert(sizeof gpu.WRITE_DATA <= sizeof ports->write_data, "the port is too wide");
    static_assert(sizeof gpu.WRITE_STROBES <= sizeof ports->write_strobes, "the port is too wide");
    std::memcpy(ports->write_data, &gpu.WRITE_DATA, sizeof gpu.WRITE_DATA);
    std::memcpy(ports->write_strobes, &gpu.WRITE_STROBES, sizeof gpu.WRITE_STROBES);
    gpu.clk = 1;
    gpu.eval();

    if (printed.empty() || !model->context.gotError()) return nullptr;
    model->context.gotError(false);
    model->context.gotFinish(false);
    model->context.errorCount(0);
    return printed.c_str();
}
