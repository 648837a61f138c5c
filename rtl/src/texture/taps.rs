//! Takes a sample apart into its taps, one a cycle, and puts their texels together again.
//!
//! A sample between two columns, but exactly on a row, reads only the taps `0011`. They leave in two cycles, and
//! the second is marked `last`. When that comes back from the cache, the slice goes on to the filter. A sample
//! between two slices does all that twice.

use heddle_isa::texture::{TILE_ROW_BYTES, TILE_ROWS, WEIGHT_BITS};

use super::request::{Texels, TextureRequest};
use super::{FOUR, TexelFootprint};
use crate::common::*;
use crate::float::Format;

/// The tap that becomes each word of a gather: they go round from the lower left.
const GATHERED: [usize; FOUR] = [2, 3, 1, 0];

/// What travels with each tap of one slice of a sample.
#[derive(Clone, Bundle)]
pub struct Sample {
    pub texels: Texels,
    /// The channel that it gathers.
    pub gather: Valid<Bits>,
    /// The weights of the second column and of the second row.
    pub weights: [Bits; 2],
    /// The weight of this slice.
    pub share: Bits,
    /// No further slice follows.
    pub ends: Bit,
    pub tag: Bits,
}

#[hardware]
impl Sample {
    /// A bit for each tap that is blended: the first row's two, then the second's.
    pub fn taps(&self) -> Bits {
        let [right, below] = self.weights.map(Bits::any);
        Bits::pack([high(), right, below, right & below])
    }
}

#[derive(Clone, Bundle)]
pub struct Tap {
    /// The texel's address, which is not valid if the tap lies in the border.
    pub address: Valid<Bits>,
    /// Which of the four taps it is, one-hot.
    pub corner: Bits,
    pub last: Bit,
    pub sample: Sample,
}

/// The address of texel (x, y, z), in the tiled layout of `Texture::offset`.
#[hardware]
fn address(request: &TextureRequest, [x, y, z]: [Bits; 3]) -> Bits {
    let (size, [last_x, last_y, _]) = (request.texels().size(), request.lasts());
    let across = x << size;
    let tiles_across = quotient(last_x << size, TILE_ROW_BYTES).low(16) + 1;
    let slices_above = z.low(11).multiply(quotient(last_y, TILE_ROWS).low(11) + 1);
    let tiles_down = slices_above + quotient(y, TILE_ROWS).low(slices_above.width());
    let tiles_above = tiles_down.multiply(tiles_across).low(WORD_BITS - log2(LINE_BYTES));
    let tile = tiles_above + quotient(across, TILE_ROW_BYTES).low(WORD_BITS - log2(LINE_BYTES));
    let tiled = join(join(tile, y, TILE_ROWS), across, TILE_ROW_BYTES);
    request.start() + (request.deep | last_y.any()).select(tiled, across)
}

/// A tap, with the sector that holds its texel.
#[derive(Clone, Bundle)]
pub struct TapData {
    pub tap: Tap,
    pub sector: Bits,
}

/// Stage 3: send each tap that the sample needs to the cache, one a cycle.
#[hardware]
pub fn walk(m: &Module, footprints: Stream<TexelFootprint>) -> Stream<Tap> {
    let TexelFootprint { spans: [columns, rows, slices], request } = footprints.payload.clone();
    let is_behind = m.register("in_second_slice", 1, 0);
    let behind = slices.weight.extend(WEIGHT_BITS + 1);
    let sample = Sample {
        texels: request.texels(),
        gather: request.gather.clone(),
        weights: [columns.weight, rows.weight],
        share: is_behind.value().select(behind, -behind + (1 << WEIGHT_BITS)),
        ends: is_behind.value() | behind.none(),
        tag: request.tag,
    };
    let done = m.register("taps_done", FOUR, 0);
    let left = (sample.taps() | sample.gather.valid.repeat(FOUR)) & !done.value();
    let (corner, number) = (lowest_one(left), first_member(left));
    let (last, ends) = (left.eq(corner), sample.ends);

    let place = [(number.bit(0), columns), (number.bit(1), rows), (is_behind.value(), slices)]
        .map(|(second, span)| second.choose(&span.texels));
    let valid = all_of(place.iter().map(|it| it.valid));
    let address = Valid { valid, value: address(&request, place.map(|it| it.value)) };
    let (taps, _) = m.stream("next_tap", footprints.valid, Tap { address, corner, last, sample });
    done.load_when(taps.fires(), (done.value() | corner).gate(!last));
    is_behind.load_when(taps.fires().select(last, low()), !ends);
    footprints.accept(taps.fires() & last & ends);
    m.cover("read_a_second_slice", taps.fires() & is_behind.value());
    taps.stage(m, "tap")
}

/// A half in the fields of a float. Its exponent keeps its own bias, unless it is all ones.
#[hardware]
fn spread(half: Bits) -> Bits {
    let (from, to) = (Format::HALF, Format::SINGLE);
    let exponent = from.magnitude(half).high(from.exponent_bits);
    let above = exponent.all().repeat(to.exponent_bits - from.exponent_bits);
    let below = Bits::zero(to.fraction_bits - from.fraction_bits);
    Bits::pack([below, from.magnitude(half), above, half.top()])
}

/// A tap's texel, from the sector that holds it, with a word for each channel.
#[hardware]
fn unpack(tap: &Tap, sector: Bits) -> Vec<Bits> {
    let Texels { channels, width, signed, half, .. } = tap.sample.texels;
    let (address, widest) = (tap.address.value, FOUR * WORD_BYTES);
    let runs = sector.chunks(8 * widest);
    let run = remainder(quotient(address, widest), runs.len()).choose(&runs);
    let texel = run >> join(remainder(address, widest), low(), 8);
    let channel = |n: usize| {
        let [byte, short, word] = [8, 16, WORD_BITS].map(|bits| texel.chunks(bits)[n]);
        let extended = |it: Bits| (signed & it.top()).append(it).sign_extend(WORD_BITS);
        let cases = [(width.top(), word), (half, spread(short)), (width.bit(0), extended(short))];
        let exists = channels.ge(log2((n + 1).next_power_of_two()) as u64);
        first_of(cases, extended(byte)).gate(tap.address.valid & exists)
    };
    (0..FOUR).map(channel).collect()
}

/// Collect: keep each tap's channels until the slice's last tap is in. A tap that was not read is zeros. A gather
/// makes the channels of one tap from its four texels.
#[hardware]
pub fn collect(m: &Module, texels: Stream<TapData>) -> Stream<(Sample, Vec<Vec<Bits>>)> {
    let TapData { tap, sector } = texels.payload.clone();
    let (whole, has_room) = m.stream("whole", texels.valid & tap.last, tap.sample.clone());
    let (entering, texel) = (texels.accept(has_room), unpack(&tap, sector));
    let Valid { valid: gathers, value: component } = tap.sample.gather;
    let gathered = component.choose(&texel);
    let held = (0..FOUR).map(|n| {
        let channel = |channel: usize| {
            let is_gathered = tap.corner.bit(GATHERED[channel]) & Bits::from(n == 0);
            let (here, word) =
                gathers.select((is_gathered, gathered), (tap.corner.bit(n), texel[channel]));
            // The first tap comes first, and clears the others.
            let loading = entering.select(here | tap.corner.bit(0), low());
            m.capture(&format!("texel{n}_{channel}"), loading, word.gate(here))
        };
        (0..FOUR).map(channel).collect()
    });
    let held: Vec<_> = held.collect();
    whole.stage(m, "collected").map(|sample| (sample, held))
}
