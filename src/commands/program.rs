//! Whole programs of machine code, for `compile`, `asm` and `disasm`.

use std::path::Path;

use heddle_gpu::table::Table;
use heddle_gpu::{CompileOptions, InputError, Module, files};
use heddle_isa::{Kernel, Program};
use serde_json::{Value, json};

use super::reply::Reply;

/// The machine code of the kernels in `only`, or of them all if it is empty.
pub fn build(
    module: &Module,
    only: &[String],
    options: &CompileOptions,
) -> Result<Program, InputError> {
    let mut names = module.kernel_names();
    if names.is_empty() {
        return Err(InputError::in_file(module.path(), "there is no kernel in this file"));
    }
    if !only.is_empty() {
        names = only.iter().map(String::as_str).collect();
    }
    let mut program = Program { kernels: Vec::new(), data: module.data().clone() };
    for name in names {
        if program.kernels.iter().all(|kernel| kernel.name != name) {
            program.kernels.push((*module.compile(name, options)?).clone());
        }
    }
    Ok(program)
}

/// Writes assembly or an image, as the name of `out` says.
pub fn save(program: &Program, out: &Path, input: &Path) -> Result<(), InputError> {
    files::keep_inputs(out, [input])?;
    match out.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "hasm" => files::write(out, heddle_isa::disassemble(program).as_bytes()),
        "hbin" => files::write(out, &program.to_image()),
        _ => Err(InputError::in_file(
            out,
            "the output's name must end in `.hbin` for a kernel image or `.hasm` for assembly",
        )),
    }
}

/// The module's `__constant__` variables, and the kernel's parameters and literals.
fn constant_bytes(program: &Program, kernel: &Kernel) -> u32 {
    let parameters = kernel.parameters.last().map_or(0, |last| last.offset + last.size);
    program.data.constant.size + parameters + 4 * kernel.literals.len() as u32
}

/// What each kernel needs.
pub fn summary(program: &Program) -> Reply {
    let mut table = Table::new(&[
        "kernel",
        ">instructions",
        ">registers",
        ">spill bytes",
        ">shared bytes",
        ">constant bytes",
    ]);
    for kernel in &program.kernels {
        let numbers = [
            kernel.code.len() as u32,
            kernel.registers,
            kernel.spill_bytes,
            kernel.shared_bytes,
            constant_bytes(program, kernel),
        ];
        table.row([kernel.name.clone()].into_iter().chain(numbers.map(|each| each.to_string())));
    }
    Reply::new(table.to_string(), json!({ "kernels": kernels(program) }))
}

pub fn kernels(program: &Program) -> Value {
    let describe = |kernel: &Kernel| {
        json!({
            "name": kernel.name,
            "instructions": kernel.code.len(),
            "registers": kernel.registers,
            "spill_bytes": kernel.spill_bytes,
            "local_bytes": kernel.local_bytes,
            "shared_bytes": kernel.shared_bytes,
            "constant_bytes": constant_bytes(program, kernel),
        })
    };
    program.kernels.iter().map(describe).collect()
}
