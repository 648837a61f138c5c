//! `heddle disasm`: machine code as assembly.

use std::path::PathBuf;

use heddle_gpu::{CompileOptions, InputError};
use serde_json::json;

use super::fmad::Fmad;
use super::program;
use super::reply::Reply;

#[derive(clap::Args)]
pub struct Arguments {
    /// A kernel image (FILE.hbin), or PTX to compile first
    file: PathBuf,
    /// Write the assembly (FILE.hasm) instead of printing it
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Show only this kernel; may be repeated
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    #[command(flatten)]
    fmad: Fmad,
}

pub fn run(Arguments { file, out, kernel, fmad }: &Arguments) -> Result<Reply, InputError> {
    let program = program::build(&fmad.read_module(file)?, kernel, &CompileOptions::default())?;
    if let Some(out) = out {
        program::save(&program, out, file)?;
        return Ok(program::summary(&program));
    }
    let assembly = heddle_isa::disassemble(&program);
    let json = json!({ "kernels": program::kernels(&program), "assembly": assembly });
    Ok(Reply::new(assembly, json))
}
