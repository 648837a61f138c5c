//! What the arithmetic instructions compute.
//!
//! Each meaning is written once, for one thread, inside a loop over `N` lanes. A warp thus pays
//! for choosing the operation once, and the loops are plain enough to be vectorised.

mod atomic;
mod double;
mod float;
mod host;
mod soft;
mod special;
mod tensor;
#[cfg(test)]
mod tests;
mod texture;

use std::cmp::Ordering;

pub(crate) use atomic::evaluate_atomic;
pub use double::evaluate_double;
use heddle_isa::field::{self, Combine, Rounding};
use heddle_isa::{Instruction, Opcode};
pub(crate) use tensor::evaluate_product;
pub(crate) use texture::evaluate_texture;

/// One thread's result and predicate, for any Integer, Float, Convert, Special or Custom instruction but
/// `s2r` and `adr`.
///
/// `sources` are the values of `a`, `b` and `c` as assembly writes them, before any `-` or `|x|`;
/// `ps` and `pq` are the conditions' values, after any `!`. The guard is not consulted. A result
/// that the instruction does not have is 0 or false.
///
/// # Panics
///
/// On any other instruction.
pub fn evaluate(instruction: Instruction, sources: [u32; 3], ps: bool, pq: bool) -> (u32, bool) {
    let [a, b, c] = sources.map(|source| [source]);
    let inputs = Inputs { sources: [&a, &b, &c], ps: ps.into(), pq: pq.into(), wanted: 1 };
    let ([result], predicate) = evaluate_lanes(instruction, &inputs);
    (result, predicate & 1 != 0)
}

/// What `N` threads give an instruction. Bit `n` of a mask belongs to lane `n`.
pub(crate) struct Inputs<'a, const N: usize> {
    pub sources: [&'a [u32; N]; 3],
    pub ps: u32,
    pub pq: u32,
    /// The lanes whose results matter. The others' may be anything.
    pub wanted: u32,
}

impl<const N: usize> Inputs<'_, N> {
    #[inline(always)]
    fn map(&self, operation: impl Fn(u32, u32, u32) -> u32) -> [u32; N] {
        let [a, b, c] = self.sources;
        let mut results = [0; N];
        for lane in 0..N {
            results[lane] = operation(a[lane], b[lane], c[lane]);
        }
        results
    }

    /// For an operation so slow that idle lanes are worth skipping.
    fn map_wanted(&self, operation: impl Fn(u32, u32, u32) -> u32) -> [u32; N] {
        let [a, b, c] = self.sources;
        std::array::from_fn(|lane| match self.wanted >> lane & 1 {
            0 => 0,
            _ => operation(a[lane], b[lane], c[lane]),
        })
    }

    /// The operation also takes `ps`, and gives the predicate in bit 32.
    #[inline(always)]
    fn map_wide(&self, operation: impl Fn(u64, u64, u64, u64) -> u64) -> ([u32; N], u32) {
        let [a, b, c] = self.sources;
        let (mut results, mut predicate) = ([0; N], 0);
        for lane in 0..N {
            let ps = self.ps >> lane & 1;
            let wide = operation(a[lane].into(), b[lane].into(), c[lane].into(), ps.into());
            results[lane] = wide as u32;
            predicate |= ((wide >> 32) as u32 & 1) << lane;
        }
        (results, predicate)
    }

    /// The predicate of a comparison, where `order` gives none for unordered sources.
    #[inline(always)]
    fn compare(&self, word: Instruction, order: impl Fn(u32, u32) -> Option<Ordering>) -> u32 {
        let [a, b, _] = self.sources;
        let (mut less, mut equal, mut greater) = (0, 0, 0);
        for lane in 0..N {
            let order = order(a[lane], b[lane]);
            less |= u32::from(matches!(order, Some(Ordering::Less))) << lane;
            equal |= u32::from(matches!(order, Some(Ordering::Equal))) << lane;
            greater |= u32::from(matches!(order, Some(Ordering::Greater))) << lane;
        }
        let outcomes = [less, equal, greater, !(less | equal | greater)];
        let accepted = word.bits(field::COMPARE.span);
        let test =
            (0..4).filter(|bit| accepted >> bit & 1 != 0).fold(0, |all, bit| all | outcomes[bit]);
        self.combine(word, test, equal)
    }

    fn combine(&self, word: Instruction, test: u32, equal: u32) -> u32 {
        match word.get(field::COMBINE) {
            Combine::And => test & self.ps,
            Combine::Or => test | self.ps,
            Combine::Xor => test ^ self.ps,
            Combine::Chain => equal & self.ps | !equal & test,
        }
    }
}

