//! A launch's arguments, laid out as the kernel's parameters.

use heddle_isa::{Parameter, abi};

use super::Pointer;
use crate::error::counted;
use crate::{ElementType, InputError};

/// One argument of a kernel. A number takes the size of its parameter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Argument {
    /// An address in device memory.
    Pointer(Pointer),
    /// A texture object, from [`Device::create_texture`](super::Device::create_texture).
    Texture(u64),
    /// An integer; it becomes a float for a parameter that is declared as one.
    Integer(i128),
    /// A float, whatever the parameter is declared as.
    Float(f64),
    /// Exactly the parameter's bytes, as for a struct passed by value.
    Bytes(Vec<u8>),
}

impl From<Pointer> for Argument {
    fn from(pointer: Pointer) -> Self {
        Self::Pointer(pointer)
    }
}

macro_rules! numbers {
    ($variant:ident: $($number:ty),*) => {$(
        impl From<$number> for Argument {
            fn from(number: $number) -> Self {
                Self::$variant(number.into())
            }
        }
    )*};
}

numbers!(Integer: i32, u32, i64, u64);
numbers!(Float: f32, f64);

impl Argument {
    fn bytes(&self, parameter: &Parameter) -> Result<Vec<u8>, String> {
        use ElementType::{F16, F32, F64, S8, S16, S32, S64, U8, U16, U32, U64};
        let size = parameter.size as usize;
        let sized = |types: &[ElementType], what: &str| {
            let found = types.iter().copied().find(|each| each.size() == size);
            found.ok_or_else(|| {
                format!("is {what}, but the parameter has {}", counted(size, "byte"))
            })
        };
        let float = |value: f64| sized(&[F16, F32, F64], "a float")?.encode_float(value);
        match *self {
            Self::Pointer(_) | Self::Texture(_) if parameter.float => {
                Err("is a pointer, but the parameter is a float".to_owned())
            }
            Self::Pointer(pointer) => {
                sized(&[U64], "a pointer of 8 bytes")?.encode_integer(pointer.bits().into())
            }
            Self::Texture(handle) => {
                sized(&[U64], "a texture of 8 bytes")?.encode_integer(handle.into())
            }
            Self::Float(value) => float(value),
            Self::Integer(value) if parameter.float => float(value as f64),
            // PTX declares signed parameters as unsigned, so either reading may be the right one.
            Self::Integer(value) => {
                let types = if value < 0 { [S8, S16, S32, S64] } else { [U8, U16, U32, U64] };
                sized(&types, "an integer")?.encode_integer(value)
            }
            Self::Bytes(ref bytes) if bytes.len() == size => Ok(bytes.clone()),
            Self::Bytes(ref bytes) => {
                Err(format!("has {}, but the parameter has {size}", counted(bytes.len(), "byte")))
            }
        }
    }
}

/// The bytes of the launch bank from [`abi::launch::PARAMETERS`] on.
pub(crate) fn pack(
    name: &str,
    parameters: &[Parameter],
    arguments: &[Argument],
) -> Result<Vec<u8>, InputError> {
    if arguments.len() != parameters.len() {
        return Err(InputError::new(format!(
            "kernel `{name}` takes {}, but the launch gives {}",
            counted(parameters.len(), "argument"),
            arguments.len()
        )));
    }
    let mut packed = vec![0; abi::launch::MAX_PARAMETER_BYTES];
    for (number, (argument, parameter)) in (1..).zip(arguments.iter().zip(parameters)) {
        let wrong = |why| InputError::new(format!("argument {number} of kernel `{name}` {why}"));
        let bytes = argument.bytes(parameter).map_err(wrong)?;
        let limit = packed.len();
        packed
            .get_mut(parameter.offset as usize..)
            .and_then(|rest| rest.get_mut(..bytes.len()))
            .ok_or_else(|| wrong(format!("lies past the limit of {limit} bytes of parameters")))?
            .copy_from_slice(&bytes);
    }
    Ok(packed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(argument: impl Into<Argument>, size: u32, float: bool) -> Result<Vec<u8>, String> {
        argument.into().bytes(&Parameter { offset: 0, size, float })
    }

    #[test]
    fn a_number_takes_the_size_of_its_parameter() {
        assert_eq!(bytes(-2, 2, false).unwrap(), [0xfe, 0xff]);
        assert_eq!(bytes(u32::MAX, 4, false).unwrap(), [0xff; 4]);
        assert_eq!(bytes(3, 4, true).unwrap(), 3f32.to_le_bytes());
        assert_eq!(bytes(2.5, 4, false).unwrap(), 2.5f32.to_le_bytes());
        assert_eq!(bytes(0.1, 8, true).unwrap(), 0.1f64.to_le_bytes());
        assert_eq!(bytes(1.0, 2, false).unwrap(), [0x00, 0x3c]);
    }

    #[test]
    fn a_number_that_does_not_fit_is_refused() {
        assert!(bytes(256, 1, false).unwrap_err().contains("256"));
        assert!(bytes(-129, 1, false).unwrap_err().contains("-129"));
        assert!(bytes(1e40, 4, true).unwrap_err().contains("f32"));
        assert!(bytes(1, 12, false).unwrap_err().contains("12 bytes"));
    }
}
