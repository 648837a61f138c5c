//! The `heddle` command.

mod commands;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::reply::Reply;
use commands::{asm, compile, disasm, exec, export, info, run, signals};
use heddle_gpu::InputError;

/// An open, synthesizable, Fermi-class GPU that runs CUDA kernels on its RTL.
///
/// The exit status is 0 for success, 1 when a run finds a failure, and 2 for bad input, a refusal
/// or a missing tool.
#[derive(Parser)]
#[command(name = "heddle", version)]
struct CommandLine {
    /// Print one JSON object on standard output, and nothing else there
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a job's launches and check its buffers
    Run(run::Arguments),
    /// Run a whole CUDA, Numba or Triton program
    Exec(exec::Arguments),
    /// Stop a job or a program at a line, look at its threads, and step forwards or backwards
    Debug(commands::debug::Arguments),
    /// Install NVIDIA's compiler, which `exec` needs for source; it takes no GPU and no root
    InstallNvcc,
    /// Install Numba and Triton for `exec`, in a virtual environment in Heddle's cache
    InstallPython,
    /// Print the commands after which a project's own build makes programs for Heddle: eval "$(heddle env)"
    Env,
    /// What the `nvcc` of `heddle env` runs
    #[command(hide = true)]
    Nvcc {
        toolkit: std::path::PathBuf,
        #[arg(last = true)]
        words: Vec<std::ffi::OsString>,
    },
    /// Install Verilator, Icarus, Yosys, nextpnr, clang and the other open tools in Heddle's cache; it takes no root
    InstallTools(commands::install_tools::Arguments),
    /// Run a job, and show where its cycles go
    Profile(commands::profile::Arguments),
    /// Run jobs over a grid of settings, and write a table and a plot
    Sweep(commands::sweep::Arguments),
    /// Work out how many blocks an SM holds, and what stops it holding more
    Occupancy(commands::occupancy::Arguments),
    /// Compile CUDA or PTX to machine code, and report what each kernel needs
    Compile(compile::Arguments),
    /// Assemble Heddle assembly into a kernel image
    Asm(asm::Arguments),
    /// Print the machine code of a job, a kernel image, PTX or CUDA as assembly
    Disasm(disasm::Arguments),
    /// List the components that stand alone, with their parameters, ports and latency
    Modules(commands::modules::Arguments),
    /// Run a component's randomised bench
    Bench(commands::bench::Arguments),
    /// Write the GPU, or one of its modules, as Verilog
    Export(export::Arguments),
    /// Report the area of the GPU or of one module, and its clock rate
    Synth(commands::synth::Arguments),
    /// Build the bitstream that puts the GPU on an FPGA board
    Bitstream(commands::bitstream::Arguments),
    /// Simulate a board, behind a serial port that `run --engine board` can use
    VirtualBoard(commands::virtual_board::Arguments),
    /// Check the RTL or the compiler with random kernels
    Fuzz(commands::fuzz::Arguments),
    /// Plant faults in the RTL, and see which of them the tests catch
    Mutate(commands::mutate::Arguments),
    /// Prove the RTL's units correct for all inputs and all time
    Prove(commands::prove::Arguments),
    /// Show a configuration, Heddle's limits and the tools that it finds
    Info(info::Arguments),
    /// Print the script that lets a shell complete Heddle's commands
    Completions { shell: clap_complete::Shell },
}

fn completions(shell: clap_complete::Shell) -> Reply {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "heddle", &mut script);
    let script = String::from_utf8_lossy(&script);
    Reply::new(script.to_string(), serde_json::json!({ "script": script }))
}

fn main() -> ExitCode {
    signals::listen();
    let words = exec::mark_nvcc_flags(CommandLine::command(), std::env::args_os().collect());
    let wants_json = words.iter().take_while(|&word| word != "--").any(|word| word == "--json");
    let CommandLine { json, command } = match CommandLine::try_parse_from(words) {
        Ok(command_line) => command_line,
        Err(error) if error.use_stderr() && wants_json => {
            let message = error.to_string();
            let message = message.trim_start_matches("error: ").trim_end();
            return Reply::from(InputError::new(message)).print(true);
        }
        Err(error) => error.exit(),
    };
    let reply = match command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Exec(arguments) => exec::run(&arguments, json),
        Command::Debug(arguments) => commands::debug::run(arguments, json),
        Command::InstallNvcc => exec::install_nvcc(),
        Command::InstallPython => exec::install_python(),
        Command::Env => exec::environment(),
        Command::Nvcc { toolkit, words } => exec::nvcc(toolkit, &words),
        Command::InstallTools(arguments) => commands::install_tools::run(&arguments),
        Command::Profile(arguments) => commands::profile::run(&arguments),
        Command::Sweep(arguments) => commands::sweep::run(&arguments),
        Command::Occupancy(arguments) => commands::occupancy::run(&arguments),
        Command::Compile(arguments) => compile::run(&arguments),
        Command::Asm(arguments) => asm::run(&arguments),
        Command::Disasm(arguments) => disasm::run(&arguments),
        Command::Modules(arguments) => commands::modules::run(&arguments),
        Command::Bench(arguments) => commands::bench::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
        Command::Synth(arguments) => commands::synth::run(&arguments),
        Command::Bitstream(arguments) => commands::bitstream::run(&arguments),
        Command::VirtualBoard(arguments) => commands::virtual_board::run(&arguments, json),
        Command::Fuzz(arguments) => commands::fuzz::run(&arguments),
        Command::Mutate(arguments) => commands::mutate::run(&arguments),
        Command::Prove(arguments) => commands::prove::run(&arguments),
        Command::Info(arguments) => info::run(&arguments),
        Command::Completions { shell } => Ok(completions(shell)),
    };
    signals::conclude(|| reply.unwrap_or_else(Reply::from).print(json))
}
