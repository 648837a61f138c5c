//! The filter's last two stages, which make a float of a weighted sum. Both are combinational.
//!
//! For example, bytes whose weighted mean is 51 stand for 51/255. In binary that is `0x33` repeated for ever, which
//! is then normalised and rounded like any other sum, to 0.2.

use heddle_isa::texture::WEIGHT_BITS;

use super::request::Texels;
use crate::common::*;
use crate::float::Format;

pub const FORMAT: Format = Format::SINGLE;
/// The bits of a float's fraction that a half lacks.
pub const UNUSED_BITS: usize = FORMAT.fraction_bits - Format::HALF.fraction_bits;
/// The bits of a magnitude: enough to round even the smallest 16-bit fraction correctly.
const MAGNITUDE_BITS: usize = 48;

/// What decides a result with no arithmetic. A NaN both rises and falls.
#[derive(Clone, Copy, Bundle)]
pub struct Specials {
    /// A tap is positive infinity.
    pub rises: Bit,
    /// A tap is negative infinity.
    pub falls: Bit,
    /// Every tap is.
    pub negative_zero: Bit,
}

/// One channel on its way.
#[derive(Clone, Bundle)]
pub struct Channel<T: Bundle> {
    /// The result, if it is given as it is.
    pub first_tap: Bits,
    pub specials: Specials,
    /// The biased exponent of the value's top bit.
    pub exponent: Bits,
    pub value: T,
}

impl<T: Bundle> Channel<T> {
    pub fn map<U: Bundle>(self, step: impl FnOnce(T) -> U) -> Channel<U> {
        let Self { first_tap, specials, exponent, value } = self;
        Channel { first_tap, specials, exponent, value: step(value) }
    }
}

#[derive(Clone, Copy, Bundle)]
pub struct SignedMagnitude {
    sign: Bit,
    magnitude: Bits,
}

/// Divides `n` digits by `2^n - 1`. In binary, the result is those digits repeated for ever.
fn recurring(digits: Bits) -> Bits {
    digits.repeat(MAGNITUDE_BITS.div_ceil(digits.width())).high(MAGNITUDE_BITS)
}

/// A sum of narrow integers, as a share of the greatest of their type.
#[hardware]
fn share(texels: Texels, sum: Bits) -> SignedMagnitude {
    let Texels { width, signed, cleaned, .. } = texels;
    let absolute = |value: Bits, bits| {
        let magnitude = value.top().select(-value, value);
        (magnitude >> bits).any().select(Bits::ones(bits), magnitude.low(bits))
    };
    let rounded = |value: Bits| (value + (1 << (WEIGHT_BITS - 1))).shift_right_signed(WEIGHT_BITS);
    let stretched = sum + (((sum >> 4) << 4) * 257 + (1 << 14)).shift_right_signed(15);
    let sixteen_bits =
        first_of([(width.any(), rounded(sum)), (signed, stretched)], rounded(sum * 257));
    let cases = [
        (!signed, recurring(sixteen_bits.low(16))),
        (width.any() | cleaned, recurring(absolute(sixteen_bits, 15))),
    ];
    let one_byte = recurring(absolute(sum.shift_right_signed(WEIGHT_BITS), 7));
    SignedMagnitude { sign: sixteen_bits.top(), magnitude: first_of(cases, one_byte) }
}

/// Filter, stage 4: the sum's sign and magnitude, and its exponent with the bias of a float.
#[hardware]
pub fn magnitude(texels: Texels, channel: Channel<Bits>) -> Channel<SignedMagnitude> {
    let (sum, bias) = (channel.value, FORMAT.bias());
    let absolute = sum.top().select(-sum, sum).low(sum.width() - 1);
    let magnitude = absolute.append(Bits::zero(MAGNITUDE_BITS - absolute.width()));
    let rebias = number(FORMAT.exponent_bits, bias - Format::HALF.bias()).gate(texels.half);
    let (exponent, value) = texels.fraction.select(
        (number(FORMAT.exponent_bits, bias - 1), share(texels, sum.low(WORD_BITS))),
        (channel.exponent + rebias, SignedMagnitude { sign: sum.top(), magnitude }),
    );
    Channel { exponent, ..channel.map(|_| value) }
}

/// Normalises a magnitude, and rounds it to a float without its sign, or to one that a half can hold.
#[hardware]
fn nearest(half: Bit, exponent: Bits, magnitude: Bits) -> Bits {
    let (zeros, width) = (magnitude.leading_zeros(), FORMAT.exponent_bits + 1);
    let exponent = exponent.extend(width) - zeros.extend(width);
    let fraction = (magnitude << zeros).high(FORMAT.precision() + 1).low(FORMAT.precision());
    // A subnormal half loses a further bit for each step below the least normal exponent.
    let least_normal = number(width, FORMAT.bias() - Format::HALF.bias() + 1);
    let lost = (least_normal - exponent).gate(exponent.lt(least_normal)) + UNUSED_BITS as u64;
    let half_a_unit = number(width + FORMAT.precision(), 1) << lost.gate(half);
    let dropped = (half_a_unit - 1).low(FORMAT.fraction_bits).extend(half_a_unit.width() - 1);
    let rounded = (exponent.append(fraction) + half_a_unit).slice(1..) & !dropped;

    let is_too_small = half & lost.gt(FORMAT.precision() as u64);
    let is_normal = magnitude.any() & !rounded.top() & rounded.high(width).any();
    FORMAT.magnitude(rounded).gate(is_normal & !is_too_small)
}

/// Filter, stage 5: the word that the thread gets.
#[hardware]
pub fn round(texels: Texels, channel: Channel<SignedMagnitude>) -> Bits {
    let Texels { width, half, fraction, cleaned, .. } = texels;
    let Channel { first_tap, specials, exponent, value } = channel;
    let Specials { rises, falls, negative_zero } = specials;
    let is_nan = rises & falls;
    let as_it_is = !fraction & half.select(is_nan & !cleaned, !(width.top() & cleaned));
    let nan = FORMAT.nan() & !half.repeat(UNUSED_BITS).extend(FORMAT.bits());
    let cases = [
        (as_it_is, first_tap),
        (!fraction & is_nan, nan),
        (!fraction & (rises | falls), falls.append(FORMAT.infinity())),
    ];
    let sign = value.sign | !fraction & negative_zero;
    first_of(cases, sign.append(nearest(half, exponent, value.magnitude)))
}
