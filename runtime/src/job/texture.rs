//! The `[textures]` section of a job file.

use heddle_isa::texture::{Addressing, Sampler};
use toml::Spanned;

use super::document::Document;
use super::schema::{Address, Texture};
use crate::{Array, InputError};

const FILTERS: [(&str, bool); 2] = [("point", false), ("linear", true)];
const MODES: [(&str, Addressing); 4] = [
    ("wrap", Addressing::Wrap),
    ("clamp", Addressing::Clamp),
    ("mirror", Addressing::Mirror),
    ("border", Addressing::Border),
];

#[derive(Debug)]
pub(super) struct JobTexture {
    pub offset: usize,
    pub texels: Array,
    pub sampler: Sampler,
}

pub(super) fn sampler(document: Document, texture: &Texture) -> Result<Sampler, InputError> {
    let Texture { filter, address, normalized, as_float, .. } = texture;
    let linear = filter.as_ref().map_or(Ok(false), |it| document.choice("filter", it, &FILTERS))?;
    let addressing = address.as_ref().map(|address| addressing(document, address)).transpose()?;
    Ok(Sampler {
        linear,
        normalized: *normalized,
        as_float: as_float.unwrap_or(linear),
        addressing: addressing.unwrap_or([Addressing::Clamp; 2]),
    })
}

fn addressing(
    document: Document,
    address: &Spanned<Address>,
) -> Result<[Addressing; 2], InputError> {
    let mode = |name: &String| {
        document.choice("address", &Spanned::new(address.span(), name.clone()), &MODES)
    };
    match address.get_ref() {
        Address::Both(name) => Ok([mode(name)?; 2]),
        Address::Each([x, y]) => Ok([mode(x)?, mode(y)?]),
    }
}
