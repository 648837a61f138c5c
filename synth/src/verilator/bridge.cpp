// The C interface to a Verilated design; model.rs is its other half.
//
// ports.h is written for each build, and lists the top module's ports.

#include <cstdint>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string>

#include "Vtop.h"
#include "ports.h"
#include "verilated_syms.h"

extern thread_local std::string heddle_printed, heddle_failure;

struct Model {
    VerilatedContext context;
    std::unique_ptr<Vtop> top;
};

using Visit = void (*)(void* visitor, const char* scope, const char* name, void* data, int width);

#define EXPORT extern "C" __attribute__((visibility("default")))

// A seed of zero starts memories and unreset registers at zero.
EXPORT Model* heddle_new(int seed) {
    // Setting a seed disturbs the random numbers of every thread.
    static std::mutex seeding;
    const std::lock_guard<std::mutex> lock(seeding);
    Model* model = new Model;
    model->context.threads(1);
    model->context.randReset(seed ? 2 : 0);
    model->context.randSeed(seed);
    model->top.reset(new Vtop(&model->context, ""));
    return model;
}

EXPORT void heddle_delete(Model* model) {
    Verilated::threadContextp(&model->context);
    delete model;
}

// Tells where each value lies: the ports in order, then every public vector.
EXPORT void heddle_nets(Model* model, Visit visit, void* visitor) {
#define PORT(member, name, width) visit(visitor, "", name, &model->top->member, width);
    FOR_EACH_PORT(PORT)
    for (const auto& [scope, contents] : *model->context.scopeNameMap()) {
        if (!contents->varsp()) continue;
        for (const auto& [name, variable] : *contents->varsp()) {
            const bool is_bits = variable.vltype() >= VLVT_UINT8 && variable.vltype() <= VLVT_WDATA;
            if (is_bits && !variable.udims() && !variable.isParam()) {
                visit(visitor, scope, name, variable.datap(), variable.entBits());
            }
        }
    }
}

// Returns null, or why the Verilog stopped, which is valid until this thread's next call.
EXPORT const char* heddle_evaluate(Model* model) {
    Verilated::threadContextp(&model->context);
    heddle_failure.clear();
    try {
        model->top->eval();
    } catch (const std::runtime_error&) {
        // `vl_fatal` has kept the reason.
    }
    if (!heddle_printed.empty()) {
        // Standard output belongs to the command.
        std::fputs(heddle_printed.c_str(), stderr);
        heddle_printed.clear();
    }
    return heddle_failure.empty() ? nullptr : heddle_failure.c_str();
}
