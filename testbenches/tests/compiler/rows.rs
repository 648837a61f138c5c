//! Runs one PTX instruction on many rows of operands, on the golden model.

use heddle_compiler::Options;
use heddle_isa::Program;
use heddle_runtime::{Module, Shape};

use crate::support::{HEADER, compile, golden};

const BLOCK: usize = 256;
/// The rows in one launch.
const LAUNCH: usize = 256 * BLOCK;

/// A kernel that replaces the first word of each row with the result of `instruction`, whose result
/// and sources have these widths in bits.
pub fn program(instruction: &str, [result, source]: [u32; 2], sources: usize) -> Program {
    let load = |n| format!("ld.global.b{source} s{n}, [at + {}];", 8 * n);
    let loads: String = (0..sources).map(load).collect();
    let names: String = (0..sources).map(|n| format!(", s{n}")).collect();
    let ptx = format!(
        "{HEADER}.entry main(.param .u64 rows) {{
            .reg .b{source} s<{sources}>; .reg .b{result} d; .reg .b32 i, j; .reg .b64 at;
            mov.u32 i, %tid.x; mov.u32 j, %ctaid.x; mad.lo.u32 i, j, {BLOCK}, i;
            ld.param.u64 at, [rows]; mad.wide.u32 at, i, 8 * {sources}, at;
            {loads} {instruction} d{names}; st.global.b{result} [at], d;
        }}"
    );
    compile(&ptx, &Options::default())
}

/// What the [`program`] makes of each row.
pub fn apply<const N: usize>(instruction: &str, widths: [u32; 2], rows: &[[u64; N]]) -> Vec<u64> {
    let mut device = golden();
    let module = Module::from_program("rows.ptx", program(instruction, widths, N));
    let module = device.load(&module).unwrap();
    let pointer = device.allocate(8 * N * LAUNCH).unwrap();
    let mask = u64::MAX >> (64 - widths[0]);

    let mut results = Vec::with_capacity(rows.len());
    for rows in rows.chunks(LAUNCH) {
        let words: Vec<_> = rows.as_flattened().iter().map(|word| word.to_le_bytes()).collect();
        device.write(pointer, words.as_flattened()).unwrap();
        let grid = [rows.len().div_ceil(BLOCK) as u32, 1, 1];
        let shape = Shape { grid, block: [BLOCK as u32, 1, 1], shared_bytes: 0 };
        let launch = device.launch(&module, "main", shape, &[pointer.into()]);
        launch.unwrap_or_else(|error| panic!("`{instruction}`: {error}"));
        let (words, _) = device.read(pointer, 8 * words.len()).unwrap().as_chunks();
        results.extend(words.iter().step_by(N).map(|&word| u64::from_le_bytes(word) & mask));
    }
    results
}
