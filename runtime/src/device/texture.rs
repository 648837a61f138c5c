//! Making texture objects.

use heddle_isa::texture::{ALIGNMENT, Format, Geometry, Narrow, Sampler, Texture};

use super::Device;
use crate::{Array, ElementType, InputError};

/// The texture that `texels` make, but for its address, and the channels that they have.
pub(crate) fn describe(texels: &Array, sampler: Sampler) -> Result<(Texture, usize), InputError> {
    use ElementType::{F16, F32, S8, S16, S32, U8, U16, U32};
    let refuse = |message: String| Err(InputError::new(message));
    let (height, width, channels) = match *texels.shape() {
        [width] => (1, width, 1),
        [height, width] => (height, width, 1),
        [height, width, channels @ 1..=4] => (height, width, channels),
        ref shape => {
            return refuse(format!(
                "a texture's shape is (width), (height, width) or (height, width, 1 to 4 channels), \
                 not {shape:?}"
            ));
        }
    };
    let is_plain_row = height == 1 && !sampler.linear && !sampler.normalized;
    let geometry = if is_plain_row { Geometry::Row } else { Geometry::Flat };
    let [longest, ..] = geometry.longest();
    if ![width, height].iter().all(|side| (1..=longest.into()).contains(side)) {
        return refuse(format!(
            "a side of this texture has from 1 to {longest} texels, and it is {width} by {height}"
        ));
    }
    let element = texels.element_type();
    let narrow = if sampler.as_float { Format::Fraction } else { Format::Integer };
    let format = match element {
        U32 | S32 if sampler.as_float => {
            return refuse(format!(
                "only integers of 8 or 16 bits can be read as floats, not {element}"
            ));
        }
        F32 | U32 | S32 => Format::Word,
        F16 => Format::Half,
        U8 => narrow(Narrow::U8),
        S8 => narrow(Narrow::S8),
        U16 => narrow(Narrow::U16),
        S16 => narrow(Narrow::S16),
        _ => return refuse(format!("a texture's channels have at most 32 bits, unlike {element}")),
    };
    if sampler.linear && !sampler.as_float && !matches!(element, F16 | F32) {
        return refuse(format!(
            "a linear filter gives floats, so it cannot read {element} as it is"
        ));
    }
    let Sampler { linear, normalized, addressing: [x, y], .. } = sampler;
    let texture = Texture {
        address: 0,
        geometry,
        size: [width as u32, height as u32, 1],
        channels: (channels as u32).next_power_of_two(),
        format,
        linear,
        normalized,
        addressing: [x, y, y],
    };
    Ok((texture, channels as usize))
}

impl Device {
    /// Copies an array to the device as a texture, and gives its `cudaTextureObject_t`.
    ///
    /// The shape is a width, a height and a width, or those and from one to four channels.
    pub fn create_texture(&mut self, texels: &Array, sampler: Sampler) -> Result<u64, InputError> {
        let (texture, channels) = describe(texels, sampler)?;
        let start = self.allocate_aligned(texture.bytes() as usize, ALIGNMENT)?.address();
        let [width, height, _] = texture.size;
        let places = (0..height).flat_map(|y| (0..width).map(move |x| [x, y, 0]));
        for (place, texel) in
            places.zip(texels.bytes().chunks(channels * texels.element_type().size()))
        {
            self.memory.write(start + texture.offset(place) as u32, texel);
        }
        Ok(Texture { address: start, ..texture }.handle())
    }
}
