//! A value as text.

use heddle_isa::debug::{Encoding, Type};

use super::{Number, Ty, Value, World};

/// How many numbers and groups of one value are shown.
const MOST_PARTS: usize = 200;
/// So many equal elements in a row are shown once, with their count.
const FEWEST_REPEATS: usize = 10;

/// The letter after `print/`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Natural,
    Hexadecimal,
    Binary,
    Signed,
    Unsigned,
    Float,
}

impl Format {
    pub fn parse(letters: &str) -> Result<Self, String> {
        Ok(match letters {
            "" => Self::Natural,
            "x" => Self::Hexadecimal,
            "t" => Self::Binary,
            "d" => Self::Signed,
            "u" => Self::Unsigned,
            "f" => Self::Float,
            _ => {
                return Err(format!(
                    "`/{letters}` is not a format; those are /x, /t, /d, /u and /f"
                ));
            }
        })
    }
}

impl dyn World + '_ {
    pub fn show(&self, value: &Value, format: Format) -> Result<String, String> {
        self.show_within(value, format, &mut { MOST_PARTS })
    }

    fn show_within(
        &self,
        value: &Value,
        format: Format,
        room: &mut usize,
    ) -> Result<String, String> {
        *room = room.saturating_sub(1);
        let mut group = |parts: &mut dyn Iterator<Item = (&str, Result<Value, String>)>| {
            let mut texts = Vec::new();
            for (name, part) in parts {
                if *room == 0 {
                    texts.push("...".to_owned());
                    break;
                }
                let text = self.show_within(&part?, format, room)?;
                texts.push(if name.is_empty() { text } else { format!("{name} = {text}") });
            }
            let runs = texts.chunk_by(String::eq).map(|run| match run.len() {
                ..FEWEST_REPEATS => run.join(", "),
                count => format!("{} <repeats {count} times>", run[0]),
            });
            Ok(format!("{{{}}}", Vec::from_iter(runs).join(", ")))
        };
        match value.ty {
            Ty::Unknown => Err("the debugger does not know this type".to_owned()),
            Ty::Number(encoding, bytes) => Ok(number(self.bits(value)?, (encoding, bytes), format)),
            Ty::Pointer(_) => Ok(format!("{:#x}", self.bits(value)?)),
            Ty::Array(_, 0) => Err("its length is not known; give one, as in `a[0]@8`".to_owned()),
            Ty::Array(ref element, length) => {
                let at = |index: u32| {
                    value.part(index.wrapping_mul(element.bytes()), Ty::clone(element))
                };
                group(&mut (0..length).map(|index| ("", Ok(at(index)))))
            }
            Ty::Index => {
                let axes = ["x", "y", "z"].into_iter().zip([0, 4, 8]);
                group(&mut axes.map(|(name, offset)| (name, Ok(value.part(offset, Ty::UNSIGNED)))))
            }
            Ty::Source(id, bytes) if let Type::Enumeration(_, names) = &self.types()[id] => {
                let bits = self.bits(value)?;
                let is_it = |known: i64| (known.cast_unsigned() ^ bits) << (64 - 8 * bytes) == 0;
                let name =
                    names.iter().find(|it| is_it(it.1)).filter(|_| format == Format::Natural);
                Ok(name.map_or_else(
                    || number(bits, (Encoding::Signed, bytes), format),
                    |it| it.0.clone(),
                ))
            }
            Ty::Source(..) => group(
                &mut self.members(&value.ty).iter().map(|it| (&*it.name, self.field(value, it))),
            ),
        }
    }
}

/// A format reads the same bits in another way. It converts nothing.
fn number(bits: u64, (encoding, bytes): (Encoding, u32), format: Format) -> String {
    let encoding = match format {
        Format::Hexadecimal => return format!("{bits:#x}"),
        Format::Binary => return format!("{bits:b}"),
        Format::Natural if encoding == Encoding::Boolean => return (bits != 0).to_string(),
        Format::Natural => encoding,
        Format::Signed => Encoding::Signed,
        Format::Unsigned => Encoding::Unsigned,
        Format::Float => Encoding::Float,
    };
    match Number::decode(bits, (encoding, bytes)) {
        Number::Integer(value) => value.to_string(),
        Number::Float(value) if bytes == 8 => format!("{value:?}"),
        Number::Float(value) => format!("{:?}", value as f32),
    }
}
