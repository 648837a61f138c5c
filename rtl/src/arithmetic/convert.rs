//! One conversion lane: between integers, FP16 and FP32, and the rarer bit operations.
//!
//! Everything takes one road: become a 32-bit magnitude, shift right and round to a whole number,
//! then normalise and round to FP32. An instruction leaves it, as a `finished` word, where its
//! result is complete. It takes [`super::LATENCY`] cycles and never stalls.

use heddle_isa::{Opcode, field};

use crate::common::*;
use crate::float::{Format, Normalised, Special, Unpacked, Unrounded, rounds_up};

const SINGLE: Format = Format::SINGLE;
const HALF: Format = Format::HALF;
/// Enough to shift out a word and its guard bit.
const SHIFT_BITS: usize = 6;

#[derive(Clone, Copy, Encoded)]
enum Kind {
    FromInteger,
    ToInteger,
    ToWhole,
    ToHalf,
    FromHalf,
    CountOnes,
    LeadingZeros,
    Reverse,
    Permute,
}

#[derive(Clone, Copy, Bundle)]
pub struct Control {
    kind: Enum<Kind>,
    signed: Bit,
    rounding: Bits,
    flush: Bit,
}

impl Control {
    pub fn decode(word: Word) -> Self {
        let kinds = [
            (Opcode::I2f, Kind::FromInteger),
            (Opcode::F2i, Kind::ToInteger),
            (Opcode::Frnd, Kind::ToWhole),
            (Opcode::F2h, Kind::ToHalf),
            (Opcode::H2f, Kind::FromHalf),
            (Opcode::Popc, Kind::CountOnes),
            (Opcode::Clz, Kind::LeadingZeros),
            (Opcode::Brev, Kind::Reverse),
            (Opcode::Prmt, Kind::Permute),
        ];
        Self {
            kind: one_hot_select(&kinds.map(|(opcode, kind)| (word.is(opcode), Enum::of(kind)))),
            signed: word.flag(field::SIGNED),
            rounding: word.get(field::ROUNDING),
            flush: word.get(field::FLUSH),
        }
    }
}

#[derive(Clone, Bundle)]
pub struct Input {
    pub control: Control,
    pub operands: [Bits; 3],
}

/// A number, with the shift that brings its last wanted bit to the bottom of the magnitude.
#[derive(Clone, Bundle)]
struct Placed {
    number: Unrounded,
    shift: Bits,
}

#[derive(Clone, Bundle)]
struct Shifted {
    number: Unrounded,
    guard: Bit,
    sticky: Bit,
}

/// The FP32 exponent of the top bit of a 32-bit integer.
fn integer_exponent() -> Bits {
    number(SINGLE.exponent_bits, SINGLE.bias() + WORD_BITS - 1)
}

/// What to add to an FP16 exponent to make it an FP32 one.
fn half_offset() -> u64 {
    (SINGLE.bias() - HALF.bias()) as u64
}

fn permute([low_word, selector, high_word]: [Bits; 3]) -> Bits {
    let bytes = high_word.append(low_word).chunks(8);
    Bits::pack(selector.chunks(4).into_iter().take(WORD_BYTES).map(|nibble| {
        let byte = nibble.low(3).choose(&bytes);
        nibble.top().select(byte.top().repeat(8), byte)
    }))
}

fn left_aligned(float: &Unpacked, exponent: Bits) -> Unrounded {
    Unrounded {
        sign: float.sign,
        exponent,
        magnitude: float.significand.append(Bits::zero(WORD_BITS - float.significand.width())),
        special: Special { nan: float.nan, infinite: float.infinite },
    }
}

/// `from - to`, or zero if that is negative, as a shift.
fn distance(from: Bits, to: Bits) -> Bits {
    let difference = from - to;
    let far = (difference >> SHIFT_BITS).any();
    (difference.low(SHIFT_BITS) | far.repeat(SHIFT_BITS)).gate(from.ge(to))
}

