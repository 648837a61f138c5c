//! The instructions that read FP32: what is done to their sources and results around the IEEE 754
//! operation itself.

use heddle_isa::field::{self, Rounding};
use heddle_isa::{Instruction, Opcode};

use super::{Inputs, host, soft};

/// The only NaN that an FP32 operation yields.
pub const NAN: u32 = 0x7fff_ffff;
const SIGN: u32 = 0x8000_0000;
const INFINITY: u32 = 0x7f80_0000;
const ONE: u32 = 0x3f80_0000;
const TWO: u32 = 0x4000_0000;
const LEAST_NORMAL: u32 = 0x0080_0000;

pub fn evaluate<const N: usize>(
    word: Instruction,
    opcode: Opcode,
    inputs: &Inputs<N>,
) -> ([u32; N], u32) {
    let flushes = word.get(field::FLUSH);
    // Most floating-point instructions are plain multiply-adds, which need none of what follows.
    let any = |[a, b, c]: [_; 3]| word.get(a) | word.get(b) | word.get(c);
    let is_modified =
        flushes | word.get(field::SATURATE) | any(field::ABSOLUTE) | any(field::NEGATE);
    if opcode == Opcode::Ffma && word.get(field::ROUNDING) == Rounding::Nearest && !is_modified {
        return (multiply_add(inputs), 0);
    }
    let signed_sources = opcode.spec().signed_sources();
    let mut changed = [None; 3];
    for (index, source) in inputs.sources.iter().enumerate() {
        let sign =
            |flags: [_; 3]| u32::from(index < signed_sources && word.get(flags[index])) << 31;
        let (clear, flip) = (sign(field::ABSOLUTE), sign(field::NEGATE));
        if flushes || clear | flip != 0 {
            let change = |value| (if flushes { flush(value) } else { value } & !clear) ^ flip;
            changed[index] = Some(source.map(change));
        }
    }
    let sources = [0, 1, 2].map(|index| changed[index].as_ref().unwrap_or(inputs.sources[index]));
    let inputs = Inputs { sources, ..*inputs };

    let rounding = word.get(field::ROUNDING);
    let results = match opcode {
        Opcode::Fsetp => {
            let order = |a, b| f32::from_bits(a).partial_cmp(&f32::from_bits(b));
            return ([0; N], inputs.compare(word, order));
        }
        Opcode::Fmin => inputs.map(|a, b, _| choose(a, b, rank(a) < rank(b))),
        Opcode::Fmax => inputs.map(|a, b, _| choose(a, b, rank(a) > rank(b))),
        Opcode::F2i => {
            let signed = word.get(field::SIGNED);
            inputs.map(|_, b, _| host::to_integer(b, signed, rounding))
        }
        Opcode::Frnd => inputs.map(|_, b, _| canonical(host::round(b, rounding))),
        Opcode::F2h => inputs.map_wanted(|_, b, _| soft::to_half(b, rounding)),
        _ => {
            let mut results = arithmetic(opcode, rounding, &inputs);
            if flushes {
                for (lane, result) in results.iter_mut().enumerate() {
                    // A sum this small is exact, so only a product can have been rounded up to it.
                    let doubtful = *result & !SIGN == LEAST_NORMAL && opcode != Opcode::Fadd;
                    let tiny =
                        doubtful && is_tiny(opcode, sources.map(|each| each[lane]), rounding);
                    *result = if tiny { *result & SIGN } else { flush(*result) };
                }
            }
            if word.get(field::SATURATE) { results.map(saturate) } else { results }
        }
    };
    (results, 0)
}

fn arithmetic<const N: usize>(opcode: Opcode, rounding: Rounding, inputs: &Inputs<N>) -> [u32; N] {
    match (opcode, rounding) {
        (Opcode::Fadd, Rounding::Nearest) => inputs.map(|a, b, _| canonical(host::add(a, b))),
        (Opcode::Fmul, Rounding::Nearest) => inputs.map(|a, b, _| canonical(host::multiply(a, b))),
        (_, Rounding::Nearest) => multiply_add(inputs),
        (Opcode::Fadd, _) => inputs.map_wanted(|a, b, _| soft::add(a, b, rounding)),
        (Opcode::Fmul, _) => inputs.map_wanted(|a, b, _| soft::multiply(a, b, rounding)),
        _ => inputs.map_wanted(|a, b, c| soft::multiply_add(a, b, c, rounding)),
    }
}

/// It is compiled a second time for processors with a fused multiply-add of their own, and that is used where it can be.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
fn multiply_add<const N: usize>(inputs: &Inputs<'_, N>) -> [u32; N] {
    if multiversion::target::target_cfg_f!(target_feature = "fma") {
        let float = f32::from_bits;
        return inputs.map(|a, b, c| canonical(float(a).mul_add(float(b), float(c)).to_bits()));
    }
    let [a, b, c] = inputs.sources;
    let (mut results, mut doubts) = ([0; N], 0);
    for lane in 0..N {
        let (result, is_doubtful) = host::multiply_add_twice_rounded(a[lane], b[lane], c[lane]);
        (results[lane], doubts) = (canonical(result), doubts | u32::from(is_doubtful));
    }
    if doubts == 0 { results } else { inputs.map(|a, b, c| canonical(host::multiply_add(a, b, c))) }
}

/// Whether a result that rounds to the least normal number would stay below it if the exponent had
/// no lower limit, which is how silicon decides to flush. Doubled, it has all its 24 bits.
fn is_tiny(opcode: Opcode, [a, b, c]: [u32; 3], rounding: Rounding) -> bool {
    let (lesser, greater) = if a & !SIGN < b & !SIGN { (a, b) } else { (b, a) };
    let addend = if opcode == Opcode::Ffma { host::multiply(c, TWO) } else { 0 };
    let doubled = soft::multiply_add(host::multiply(lesser, TWO), greater, addend, rounding);
    doubled & !SIGN < host::multiply(LEAST_NORMAL, TWO)
}

#[inline]
fn is_nan(value: u32) -> bool {
    value & !SIGN > INFINITY
}

#[inline]
pub fn canonical(value: u32) -> u32 {
    if is_nan(value) { NAN } else { value }
}

#[inline]
pub fn flush(value: u32) -> u32 {
    if value & INFINITY == 0 { value & SIGN } else { value }
}

/// Above infinity lie the NaNs and everything with its sign set.
fn saturate(value: u32) -> u32 {
    if value > INFINITY { 0 } else { value.min(ONE) }
}

/// Orders floats, with -0 below +0.
fn rank(value: u32) -> u32 {
    if value & SIGN == 0 { value | SIGN } else { !value }
}

fn choose(a: u32, b: u32, prefer_a: bool) -> u32 {
    match (is_nan(a), is_nan(b)) {
        (true, true) => NAN,
        (false, true) => a,
        (false, false) if prefer_a => a,
        _ => b,
    }
}
