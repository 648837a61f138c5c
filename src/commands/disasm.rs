//! `heddle disasm`: machine code as assembly.

use std::path::{Path, PathBuf};

use heddle_gpu::{CompileOptions, InputError, Job};
use heddle_isa::{Kernel, Program};
use serde_json::json;

use super::fmad::Fmad;
use super::machine::Machine;
use super::program;
use super::reply::Reply;

#[derive(clap::Args)]
pub struct Arguments {
    /// A job, for the very code that its launches run; or a kernel image, or PTX or CUDA to compile for any launch
    file: PathBuf,
    /// Write the assembly (FILE.hasm) instead of printing it
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Show only this kernel; may be repeated
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    #[command(flatten)]
    machine: Machine,
    /// Keep short branches, instead of guarding their instructions
    #[arg(long)]
    no_predicate: bool,
    #[command(flatten)]
    fmad: Fmad,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let Arguments { file, out, kernel, machine, fmad, .. } = arguments;
    let mut inputs =
        Vec::from_iter(machine.file().into_iter().chain([&**file]).map(Path::to_owned));
    let program = if Job::is_named(file) {
        let mut job = fmad.read_job(file)?;
        job.set_predication(!arguments.no_predicate);
        inputs.extend(job.inputs().map(Path::to_owned));
        launched(&job, arguments)?
    } else {
        let mut options = CompileOptions::default();
        (options.machine, options.predicate) = (machine.config()?, !arguments.no_predicate);
        program::build(&fmad.read_module(file)?, kernel, &options)?
    };
    if let Some(out) = out {
        heddle_gpu::files::keep_inputs(out, inputs.iter().map(PathBuf::as_path))?;
        program::save(&program, out, file)?;
        return Ok(program::summary(&program));
    }
    let assembly = heddle_isa::disassemble(&program);
    let json = json!({ "kernels": program::kernels(&program), "assembly": assembly });
    Ok(Reply::new(assembly, json))
}

/// The code of a job's launches. Where a later launch runs other code for the same kernel, that gets a name
/// which ends in the launch's number.
fn launched(
    job: &Job,
    Arguments { kernel: only, machine, .. }: &Arguments,
) -> Result<Program, InputError> {
    let all = job.kernels(&machine.or(job.config()).config()?)?;
    if let Some(name) = only.iter().find(|&name| all.iter().all(|kernel| kernel.name != *name)) {
        return Err(InputError::unknown(
            "launched kernel",
            name,
            all.iter().map(|kernel| &*kernel.name),
        ));
    }
    let (mut seen, mut kernels) = (Vec::<&Kernel>::new(), Vec::new());
    for (number, kernel) in
        (1..).zip(&all).filter(|(_, it)| only.is_empty() || only.contains(&it.name))
    {
        if !seen.contains(&&**kernel) {
            let is_second = seen.iter().any(|earlier| earlier.name == kernel.name);
            let name = if is_second {
                format!("{}_launch{number}", kernel.name)
            } else {
                kernel.name.clone()
            };
            kernels.push(Kernel { name, ..Kernel::clone(kernel) });
            seen.push(kernel);
        }
    }
    Ok(Program { kernels, data: job.module().data().clone() })
}
