//! The one rounder: from an exact result to a number in a format, in three steps that each fit a
//! pipeline stage.

use std::ops::Range;

use heddle_isa::field::Rounding;

use super::Format;
use crate::common::*;

/// What overrides a computed magnitude.
#[derive(Clone, Copy, Bundle)]
pub struct Special {
    pub nan: Bit,
    pub infinite: Bit,
}

/// An exact result. Its lowest bit may stand for any nonzero bits below.
#[derive(Clone, Bundle)]
pub struct Unrounded {
    pub sign: Bit,
    /// The biased exponent that the magnitude's top bit has; at least 1.
    pub exponent: Bits,
    pub magnitude: Bits,
    pub special: Special,
}

/// The bits of a normalising shift that count fewer than 32 places.
const FINE_BITS: usize = 5;

/// A result, and how far it must move to be normalised. It has made the moves of 32 places and more already.
#[derive(Clone, Bundle)]
pub struct Measured {
    value: Unrounded,
    pub shift: Bits,
    flush: Bit,
}

#[derive(Clone, Bundle)]
pub struct Normalised {
    pub sign: Bit,
    /// Biased: 0 for a subnormal, and possibly past the format's range.
    pub exponent: Bits,
    pub fraction: Bits,
    /// The first bit below the fraction.
    pub guard: Bit,
    /// Whether any bit below that is set.
    pub sticky: Bit,
    pub special: Special,
}

/// Whether to add one to a truncated magnitude whose lowest bit is `odd`.
#[hardware]
pub fn rounds_up(rounding: Bits, sign: Bit, odd: Bit, guard: Bit, sticky: Bit) -> Bit {
    let outward = sign.select(encodes(rounding, Rounding::Down), encodes(rounding, Rounding::Up));
    encodes(rounding, Rounding::Nearest) & guard & (sticky | odd) | outward & (guard | sticky)
}

/// Moves a magnitude left by the part of `shift` that is in these `bits`. It keeps only the top bits that the
/// rest of the shift can still bring into a result of this format, and one sticky bit for all the others. So
/// when the longest moves come first, each shifter is narrower than the one before.
#[hardware]
fn slide(format: Format, magnitude: Bits, shift: Bits, bits: Range<usize>) -> Bits {
    let end = bits.end.min(shift.width());
    if bits.start >= end {
        return magnitude;
    }
    let moved = magnitude << join(shift.slice(bits.start..end), low(), 1 << bits.start);
    let kept = format.precision() + (1 << bits.start);
    if kept >= moved.width() {
        moved
    } else {
        moved.high(kept).append(moved.low(moved.width() - kept).any())
    }
}

#[hardware]
impl Unrounded {
    /// Counts leading zeros, but stops at the least exponent: that is all a subnormal takes.
    ///
    /// NVIDIA's hardware flushes a result if it is too small *after* rounding to full precision. So
    /// with `flush` the count goes one further, to exponent 0, from where a carry can still save it.
    pub fn measure(self, format: Format, flush: Bit) -> Measured {
        let zeros = self.magnitude.leading_zeros();
        let room = self.exponent - (!flush).extend(self.exponent.width());
        let width = zeros.width().max(room.width());
        let shift =
            zeros.extend(width).lt(room.extend(width)).select(zeros, room.resize(zeros.width()));
        let magnitude = slide(format, self.magnitude, shift, FINE_BITS..shift.width());
        Measured { value: Self { magnitude, ..self }, shift, flush }
    }

    /// For a number whose top bit is set already, unless it is zero.
    pub fn unmoved(self) -> Measured {
        Measured { value: self, shift: low(), flush: low() }
    }
}

#[hardware]
impl Measured {
    pub fn normalise(self, format: Format) -> Normalised {
        let Unrounded { sign, exponent, magnitude, special } = self.value;
        let steps = [4..FINE_BITS, 3..4, 0..3].into_iter();
        let moved = steps.fold(magnitude, |so_far, bits| slide(format, so_far, self.shift, bits));
        let kept = moved.high(format.precision() + 1);
        let may_round = moved.top() | !self.flush;
        Normalised {
            sign,
            exponent: (exponent - self.shift.resize(exponent.width())).gate(moved.top()),
            fraction: kept.slice(1..format.precision()),
            guard: kept.bit(0) & may_round,
            sticky: moved.low(moved.width() - kept.width()).any() & may_round,
            special,
        }
    }
}

#[hardware]
impl Normalised {
    pub fn round(self, format: Format, rounding: Bits) -> Bits {
        let Self { sign, exponent, fraction, guard, sticky, special } = self;
        // A carry out of the fraction raises the exponent, to the least normal or to infinity.
        let truncated = exponent.low(format.exponent_bits).append(fraction);
        let up = rounds_up(rounding, sign, fraction.bit(0), guard, sticky);
        let rounded = truncated + up.extend(truncated.width());

        let overflows =
            (exponent >> format.exponent_bits).any() | exponent.low(format.exponent_bits).all();
        let to_infinity = special.infinite | rounds_up(rounding, sign, high(), high(), high());
        let limit = to_infinity.select(format.infinity(), format.infinity() - 1);
        let magnitude = (overflows | special.infinite).select(limit, rounded);
        special.nan.select(format.nan(), sign.append(magnitude))
    }
}
