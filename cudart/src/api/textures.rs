//! Arrays and texture objects.
//!
//! The texture unit reads tiles. An array is kept that way, and a texture over pitched memory is
//! copied into tiles before each launch.

use std::collections::HashMap;

use heddle_isa::texture::{
    ALIGNMENT, Addressing, MAX_LENGTH, MAX_SIDE, Sampler, TILE_ROW_BYTES, Texture,
};
use heddle_runtime::Pointer;

use super::code::require;
use super::copy::{End, Extent};
use super::memory::Kind;
use super::{Called, Code, Runtime};
use crate::host::Struct;

const FORMAT_BYTES: usize = 20;
/// Values of `cudaChannelFormatKind`.
const SIGNED: u32 = 0;
const FLOAT: u32 = 2;
/// The flags of an array that ask for nothing until it is used: surface and gather.
const HARMLESS_FLAGS: u32 = 2 | 8;
const ALL_FLAGS: u32 = 0xef;
/// The widest texture that a card takes.
const CARD_SIDE: u64 = 1 << 17;

#[derive(Clone)]
pub struct Array {
    start: Pointer,
    pub layout: Texture,
    /// Its `cudaChannelFormatDesc`.
    format: Vec<u8>,
}

#[derive(Default)]
pub struct Textures {
    /// An array's handle is its address.
    arrays: HashMap<u64, Array>,
    /// The tiles of each texture over pitched memory, and that memory.
    copies: HashMap<u64, (Array, End)>,
}

impl Array {
    fn at(&self, from: [u64; 2]) -> End {
        End::Array { start: self.start, layout: self.layout, from }
    }
}

