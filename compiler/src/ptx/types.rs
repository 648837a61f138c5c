//! PTX's types and state spaces.

/// How a type's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
    /// BF16, alone or in a pair.
    Brain,
    /// A packed or alternative format, which can be declared and moved.
    Packed,
    /// A texture, sampler or surface reference.
    Opaque,
}

/// A scalar type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub const PREDICATE: Self = Self { kind: Kind::Predicate, bits: 1 };
    pub const U32: Self = Self { kind: Kind::Unsigned, bits: 32 };
    pub const S32: Self = Self { kind: Kind::Signed, bits: 32 };
    pub const U64: Self = Self { kind: Kind::Unsigned, bits: 64 };
    pub const F16: Self = Self { kind: Kind::Float, bits: 16 };
    pub const BF16: Self = Self { kind: Kind::Brain, bits: 16 };
    pub const F32: Self = Self { kind: Kind::Float, bits: 32 };
    pub const F64: Self = Self { kind: Kind::Float, bits: 64 };
    /// Other packed words have the same type; an instruction tells them apart by name.
    pub const F16X2: Self = Self { kind: Kind::Packed, bits: 32 };

    /// The type with this name, without its dot.
    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name {
            "pred" => return Some(Self::PREDICATE),
            "b128" => (Kind::Packed, 128),
            "f32x2" => (Kind::Packed, 64),
            "f16x2" | "tf32" | "u16x2" | "s16x2" => (Kind::Packed, 32),
            "bf16" => (Kind::Brain, 16),
            "bf16x2" => (Kind::Brain, 32),
            "e4m3x2" | "e5m2x2" => (Kind::Packed, 16),
            "texref" | "samplerref" | "surfref" => (Kind::Opaque, 64),
            _ => {
                let (letter, digits) = name.split_at_checked(1)?;
                let bits = 8 << ["8", "16", "32", "64"].iter().position(|&each| each == digits)?;
                match letter {
                    "b" => (Kind::Bits, bits),
                    "u" => (Kind::Unsigned, bits),
                    "s" => (Kind::Signed, bits),
                    "f" if bits > 8 => (Kind::Float, bits),
                    _ => return None,
                }
            }
        };
        Some(Self { kind, bits })
    }

    pub fn bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn is_real(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::Brain)
    }

    /// The same kind at another width.
    pub fn with_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateSpace {
    Register,
    Parameter,
    Constant,
    Global,
    Shared,
    Local,
    Texture,
}

impl StateSpace {
    /// The space with this name, without its dot.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            "const" => Self::Constant,
            "global" => Self::Global,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "tex" => Self::Texture,
            _ => return None,
        })
    }
}
