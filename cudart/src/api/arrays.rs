//! CUDA's arrays, which are kept in the tiles that the texture unit reads.

use heddle_isa::texture::{Addressing, Format, Geometry, Narrow, Texture};
use heddle_runtime::Pointer;

use super::copy::End;
use super::memory::Kind;
use super::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct, not_null};

/// Values of `cudaChannelFormatKind`.
pub const SIGNED: u32 = 0;
pub const UNSIGNED: u32 = 1;
pub const FLOAT: u32 = 2;
/// An array's flags.
pub const LAYERED: u32 = 1;
const HARMLESS_FLAGS: u32 = LAYERED | 2 | 8;
const ALL_FLAGS: u32 = 0xef;
/// The widest texture that a card takes.
const CARD_SIDE: u64 = 1 << 17;

/// A `cudaChannelFormatDesc`: the bits of each channel, and their kind.
pub type Channels = [u32; 5];

#[derive(Clone)]
pub struct Array {
    pub start: Pointer,
    /// It reads integers as they are, and filters nothing.
    pub layout: Texture,
    pub channels: Channels,
    /// As it was asked for, where a dimension that it lacks is 0.
    pub extent: [u64; 3],
    pub flags: u32,
}

impl Array {
    pub fn at(&self, from: [u64; 3]) -> End {
        End::Array { start: self.start, layout: self.layout, from }
    }
}

impl Runtime<'_, '_> {
    /// The number and the format of a texel's channels.
    pub(super) fn format(&mut self, [bits @ .., kind]: Channels) -> Called<(u32, Format)> {
        use Narrow::{S8, S16, U8, U16};
        let count = bits.iter().take_while(|&&bits| bits != 0).count();
        let is_even = (0..4).all(|n| bits[n] == if n < count { bits[0] } else { 0 });
        let format = match (kind, bits[0]) {
            _ if !is_even || !count.is_power_of_two() => return Err(Code::INVALID_CHANNELS),
            (..=FLOAT, 32) => Format::Word,
            (FLOAT, 16) => Format::Half,
            (SIGNED | UNSIGNED, 8 | 16) => {
                Format::Integer([[S8, U8], [S16, U16]][bits[0] as usize / 16][kind as usize])
            }
            // These kinds are always read as fractions. Each has three values, for 1, 2 and 4 channels.
            (5..=16, _) => Format::Fraction([U8, U16, S8, S16][(kind as usize - 5) / 3]),
            (..=3, _) => return Err(Code::INVALID_CHANNELS),
            _ => {
                return self
                    .unsupported(&format!("a texture whose `cudaChannelFormatKind` is {kind}"));
            }
        };
        Ok((count as u32, format))
    }

    /// A texture of this format and size, but for its address and how it is read.
    pub(super) fn layout(
        &mut self,
        channels: Channels,
        size: [u64; 3],
        geometry: Geometry,
    ) -> Called<Texture> {
        let ((channels, format), longest) = (self.format(channels)?, geometry.longest());
        for (side, longest) in size.into_iter().zip(longest) {
            if (u64::from(longest) + 1..=CARD_SIDE).contains(&side) {
                return self.unsupported(&format!("a texture with a side of more than {longest}"));
            }
            require((1..=longest.into()).contains(&side))?;
        }
        let (size, addressing) = (size.map(|side| side as u32), [Addressing::Clamp; 3]);
        Ok(Texture {
            address: 0,
            geometry,
            size,
            channels,
            format,
            linear: false,
            normalized: false,
            addressing,
        })
    }

    /// Memory for a layout, and the layout with that address.
    pub(super) fn place_tiles(&mut self, layout: Texture) -> Called<(Pointer, Texture)> {
        let start = self.reserve(layout.bytes(), layout.geometry.alignment())?;
        Ok((start, Texture { address: start.address(), ..layout }))
    }

    pub(super) fn malloc_array(
        &mut self,
        out: u64,
        channels: Channels,
        extent: [u64; 3],
        flags: u32,
    ) -> Called {
        let ([width, height, depth], has_layers) = (extent, flags & LAYERED != 0);
        not_null(out)?;
        require(
            flags & !ALL_FLAGS == 0
                && if has_layers { depth > 0 } else { depth == 0 || height > 0 },
        )?;
        if flags & !HARMLESS_FLAGS != 0 {
            return self.unsupported("an array with the faces of a cube, or with sparse tiles,");
        }
        let geometry = if depth > 0 { Geometry::Deep } else { Geometry::Flat };
        let layout = self.layout(channels, [width, height.max(1), depth.max(1)], geometry)?;
        let (start, layout) = self.place_tiles(layout)?;
        self.adopt(start, layout.bytes(), Kind::Array)?;
        // Its handle is its address.
        self.context.arrays.insert(start.bits(), Array { start, layout, channels, extent, flags });
        self.host.write_long(out, start.bits())
    }

    pub(super) fn array(&self, handle: u64) -> Called<&Array> {
        self.context.arrays.get(&handle).ok_or(Code::INVALID_HANDLE)
    }

    /// `from` counts bytes, rows and slices.
    pub(super) fn in_array(&self, handle: u64, from: [u64; 3]) -> Called<End> {
        Ok(self.array(handle)?.at(from))
    }

    pub(super) fn array_call(&mut self, name: &str, [a, b, c, d, e, f, ..]: Arguments) -> Called {
        let describe = |array: &Array| Struct::zeros(20).with_ints(0, &array.channels).0;
        match name {
            "MallocArray" => {
                self.malloc_array(a, self.host.read(b, 20)?.ints(0), [c, d, 0], e as u32)
            }
            "Malloc3DArray" => {
                self.malloc_array(a, self.host.read(b, 20)?.ints(0), [c, d, f], e as u32)
            }
            "FreeArray" => self
                .free(a, |kind| kind == Kind::Array)
                .map(|()| _ = self.context.arrays.remove(&a)),
            "GetChannelDesc" => self.host.write(a, &describe(self.array(b)?)),
            "ArrayGetInfo" => {
                let array = self.array(d)?;
                self.host.offer(a, &describe(array))?;
                self.host.offer(b, array.extent.map(u64::to_le_bytes).as_flattened())?;
                self.host.offer(c, &array.flags.to_le_bytes())
            }
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
