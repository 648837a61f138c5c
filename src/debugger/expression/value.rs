//! What an expression gives: a type, and bits or a place.

use std::rc::Rc;

use heddle_isa::debug::{Encoding, Type, TypeId};

/// How deep a type's aliases, pointers and arrays are followed.
const DEEPEST: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Unknown,
    Number(Encoding, u32),
    Pointer(Rc<Ty>),
    Array(Rc<Ty>, u32),
    /// A record or an enumeration of the source, and its bytes.
    Source(TypeId, u32),
    /// An x, a y and a z.
    Index,
}

impl Ty {
    pub const INT: Self = Self::Number(Encoding::Signed, 4);
    pub const UNSIGNED: Self = Self::Number(Encoding::Unsigned, 4);
    pub const BOOL: Self = Self::Number(Encoding::Boolean, 1);

    /// Also says whether it is a reference, which it gives as a pointer.
    pub fn of(id: TypeId, types: &[Type]) -> (Self, bool) {
        let chain = std::iter::successors(types.get(id), |it| match it {
            Type::Alias(inner) => types.get(*inner),
            _ => None,
        });
        (
            Self::nested(id, types, DEEPEST),
            matches!(chain.take(DEEPEST).last(), Some(Type::Reference(_))),
        )
    }

    fn nested(id: TypeId, types: &[Type], depth: usize) -> Self {
        let inner = |id: &TypeId| Self::nested(*id, types, depth - 1);
        match types.get(id).filter(|_| depth > 0) {
            Some(&Type::Number(encoding, bytes @ (1 | 2 | 4 | 8))) => Self::Number(encoding, bytes),
            Some(Type::Alias(id)) => inner(id),
            Some(Type::Pointer(id) | Type::Reference(id)) => Self::Pointer(Rc::new(inner(id))),
            Some(Type::Array(id, lengths)) => {
                let lengths = lengths.iter().take(DEEPEST);
                lengths.rfold(inner(id), |element, &length| Self::Array(Rc::new(element), length))
            }
            Some(&(Type::Enumeration(bytes @ 1..=8, _) | Type::Record(_, bytes, _))) => {
                Self::Source(id, bytes)
            }
            _ => Self::Unknown,
        }
    }

    pub fn bytes(&self) -> u32 {
        match self {
            Self::Unknown => 0,
            Self::Number(_, bytes) | Self::Source(_, bytes) => *bytes,
            Self::Pointer(_) => 8,
            Self::Array(element, length) => element.bytes().saturating_mul(*length),
            Self::Index => 12,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Data {
    Bits(u128),
    /// In memory, at this generic address.
    At(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: Ty,
    pub data: Data,
}

impl Value {
    pub fn new(ty: Ty, bits: impl Into<u128>) -> Self {
        Self { ty, data: Data::Bits(bits.into()) }
    }

    pub fn index([x, y, z]: [u32; 3]) -> Self {
        Self::new(Ty::Index, u128::from(z) << 64 | u128::from(y) << 32 | u128::from(x))
    }

    /// The part that starts so many bytes in.
    pub fn part(&self, offset: u32, ty: Ty) -> Self {
        let data = match self.data {
            Data::Bits(bits) => Data::Bits(bits.unbounded_shr(offset.saturating_mul(8))),
            Data::At(address) => Data::At(address.wrapping_add(offset)),
        };
        Self { ty, data }
    }
}

/// A number to compute with.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn decode(bits: u64, (encoding, bytes): (Encoding, u32)) -> Self {
        let spare = 64 - 8 * bytes;
        match (encoding, bytes) {
            (Encoding::Float, 2) => Self::Float(half(bits as u16)),
            (Encoding::Float, 4) => Self::Float(f32::from_bits(bits as u32).into()),
            (Encoding::Float, 8) => Self::Float(f64::from_bits(bits)),
            (Encoding::Signed, _) => Self::Integer(((bits << spare).cast_signed() >> spare).into()),
            _ => Self::Integer((bits << spare >> spare).into()),
        }
    }

    /// Converts it as a cast does. A half is given as a float.
    pub fn encode(self, (encoding, bytes): (Encoding, u32)) -> Value {
        match (encoding, bytes) {
            (Encoding::Float, 8) => Value::new(Ty::Number(encoding, 8), self.float().to_bits()),
            (Encoding::Float, _) => {
                Value::new(Ty::Number(encoding, 4), (self.float() as f32).to_bits())
            }
            (Encoding::Boolean, _) => Value::new(Ty::BOOL, self.is_true()),
            _ => Value::new(Ty::Number(encoding, bytes), self.integer() as u64),
        }
    }

    pub fn integer(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn is_true(self) -> bool {
        self.float() != 0.0
    }
}

fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let size = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 { size } else { -size }
}
