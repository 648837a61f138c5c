//! `heddle asm`: assembly to a kernel image.

use std::path::PathBuf;

use heddle_gpu::{CompileOptions, InputError, Module};
use heddle_runtime::read_text;

use super::program;
use super::reply::Reply;

#[derive(clap::Args)]
pub struct Arguments {
    /// The assembly file
    file: PathBuf,
    /// Write the kernel image (FILE.hbin); without this, the assembly is only checked
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(Arguments { file, out }: &Arguments) -> Result<Reply, InputError> {
    let module = Module::from_assembly(file, &read_text(file)?)?;
    let program = program::build(&module, &[], &CompileOptions::default())?;
    if let Some(out) = out {
        program::save(&program, out, file)?;
    }
    Ok(program::summary(&program))
}
