//! The driver's arrays, textures and surfaces, whose structs are put in the runtime's terms.

use crate::api::arrays::{Channels, FLOAT, SIGNED, UNSIGNED};
use crate::api::textures::DESCRIPTION_BYTES;
use crate::api::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct};

/// Each `CUarray_format`, with the bits and the kind of its channels.
const FORMATS: [(u32, u32, u32); 8] = [
    (0x01, 8, UNSIGNED),
    (0x02, 16, UNSIGNED),
    (0x03, 32, UNSIGNED),
    (0x08, 8, SIGNED),
    (0x09, 16, SIGNED),
    (0x0a, 32, SIGNED),
    (0x10, 16, FLOAT),
    (0x20, 32, FLOAT),
];
/// The flags of a `CUDA_TEXTURE_DESC`.
const READ_AS_INTEGER: u32 = 1;
const NORMALIZED: u32 = 2;
const SRGB: u32 = 0x10;

/// A `CUarray_format` and a number of channels.
fn channels([format, count]: [u32; 2]) -> Called<Channels> {
    let &(_, bits, kind) = FORMATS.iter().find(|it| it.0 == format).ok_or(Code::INVALID_VALUE)?;
    require(count <= 4)?;
    Ok([0, 1, 2, 3, 4].map(|index| if index == 4 { kind } else { bits * u32::from(index < count) }))
}

fn format([bits @ .., kind]: Channels) -> [u32; 2] {
    let format = FORMATS.iter().find(|it| (it.1, it.2) == (bits[0], kind));
    [format.map_or(0, |it| it.0), bits.iter().filter(|&&bits| bits != 0).count() as u32]
}

impl Runtime<'_, '_> {
    /// A `CUDA_RESOURCE_DESC`, and the channels of its texels.
    fn driver_resource(&self, address: u64) -> Called<(Struct, Channels)> {
        let given = self.host.read(address, 48)?;
        let channels = if given.int(0) == 0 {
            self.array(given.long(8))?.channels
        } else {
            channels(given.ints(16))?
        };
        let resource = Struct::zeros(DESCRIPTION_BYTES[0]).with_longs(0, &given.longs::<2>(0));
        Ok((resource.with_ints(16, &channels).with_longs(40, &given.longs::<3>(24)), channels))
    }

    fn driver_texture(&mut self, resource: u64, description: u64, view: u64) -> Called<u64> {
        let ((resource, [bits, .., kind]), given) =
            (self.driver_resource(resource)?, self.host.read(description, 56)?);
        let has = |flag: u32| given.int(16) & flag != 0;
        let as_fraction = !has(READ_AS_INTEGER) && kind != FLOAT && bits < 32;
        let description = Struct::zeros(DESCRIPTION_BYTES[1])
            .with_ints(0, &given.ints::<4>(0))
            .with_ints(16, &[as_fraction.into(), has(SRGB).into()])
            .with_ints(24, &given.ints::<4>(40))
            .with_ints(40, &[has(NORMALIZED).into()]);
        let view = (view != 0).then(|| self.host.read(view, DESCRIPTION_BYTES[2])).transpose()?;
        self.create_texture(resource, description, view)
    }

    pub(super) fn image_call(&mut self, name: &str, [a, b, c, d, ..]: Arguments) -> Called {
        match name {
            "ArrayCreate" => {
                let given = self.host.read(b, 24)?;
                self.malloc_array(
                    a,
                    channels(given.ints(16))?,
                    [given.long(0), given.long(8), 0],
                    0,
                )
            }
            "Array3DCreate" => {
                let given = self.host.read(b, 36)?;
                self.malloc_array(a, channels(given.ints(24))?, given.longs(0), given.int(32))
            }
            "ArrayGetDescriptor" => {
                let array = self.array(b)?;
                self.host.write(
                    a,
                    &Struct::zeros(24)
                        .with_longs(0, &array.extent[..2])
                        .with_ints(16, &format(array.channels))
                        .0,
                )
            }
            "Array3DGetDescriptor" => {
                let array = self.array(b)?;
                let described = Struct::zeros(36)
                    .with_longs(0, &array.extent)
                    .with_ints(24, &format(array.channels));
                self.host.write(a, &described.with_ints(32, &[array.flags]).0)
            }
            "TexObjectCreate" => {
                self.driver_texture(b, c, d).and_then(|it| self.host.write_long(a, it))
            }
            "SurfObjectCreate" => self
                .create_surface(self.driver_resource(b)?.0)
                .and_then(|it| self.host.write_long(a, it)),
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
