//! The filter: a weighted sum of four taps, for all channels at once, in four stages.
//!
//! Floats are cut to a common exponent, summed exactly and rounded once, with ties away from zero.
//! Subnormals are zeros. Bytes are summed to a fraction of 16 bits, which then becomes a float.
//!
//! With the weights 3/4 and 1/4, the floats 1.0 and 5.0 are first aligned to the exponent of 5.0. Their weighted
//! sum is then exact, and is normalised and rounded to 2.0. A stage stalls only while the next one is full.

use heddle_isa::texture::{FILTER_BITS, WEIGHT_BITS};

use super::taps::Sample;
use super::{FOUR, Texels};
use crate::common::*;
use crate::float::Format;

const FORMAT: Format = Format::SINGLE;
const SUM_BITS: usize = FILTER_BITS + WEIGHT_BITS;
/// The bits of a magnitude: enough to round even the smallest 16-bit fraction correctly.
const MAGNITUDE_BITS: usize = 48;

/// One channel on its way.
#[derive(Clone, Bundle)]
struct Channel<T: Bundle> {
    /// The result, if it takes no arithmetic.
    known: Valid<Bits>,
    /// The biased exponent of the value's top bit.
    exponent: Bits,
    value: T,
}

impl<T: Bundle> Channel<T> {
    fn map<U: Bundle>(self, step: impl FnOnce(T) -> U) -> Channel<U> {
        Channel { known: self.known, exponent: self.exponent, value: step(self.value) }
    }
}

#[derive(Clone, Copy, Bundle)]
struct SignedMagnitude {
    sign: Bit,
    magnitude: Bits,
}

/// A sample in one of the filter's stages, with what that stage knows of each channel.
#[derive(Clone, Bundle)]
struct Filtering<T: Bundle> {
    sample: Sample,
    channels: Vec<T>,
}

/// The taps' weights, which add up to exactly 1.
#[hardware]
fn weights(sample: Sample) -> [Bits; FOUR] {
    let both = sample.weights[0].multiply(sample.weights[1]) + (1 << (WEIGHT_BITS - 1));
    let [right, below, both] = [sample.weights[0], sample.weights[1], both.high(WEIGHT_BITS)]
        .map(|weight| weight.extend(WEIGHT_BITS + 1));
    [both - right - below + (1 << WEIGHT_BITS), right - both, below - both, both]
}

/// The result that an infinity, a NaN or negative zeros force. A tap counts even if its weight has
/// been rounded to nothing.
#[hardware]
fn special(sample: Sample, taps: &[Bits]) -> Valid<Bits> {
    let floats: Vec<_> = taps.iter().map(|&tap| FORMAT.unpack(tap, high())).collect();
    let [rises, falls] = [false, true].map(|negative| {
        any_of(floats.iter().map(|it| it.nan | it.infinite & it.sign.eq(u64::from(negative))))
    });
    let negative_zero = (sample.taps() & !those(&floats, |it| it.zero & it.sign)).none();
    let cases = [(rises & falls, FORMAT.nan()), (rises | falls, falls.append(FORMAT.infinity()))];
    let zero = high().append(FORMAT.infinity().zeroed());
    Valid { valid: rises | falls | negative_zero, value: first_of(cases, zero) }
}

/// Filter, stage 1: make signed integers of the taps, all with the same exponent.
#[hardware]
fn align(sample: Sample, taps: Vec<Bits>) -> Channel<Vec<Bits>> {
    let Texels { narrow, as_float, filtered, .. } = sample.texels;
    let floats: Vec<_> = taps.iter().map(|&tap| FORMAT.unpack(tap, high())).collect();
    let counted =
        floats.iter().zip(weights(sample)).map(|(it, weight)| it.exponent.gate(weight.any()));
    let largest = counted.reduce(|a, b| a.lt(b).select(b, a)).expect("there are taps");
    let aligned = floats.iter().zip(&taps).map(|(it, tap)| {
        let whole = it.significand.append(Bits::zero(FILTER_BITS - FORMAT.precision()));
        let magnitude = (whole >> (largest - it.exponent)).extend(FILTER_BITS + 1);
        narrow.select(tap.low(FILTER_BITS + 1), it.sign.select(-magnitude, magnitude))
    });

    let as_it_is = narrow.select(!as_float, !filtered);
    let special = special(sample, &taps);
    Channel {
        known: Valid {
            valid: as_it_is | special.valid & !narrow,
            value: as_it_is.select(taps[0], special.value),
        },
        exponent: narrow.select(number(FORMAT.exponent_bits, FORMAT.bias() - 1), largest),
        value: aligned.collect(),
    }
}

