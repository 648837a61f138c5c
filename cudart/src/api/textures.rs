//! Texture objects and surface objects.
//!
//! The texture unit reads tiles, so a texture over pitched memory is copied into tiles before each launch.

use std::collections::{BTreeMap, HashMap};

use heddle_isa::texture::{ALIGNMENT, Addressing, Format, Geometry, TILE_ROW_BYTES, Texture};
use heddle_runtime::Pointer;

use super::arrays::{Channels, FLOAT, LAYERED, SIGNED, UNSIGNED};
use super::copy::{End, Extent};
use super::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct};

/// The bytes that matter of a `cudaResourceDesc`, a `cudaTextureDesc` and a `cudaResourceViewDesc`.
pub const DESCRIPTION_BYTES: [usize; 3] = [64, 68, 48];

#[derive(Default)]
pub struct Textures {
    /// What each object was made from, by its handle.
    pub descriptions: HashMap<u64, [Option<Struct>; 3]>,
    /// The tiles of each texture over pitched memory, and that memory.
    copies: BTreeMap<u64, (Pointer, Texture, End)>,
}

/// What a texture object reads.
struct Resource {
    layout: Texture,
    is_float: bool,
    /// The pitched memory that it is to be copied from.
    source: Option<End>,
}

/// The channels of a `cudaResourceViewFormat`. There are three values for each type, with 1, 2 and 4 channels.
fn viewed_channels(format: u32) -> Option<Channels> {
    let types = [
        (8, UNSIGNED),
        (8, SIGNED),
        (16, UNSIGNED),
        (16, SIGNED),
        (32, UNSIGNED),
        (32, SIGNED),
        (16, FLOAT),
        (32, FLOAT),
    ];
    let (&(bits, kind), count) = (types.get((format as usize - 1) / 3)?, 1 << ((format - 1) % 3));
    Some(
        [0, 1, 2, 3, 4]
            .map(|index| if index == 4 { kind } else { bits * u32::from(index < count) }),
    )
}

impl Runtime<'_, '_> {
    fn resource(&mut self, resource: &Struct) -> Called<Resource> {
        let (address, channels) = (resource.long(8), resource.ints::<5>(16));
        let ([width, height, pitch], is_float) = (resource.longs(40), channels[4] == FLOAT);
        if self.context.registered.start(address).is_some() {
            return self.unsupported("a texture over the host's own address of registered memory");
        }
        let is_aligned = self.is_on_device(address) && address.is_multiple_of(ALIGNMENT.into());
        match resource.int(0) {
            0 => self.array(address).map(|it| Resource {
                layout: it.layout,
                is_float: it.channels[4] == FLOAT,
                source: None,
            }),
            1 => self.unsupported("a texture with mipmaps"),
            2 => {
                let texel = self.layout(channels, [1; 3], Geometry::Row)?.texel_bytes();
                // A card keeps one less than the length, so a texture of no texels is the longest.
                let texels = Some(width / u64::from(texel)).filter(|&texels| texels > 0);
                let texels = texels.unwrap_or(Geometry::Row.longest()[0].into());
                let layout = Texture {
                    address: address as u32,
                    ..self.layout(channels, [texels, 1, 1], Geometry::Row)?
                };
                require(is_aligned).map(|()| Resource { layout, is_float, source: None })
            }
            3 => {
                let layout = self.layout(channels, [width, height, 1], Geometry::Flat)?;
                let row = width * u64::from(layout.texel_bytes());
                let span = pitch.saturating_mul(height - 1).saturating_add(row);
                require(is_aligned && pitch.is_multiple_of(TILE_ROW_BYTES as u64) && row <= pitch)?;
                require(self.context.memory.holding(address, span).is_some())?;
                Ok(Resource { layout, is_float, source: Some(End::rows(address, pitch)) })
            }
            _ => Err(Code::INVALID_VALUE),
        }
    }

    /// An array as a `cudaResourceViewDesc` sees it: with other channels of the same size, or only some of its layers.
    fn view(&mut self, array: u64, view: &Struct) -> Called<Texture> {
        let (array, [first, last]) = (self.array(array)?.clone(), view.ints(40));
        let (mut layout, has_layers) = (array.layout, array.flags & LAYERED != 0);
        require(view.longs::<3>(8) == array.extent && view.ints(32) == [0; 2])?;
        require(first <= last && last < if has_layers { layout.size[2] } else { 1 })?;
        if view.int(0) != 0 {
            let Some(channels) = viewed_channels(view.int(0)) else {
                return self.unsupported("a compressed texture");
            };
            (layout.channels, layout.format) = self.format(channels)?;
            require(layout.texel_bytes() == array.layout.texel_bytes())?;
        }
        if has_layers {
            layout.address += layout.offset([0, 0, first]) as u32;
            layout.size[2] = last - first + 1;
        }
        match layout.address.is_multiple_of(layout.geometry.alignment()) {
            true => Ok(layout),
            false => self.unsupported("a view that starts at a later layer, unless the layers before it fill multiples of 64 KiB,"),
        }
    }

