//! Takes a sample apart into its taps, one a cycle, and puts their texels together again.
//!
//! A sample between two columns, but exactly on a row, reads only the taps `0011`. They leave in two cycles, and
//! the second is marked `last`. When that comes back from the cache, the sample goes on to the filter.

use heddle_isa::texture::{ALIGNMENT, TILE_ROW_BYTES, TILE_ROWS, handle};

use super::coordinates::lasts;
use super::{FOUR, TexelFootprint, Texels, TextureRequest};
use crate::common::*;

/// What travels with each of a sample's taps.
#[derive(Clone, Copy, Bundle)]
pub struct Sample {
    pub texels: Texels,
    /// The weights of the second column and of the second row.
    pub weights: [Bits; 2],
    pub tag: Bits,
}

#[hardware]
impl Sample {
    /// A bit for each tap that it reads: the first row's two, then the second's.
    pub fn taps(self) -> Bits {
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

/// The address of texel (x, y), in the tiled layout of `Texture::offset`.
#[hardware]
fn address(request: &TextureRequest, x: Bits, y: Bits) -> Bits {
    let (size, [last_x, last_y]) = (Texels::of(request).size(), lasts(request));
    let across = x << size;
    let tiles_across = quotient(last_x << size, TILE_ROW_BYTES).low(16) + 1;
    let tiles_above =
        quotient(y, TILE_ROWS).low(16).multiply(tiles_across).low(WORD_BITS - log2(LINE_BYTES));
    let tile = tiles_above + quotient(across, TILE_ROW_BYTES).low(WORD_BITS - log2(LINE_BYTES));
    let tiled = join(join(tile, y, TILE_ROWS), across, TILE_ROW_BYTES);
    let start = join(request.handle.slice(handle::ADDRESS), low(), ALIGNMENT as usize);
    start + last_y.any().select(tiled, across)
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
    let TexelFootprint { spans: [columns, rows], request } = footprints.payload.clone();
    let weights = [columns.weight, rows.weight];
    let sample = Sample { texels: Texels::of(&request), weights, tag: request.tag };
    let done = m.register("taps_done", FOUR, 0);
    let left = sample.taps() & !done.value();
    let (corner, number) = (lowest_one(left), first_member(left));
    let last = left.eq(corner);

    let (x, y) = (number.bit(0).choose(&columns.texels), number.bit(1).choose(&rows.texels));
    let address = Valid { valid: x.valid & y.valid, value: address(&request, x.value, y.value) };
    let (taps, _) = m.stream("next_tap", footprints.valid, Tap { address, corner, last, sample });
    done.load_when(taps.fires(), (done.value() | corner).gate(!last));
    footprints.accept(taps.fires() & last);
    taps.stage(m, "tap")
}

/// A tap's texel, from the sector that holds it, with a word for each channel.
#[hardware]
fn unpack(tap: &Tap, sector: Bits) -> Vec<Bits> {
    let Texels { channels, narrow, signed, .. } = tap.sample.texels;
    let (address, widest) = (tap.address.value, FOUR * WORD_BYTES);
    let runs = sector.chunks(8 * widest);
    let run = remainder(quotient(address, widest), runs.len()).choose(&runs);
    let texel = run >> join(remainder(address, widest), low(), 8);
    let channel = |n: usize| {
        let byte = texel.chunks(8)[n];
        let extended = (signed & byte.top()).append(byte).sign_extend(WORD_BITS);
        let exists = channels.ge(log2((n + 1).next_power_of_two()) as u64);
        narrow.select(extended, texel.chunks(WORD_BITS)[n]).gate(tap.address.valid & exists)
    };
    (0..FOUR).map(channel).collect()
}

/// Gather: keep each tap's channels until the sample's last tap is in. A tap that was not read is zeros.
#[hardware]
pub fn gather(m: &Module, texels: Stream<TapData>) -> Stream<(Sample, Vec<Vec<Bits>>)> {
    let TapData { tap, sector } = texels.payload.clone();
    let (whole, has_room) = m.stream("whole", texels.valid & tap.last, tap.sample);
    let (entering, texel) = (texels.accept(has_room), unpack(&tap, sector));
    let held = tap.corner.bits().into_iter().enumerate().map(|(n, here)| {
        // The first tap comes first, and clears the others.
        let loading = entering.select(here | tap.corner.bit(0), low());
        m.capture(&format!("texel{n}"), loading, here.select(texel.clone(), texel.zeroed()))
    });
    let held: Vec<_> = held.collect();
    whole.stage(m, "gathered").map(|sample| (sample, held))
}