/// Filter, stage 2: the exact sum of the taps, each multiplied by its weight.
#[hardware]
fn sum(sample: Sample, taps: Vec<Bits>) -> Bits {
    let products = taps.into_iter().zip(weights(sample));
    let products = products.map(|(tap, weight)| tap.multiply_signed(low().append(weight)));
    products.reduce(|all, product| all + product).expect("there are taps").low(SUM_BITS + 1)
}

/// Divides `n` digits by `2^n - 1`. In binary, the result is those digits repeated for ever.
fn recurring(digits: Bits) -> Bits {
    digits.repeat(MAGNITUDE_BITS.div_ceil(digits.width())).high(MAGNITUDE_BITS)
}

/// Filter, stage 3: the sum's sign and magnitude. A sum of bytes is rescaled, so that 255, or 127 if they
/// are signed, stands for 1.
#[hardware]
fn magnitude(texels: Texels, sum: Bits) -> SignedMagnitude {
    let absolute = |value: Bits| sum.top().select(-value, value);
    let at_most =
        |value: Bits, bits| (value >> bits).any().select(Bits::ones(bits), value.low(bits));
    let bytes = sum.low(WORD_BITS);
    let unsigned = ((bytes * 257 + 128) >> 8).low(16);
    let stretched = bytes + (((bytes >> 4) << 4) * 257 + (1 << 14)).shift_right_signed(15);
    let cases = [
        (!texels.narrow, absolute(sum).low(SUM_BITS).append(Bits::zero(MAGNITUDE_BITS - SUM_BITS))),
        (!texels.signed, recurring(unsigned)),
        (texels.filtered, recurring(at_most(absolute(stretched), 15))),
    ];
    let magnitude = first_of(cases, recurring(at_most(absolute(bytes) >> WEIGHT_BITS, 7)));
    SignedMagnitude { sign: sum.top(), magnitude }
}

/// Filter, stage 4: normalise, and round to a float.
#[hardware]
fn round(Channel { known, exponent, value }: Channel<SignedMagnitude>) -> Bits {
    let SignedMagnitude { sign, magnitude } = value;
    let zeros = magnitude.leading_zeros();
    let kept = (magnitude << zeros).high(FORMAT.precision() + 1);
    let width = FORMAT.exponent_bits + 1;
    let truncated =
        (exponent.extend(width) - zeros.extend(width)).append(kept.slice(1..FORMAT.precision()));
    let rounded = truncated + kept.bit(0).extend(truncated.width());
    let is_normal = magnitude.any() & !rounded.top() & rounded.high(width).any();
    known.valid.select(known.value, sign.append(FORMAT.magnitude(rounded).gate(is_normal)))
}

/// Applies a step to every channel, and ends a stage.
#[hardware]
fn stage<T: Bundle, U: Bundle>(
    m: &Module,
    name: &str,
    from: Stream<Filtering<T>>,
    step: impl Fn(Sample, T) -> U,
) -> Stream<Filtering<U>> {
    let each = |Filtering { sample, channels }: Filtering<T>| Filtering {
        sample,
        channels: channels.into_iter().map(|channel| step(sample, channel)).collect(),
    };
    from.map(each).stage(m, name)
}

/// The filter: takes the channels of each tap, and gives the sample's channels and its tag.
#[hardware]
pub fn filter(parent: &Module, gathered: Stream<(Sample, Vec<Vec<Bits>>)>) -> Stream<(Bits, Bits)> {
    let m = &parent.group("filter");
    let channels = gathered.map(|(sample, taps)| Filtering {
        sample,
        channels: (0..FOUR).map(|n| taps.iter().map(|tap| tap[n]).collect()).collect(),
    });
    let aligned = stage(m, "aligned", channels, align);
    let summed = stage(m, "summed", aligned, |sample, it| it.map(|taps| sum(sample, taps)));
    let signed =
        stage(m, "signed", summed, |sample, it| it.map(|sum| magnitude(sample.texels, sum)));
    let rounded = stage(m, "rounded", signed, |_, it| round(it));
    rounded.map(|Filtering { sample, channels }| (Bits::pack(channels), sample.tag))
}
