//! The filter: a weighted sum of a sample's taps, for all channels at once, in five stages.
//!
//! Floats are cut to a common exponent, summed exactly and rounded once, with ties away from zero. Narrow integers
//! are summed to a fraction of 16 bits, which then becomes a float. `result.rs` has the last two stages.
//!
//! With the weights 3/4 and 1/4, the floats 1.0 and 5.0 are first aligned to the exponent of 5.0. Their weighted
//! sum is then exact, and is normalised and rounded to 2.0. A stage stalls only while the next one is full.

use heddle_isa::texture::{EXPONENT_STEP, GUARD_BITS, WEIGHT_BITS};

use super::FOUR;
use super::request::Texels;
use super::result::{Channel, FORMAT, Specials, UNUSED_BITS, magnitude, round};
use super::taps::Sample;
use crate::common::*;

/// The bits that are kept of a float.
const KEPT_BITS: usize = FORMAT.fraction_bits + 1 + GUARD_BITS;
const SUM_BITS: usize = KEPT_BITS + WEIGHT_BITS;

/// A sample in one of the filter's stages, with what that stage knows of each channel.
#[derive(Clone, Bundle)]
struct Filtering<T: Bundle> {
    sample: Sample,
    channels: Vec<T>,
}

/// The taps' weights, which add up to exactly the slice's share. That is divided between the columns, and
/// then each column's part between the rows.
#[hardware]
fn weights(sample: &Sample) -> [Bits; FOUR] {
    let part = |of: Bits, weight: Bits| {
        let product = of.multiply(weight) + (1 << (WEIGHT_BITS - 1));
        (product >> WEIGHT_BITS).low(WEIGHT_BITS + 1)
    };
    let [x, y] = sample.weights;
    let right = part(sample.share, x);
    let left = sample.share - right;
    let first = part(left, -y.extend(WEIGHT_BITS + 1) + (1 << WEIGHT_BITS));
    let last = part(right, y);
    [first, right - last, left - first, last]
}

/// Clears the bits of an aligned value that lie below those of a half.
fn as_short_as(texels: Texels, value: Bits) -> Bits {
    value & !texels.half.repeat(UNUSED_BITS).extend(value.width())
}

/// Filter, stage 1: make signed integers of the taps, all with the same exponent.
#[hardware]
fn align(sample: &Sample, taps: Vec<Bits>) -> Channel<Vec<Bits>> {
    let Texels { half, fraction, .. } = sample.texels;
    let floats: Vec<_> = taps.iter().map(|&tap| FORMAT.unpack(tap, !half)).collect();
    let counted =
        floats.iter().zip(weights(sample)).map(|(it, weight)| it.exponent.gate(weight.any()));
    let largest = counted.reduce(|a, b| a.lt(b).select(b, a)).expect("there are taps");
    let aligned = floats.iter().zip(&taps).map(|(it, tap)| {
        let shifted = it.significand.append(Bits::zero(GUARD_BITS)) >> (largest - it.exponent);
        let magnitude = as_short_as(sample.texels, shifted).extend(KEPT_BITS + 1);
        fraction.select(tap.low(KEPT_BITS + 1), it.sign.select(-magnitude, magnitude))
    });

    // A tap counts here even if its weight has been rounded to nothing.
    let [rises, falls] = [false, true].map(|negative| {
        any_of(floats.iter().map(|it| it.nan | it.infinite & it.sign.eq(u64::from(negative))))
    });
    let negative_zero = (sample.taps() & !those(&floats, |it| it.zero & it.sign)).none();
    Channel {
        first_tap: taps[0],
        specials: Specials { rises, falls, negative_zero },
        exponent: largest.gate(!fraction),
        value: aligned.collect(),
    }
}

