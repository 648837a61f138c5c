//! Runs one PTX instruction on many rows of operands, on the golden model.

use heddle_compiler::Options;
use heddle_runtime::{Module, Shape};

use crate::support::{HEADER, compile, golden};

const BLOCK: usize = 256;

pub fn full() -> bool {
    std::env::var_os("HEDDLE_FULL").is_some()
}

/// The results of `instruction`, whose result and sources have these widths in bits.
pub fn apply<const N: usize>(instruction: &str, widths: [u32; 2], rows: &[[u64; N]]) -> Vec<u64> {
    let ([result, source], stride) = (widths, 8 * N);
    let loads: String =
        (0..N).map(|n| format!("ld.global.b{source} s{n}, [at + {}];", 8 * n)).collect();
    let sources: String = (0..N).map(|n| format!(", s{n}")).collect();
    let ptx = format!(
        "{HEADER}.entry main(.param .u64 rows) {{
            .reg .b{source} s<{N}>; .reg .b{result} d; .reg .b32 i, j; .reg .b64 at;
            mov.u32 i, %tid.x; mov.u32 j, %ctaid.x; mad.lo.u32 i, j, {BLOCK}, i;
            ld.param.u64 at, [rows]; mad.wide.u32 at, i, {stride}, at;
            {loads} {instruction} d{sources}; st.global.b{result} [at], d;
        }}"
    );
    let mut device = golden();
    let program = compile(&ptx, &Options::default());
    let module = device.load(&Module::from_program("rows.ptx", program)).unwrap();
    let blocks = rows.len().div_ceil(BLOCK);
    let pointer = device.allocate(blocks * BLOCK * stride).unwrap();
    let bytes: Vec<[u8; 8]> = rows.as_flattened().iter().map(|word| word.to_le_bytes()).collect();
    device.write(pointer, bytes.as_flattened()).unwrap();
    let shape = Shape { grid: [blocks as u32, 1, 1], block: [BLOCK as u32, 1, 1], shared_bytes: 0 };
    device.launch(&module, "main", shape, &[pointer.into()]).unwrap();

    let (words, _) = device.read(pointer, rows.len() * stride).unwrap().as_chunks();
    let mask = u64::MAX >> (64 - result);
    words.iter().step_by(N).map(|&word| u64::from_le_bytes(word) & mask).collect()
}
