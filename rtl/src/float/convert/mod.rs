//! Conversions among a wide float format, a narrow one, and integers as wide as the wide one.
//!
//! Every conversion goes through the same steps. The source becomes a magnitude of one word, which is shifted
//! right and rounded to a whole number, and then normalised and rounded to the wide format. A conversion whose
//! result is complete before the end is carried through the remaining stages as a `finished` word. For example,
//! 2.5 to an integer is finished once it has been rounded to 2, but 2.5 to a whole float goes on to become 2.0.
//!
//! It takes [`super::STAGES`] cycles and never stalls.

mod serial;

use super::{Format, Normalised, Special, Unpacked, Unrounded, rounds_up};
use crate::common::*;

#[derive(Clone, Copy)]
pub struct Converter {
    pub wide: Format,
    pub narrow: Format,
}

#[derive(Clone, Copy, Encoded)]
pub enum Kind {
    FromInteger,
    ToInteger,
    ToWhole,
    Narrow,
    Widen,
    LeadingZeros,
    /// The result is already known, and only travels with the others.
    Carry,
}

#[derive(Clone, Copy, Bundle)]
pub struct Conversion {
    /// What is converted to what.
    pub kind: Enum<Kind>,
    /// An integer is two's complement.
    pub signed: Bit,
    /// The direction of rounding: to nearest, toward zero, down or up.
    pub rounding: Bits,
    /// Whether a subnormal of the wide format is read as zero.
    pub flush: Bit,
    /// An integer result is only half as wide as the wide format. Only the FP64 lane has such results.
    pub half_word: Option<Bit>,
}

#[derive(Clone, Bundle)]
pub struct ConversionRequest {
    pub conversion: Conversion,
    pub value: Bits,
    /// The result of [`Kind::Carry`].
    pub known: Bits,
}

/// A number, with the shift that brings its last wanted bit to the bottom of the magnitude.
#[derive(Clone, Bundle)]
struct Aligned {
    number: Unrounded,
    shift: Bits,
}

/// A stage's value, with the conversion that it belongs to.
#[derive(Clone, Bundle)]
struct Converting<T: Bundle> {
    conversion: Conversion,
    value: T,
}

/// The value of one of the last stages, where the result may be complete already.
#[derive(Clone, Bundle)]
struct Finishing<T: Bundle> {
    conversion: Conversion,
    /// The result, unless that is a float of the wide format.
    finished: Bits,
    value: T,
}

#[derive(Clone, Bundle)]
struct Shifted {
    number: Unrounded,
    guard: Bit,
    sticky: Bit,
}

/// Stage 2: shift the magnitude, and keep what rounding needs of the bits that fall out.
#[hardware]
fn shift_right(Aligned { number, shift }: Aligned) -> Shifted {
    let with_guard = number.magnitude.append(low());
    let moved = with_guard >> shift;
    Shifted {
        number: Unrounded { magnitude: moved.high(number.magnitude.width()), ..number },
        guard: moved.bit(0),
        sticky: (with_guard & !(Bits::ones(with_guard.width()) << shift)).any(),
    }
}

#[hardware]
impl Converter {
    fn word_bits(self) -> usize {
        self.wide.bits()
    }

    /// Enough to shift out a word and its guard bit.
    fn shift_bits(self) -> usize {
        count_width(self.word_bits() + 1)
    }

    /// The wide exponent of an integer's top bit.
    fn integer_exponent(self) -> Bits {
        number(self.wide.exponent_bits, self.wide.bias() + self.word_bits() - 1)
    }

    /// What to add to a narrow exponent to make it a wide one.
    fn offset(self) -> u64 {
        (self.wide.bias() - self.narrow.bias()) as u64
    }

    fn left_aligned(self, float: &Unpacked, exponent: Bits) -> Unrounded {
        let spare = self.word_bits() - float.significand.width();
        Unrounded {
            sign: float.sign,
            exponent,
            magnitude: float.significand.append(Bits::zero(spare)),
            special: Special { nan: float.nan, infinite: float.infinite },
        }
    }

    /// `from - to`, or zero if that is negative, as a shift.
    fn distance(self, from: Bits, to: Bits) -> Bits {
        let (difference, width) = (from - to, self.shift_bits());
        let far = (difference >> width).any();
        (difference.low(width) | far.repeat(width)).gate(from.ge(to))
    }