/// Filter, stage 2: the exact sum of the taps, each multiplied by its weight.
#[hardware]
fn sum(sample: &Sample, taps: Vec<Bits>) -> Bits {
    let products = taps.into_iter().zip(weights(sample));
    let products = products.map(|(tap, weight)| tap.multiply_signed(low().append(weight)));
    products.reduce(|all, product| all + product).expect("there are taps").low(SUM_BITS + 1)
}

/// The sum of two slices, or of the last alone if there is no `earlier` one. Both are rounded down to a step
/// of exponents.
#[hardware]
fn add(texels: Texels, earlier: Valid<Channel<Bits>>, last: Channel<Bits>) -> Channel<Bits> {
    let nothing = Channel {
        specials: Specials { rises: low(), falls: low(), negative_zero: high() },
        ..last.zeroed()
    };
    let earlier = earlier.valid.select(earlier.value, nothing);
    let largest = earlier.exponent.gt(last.exponent).select(earlier.exponent, last.exponent);
    let exponent = largest | (EXPONENT_STEP as u64 - 1);
    let [a, b] = [&earlier, &last].map(|it| {
        let widened = it.value.append(Bits::zero(EXPONENT_STEP - 1));
        as_short_as(texels, widened.shift_right_signed(exponent - it.exponent))
    });
    let (ours, theirs) = (last.specials, earlier.specials);
    let specials = Specials {
        rises: ours.rises | theirs.rises,
        falls: ours.falls | theirs.falls,
        negative_zero: ours.negative_zero & theirs.negative_zero,
    };
    Channel { first_tap: last.first_tap, specials, exponent, value: a + b }
}

/// Filter, stage 3: hold the sums of a first slice back, and add them to those of the second.
#[hardware]
fn join_slices(
    m: &Module,
    slices: Stream<Filtering<Channel<Bits>>>,
) -> Stream<Filtering<Channel<Bits>>> {
    let Filtering { sample, channels } = slices.payload.clone();
    let is_held = m.register("holds_a_slice", 1, 0);
    let holding = slices.valid.select(!sample.ends, low());
    let held = m.capture("held", holding, channels.clone());
    let channels = held
        .into_iter()
        .zip(channels)
        .map(|(value, last)| add(sample.texels, Valid { valid: is_held.value(), value }, last));
    let whole = Filtering { channels: channels.collect(), sample };
    let (joined, has_room) = m.stream("whole", slices.valid & !holding, whole);
    is_held.load_when(slices.accept(has_room | holding), holding);
    joined.stage(m, "joined")
}

/// Applies a step to every channel, and ends a stage.
#[hardware]
fn stage<T: Bundle, U: Bundle>(
    m: &Module,
    name: &str,
    from: Stream<Filtering<T>>,
    step: impl Fn(&Sample, T) -> U,
) -> Stream<Filtering<U>> {
    let each = |Filtering { sample, channels }: Filtering<T>| Filtering {
        channels: channels.into_iter().map(|channel| step(&sample, channel)).collect(),
        sample,
    };
    from.map(each).stage(m, name)
}

/// The filter: takes the channels of each tap, and gives the sample's channels and its tag.
#[hardware]
pub fn filter(parent: &Module, slices: Stream<(Sample, Vec<Vec<Bits>>)>) -> Stream<(Bits, Bits)> {
    let m = &parent.group("filter");
    let channels = slices.map(|(sample, taps)| Filtering {
        sample,
        channels: (0..FOUR).map(|n| taps.iter().map(|tap| tap[n]).collect()).collect(),
    });
    let aligned = stage(m, "aligned", channels, align);
    let summed = stage(m, "summed", aligned, |sample, it| it.map(|taps| sum(sample, taps)));
    let joined = join_slices(m, summed);
    let signed = stage(m, "signed", joined, |sample, it| magnitude(sample.texels, it));
    let rounded = stage(m, "rounded", signed, |sample, it| round(sample.texels, it));
    rounded.map(|Filtering { sample, channels }| (Bits::pack(channels), sample.tag))
}
