//! Texture objects: what a handle says, and where each texel lies.
//!
//! A handle is the whole description of its texture, so the texture unit fetches nothing but texels.

use std::ops::Range;

use crate::abi::LINE_BYTES;

/// The most texels in either direction.
pub const MAX_SIDE: u32 = 1 << 15;
/// The most texels in a texture of one row that is only ever read by [`Coordinates::Index`].
///
/// [`Coordinates::Index`]: crate::field::Coordinates::Index
pub const MAX_LENGTH: u32 = 1 << 30;
/// A texture starts at a multiple of this many bytes.
pub const ALIGNMENT: u32 = 512;
/// A line holds a tile of so many rows, unless the texture has only one.
pub const TILE_ROWS: usize = 4;
/// Bytes in each row of a tile.
pub const TILE_ROW_BYTES: usize = LINE_BYTES / TILE_ROWS;
/// Bits in a filter's weights, and so in the fraction of a position.
pub const WEIGHT_BITS: usize = 8;
/// A normalised coordinate keeps this many bits of fraction, or one fewer if neither side of the
/// texture is longer than [`SHORT_SIDE`].
pub const COORDINATE_BITS: usize = 22;
/// See [`COORDINATE_BITS`].
pub const SHORT_SIDE: u32 = 8192;
/// The bits that the filter keeps of a float, from the highest of the largest that has weight.
pub const FILTER_BITS: usize = 28;

/// Where each part of a [`Texture`] lies in its handle.
pub mod handle {
    use super::Range;

    /// One less than the width and the height. A longer row takes both.
    pub const LAST: [Range<usize>; 2] = [0..15, 15..30];
    /// [`Sampler::linear`](super::Sampler::linear).
    pub const LINEAR: usize = 30;
    /// [`Sampler::normalized`](super::Sampler::normalized).
    pub const NORMALIZED: usize = 31;
    /// There are 1, 2 or 4 channels if this is 0, 1 or more.
    pub const CHANNELS: Range<usize> = 32..34;
    /// [`Texture::narrow`](super::Texture::narrow).
    pub const NARROW: usize = 34;
    /// [`Texture::signed`](super::Texture::signed).
    pub const SIGNED: usize = 35;
    /// [`Sampler::as_float`](super::Sampler::as_float).
    pub const AS_FLOAT: usize = 36;
    /// The [`Addressing`](super::Addressing) of x and y.
    pub const ADDRESSING: [Range<usize>; 2] = [37..39, 39..41];
    /// The address, in units of [`ALIGNMENT`](super::ALIGNMENT).
    pub const ADDRESS: Range<usize> = 41..64;
}

/// What lies past a texture's edge. Unless coordinates are normalised, it neither wraps nor mirrors,
/// but clamps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Addressing {
    /// The texture again.
    Wrap,
    /// The texel at the edge.
    #[default]
    Clamp,
    /// Its mirror image.
    Mirror,
    /// Zeros.
    Border,
}

impl Addressing {
    /// In the order of their codes.
    pub const ALL: [Self; 4] = [Self::Wrap, Self::Clamp, Self::Mirror, Self::Border];
}

/// How a texture is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    /// Blend the four texels around a position, rather than take the one that holds it.
    pub linear: bool,
    /// Coordinates run from 0 to 1, rather than to the size.
    pub normalized: bool,
    /// Give a channel of 8 bits as a float of at most 1, rather than as an integer.
    pub as_float: bool,
    /// For x and y.
    pub addressing: [Addressing; 2],
}

/// A texture in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texture {
    /// Of its first texel.
    pub address: u32,
    /// Its width and height, in texels.
    pub size: [u32; 2],
    /// 1, 2 or 4. Those that it lacks read as zero.
    pub channels: u32,
    /// A channel has 8 bits rather than 32.
    pub narrow: bool,
    /// Those 8 bits are in two's complement.
    pub signed: bool,
    /// How it is read.
    pub sampler: Sampler,
}

impl Texture {
    /// The value of its `cudaTextureObject_t`.
    pub fn handle(&self) -> u64 {
        let Sampler { linear, normalized, as_float, addressing } = self.sampler;
        let parts = [
            (handle::LAST[0].start, self.size[0] - 1),
            (handle::LAST[1].start, self.size[1] - 1),
            (handle::LINEAR, linear.into()),
            (handle::NORMALIZED, normalized.into()),
            (handle::CHANNELS.start, self.channels.ilog2()),
            (handle::NARROW, self.narrow.into()),
            (handle::SIGNED, self.signed.into()),
            (handle::AS_FLOAT, as_float.into()),
            (handle::ADDRESSING[0].start, addressing[0] as u32),
            (handle::ADDRESSING[1].start, addressing[1] as u32),
            (handle::ADDRESS.start, self.address / ALIGNMENT),
        ];
        parts.into_iter().fold(0, |all, (low, value)| all | u64::from(value) << low)
    }

    /// What any 64 bits say as a handle; with `one_row`, to an instruction that takes an index.
    pub fn from_handle(bits: u64, one_row: bool) -> Self {
        let part = |range: Range<usize>| (bits >> range.start) as u32 & ((1 << range.len()) - 1);
        let flag = |position: usize| bits >> position & 1 == 1;
        let last = if one_row { [0..handle::LAST[1].end, 0..0] } else { handle::LAST };
        Self {
            address: part(handle::ADDRESS) * ALIGNMENT,
            size: last.map(|last| part(last) + 1),
            channels: 1 << part(handle::CHANNELS).min(2),
            narrow: flag(handle::NARROW),
            signed: flag(handle::SIGNED),
            sampler: Sampler {
                linear: flag(handle::LINEAR),
                normalized: flag(handle::NORMALIZED),
                as_float: flag(handle::AS_FLOAT),
                addressing: handle::ADDRESSING.map(|code| Addressing::ALL[part(code) as usize]),
            },
        }
    }

    /// Bytes in a texel.
    pub fn texel_bytes(&self) -> u32 {
        self.channels * if self.narrow { 1 } else { 4 }
    }

    /// How many bytes after the first texel the one at `[x, y]` lies.
    pub fn offset(&self, [x, y]: [u32; 2]) -> u64 {
        let [x, y, width] = [x, y, self.size[0]].map(u64::from);
        let [across, row_bytes] = [x, width].map(|texels| texels * u64::from(self.texel_bytes()));
        let [rows, tile_row] = [TILE_ROWS, TILE_ROW_BYTES].map(|count| count as u64);
        if self.size[1] == 1 {
            return across;
        }
        let tile = y / rows * row_bytes.div_ceil(tile_row) + across / tile_row;
        (tile * rows + y % rows) * tile_row + across % tile_row
    }

    /// The bytes that it takes.
    pub fn bytes(&self) -> u64 {
        (self.offset(self.size.map(|size| size - 1)) + 1).next_multiple_of(LINE_BYTES as u64)
    }
}
