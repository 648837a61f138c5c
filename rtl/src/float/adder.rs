//! An adder that rounds to the nearest number, for the atomic units. It is about half the size of an FMA.
//!
//! It takes two numbers in every cycle, answers as many cycles later as an FMA does, and never stalls. The smaller
//! number slides right, to line up with the larger. Three more bits below them are enough to round correctly:
//!
//! ```text
//! | carry | significand: p bits | 2 | sticky |
//! ```
//!
//! For 3.0 + 0.25, the larger is `11.0` in binary. The smaller slides three places, and the sum, `11.01`, is 3.25.

use heddle_isa::field::{ROUNDING, Rounding};

use super::{Format, Special, Unrounded};
use crate::common::*;

/// The spare bits between the significand and the sticky bit.
const GAP: usize = 2;

#[derive(Clone, Bundle)]
struct Addends {
    /// The larger number, as if it were the sum.
    larger: Unrounded,
    smaller: Bits,
    /// How far the smaller must slide.
    distance: Bits,
    subtract: Bit,
}

/// Stage 1: unpack the numbers, find the special cases, and put the larger first.
#[hardware]
fn order(format: Format, numbers: [Bits; 2], flush: Bit) -> Addends {
    let [x, y] = numbers.map(|it| it.low(format.bits() - 1));
    let in_order = x.lt(y).select([numbers[1], numbers[0]], numbers);
    let [larger, smaller] = in_order.map(|it| format.unpack(it, flush));
    let subtract = larger.sign ^ smaller.sign;
    // A NaN is larger than any number, and infinity than any other.
    let special =
        Special { nan: larger.nan | smaller.infinite & subtract, infinite: larger.infinite };
    Addends {
        larger: Unrounded {
            sign: larger.sign,
            exponent: larger.exponent.extend(format.exponent_bits + 1) + 1,
            magnitude: larger.significand.append(Bits::zero(GAP + 1)),
            special,
        },
        smaller: smaller.significand.append(Bits::zero(GAP)),
        distance: larger.exponent - smaller.exponent,
        subtract,
    }
}

/// Stage 2: slide the smaller number. The bits that fall out become its sticky bit.
#[hardware]
fn align(addends: Addends) -> Addends {
    let Addends { smaller, distance, .. } = addends;
    let fallen_out = !(Bits::ones(smaller.width()) << distance);
    Addends { smaller: (smaller >> distance).append((smaller & fallen_out).any()), ..addends }
}

/// Stage 3: the sum or the difference, which is never negative. Numbers that cancel give +0.
#[hardware]
fn add(Addends { larger, smaller, subtract, .. }: Addends) -> Unrounded {
    let sum = larger.magnitude.add_with_carry(invert_if(subtract, smaller), subtract);
    let cancelled = subtract & larger.magnitude.eq(smaller);
    let magnitude = (sum.top() & !subtract).append(sum.low(smaller.width()));
    Unrounded { sign: larger.sign & !cancelled, magnitude, ..larger }
}

/// Adds two numbers in six stages: order, align, add, count the leading zeros, normalise, and round. With
/// `flush`, subnormals are zeros.
#[hardware]
pub fn adder(m: &Module, format: Format, numbers: Valid<[Bits; 2]>, flush: bool) -> Valid<Bits> {
    let (flush, nearest) = (flush.into(), number(ROUNDING.span.width, Rounding::Nearest as usize));
    numbers
        .then(m, "ordered", |numbers| order(format, numbers, flush))
        .then(m, "aligned", align)
        .then(m, "sum", add)
        .then(m, "measured", |sum| sum.measure(format, flush))
        .then(m, "normalised", |measured| measured.normalise(format))
        .then(m, "rounded", |it| format.flush(it.round(format, nearest), flush))
}

#[cfg(test)]
mod tests {
    use heddle_hdl::{Options, Simulator};

    use super::*;
    use crate::float::{FmaOperands, STAGES, fma};

    /// The FMA has tests of its own, against exact arithmetic.
    #[test]
    fn every_sum_of_an_8_bit_format_is_the_fma_s() {
        let format = Format { exponent_bits: 4, fraction_bits: 3 };
        for flush in [false, true] {
            let both = |m: &Module| {
                let given = m.input_stream_port("given", Bits::zero(16));
                let (valid, [a, c]) =
                    (given.accept(high()), [given.payload.low(8), given.payload.high(8)]);
                let rounding = number(ROUNDING.span.width, Rounding::Nearest as usize);
                let operands = FmaOperands {
                    a,
                    b: format.one(),
                    c,
                    rounding,
                    flush: flush.into(),
                    saturate: low(),
                };
                let expected =
                    fma(m, "fma", format, STAGES, m.stream("operands", valid, operands).0);
                let sum = adder(m, format, Valid { valid, value: [a, c] }, flush);
                m.output(
                    "agree",
                    expected.accept(high()) & sum.valid & sum.value.eq(expected.payload),
                );
            };
            let design = crate::elaborate("both", both).unwrap();
            let mut simulator = Simulator::new(&design, Options::default()).unwrap();
            let [valid, given, agree] =
                ["given_valid", "given", "agree"].map(|it| simulator.port(it).unwrap());
            simulator.set(valid, 1);
            for cycle in 0..(1 << 16) + STAGES as u64 {
                simulator.set(given, cycle & 0xffff);
                if let Some(pair) = cycle.checked_sub(STAGES as u64) {
                    assert_eq!(simulator.get(agree), 1, "{pair:#06x}, flush {flush}");
                }
                simulator.step().unwrap();
            }
        }
    }
}
