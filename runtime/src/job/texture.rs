//! The `[textures]` section of a job file.

use heddle_isa::texture::{Addressing, Sampler};
use toml::de::DeValue;

use super::document::Value;
use crate::device::describe_texture;
use crate::{Array, InputError};

#[derive(Debug)]
pub(super) struct JobTexture {
    pub offset: usize,
    pub texels: Array,
    pub sampler: Sampler,
}

fn addressing(value: Value) -> Result<[Addressing; 2], InputError> {
    let one = |value: Value| {
        value.choice(["wrap", "clamp", "mirror", "border"].into_iter().zip(Addressing::ALL))
    };
    match value.value {
        DeValue::Array(_) => match value.list("a list")?[..] {
            [x, y] => Ok([one(x)?, one(y)?]),
            _ => Err(value.error("`address` is one mode, or a list of two: for x and for y")),
        },
        _ => Ok([one(value)?; 2]),
    }
}

impl JobTexture {
    pub fn parse(
        entry: Value,
        read: impl FnOnce(Value) -> Result<Array, InputError>,
    ) -> Result<Self, InputError> {
        let [file, filter, address, normalized, as_float] = entry.fields(
            "a table like `{ file = \"a.npy\", filter = \"linear\" }`",
            ["file", "filter", "address", "normalized", "as_float"],
        )?;
        let missing = || entry.error(format!("texture `{}` needs a `file`", entry.name));
        let texels = read(file.ok_or_else(missing)?)?;
        let linear =
            filter.map_or(Ok(false), |it| it.choice([("point", false), ("linear", true)]))?;
        let sampler = Sampler {
            linear,
            normalized: normalized.map_or(Ok(false), Value::boolean)?,
            as_float: as_float.map_or(Ok(linear), Value::boolean)?,
            addressing: address.map_or(Ok([Addressing::Clamp; 2]), addressing)?,
        };
        describe_texture(&texels, sampler).map_err(|error| entry.locate(error))?;
        Ok(Self { offset: entry.offset, texels, sampler })
    }
}
