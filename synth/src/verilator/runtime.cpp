// Verilator's run-time library, which is the same for every design, made to report a failure
// instead of ending the process.

#include <cstdarg>
#include <cstdio>
#include <string>

// What the Verilog has printed in this evaluation, and why it first asked to stop.
thread_local std::string heddle_printed, heddle_failure;

static int keep_printed(const char* format, ...) {
    if (!heddle_failure.empty()) return 0;
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    const int length = std::vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    heddle_printed += text;
    return length;
}

#define VL_PRINTF keep_printed
#define VL_USER_FINISH
#define VL_USER_STOP
#define VL_USER_FATAL
#include "verilated.cpp"
#include "verilated_threads.cpp"

static void fail(const char* file, int line, const char* what) {
    if (!heddle_failure.empty()) return;
    heddle_failure = std::string(file ? file : "") + ":" + std::to_string(line) + ": " + what;
}

void vl_finish(const char* file, int line, const char*) {
    fail(file, line, "the Verilog called $finish");
}

// A failed assertion prints a line, and then stops.
void vl_stop(const char* file, int line, const char*) {
    if (heddle_failure.empty() && !heddle_printed.empty()) {
        const size_t start = heddle_printed.rfind('\n', heddle_printed.size() - 2) + 1;
        heddle_failure = heddle_printed.substr(start);
        heddle_printed.erase(start);
    }
    fail(file, line, "the Verilog called $stop");
}

// Logic that never settles comes here, and would loop for ever if this returned.
void vl_fatal(const char* file, int line, const char*, const char* message) {
    fail(file, line, message);
    throw std::runtime_error(message);
}
