//! What a thread asks of the texture unit, and what its handle says.

use heddle_isa::field::Coordinates;
use heddle_isa::texture::{Addressing, Format, Geometry, handle};

use crate::common::*;

/// The axes, in the order of every array of three here.
pub const X: usize = 0;
pub const Y: usize = 1;
pub const Z: usize = 2;

#[derive(Clone, Bundle)]
pub struct TextureRequest {
    /// What kind of [`Coordinates`] it has.
    pub kind: Bits,
    /// The texture is a volume, or has layers.
    pub deep: Bit,
    /// The channel of which a gather takes four texels.
    pub gather: Valid<Bits>,
    /// A gather gives floats, which are cleaned as a blend's are.
    pub flush: Bit,
    /// Where to sample, along x, y and z.
    pub coordinates: [Bits; 3],
    /// The texture object, which describes the whole texture.
    pub handle: Bits,
    /// Comes back with the result, whose channels are repeated to fill a sector.
    pub tag: Bits,
}

/// What is needed to make channels of a sample's texels.
#[derive(Clone, Copy, Bundle)]
pub struct Texels {
    /// The base-2 logarithm of the number of channels.
    pub channels: Bits,
    /// The base-2 logarithm of a channel's size in bytes.
    pub width: Bits,
    pub signed: Bit,
    pub half: Bit,
    /// Integers are returned as fractions of 1.
    pub fraction: Bit,
    /// The taps are blended. If this is low, only one tap counts.
    pub filtered: Bit,
    /// It gets what a blend does: floats lose their subnormals and the payloads of their NaNs, and signed bytes are
    /// stretched to 16 bits.
    pub cleaned: Bit,
}

#[hardware]
impl Texels {
    /// The base-2 logarithm of a texel's size in bytes.
    pub fn size(self) -> Bits {
        self.channels.extend(3) + self.width.extend(3)
    }
}

#[hardware]
impl TextureRequest {
    /// Whether the coordinate along an axis is a float, and not the index of a texel or of a layer.
    pub fn is_float(&self, axis: usize) -> Bit {
        let floats = encodes(self.kind, Coordinates::Float);
        if axis == Z { floats & self.deep } else { floats | self.has_layers() }
    }

    pub fn has_layers(&self) -> Bit {
        self.deep & encodes(self.kind, Coordinates::Index)
    }

    pub fn is_row(&self) -> Bit {
        !self.deep & encodes(self.kind, Coordinates::Index)
    }

    /// One less than the texture's size along each axis.
    pub fn lasts(&self) -> [Bits; 3] {
        let of = |geometry: Geometry| {
            geometry.lasts().map(|last| match last.is_empty() {
                true => Bits::zero(WORD_BITS),
                false => self.handle.slice(last).extend(WORD_BITS),
            })
        };
        let cases = [(self.deep, of(Geometry::Deep)), (self.is_row(), of(Geometry::Row))];
        first_of(cases, of(Geometry::Flat))
    }

    /// The address of its first texel.
    pub fn start(&self) -> Bits {
        let [deep, flat] = [Geometry::Deep, Geometry::Flat]
            .map(|it| join(self.handle.slice(it.address()), low(), it.alignment() as usize));
        self.deep.select(deep, flat)
    }

    /// Whether an axis wraps, mirrors, and has a border. If none of them holds, it clamps.
    pub fn addressing(&self, axis: usize) -> [Bit; 3] {
        let is = |it: Addressing| self.handle.slice(handle::ADDRESSING[axis].clone()).eq(it as u64);
        let normalized = self.handle.bit(handle::NORMALIZED);
        let [wraps, mirrors] = [Addressing::Wrap, Addressing::Mirror].map(is);
        [wraps & normalized, mirrors & normalized, is(Addressing::Border)]
    }

    pub fn texels(&self) -> Texels {
        let [code, channels] = [handle::FORMAT, handle::CHANNELS].map(|it| self.handle.slice(it));
        let is = |test: fn(Format) -> bool| {
            code.choose(&Format::CODES.map(|(format, _)| Bits::from(test(format))))
        };
        let linear = code.choose(&Format::CODES.map(|(_, linear)| Bits::from(linear)));
        let filtered = linear & self.is_float(X) & !self.gather.valid;
        Texels {
            channels: channels.top().select(number(2, 2), channels),
            width: is(|it| it.bytes() == 4).append(is(|it| it.bytes() == 2)),
            signed: is(Format::is_signed),
            half: is(|it| it == Format::Half),
            fraction: is(|it| matches!(it, Format::Fraction(_))),
            filtered,
            cleaned: filtered | self.gather.valid & self.flush,
        }
    }
}