    /// Stage 1: the source as a sign, an exponent and a magnitude, and how far that must shift right.
    fn align(self, ConversionRequest { conversion, value, known }: ConversionRequest) -> Aligned {
        let (Self { wide, narrow }, kind) = (self, conversion.kind);
        let top = self.integer_exponent();
        let unshifted = |number| Aligned { number, shift: Bits::zero(self.shift_bits()) };
        let integer = |sign, magnitude| {
            let special = Special { nan: low(), infinite: low() };
            unshifted(Unrounded { sign, exponent: top, magnitude, special })
        };

        let float = wide.unpack(value, conversion.flush);
        let whole_already = float.exponent.gt(top);
        let whole = Aligned {
            number: self.left_aligned(&float, whole_already.select(float.exponent, top)),
            shift: self.distance(top, float.exponent),
        };

        let least_normal = number(wide.exponent_bits, 1) + self.offset();
        let scale = float.exponent.lt(least_normal).select(float.exponent, least_normal);
        let dropped = (self.word_bits() - narrow.precision()) as u64;
        let narrowed = Aligned {
            number: self.left_aligned(&float, float.exponent),
            shift: self.distance(least_normal + dropped, scale),
        };

        let short = narrow.unpack(value.low(narrow.bits()), low());
        let widened =
            self.left_aligned(&short, short.exponent.extend(wide.exponent_bits) + self.offset());

        let negative = conversion.signed & value.top();
        first_of(
            [
                (kind.is_any(&[Kind::ToInteger, Kind::ToWhole]), whole),
                (kind.is(Kind::Narrow), narrowed),
                (kind.is(Kind::Widen), unshifted(widened)),
                (kind.is(Kind::Carry), integer(low(), known)),
            ],
            integer(negative, invert_if(negative, value) + negative.extend(value.width())),
        )
    }

    /// Stage 3: round to a whole number, or to the narrow format.
    fn round_magnitude(self, conversion: Conversion, shifted: Shifted) -> Unrounded {
        let Shifted { number, guard, sticky } = shifted;
        let Unrounded { sign, exponent, magnitude, special } = number;
        let narrowed = Normalised {
            sign,
            exponent: (exponent - self.offset()).gate(magnitude.bit(self.narrow.fraction_bits)),
            fraction: magnitude.low(self.narrow.fraction_bits),
            guard,
            sticky,
            special,
        };
        let up = rounds_up(conversion.rounding, sign, magnitude.bit(0), guard, sticky);
        let magnitude = conversion.kind.is(Kind::Narrow).select(
            narrowed.round(self.narrow, conversion.rounding).extend(self.word_bits()),
            magnitude + up.extend(self.word_bits()),
        );
        Unrounded { magnitude, ..number }
    }

    /// The integer in range that is nearest to a whole number. NaN gives 0.
    fn clamp(self, conversion: Conversion, number: &Unrounded) -> Bits {
        let &Unrounded { sign, exponent, magnitude, special } = number;
        let (signed, word) = (conversion.signed, self.word_bits());
        let exact = invert_if(sign, magnitude) + sign.extend(word);
        let in_bits = |width: usize| {
            let too_large = exponent.gt(self.integer_exponent())
                | (magnitude >> width).any()
                | signed.select(magnitude.bit(width - 1), sign);
            let limit = (signed ^ !sign).append((!sign).repeat(width - 1));
            too_large.select(limit, exact.low(width)).extend(word)
        };
        let halved = conversion.half_word.map(|half_word| (half_word, in_bits(word / 2)));
        first_of(halved, in_bits(word)).gate(!special.nan)
    }

    /// The converter's six stages: align, shift, round, count the leading zeros, normalise, and round again.
    pub fn convert(self, m: &Module, request: Valid<ConversionRequest>) -> Valid<Bits> {
        request
            .then(m, "aligned", |request| Converting {
                conversion: request.conversion,
                value: self.align(request),
            })
            .then(m, "shifted", |Converting { conversion, value }| Converting {
                conversion,
                value: shift_right(value),
            })
            .then(m, "whole", |Converting { conversion, value }| Converting {
                conversion,
                value: self.round_magnitude(conversion, value),
            })
            .then(m, "measured", |Converting { conversion, value: number }| {
                let to_integer = conversion.kind.is(Kind::ToInteger);
                let finished = to_integer.select(self.clamp(conversion, &number), number.magnitude);
                Finishing { conversion, finished, value: number.measure(self.wide, low()) }
            })
            .then(m, "normalised", |Finishing { conversion, finished, value: measured }| {
                let counting = conversion.kind.is(Kind::LeadingZeros);
                let finished = counting.select(measured.shift.extend(self.word_bits()), finished);
                Finishing { conversion, finished, value: measured.normalise(self.wide) }
            })
            .then(m, "rounded", |Finishing { conversion, finished, value: normalised }| {
                let to_wide =
                    conversion.kind.is_any(&[Kind::FromInteger, Kind::ToWhole, Kind::Widen]);
                to_wide.select(normalised.round(self.wide, conversion.rounding), finished)
            })
    }
}