impl Runtime<'_> {
    /// A texture of this `cudaChannelFormatDesc` and size, but for its address and sampler.
    fn layout(&mut self, format: &[u8], size: [u64; 2], longest: u32) -> Called<Texture> {
        let format = Struct(format.to_vec());
        let ([bits @ .., kind], used) =
            ([0, 4, 8, 12, 16].map(|offset| format.int(offset)), |bits: &&u32| **bits != 0);
        let channels = bits.iter().take_while(used).count();
        let is_even = (0..4).all(|n| bits[n] == if n < channels { bits[0] } else { 0 });
        if !is_even || !channels.is_power_of_two() || kind == FLOAT && bits[0] == 8 {
            return Err(Code::INVALID_CHANNELS);
        }
        if kind > FLOAT {
            return self.unsupported(&format!("a texture whose `cudaChannelFormatKind` is {kind}"));
        }
        if ![8, 32].contains(&bits[0]) {
            return self.unsupported("a texture whose channels have neither 8 nor 32 bits");
        }
        if size.iter().any(|side| (u64::from(longest) + 1..=CARD_SIDE).contains(side)) {
            return self.unsupported(&format!("a texture with a side of more than {longest}"));
        }
        require(size.iter().all(|side| (1..=longest.into()).contains(side)))?;
        Ok(Texture {
            address: 0,
            size: size.map(|side| side as u32),
            channels: channels as u32,
            narrow: bits[0] == 8,
            signed: bits[0] == 8 && kind == SIGNED,
            sampler: Sampler::default(),
        })
    }

    pub(super) fn malloc_array(
        &mut self,
        out: u64,
        format: u64,
        size: [u64; 3],
        flags: u32,
    ) -> Called {
        let [width, height, depth] = size;
        require(flags & !ALL_FLAGS == 0)?;
        if depth > 0 || flags & !HARMLESS_FLAGS != 0 {
            return self
                .unsupported("an array with three dimensions, layers, faces or sparse tiles");
        }
        let format = self.host.read(format, FORMAT_BYTES)?.0;
        let layout = self.layout(&format, [width, height.max(1)], MAX_SIDE)?;
        let start = self.allocate(layout.bytes(), Kind::Array)?;
        self.context.textures.arrays.insert(start.bits(), Array { start, layout, format });
        self.host.write_long(out, start.bits())
    }

    pub(super) fn array(&self, handle: u64) -> Called<&Array> {
        self.context.textures.arrays.get(&handle).ok_or(Code::INVALID_HANDLE)
    }

    pub(super) fn free_array(&mut self, handle: u64) -> Called {
        self.context.textures.arrays.remove(&handle);
        self.free(handle, &[Kind::Array])
    }

    pub(super) fn array_format(&mut self, out: u64, handle: u64) -> Called {
        let format = self.array(handle)?.format.clone();
        self.host.write(out, &format)
    }

    pub(super) fn in_array(&self, handle: u64, byte: u64, row: u64) -> Called<End> {
        Ok(self.array(handle)?.at([byte, row]))
    }

    /// The texels of a `cudaResourceDesc`, and the pitched memory that they are to be copied from.
    fn resource(&mut self, resource: u64) -> Called<(Array, Option<End>)> {
        let resource = self.host.read(resource, 64)?;
        let (address, format) = (resource.long(8), resource.0[16..][..FORMAT_BYTES].to_vec());
        let [width, height, pitch] = [40, 48, 56].map(|offset| resource.long(offset));
        let start = self.device.pointer(address).ok_or(Code::INVALID_VALUE);
        if self.context.registered.start(address).is_some() {
            return self.unsupported("a texture over the host's own address of registered memory");
        }
        match resource.int(0) {
            0 => Ok((self.array(address)?.clone(), None)),
            1 => self.unsupported("a texture with mipmaps"),
            2 => {
                let texels = width / u64::from(self.layout(&format, [1, 1], 1)?.texel_bytes());
                let layout = self.layout(&format, [texels, 1], MAX_LENGTH)?;
                require(address.is_multiple_of(ALIGNMENT.into()))?;
                Ok((Array { start: start?, layout, format }, None))
            }
            3 => {
                let layout = self.layout(&format, [width, height], MAX_SIDE)?;
                let row = width * u64::from(layout.texel_bytes());
                let span = pitch.saturating_mul(height - 1).saturating_add(row);
                require(address.is_multiple_of(ALIGNMENT.into()))?;
                require(pitch.is_multiple_of(TILE_ROW_BYTES as u64))?;
                require(row <= pitch && self.device.read(start?, span as usize).is_ok())?;
                let start = self.reserve(layout.bytes())?;
                Ok((Array { start, layout, format }, Some(End::rows(address, pitch))))
            }
            _ => Err(Code::INVALID_VALUE),
        }
    }

    /// A `cudaTextureDesc`, for texels of a format. The fields that are not read here concern only
    /// a third dimension, mipmaps and cubes, which no texture has.
    fn sampler(&mut self, description: &Struct, array: &Array) -> Called<Sampler> {
        let is_float = Struct(array.format.clone()).int(16) == FLOAT;
        let mode = |offset| Addressing::ALL.get(description.int(offset) as usize).copied();
        let sampler = Sampler {
            addressing: [mode(0).ok_or(Code::INVALID_VALUE)?, mode(4).ok_or(Code::INVALID_VALUE)?],
            linear: description.int(12) != 0,
            as_float: description.int(16) != 0,
            normalized: description.int(40) != 0,
        };
        let has_colour = (24..40).step_by(4).any(|offset| description.int(offset) != 0);
        if sampler.as_float && !array.layout.narrow {
            Err(Code::INVALID_NORM)
        } else if sampler.linear && !is_float && !sampler.as_float {
            Err(Code::INVALID_FILTER)
        } else if description.int(20) != 0
            || has_colour && sampler.addressing.contains(&Addressing::Border)
        {
            self.unsupported("a texture with sRGB or a coloured border")
        } else {
            Ok(sampler)
        }
    }

    pub(super) fn create_texture(
        &mut self,
        out: u64,
        resource: u64,
        description: u64,
        view: u64,
    ) -> Called {
        if view != 0 {
            return self.unsupported("a texture's resource view, `cudaResourceViewDesc`,");
        }
        let description = self.host.read(description, 44)?;
        let (array, source) = self.resource(resource)?;
        let sampler = self.sampler(&description, &array).inspect_err(|_| {
            source.inspect(|_| drop(self.device.free(array.start)));
        })?;
        let handle = Texture { address: array.start.address(), sampler, ..array.layout }.handle();
        self.context.textures.copies.extend(source.map(|source| (handle, (array, source))));
        self.host.write_long(out, handle)
    }

    pub(super) fn destroy_texture(&mut self, handle: u64) -> Called {
        let copy = self.context.textures.copies.remove(&handle);
        require(copy.is_none_or(|(array, _)| self.device.free(array.start).is_ok()))
    }

    pub(super) fn refresh_textures(&mut self) {
        for (array, source) in self.context.textures.copies.clone().into_values() {
            let [width, height] = array.layout.size.map(u64::from);
            let extent = Extent([width * u64::from(array.layout.texel_bytes()), height, 1]);
            // A texture may outlive its memory, so long as no kernel reads it.
            _ = self.move_rows(array.at([0, 0]), source, extent);
        }
    }
}
