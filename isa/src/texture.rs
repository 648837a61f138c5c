//! Texture objects: what a handle says, and where each texel lies.
//!
//! A handle is the whole description of its texture, so the texture unit fetches nothing but texels. The
//! instruction says how to read it, since a [`Geometry`] divides the bits in its own way.

use std::ops::Range;

use crate::abi::LINE_BYTES;

/// The most texels in either direction of a flat texture.
pub const MAX_SIDE: u32 = Geometry::Flat.longest()[0];
/// A texture starts at a multiple of this many bytes, or of [more](Geometry::alignment) if it is deep.
pub const ALIGNMENT: u32 = Geometry::Flat.alignment();
/// A line holds a tile of so many rows, unless the texture is flat and has only one.
pub const TILE_ROWS: usize = 4;
/// Bytes in each row of a tile.
pub const TILE_ROW_BYTES: usize = LINE_BYTES / TILE_ROWS;
/// Bits in a filter's weights, and so in the fraction of a position.
pub const WEIGHT_BITS: usize = 8;
/// A normalised coordinate keeps this many bits of fraction, or one fewer if no side of the
/// texture is longer than [`SHORT_SIDE`].
pub const COORDINATE_BITS: usize = 22;
/// See [`COORDINATE_BITS`].
pub const SHORT_SIDE: u32 = 8192;
/// The bits that the filter keeps of a float beyond its own, from the highest of the largest that has weight.
pub const GUARD_BITS: usize = 4;
/// The sums of two slices are added with the larger of their exponents, rounded down to a multiple of this.
pub const EXPONENT_STEP: usize = 4;

/// Where each part of a [`Texture`] lies in its handle. [`Geometry`] has its size and its address.
pub mod handle {
    use super::Range;

    /// A place in [`Format::CODES`](super::Format::CODES).
    pub const FORMAT: Range<usize> = 0..4;
    /// There are 1, 2 or 4 channels if this is 0, 1 or more.
    pub const CHANNELS: Range<usize> = 4..6;
    /// [`Texture::normalized`](super::Texture::normalized).
    pub const NORMALIZED: usize = 6;
    /// The [`Addressing`](super::Addressing) of x and y, and if it is deep, of z.
    pub const ADDRESSING: [Range<usize>; 3] = [7..9, 9..11, 46..48];
}

/// How many dimensions a texture has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// One long row, whose texels are only ever named by their index.
    Row,
    /// One or two.
    Flat,
    /// A volume, or layers. Each slice is tiled like a flat texture.
    Deep,
}

impl Geometry {
    /// The bits of a handle that hold one less than the width, the height and the depth.
    pub const fn lasts(self) -> [Range<usize>; 3] {
        match self {
            Self::Row => [11..41, 0..0, 0..0],
            Self::Flat => [11..26, 26..41, 0..0],
            Self::Deep => [11..23, 23..35, 35..46],
        }
    }

    /// The bits of a handle that hold the upper bits of the address. They lie there in its upper word.
    pub const fn address(self) -> Range<usize> {
        if matches!(self, Self::Deep) { 48..64 } else { 41..64 }
    }

    /// A texture starts at a multiple of this many bytes.
    pub const fn alignment(self) -> u32 {
        1 << (self.address().start - u32::BITS as usize)
    }

    /// The most texels in each direction.
    pub const fn longest(self) -> [u32; 3] {
        let [x, y, z] = self.lasts();
        [1 << (x.end - x.start), 1 << (y.end - y.start), 1 << (z.end - z.start)]
    }
}

/// What a channel holds, and what a sample makes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// 32 bits, which a filter takes for a float.
    Word,
    /// FP16, which is given as FP32.
    Half,
    /// An integer, which is extended to 32 bits.
    Integer(Narrow),
    /// An integer, which is given as a float: its share of the greatest such integer.
    Fraction(Narrow),
}

/// An integer of less than a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are PTX's types")]
pub enum Narrow {
    U8,
    S8,
    U16,
    S16,
}

impl Format {
    /// Each format, and whether it is filtered, in the order of their codes. Integers never are.
    pub const CODES: [(Self, bool); 16] = {
        use Format::{Fraction, Half, Integer, Word};
        use Narrow::{S8, S16, U8, U16};
        let floats = [Word, Half, Fraction(U8), Fraction(S8), Fraction(U16), Fraction(S16)];
        let integers = [U8, S8, U16, S16];
        let (mut codes, mut code) = ([(Word, false); 16], 0);
        while code < codes.len() {
            codes[code] = match code.checked_sub(2 * floats.len()) {
                None => (floats[code / 2], code % 2 == 1),
                Some(index) => (Integer(integers[index]), false),
            };
            code += 1;
        }
        codes
    };

