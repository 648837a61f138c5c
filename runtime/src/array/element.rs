//! The types of a buffer's elements.

use std::fmt;

use rustc_apfloat::ieee::{Double, Half};
use rustc_apfloat::{Float, FloatConvert};

/// The type of a buffer's elements, named as in PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// An unsigned byte.
    U8,
    /// A signed byte.
    S8,
    /// An unsigned 16-bit integer.
    U16,
    /// A signed 16-bit integer.
    S16,
    /// An unsigned 32-bit integer.
    U32,
    /// A signed 32-bit integer.
    S32,
    /// An unsigned 64-bit integer.
    U64,
    /// A signed 64-bit integer.
    S64,
    /// A half-precision float.
    F16,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Unsigned,
    Signed,
    Float,
}

impl ElementType {
    /// Every type.
    pub const ALL: &[Self] = {
        use ElementType::*;
        &[U8, S8, U16, S16, U32, S32, U64, S64, F16, F32, F64]
    };

    fn row(self) -> (&'static str, Kind, usize) {
        match self {
            Self::U8 => ("u8", Kind::Unsigned, 1),
            Self::S8 => ("s8", Kind::Signed, 1),
            Self::U16 => ("u16", Kind::Unsigned, 2),
            Self::S16 => ("s16", Kind::Signed, 2),
            Self::U32 => ("u32", Kind::Unsigned, 4),
            Self::S32 => ("s32", Kind::Signed, 4),
            Self::U64 => ("u64", Kind::Unsigned, 8),
            Self::S64 => ("s64", Kind::Signed, 8),
            Self::F16 => ("f16", Kind::Float, 2),
            Self::F32 => ("f32", Kind::Float, 4),
            Self::F64 => ("f64", Kind::Float, 8),
        }
    }

    /// Its name in a job file.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// Its bytes.
    pub fn size(self) -> usize {
        self.row().2
    }

    pub(super) fn kind(self) -> Kind {
        self.row().1
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|each| each.name() == name)
    }

    /// The bytes of `value`, or a phrase that starts with "is" and says why it does not fit.
    pub(crate) fn encode_integer(self, value: i128) -> Result<Vec<u8>, String> {
        let bits = 8 * self.size();
        let range = match self.kind() {
            Kind::Unsigned => 0..1 << bits,
            Kind::Signed => -1 << (bits - 1)..1 << (bits - 1),
            Kind::Float => return self.encode_float(value as f64),
        };
        if !range.contains(&value) {
            return Err(format!("is {value}, which does not fit in {self}"));
        }
        Ok(value.to_le_bytes()[..self.size()].to_vec())
    }

    /// As [`encode_integer`](Self::encode_integer), rounding to the nearest.
    pub(crate) fn encode_float(self, value: f64) -> Result<Vec<u8>, String> {
        let bytes = match self {
            Self::F16 => (convert::<Double, Half>(value.to_bits()) as u16).to_le_bytes().to_vec(),
            Self::F32 => (value as f32).to_le_bytes().to_vec(),
            Self::F64 => value.to_le_bytes().to_vec(),
            _ => return Err(format!("is {value:?}, but {self} holds whole numbers")),
        };
        if value.is_finite() && !Element::new(self, &bytes).value().is_finite() {
            return Err(format!("is {value:?}, which does not fit in {self}"));
        }
        Ok(bytes)
    }
}

/// The bits of the nearest number in another format.
fn convert<From: FloatConvert<To>, To: Float>(bits: u64) -> u64 {
    From::from_bits(bits.into()).convert(&mut false).value.to_bits() as u64
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One element of a buffer. Its `Display` gives its value and its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    element_type: ElementType,
    bits: u64,
}

impl Element {
    pub(super) fn new(element_type: ElementType, bytes: &[u8]) -> Self {
        let mut wide = [0; 8];
        wide[..bytes.len()].copy_from_slice(bytes);
        Self { element_type, bits: u64::from_le_bytes(wide) }
    }

    /// Its bits, with zeros above.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The nearest `f64`.
    pub fn value(self) -> f64 {
        match self.element_type {
            ElementType::F16 => f64::from_bits(convert::<Half, Double>(self.bits)),
            ElementType::F32 => f32::from_bits(self.bits as u32).into(),
            ElementType::F64 => f64::from_bits(self.bits),
            _ => self.integer() as f64,
        }
    }

    /// How far it is from another of its type; exact for integers that are close.
    pub(super) fn distance(self, other: Self) -> f64 {
        match self.element_type.kind() {
            Kind::Float => (self.value() - other.value()).abs(),
            _ => self.integer().abs_diff(other.integer()) as f64,
        }
    }

    fn integer(self) -> i128 {
        let above = 128 - 8 * self.element_type.size();
        match self.element_type.kind() {
            Kind::Signed => i128::from(self.bits) << above >> above,
            _ => self.bits.into(),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.element_type {
            ElementType::F16 | ElementType::F32 => write!(f, "{:?}", self.value() as f32)?,
            ElementType::F64 => write!(f, "{:?}", self.value())?,
            _ => write!(f, "{}", self.integer())?,
        }
        write!(f, " (0x{:01$x})", self.bits, 2 * self.element_type.size())
    }
}
