//! `heddle compile`: CUDA or PTX to machine code.

use std::path::{Path, PathBuf};

use heddle_compiler::MIN_REGISTERS;
use heddle_gpu::{CompileOptions, Config, InputError, Module, files};
use heddle_isa::Register;

use super::fmad::Fmad;
use super::program;
use super::reply::Reply;

const MAX_REGISTERS: u32 = Register::COUNT as u32;

#[derive(clap::Args)]
pub struct Arguments {
    /// The CUDA (FILE.cu) or PTX file
    file: PathBuf,
    /// Write a kernel image (FILE.hbin), assembly (FILE.hasm), or the PTX of CUDA (FILE.ptx)
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Compile only this kernel; may be repeated
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    /// The most registers a thread; other values are spilled to local memory. More than 63 need a machine such as `tensor`
    #[arg(
        long,
        value_name = "N",
        default_value_t = CompileOptions::default().max_registers,
        value_parser = clap::value_parser!(u32).range(i64::from(MIN_REGISTERS)..=MAX_REGISTERS.into()),
    )]
    max_registers: u32,
    /// Bytes of stack for each thread of a kernel with recursion or `alloca`
    #[arg(long, value_name = "BYTES", default_value_t = CompileOptions::default().stack_bytes)]
    stack: u32,
    /// Do not inline, fold, combine or schedule instructions
    #[arg(long)]
    no_optimise: bool,
    /// Keep short branches, instead of guarding their instructions
    #[arg(long)]
    no_predicate: bool,
    #[command(flatten)]
    fmad: Fmad,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let mut options = CompileOptions::default();
    options.max_registers = arguments.max_registers;
    if options.max_registers > options.machine.thread_registers() {
        options.machine = Config::tensor();
    }
    options.stack_bytes = arguments.stack;
    options.optimise = !arguments.no_optimise;
    options.predicate = !arguments.no_predicate;
    let file = &arguments.file;
    let (module, out) = match arguments.out.as_deref() {
        Some(out) if has_extension(file, "cu") && has_extension(out, "ptx") => {
            let ptx = heddle_runtime::compile_cuda(file, arguments.fmad.is_on())?;
            files::keep_inputs(out, [file.as_path()])?;
            files::write(out, ptx.as_bytes())?;
            (Module::from_ptx(out, &ptx)?.with_fmad(arguments.fmad.is_on()), None)
        }
        out => (arguments.fmad.read_module(file)?, out),
    };
    let program = program::build(&module, &arguments.kernel, &options)?;
    if let Some(out) = out {
        program::save(&program, out, file)?;
    }
    Ok(program::summary(&program))
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