    /// Bytes in a channel.
    pub fn bytes(self) -> u32 {
        match self {
            Self::Word => 4,
            Self::Integer(Narrow::U8 | Narrow::S8) | Self::Fraction(Narrow::U8 | Narrow::S8) => 1,
            _ => 2,
        }
    }

    /// Whether it is an integer in two's complement.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Integer(it) | Self::Fraction(it) if matches!(it, Narrow::S8 | Narrow::S16))
    }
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

/// How a flat texture is to be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    /// Blend the four texels around a position, rather than take the one that holds it.
    pub linear: bool,
    /// Coordinates run from 0 to 1, rather than to the size.
    pub normalized: bool,
    /// Give an integer of 8 or 16 bits as a float of at most 1.
    pub as_float: bool,
    /// For x and y.
    pub addressing: [Addressing; 2],
}

/// A texture or a surface in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texture {
    /// Of its first texel.
    pub address: u32,
    /// Which instructions can read it.
    pub geometry: Geometry,
    /// Its width, height and depth, in texels.
    pub size: [u32; 3],
    /// 1, 2 or 4. Those that it lacks read as zero.
    pub channels: u32,
    /// That of each channel.
    pub format: Format,
    /// Blend the texels around a position, rather than take the one that holds it.
    pub linear: bool,
    /// Coordinates run from 0 to 1, rather than to the size.
    pub normalized: bool,
    /// For x, y and z.
    pub addressing: [Addressing; 3],
}

impl Texture {
    /// The value of its `cudaTextureObject_t`.
    pub fn handle(&self) -> u64 {
        let is_filtered = self.linear && !matches!(self.format, Format::Integer(_));
        let code = Format::CODES.iter().position(|&it| it == (self.format, is_filtered));
        let parts = [
            (handle::FORMAT.start, code.expect("every format has a code") as u32),
            (handle::CHANNELS.start, self.channels.ilog2()),
            (handle::NORMALIZED, self.normalized.into()),
            (u32::BITS as usize, self.address),
        ];
        let axes = if self.geometry == Geometry::Deep { 3 } else { 2 };
        let modes = (0..axes).map(|it| (handle::ADDRESSING[it].start, self.addressing[it] as u32));
        let lasts = (0..axes).map(|it| (self.geometry.lasts()[it].start, self.size[it] - 1));
        let parts = parts.into_iter().chain(modes).chain(lasts);
        parts.fold(0, |all, (low, value)| all | u64::from(value) << low)
    }

    /// What any 64 bits say as a handle.
    pub fn from_handle(bits: u64, geometry: Geometry) -> Self {
        let part = |range: Range<usize>| (bits >> range.start) as u32 & ((1 << range.len()) - 1);
        let (format, linear) = Format::CODES[part(handle::FORMAT) as usize];
        Self {
            address: part(geometry.address()) * geometry.alignment(),
            geometry,
            size: geometry.lasts().map(|last| part(last) + 1),
            channels: 1 << part(handle::CHANNELS).min(2),
            format,
            linear,
            normalized: bits >> handle::NORMALIZED & 1 == 1,
            addressing: handle::ADDRESSING.map(|code| Addressing::ALL[part(code) as usize]),
        }
    }

    /// Bytes in a texel.
    pub fn texel_bytes(&self) -> u32 {
        self.channels * self.format.bytes()
    }

    /// How many bytes after the first texel the one at `[x, y, z]` lies.
    pub fn offset(&self, place: [u32; 3]) -> u64 {
        let ([x, y, z], [width, height, _]) = (place.map(u64::from), self.size.map(u64::from));
        let [across, row_bytes] = [x, width].map(|texels| texels * u64::from(self.texel_bytes()));
        let [rows, tile_row] = [TILE_ROWS, TILE_ROW_BYTES].map(|count| count as u64);
        if height == 1 && self.geometry != Geometry::Deep {
            return across;
        }
        let tiles_down = z * height.div_ceil(rows) + y / rows;
        let tile = tiles_down * row_bytes.div_ceil(tile_row) + across / tile_row;
        (tile * rows + y % rows) * tile_row + across % tile_row
    }

    /// The bytes that it takes.
    pub fn bytes(&self) -> u64 {
        (self.offset(self.size.map(|size| size - 1)) + 1).next_multiple_of(LINE_BYTES as u64)
    }
}
