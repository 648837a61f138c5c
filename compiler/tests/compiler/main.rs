//! What the compiler writes and what it refuses. `UPDATE_EXPECT=1` rewrites the snapshots. That the
//! code computes the right results is tested in `testbenches/tests/compiler`.

mod code;
mod errors;
mod input;
mod manual;
mod quality;

use std::path::Path;

use heddle_compiler::{Bounds, Module, Options};
use heddle_isa::{Kernel, SourceError};

/// A file in which `body` starts on line 4, in a kernel with a few registers of each width.
fn file(body: &str) -> String {
    format!(
        ".version 8.0 .target sm_75 .address_size 64
.entry k(.param .u64 out, .param .u32 n) {{
.reg .pred p, q; .reg .b16 h; .reg .b32 a, b, c, d; .reg .b64 x, y; ld.param.u64 x, [out];
{body}
}}"
    )
}

/// The first kernel of a file.
fn compile(text: &str, options: &Options) -> Result<Kernel, SourceError> {
    let module = Module::parse(text)?;
    module.compile(module.kernel_names().next().unwrap_or("k"), options)
}

/// The first kernel, for a small grid, and for a pointer to device memory in each 64-bit parameter.
fn compile_for_a_launch(text: &str, options: &Options) -> Result<Kernel, SourceError> {
    let module = Module::parse(text)?;
    let parameters = module.parameters(module.kernel_names().next().unwrap_or("k"))?;
    let (high, mut options) = (0x7f00, options.clone());
    let values = [256, high].map(u32::to_le_bytes).as_flattened().repeat(parameters.len());
    options.bounds = Some(Bounds::new([64, 1, 1], &parameters, &values, high, 1 << 30));
    compile(text, &options)
}

fn recorded(path: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../testbenches/silicon");
    std::fs::read_to_string(folder.join(path)).unwrap()
}
