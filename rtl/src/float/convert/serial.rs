//! The converter without its two barrel shifters, which are half of its area. It shifts a bit a cycle instead,
//! and so works on one value at a time.
//!
//! ```text
//! 1. align ─► 2. shift right, 33 times ─► round ─► 3. shift left, 32 times ─► round again
//! ```
//!
//! To make a float of 5, stage 3 doubles the magnitude until its top bit is set, which takes 29 steps. It then
//! idles for the other three. A kind of conversion that needs no such shift skips its steps. So the time depends
//! on the kind alone, and no value, however undefined, reaches the control.

use super::{Aligned, Conversion, ConversionRequest, Converter, Kind, Shifted};
use crate::common::*;
use crate::float::Unrounded;

/// Counts so many `steps` from a `start` on, or none unless they are `needed`. Gives whether this cycle is a
/// step, and a pulse in the cycle after the last.
#[hardware]
fn count_steps(m: &Module, start: Bit, needed: Bit, steps: usize) -> (Bit, Bit) {
    let left = m.register("steps_left", count_width(steps), 0);
    let stepping = left.value().any();
    left.load_when(stepping, left.value() - 1);
    left.load_when(start, number(count_width(steps), steps).gate(needed));
    (stepping, set_register(m, "begun", start, !stepping) & !stepping)
}

/// Stage 2: halve the magnitude as often as the shift says, and keep what rounding needs of the bits that fall out.
#[hardware]
fn shift_right(m: &Module, aligned: Valid<Aligned>, kind: Enum<Kind>) -> Valid<Shifted> {
    let Valid { valid: start, value: Aligned { number, shift } } = aligned;
    let needed = kind.is_any(&[Kind::ToInteger, Kind::ToWhole, Kind::Narrow]);
    let (stepping, done) = count_steps(m, start, needed, number.magnitude.width() + 1);

    let unshifted = Shifted { number, guard: low(), sticky: low() };
    let shifted = m.unreset_register("shifted", unshifted.clone());
    let shift_left = m.unreset_register("shift_left", shift);
    let Shifted { number, guard, sticky } = shifted.value();
    let halved = Shifted {
        guard: number.magnitude.bit(0),
        sticky: sticky | guard,
        number: Unrounded { magnitude: number.magnitude >> 1, ..number },
    };
    let loading = start | stepping & shift_left.value().any();
    shifted.load_when(loading, start.select(unshifted, halved));
    shift_left.load_when(loading, start.select(shift, shift_left.value() - 1));
    Valid { valid: done, value: shifted.value() }
}

/// Stage 3: double the magnitude until its top bit is set. No number here is small enough to be subnormal.
#[hardware]
fn shift_left(m: &Module, whole: Valid<Unrounded>, needed: Bit) -> Valid<Unrounded> {
    let (stepping, done) = count_steps(m, whole.valid, needed, whole.value.magnitude.width());
    let normalised = m.unreset_register("normalised", whole.value.clone());
    let Unrounded { exponent, magnitude, .. } = normalised.value();
    let doubled =
        Unrounded { exponent: exponent - 1, magnitude: magnitude << 1, ..normalised.value() };
    let loading = whole.valid | stepping & !magnitude.top();
    normalised.load_when(loading, whole.valid.select(whole.value, doubled));
    Valid { valid: done, value: normalised.value() }
}

#[hardware]
impl Converter {
    /// The result, from the number that stage 3 leaves.
    fn finish(self, conversion: Conversion, number: Unrounded) -> Bits {
        let kind = conversion.kind;
        let doublings = (self.integer_exponent() - number.exponent).low(self.shift_bits());
        let integers = [
            (kind.is(Kind::ToInteger), self.clamp(conversion, &number)),
            (kind.is(Kind::LeadingZeros), doublings.extend(self.word_bits())),
            (kind.is_any(&[Kind::Narrow, Kind::Carry]), number.magnitude),
        ];
        let float = number.unmoved().normalise(self.wide).round(self.wide, conversion.rounding);
        first_of(integers, float)
    }

    /// The serial converter. A request may come only after the result of the last one.
    pub fn convert_serially(self, m: &Module, request: Valid<ConversionRequest>) -> Valid<Bits> {
        let asked = request.value.conversion;
        let conversion = m.capture("conversion", request.valid, asked);
        let shifted = shift_right(&m.group("right"), request.map(|it| self.align(it)), asked.kind);
        let whole = shifted.map(|it| self.round_magnitude(conversion, it));
        let normalises = conversion.kind.is_any(&[
            Kind::FromInteger,
            Kind::ToWhole,
            Kind::Widen,
            Kind::LeadingZeros,
        ]);
        shift_left(&m.group("left"), whole, normalises).map(|it| self.finish(conversion, it))
    }
}