/// [`evaluate`] for `N` threads at once.
pub(crate) fn evaluate_lanes<const N: usize>(
    word: Instruction,
    inputs: &Inputs<N>,
) -> ([u32; N], u32) {
    let opcode = word.opcode().unwrap_or_else(|| panic!("`{word}` is not an instruction"));
    let signed = word.get(field::SIGNED);
    // Flipping the top bit makes unsigned order agree with signed order.
    let bias = u32::from(signed) << 31;
    let results = match opcode {
        Opcode::Iadd => return inputs.map_wide(|a, b, _, ps| a + b + ps),
        Opcode::Isub => return inputs.map_wide(|a, b, _, ps| a.wrapping_sub(b + ps)),
        Opcode::Irsub => return inputs.map_wide(|a, b, _, ps| b.wrapping_sub(a + ps)),
        Opcode::Imad => return multiply_add(word, inputs),
        Opcode::Sel => inputs.map_wide(|a, b, _, ps| if ps != 0 { a } else { b }).0,
        Opcode::Isetp => {
            return ([0; N], inputs.compare(word, |a, b| Some((a ^ bias).cmp(&(b ^ bias)))));
        }
        Opcode::Psetp => return ([0; N], inputs.combine(word, inputs.pq, 0)),

        Opcode::Nop => [0; N],
        Opcode::Mov => *inputs.sources[1],
        Opcode::Movi => [word.get(field::WORD); N],
        Opcode::Iscadd => {
            let shift = word.get(field::SHIFT);
            inputs.map(|a, b, _| (a << shift).wrapping_add(b))
        }
        Opcode::Imin => inputs.map(|a, b, _| (a ^ bias).min(b ^ bias) ^ bias),
        Opcode::Imax => inputs.map(|a, b, _| (a ^ bias).max(b ^ bias) ^ bias),
        Opcode::Lop3 => bitwise(word.get(field::TRUTH_TABLE), inputs),
        Opcode::Shl => inputs.map(|a, b, _| a.unbounded_shl(b)),
        Opcode::Shr if signed => inputs.map(|a, b, _| (a as i32).unbounded_shr(b) as u32),
        Opcode::Shr => inputs.map(|a, b, _| a.unbounded_shr(b)),
        Opcode::Shf => {
            let (left, wrap) = (word.get(field::LEFT), word.get(field::WRAP));
            inputs.map(|a, b, c| {
                let (pair, shift) = (pair(c, a), if wrap { b % 32 } else { b.min(32) });
                (if left { pair << shift >> 32 } else { pair >> shift }) as u32
            })
        }
        Opcode::Popc => inputs.map(|_, b, _| b.count_ones()),
        Opcode::Clz => inputs.map(|_, b, _| b.leading_zeros()),
        Opcode::Brev => inputs.map(|_, b, _| b.reverse_bits()),
        Opcode::Prmt => inputs.map(|a, b, c| permute(pair(c, a), b)),
        Opcode::Custom0 | Opcode::Custom1 | Opcode::Custom2 | Opcode::Custom3 => {
            let function = opcode as u32 - Opcode::Custom0 as u32;
            inputs.map(|a, b, c| a.wrapping_add(b).wrapping_add(c).wrapping_add(function))
        }

        Opcode::I2f => match word.get(field::ROUNDING) {
            Rounding::Nearest => inputs.map(|_, b, _| host::from_integer(b, signed)),
            rounding => inputs.map_wanted(|_, b, _| soft::from_integer(b, signed, rounding)),
        },
        Opcode::H2f => inputs.map_wanted(|_, b, _| soft::from_half(b)),
        Opcode::Fsetp
        | Opcode::Fmin
        | Opcode::Fmax
        | Opcode::Fadd
        | Opcode::Fmul
        | Opcode::Ffma
        | Opcode::F2i
        | Opcode::Frnd
        | Opcode::F2h => return float::evaluate(word, opcode, inputs),

        Opcode::Rcp
        | Opcode::Rsq
        | Opcode::Ex2
        | Opcode::Lg2
        | Opcode::Sin
        | Opcode::Cos
        | Opcode::Sqrt => inputs.map_wanted(|_, b, _| special::evaluate(opcode, b)),

        _ => panic!("`{word}` is not a function of one thread's 32-bit sources"),
    };
    (results, 0)
}

fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn multiply_add<const N: usize>(word: Instruction, inputs: &Inputs<N>) -> ([u32; N], u32) {
    const LOW: u64 = u32::MAX as u64;
    match (word.get(field::HIGH), word.get(field::SIGNED)) {
        (false, _) => inputs.map_wide(|a, b, c, ps| ((a * b) & LOW) + c + ps),
        (true, false) => inputs.map_wide(|a, b, c, ps| ((a * b) >> 32) + c + ps),
        (true, true) => inputs.map_wide(|a, b, c, ps| {
            let product = i64::from(a as i32) * i64::from(b as i32);
            (product as u64 >> 32) + c + ps
        }),
    }
}

fn bitwise<const N: usize>(table: u32, inputs: &Inputs<N>) -> [u32; N] {
    let rows: [u32; 8] = std::array::from_fn(|row| (table >> row & 1).wrapping_neg());
    let pick = |select: u32, one: u32, zero: u32| select & one | !select & zero;
    inputs.map(|a, b, c| {
        let with_a = pick(b, pick(c, rows[7], rows[6]), pick(c, rows[5], rows[4]));
        let without_a = pick(b, pick(c, rows[3], rows[2]), pick(c, rows[1], rows[0]));
        pick(a, with_a, without_a)
    })
}

fn permute(bytes: u64, selector: u32) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|place| {
        let nibble = selector >> (4 * place);
        let byte = bytes.to_le_bytes()[nibble as usize & 7];
        if nibble & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}
