//! The FP64 instructions: soft floats, and the NaNs that NVIDIA's hardware gives.

use heddle_isa::field::{self, Rounding};
use heddle_isa::{Instruction, Opcode, Unit};
use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, FloatConvert, StatusAnd};

use super::{Inputs, soft};

const SIGN: u64 = 1 << 63;
const QUIET: u64 = 1 << 51;
/// What an invalid operation gives.
const INVALID: u64 = 0xfff8_0000_0000_0000;
/// How many more bits of fraction FP64 has than FP32.
const EXTRA_BITS: u32 = 29;

fn is_nan(bits: u64) -> bool {
    f64::from_bits(bits).is_nan()
}

fn double(bits: u64) -> Double {
    Double::from_bits(bits.into())
}

fn bits(result: StatusAnd<Double>) -> u64 {
    result.value.to_bits() as u64
}

/// One thread's result and predicate, for any FP64 instruction.
///
/// The arguments are those of [`super::evaluate`], 64 bits wide. A source or a result that has only
/// one register is in the lower half.
///
/// # Panics
///
/// On any other instruction.
pub fn evaluate_double(instruction: Instruction, sources: [u64; 3], ps: bool) -> (u64, bool) {
    let opcode = instruction.opcode().filter(|opcode| opcode.spec().unit == Unit::Double);
    let opcode = opcode.unwrap_or_else(|| panic!("`{instruction}` is not an FP64 instruction"));
    let count = opcode.spec().signed_sources();
    if count == 0 {
        return (convert(instruction, opcode, sources[0]), false);
    }

    // A NaN keeps its sign.
    let [a, b, c] = [0, 1, 2].map(|index| {
        let sign = |flags: [_; 3]| u64::from(instruction.get(flags[index])) << 63;
        match sources[index] {
            _ if index >= count => 0,
            nan if is_nan(nan) => nan | QUIET,
            number => number & !sign(field::ABSOLUTE) ^ sign(field::NEGATE),
        }
    });
    let [x, y] = [a, b].map(f64::from_bits);
    let rounding = instruction.get(field::ROUNDING);
    let direction = soft::direction(rounding);
    let result = match opcode {
        Opcode::Dsetp => {
            let inputs = Inputs { sources: [&[0]; 3], ps: ps.into(), pq: 0, wanted: 1 };
            return (0, inputs.compare(instruction, |_, _| x.partial_cmp(&y)) & 1 != 0);
        }
        Opcode::Dmin | Opcode::Dmax => {
            let wins = x.total_cmp(&y).is_lt() == (opcode == Opcode::Dmin);
            return (if !x.is_nan() && (y.is_nan() || wins) { a } else { b }, false);
        }
        _ if let Some(nan) = [b, c, a].into_iter().find(|&each| is_nan(each)) => {
            return (nan, false);
        }
        Opcode::Dadd if rounding == Rounding::Nearest => (x + y).to_bits(),
        Opcode::Dmul if rounding == Rounding::Nearest => (x * y).to_bits(),
        Opcode::Dadd => bits(double(a).add_r(double(b), direction)),
        Opcode::Dmul => bits(double(a).mul_r(double(b), direction)),
        _ => bits(double(a).mul_add_r(double(b), double(c), direction)),
    };
    (if is_nan(result) { INVALID } else { result }, false)
}

/// A NaN keeps its sign, and as much of its payload as fits.
fn convert(word: Instruction, opcode: Opcode, a: u64) -> u64 {
    let (signed, direction) = (word.get(field::SIGNED), soft::direction(word.get(field::ROUNDING)));
    let (single, sign) = (f32::from_bits(a as u32), a & SIGN);
    let whole = || bits(double(a).round_to_integral(direction));
    match opcode {
        Opcode::F2d if single.is_nan() => {
            (a << 32) & SIGN | INVALID & !SIGN | (a & 0x7f_ffff) << EXTRA_BITS
        }
        Opcode::F2d => f64::from(single).to_bits(),
        Opcode::I2d if signed => f64::from(a as i32).to_bits(),
        Opcode::I2d => f64::from(a as u32).to_bits(),
        Opcode::L2d if signed => bits(Double::from_i128_r((a as i64).into(), direction)),
        Opcode::L2d => bits(Double::from_u128_r(a.into(), direction)),
        Opcode::D2f if is_nan(a) => sign >> 32 | 0x7fc0_0000 | (a >> EXTRA_BITS) & 0x7f_ffff,
        Opcode::D2f => soft::bits(double(a).convert_r(direction, &mut false)).into(),
        Opcode::Drnd if is_nan(a) => a | QUIET,
        Opcode::Drnd => whole(),
        Opcode::D2i if is_nan(a) => SIGN >> 32,
        _ if is_nan(a) => SIGN,
        // Rust's casts saturate.
        Opcode::D2i if signed => (f64::from_bits(whole()) as i32 as u32).into(),
        Opcode::D2i => (f64::from_bits(whole()) as u32).into(),
        _ if signed => f64::from_bits(whole()) as i64 as u64,
        _ => f64::from_bits(whole()) as u64,
    }
}
