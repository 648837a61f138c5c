//! What `mma` computes.

use heddle_isa::field::{self, Product};
use heddle_isa::tensor::{DEPTH, FLOOR_DEPTH, KEPT_BITS, QUAD};
use heddle_isa::{Instruction, Slot, WARP_SIZE};

use crate::model::Lanes;

/// A binary float, in the low bits of a word.
#[derive(Clone, Copy)]
struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

const HALF: Format = Format { exponent_bits: 5, fraction_bits: 10 };
const BRAIN: Format = Format { exponent_bits: 8, fraction_bits: 7 };
const TENSOR: Format = Format { exponent_bits: 8, fraction_bits: 10 };
const SINGLE: Format = Format { exponent_bits: 8, fraction_bits: 23 };

/// A number, and the exponent by which it is aligned. That of a subnormal is the least normal one.
#[derive(Clone, Copy)]
struct Term {
    value: f64,
    exponent: i32,
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }

    fn sign(self) -> u32 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn infinity(self) -> u32 {
        self.sign() - (1 << self.fraction_bits)
    }

    fn decode(self, bits: u32) -> Term {
        let magnitude = bits & (self.sign() - 1);
        let steps = (magnitude >> self.fraction_bits).saturating_sub(1);
        let exponent = self.least_exponent() + steps as i32;
        let units = magnitude - (steps << self.fraction_bits);
        let value = match magnitude.checked_sub(self.infinity()) {
            None => f64::from(units) * power_of_two(exponent - self.fraction_bits as i32),
            Some(0) => f64::INFINITY,
            Some(_) => f64::NAN,
        };
        Term { value: if bits & self.sign() == 0 { value } else { -value }, exponent }
    }

    /// `round` makes a whole number of last places. Past the greatest number it is infinite, and a zero has no sign.
    fn encode(self, value: f64, round: fn(f64) -> f64) -> u32 {
        if value.is_nan() {
            return self.sign() - 1;
        }
        let exponent =
            ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(self.least_exponent(), 200);
        let units = round(value.abs() * power_of_two(self.fraction_bits as i32 - exponent)) as u32;
        let steps = (exponent - self.least_exponent()) as u32;
        let magnitude = (steps << self.fraction_bits).saturating_add(units).min(self.infinity());
        magnitude | if value < 0.0 && magnitude != 0 { self.sign() } else { 0 }
    }
}

/// The factors in a row of A or a column of B, which are `side` 0 and 1.
fn factors(product: Product, side: usize, words: [u32; DEPTH]) -> Vec<Term> {
    let halves = |format: Format| {
        words.iter().flat_map(|&it| [it, it >> 16]).map(|it| format.decode(it)).collect()
    };
    match (product.signs(), product) {
        (Some(signs), _) => {
            let value = |byte: u8| if signs[side] { f64::from(byte as i8) } else { byte.into() };
            words
                .iter()
                .flat_map(|it| it.to_le_bytes())
                .map(|it| Term { value: value(it), exponent: 0 })
                .collect()
        }
        (_, Product::Tf32) => words
            .map(|it| TENSOR.decode(it >> (SINGLE.fraction_bits - TENSOR.fraction_bits)))
            .into(),
        (_, Product::Bf16) => halves(BRAIN),
        _ => halves(HALF),
    }
}

/// An FP64 number holds each product exactly, and also the sum of the terms once they have been cut.
fn dot_product(word: Instruction, row: &[Term], column: &[Term], addend: u32) -> u32 {
    let product = word.get(field::PRODUCT);
    let products = (row.iter().zip(column))
        .map(|(a, b)| Term { value: a.value * b.value, exponent: a.exponent + b.exponent });
    if product.signs().is_some() {
        let sum = products.fold(f64::from(addend as i32), |sum, it| sum + it.value);
        return if word.get(field::SATURATE) { sum as i32 as u32 } else { sum as i64 as u32 };
    }
    let (format, round): (_, fn(f64) -> f64) = if product == Product::Packed {
        (HALF, f64::round_ties_even)
    } else {
        (SINGLE, f64::trunc)
    };
    let terms = products.chain([format.decode(addend)]);
    let exponents = terms.clone().filter(|it| it.value != 0.0).map(|it| it.exponent);
    let last_place =
        exponents.fold(format.least_exponent() - FLOOR_DEPTH as i32, i32::max) - KEPT_BITS as i32;
    let cut = |units: f64| if units.is_finite() { units as i64 as f64 } else { units };
    let units: f64 = terms.map(|it| cut(it.value * power_of_two(-last_place))).sum();
    format.encode(units * power_of_two(last_place), round)
}

/// The registers of D, from those of A, B and C. Any that the instruction lacks must be zeros.
pub fn evaluate_product(word: Instruction, [a, b, c]: &[[Lanes; 4]; 3]) -> [Lanes; 4] {
    let (product, quads) = (word.get(field::PRODUCT), WARP_SIZE / QUAD);
    let line = |side, registers: [&Lanes; 2], quad: usize| {
        factors(
            product,
            side,
            std::array::from_fn(|at| registers[at / QUAD][QUAD * quad + at % QUAD]),
        )
    };
    let rows = [0, 1]
        .map(|lower| Vec::from_iter((0..quads).map(|it| line(0, [&a[lower], &a[lower + 2]], it))));
    let columns = Vec::from_iter((0..quads).map(|quad| line(1, [&b[0], &b[1]], quad)));

    let (mut d, in_word) = ([[0; WARP_SIZE]; 4], 4 / word.registers_in(Slot::D));
    for (element, thread) in (0..4).flat_map(|element| (0..WARP_SIZE).map(move |it| (element, it)))
    {
        let (register, shift) = (element / in_word, element % in_word * 16);
        let (row, column) =
            (&rows[element / 2][thread / QUAD], &columns[thread % QUAD * 2 + element % 2]);
        d[register][thread] |=
            dot_product(word, row, column, c[register][thread] >> shift) << shift;
    }
    d
}