    /// `description` is a `cudaTextureDesc`. Its other fields concern only mipmaps and cubes, which no texture has.
    pub(super) fn create_texture(
        &mut self,
        resource: Struct,
        description: Struct,
        view: Option<Struct>,
    ) -> Called<u64> {
        let Resource { mut layout, is_float, source } = self.resource(&resource)?;
        let [linear, as_fraction, is_srgb] = description.ints(12).map(|field| field != 0);
        if as_fraction && matches!(layout.format, Format::Word | Format::Half) {
            return Err(Code::INVALID_NORM);
        } else if linear
            && !is_float
            && !as_fraction
            && !matches!(layout.format, Format::Fraction(_))
        {
            return Err(Code::INVALID_FILTER);
        }
        if let Some(view) = &view {
            require(resource.int(0) == 0)?;
            layout = self.view(resource.long(8), view)?;
        }
        // A card goes by the array here, so an array of floats gives floats through any view.
        if let (Format::Integer(narrow), true) = (layout.format, as_fraction || is_float) {
            layout.format = Format::Fraction(narrow);
        }
        for (addressing, mode) in layout.addressing.iter_mut().zip(description.ints::<3>(0)) {
            *addressing = *Addressing::ALL.get(mode as usize).ok_or(Code::INVALID_VALUE)?;
        }
        (layout.linear, layout.normalized) = (linear, description.int(40) != 0);
        if is_srgb
            || description.ints(24) != [0; 4] && layout.addressing.contains(&Addressing::Border)
        {
            return self.unsupported("a texture with sRGB or a coloured border");
        }
        if let Some(source) = source {
            let start;
            (start, layout) = self.place_tiles(layout)?;
            self.context.textures.copies.insert(layout.handle(), (start, layout, source));
        }
        self.context
            .textures
            .descriptions
            .insert(layout.handle(), [Some(resource), Some(description), view]);
        Ok(layout.handle())
    }

    pub(super) fn create_surface(&mut self, resource: Struct) -> Called<u64> {
        require(resource.int(0) == 0)?;
        let handle = self.array(resource.long(8))?.layout.handle();
        self.context.textures.descriptions.entry(handle).or_insert([Some(resource), None, None]);
        Ok(handle)
    }

    fn destroy_texture(&mut self, handle: u64) -> Called {
        let Some(&(start, ..)) = self.context.textures.copies.get(&handle) else { return Ok(()) };
        self.wait_for_everything()?;
        require(self.device()?.free(start).is_ok())?;
        self.context.textures.copies.remove(&handle);
        Ok(())
    }

    pub(super) fn refresh_textures(&mut self) {
        for (start, layout, source) in self.context.textures.copies.clone().into_values() {
            let [width, height, _] = layout.size.map(u64::from);
            let extent = Extent([width * u64::from(layout.texel_bytes()), height, 1]);
            // A texture may outlive its memory, so long as no kernel reads it.
            _ = self.move_rows(End::Array { start, layout, from: [0; 3] }, source, extent, &None);
        }
    }

    pub(super) fn texture_call(&mut self, name: &str, [a, b, c, d, ..]: Arguments) -> Called {
        let read = |address, part: usize| self.host.read(address, DESCRIPTION_BYTES[part]);
        let describe = |part: usize| {
            let all = self.context.textures.descriptions.get(&b);
            self.host.write(a, &all.and_then(|it| it[part].as_ref()).ok_or(Code::INVALID_VALUE)?.0)
        };
        match name {
            "CreateTextureObject" => {
                let view = (d != 0).then(|| read(d, 2)).transpose()?;
                let handle = self.create_texture(read(b, 0)?, read(c, 1)?, view)?;
                self.host.write_long(a, handle)
            }
            "CreateSurfaceObject" => {
                self.create_surface(read(b, 0)?).and_then(|it| self.host.write_long(a, it))
            }
            "DestroyTextureObject" => self.destroy_texture(a),
            "DestroySurfaceObject" => Ok(()),
            "GetTextureObjectResourceDesc" | "GetSurfaceObjectResourceDesc" => describe(0),
            "GetTextureObjectTextureDesc" => describe(1),
            "GetTextureObjectResourceViewDesc" => describe(2),
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