fn place(Input { control, operands }: Input) -> Placed {
    let (kind, value) = (control.kind, operands[1]);
    let unshifted = |number| Placed { number, shift: Bits::zero(SHIFT_BITS) };
    let integer = |sign, magnitude| {
        let special = Special { nan: low(), infinite: low() };
        unshifted(Unrounded { sign, exponent: integer_exponent(), magnitude, special })
    };

    let single = SINGLE.unpack(value, control.flush);
    let whole_already = single.exponent.gt(integer_exponent());
    let whole = Placed {
        number: left_aligned(&single, whole_already.select(single.exponent, integer_exponent())),
        shift: distance(integer_exponent(), single.exponent),
    };

    let least_normal = number(SINGLE.exponent_bits, 1) + half_offset();
    let scale = single.exponent.lt(least_normal).select(single.exponent, least_normal);
    let narrowed = Placed {
        number: left_aligned(&single, single.exponent),
        shift: distance(least_normal + (WORD_BITS - HALF.precision()) as u64, scale),
    };

    let half = HALF.unpack(value.low(HALF.bits()), low());
    let widened = left_aligned(&half, half.exponent.extend(SINGLE.exponent_bits) + half_offset());

    let negative = control.signed & value.top();
    first_of(
        [
            (kind.is_any(&[Kind::ToInteger, Kind::ToWhole]), whole),
            (kind.is(Kind::ToHalf), narrowed),
            (kind.is(Kind::FromHalf), unshifted(widened)),
            (kind.is(Kind::CountOnes), integer(low(), value.count_ones().extend(WORD_BITS))),
            (kind.is(Kind::Reverse), integer(low(), value.reverse())),
            (kind.is(Kind::Permute), integer(low(), permute(operands))),
        ],
        integer(negative, invert_if(negative, value) + negative.extend(WORD_BITS)),
    )
}

fn shift_right(Placed { number, shift }: Placed) -> Shifted {
    let with_guard = number.magnitude.append(low());
    let moved = with_guard >> shift;
    Shifted {
        number: Unrounded { magnitude: moved.high(WORD_BITS), ..number },
        guard: moved.bit(0),
        sticky: (with_guard & !(Bits::ones(with_guard.width()) << shift)).any(),
    }
}

fn round_magnitude(control: Control, Shifted { number, guard, sticky }: Shifted) -> Unrounded {
    let Unrounded { sign, exponent, magnitude, special } = number;
    let half = Normalised {
        sign,
        exponent: (exponent - half_offset()).gate(magnitude.bit(HALF.fraction_bits)),
        fraction: magnitude.low(HALF.fraction_bits),
        guard,
        sticky,
        special,
    };
    let up = rounds_up(control.rounding, sign, magnitude.bit(0), guard, sticky);
    let magnitude = control.kind.is(Kind::ToHalf).select(
        half.round(HALF, control.rounding).extend(WORD_BITS),
        magnitude + up.extend(WORD_BITS),
    );
    Unrounded { magnitude, ..number }
}

/// The integer in range that is nearest to a whole number.
fn clamp(signed: Bit, number: &Unrounded) -> Bits {
    let &Unrounded { sign, exponent, magnitude, special } = number;
    let too_large = exponent.gt(integer_exponent()) | signed.select(magnitude.top(), sign);
    let limit = (signed ^ !sign).append((!sign).repeat(WORD_BITS - 1));
    too_large.select(limit, invert_if(sign, magnitude) + sign.extend(WORD_BITS)).gate(!special.nan)
}

pub fn lane(parent: &Module, name: &str, input: Valid<Input>) -> Bits {
    let m = &parent.child("convert_lane", name);
    let result = m
        .input("input", input)
        .then(m, "placed", |input| (input.control, place(input)))
        .then(m, "shifted", |(control, placed)| (control, shift_right(placed)))
        .then(m, "whole", |(control, shifted)| (control, round_magnitude(control, shifted)))
        .then(m, "measured", |(control, number)| {
            let to_integer = control.kind.is(Kind::ToInteger);
            let finished = to_integer.select(clamp(control.signed, &number), number.magnitude);
            (control, finished, number.measure(low()))
        })
        .then(m, "normalised", |(control, finished, measured)| {
            let counting = control.kind.is(Kind::LeadingZeros);
            let finished = counting.select(measured.shift.extend(WORD_BITS), finished);
            (control, finished, measured.normalise(SINGLE))
        })
        .then(m, "rounded", |(control, finished, normalised)| {
            let to_single =
                control.kind.is_any(&[Kind::FromInteger, Kind::ToWhole, Kind::FromHalf]);
            to_single.select(normalised.round(SINGLE, control.rounding), finished)
        });
    m.output("result", result.value)
}
