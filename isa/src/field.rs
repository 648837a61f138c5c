//! Where everything lies in the instruction word.
//!
//! ```text
//!  63      51 50        31 30  29 28 23 22 17 16 11 10    7 6      0
//! | modifiers |     b      | kind |  c  |  a  |  d  | guard | opcode |
//! ```
//!
//! An instruction without a `d` or `c` register may keep modifiers there.
//!
//! That is all of it on most machines. One with 255 registers a thread has two more bits for each of `d`, `a`, `c`
//! and `b`, from bit 64 on.

use std::marker::PhantomData;
use std::ops::Range;

use crate::{Condition, Predicate, Register};

/// A value that can be kept in a field.
pub trait FieldValue: Copy {
    /// The assembly spelling of each encoding, for an enumeration; else empty.
    const NAMES: &'static [&'static str] = &[];
    /// The encoding.
    fn to_bits(self) -> u32;
    /// The value with this encoding. One that has none gives the first value.
    fn from_bits(bits: u32) -> Self;
}

/// A run of bits in the instruction word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// What the reference calls it. For a flag, also its assembly suffix.
    pub name: &'static str,
    /// The lowest bit.
    pub low: usize,
    /// The number of bits.
    pub width: usize,
    /// [`FieldValue::NAMES`]. An encoding past the end makes the instruction illegal.
    pub names: &'static [&'static str],
    /// For a register, the lowest of the [`UPPER_BITS`] that only a wide word has.
    pub upper: Option<usize>,
}

/// The bits that a wide word adds to each register's number.
pub const UPPER_BITS: usize = 2;
/// The bits in a wide word.
pub const WIDE_WORD_BITS: usize = 64 + 4 * UPPER_BITS;

impl Span {
    /// The bit positions.
    pub const fn range(self) -> Range<usize> {
        self.low..self.low + self.width
    }

    /// The span's bits, in place.
    pub const fn mask(self) -> u128 {
        let upper = if let Some(low) = self.upper { ((1 << UPPER_BITS) - 1) << low } else { 0 };
        ((1 << self.width) - 1) << self.low | upper
    }
}

/// A [`Span`] and the type that it holds.
#[derive(Clone, Copy, Debug)]
pub struct Field<T> {
    /// Where it lies.
    pub span: Span,
    holds: PhantomData<T>,
}

const fn field<T: FieldValue>(name: &'static str, low: usize, width: usize) -> Field<T> {
    Field { span: Span { name, low, width, names: T::NAMES, upper: None }, holds: PhantomData }
}

const fn register(name: &'static str, low: usize, upper: usize) -> Field<Register> {
    let span = Span { name, low, width: Register::NARROW_BITS, names: &[], upper: Some(upper) };
    Field { span, holds: PhantomData }
}

/// Which instruction this is.
pub const OPCODE: Field<u32> = field("opcode", 0, 7);
/// Only the active threads in which this holds execute the instruction.
pub const GUARD: Field<Condition> = field("guard", 7, 4);
/// The destination register.
pub const D: Field<Register> = register("d", 11, 64);
/// The first source register.
pub const A: Field<Register> = register("a", 17, 66);
/// The third source register, and a store's data.
pub const C: Field<Register> = register("c", 23, 68);
/// How to read the bits of `b`.
pub const B_KIND: Field<OperandKind> = field("kind", 29, 2);
/// `b` as a register.
pub const B_REGISTER: Field<Register> = register("b", 31, 70);
/// `b` as an immediate, or a memory access's signed offset in bytes.
pub const B_IMMEDIATE: Field<u32> = field("immediate", 31, 20);
/// `b` as a [`crate::ConstantAddress::flat`].
pub const B_CONSTANT: Field<u32> = field("constant", 31, 18);
/// A whole word.
pub const WORD: Field<u32> = field("word", 31, 32);
/// A branch's target, in instructions from the start of the kernel.
pub const TARGET: Field<u32> = field("target", 31, crate::abi::PC_BITS);
/// Which of the block's barriers.
pub const BARRIER: Field<u32> = field("barrier", 31, 4);
/// Which special register.
pub const SPECIAL: Field<Special> = field("special", 51, 5);
/// The destination predicate.
pub const PD: Field<Predicate> = field("pd", 57, 3);
/// The source predicate.
pub const PS: Field<Condition> = field("ps", 60, 4);
/// A second source predicate.
pub const PQ: Field<Condition> = field("pq", 23, 4);

/// How far `iscadd` shifts.
pub const SHIFT: Field<u32> = field("shift", 51, 5);
/// The function of `lop3`: its value for `a = 0xf0`, `b = 0xcc`, `c = 0xaa`.
pub const TRUTH_TABLE: Field<u32> = field("table", 51, 8);
/// Integers are two's complement.
pub const SIGNED: Field<bool> = field("s32", 56, 1);
/// Take the upper word of the product.
pub const HIGH: Field<bool> = field("hi", 55, 1);
/// Shift left, not right.
pub const LEFT: Field<bool> = field("left", 51, 1);
/// Take the shift amount modulo 32 instead of limiting it to 32.
pub const WRAP: Field<bool> = field("wrap", 52, 1);
/// The test of `isetp`, which ignores "unordered", and of `fsetp`.
pub const COMPARE: Field<Compare> = field("compare", 11, 4);
/// How a test's result meets `ps`.
pub const COMBINE: Field<Combine> = field("combine", 15, 2);

/// Flip the sign of the first, second or third source, as written, after [`ABSOLUTE`].
pub const NEGATE: [Field<bool>; 3] =
    [field("negate_a", 51, 1), field("negate_b", 52, 1), field("negate_c", 59, 1)];
/// Clear the sign of the first, second or third source, as written.
pub const ABSOLUTE: [Field<bool>; 3] =
    [field("absolute_a", 53, 1), field("absolute_b", 54, 1), field("absolute_c", 60, 1)];
/// Subnormal FP32 sources and results become zeros of the same sign.
pub const FLUSH: Field<bool> = field("ftz", 55, 1);
/// Limit the result to [+0, 1]. NaN gives +0. In `mma`, limit a sum of integers to 32 bits.
pub const SATURATE: Field<bool> = field("sat", 56, 1);
/// The direction of rounding.
pub const ROUNDING: Field<Rounding> = field("rounding", 57, 2);

/// How much each thread loads or stores.
pub const SIZE: Field<Size> = field("size", 51, 3);
/// Which memory an address is in.
pub const SPACE: Field<Space> = field("space", 54, 2);
/// Another thread or the host may be using the address, so a load does not trust the L1.
pub const VOLATILE: Field<bool> = field("volatile", 56, 1);
/// What `atom` does.
pub const ATOMIC: Field<Atomic> = field("atomic", 57, 4);
/// `atom` works on 64 bits, and each of its values is a pair of registers.
pub const WIDE: Field<bool> = field("b64", 51, 1);
/// What the coordinates of `tex` are.
pub const COORDINATES: Field<Coordinates> = field("coordinates", 51, 2);
/// Which channels it gives.
pub const CHANNELS: Field<Channels> = field("channels", 53, 2);
/// The channel that `tld4` gathers.
pub const COMPONENT: Field<Component> = field("component", 51, 2);

/// What `mma` multiplies, and what it adds the products to.
pub const PRODUCT: Field<Product> = field("product", 51, 3);
/// `mma` has rows and columns of four words, and not of eight.
pub const SHORT: Field<bool> = field("short", 54, 1);

/// How `shfl` finds the thread that it reads.
pub const SHUFFLE: Field<Shuffle> = field("shuffle", 51, 2);
/// What `vote` asks.
pub const VOTE: Field<Vote> = field("vote", 51, 2);
/// Count at the barrier, but do not wait for it.
pub const ARRIVE: Field<bool> = field("arrive", 51, 1);

macro_rules! enumeration {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$each])* $variant,)*
        }

        impl $name {
            /// Every value, in the order of its encoding.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];
        }

        impl FieldValue for $name {
            const NAMES: &'static [&'static str] = &[$($text),*];

            fn to_bits(self) -> u32 {
                self as u32
            }

            fn from_bits(bits: u32) -> Self {
                *Self::ALL.get(bits as usize).unwrap_or(&Self::ALL[0])
            }
        }
    };
}

enumeration! {
    /// The forms of [`crate::Operand`].
    OperandKind {
        /// A register.
        Register = "register",
        /// An immediate.
        Immediate = "immediate",
        /// A constant.
        Constant = "constant",
        /// A constant that changes places with `c`.
        SwappedConstant = "swapped",
    }
}

enumeration! {
    /// IEEE 754's directions of rounding.
    Rounding {
        /// To nearest, ties to even.
        Nearest = "rn",
        /// Toward zero.
        Zero = "rz",
        /// Toward minus infinity.
        Down = "rm",
        /// Toward plus infinity.
        Up = "rp",
    }
}

enumeration! {
    /// A set of outcomes. From the lowest bit of the encoding: less, equal, greater, unordered.
    Compare {
        /// Never.
        False = "false",
        /// Less.
        Lt = "lt",
        /// Equal.
        Eq = "eq",
        /// Less or equal.
        Le = "le",
        /// Greater.
        Gt = "gt",
        /// Less or greater.
        Ne = "ne",
        /// Greater or equal.
        Ge = "ge",
        /// Ordered.
        Num = "num",
        /// Unordered.
        Nan = "nan",
        /// Less or unordered.
        Ltu = "ltu",
        /// Equal or unordered.
        Equ = "equ",
        /// Not greater.
        Leu = "leu",
        /// Greater or unordered.
        Gtu = "gtu",
        /// Not equal.
        Neu = "neu",
        /// Not less.
        Geu = "geu",
        /// Always.
        True = "true",
    }
}

enumeration! {
    /// How a test's result meets `ps`.
    Combine {
        /// Both.
        And = "and",
        /// Either.
        Or = "or",
        /// One but not both.
        Xor = "xor",
        /// `ps` where the sources are equal, else the test: the upper half of a wide comparison.
        /// In `psetp` the sources are never equal.
        Chain = "chain",
    }
}

enumeration! {
    /// How much each thread loads or stores. The address must be a multiple of it.
    Size {
        /// A register.
        B32 = "b32",
        /// Two registers, from an even one.
        B64 = "b64",
        /// Four registers, from a multiple of four.
        B128 = "b128",
        /// A byte, loaded with zeros above.
        U8 = "u8",
        /// A byte, loaded with its sign above.
        S8 = "s8",
        /// Two bytes, loaded with zeros above.
        U16 = "u16",
        /// Two bytes, loaded with their sign above.
        S16 = "s16",
    }
}

impl Size {
    /// Bytes in memory.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::S8 => 1,
            Self::U16 | Self::S16 => 2,
            Self::B32 => 4,
            Self::B64 => 8,
            Self::B128 => 16,
        }
    }

    /// Registers read or written.
    pub fn registers(self) -> usize {
        self.bytes().div_ceil(4)
    }
}

enumeration! {
    /// Which memory an address is in. [`crate::abi`] has the map.
    Space {
        /// Shared or local inside their windows, else global; decided thread by thread.
        Generic = "generic",
        /// Device memory.
        Global = "global",
        /// The block's own memory, from zero.
        Shared = "shared",
        /// The thread's own memory, from zero.
        Local = "local",
    }
}

enumeration! {
    /// What `atom` leaves in the place of a value `x`.
    Atomic {
        /// `x + c`.
        Add = "add",
        /// The lesser of `x` and `c`, unsigned.
        Min = "min",
        /// The greater, unsigned.
        Max = "max",
        /// The lesser, in two's complement.
        SignedMin = "smin",
        /// The greater, in two's complement.
        SignedMax = "smax",
        /// `x >= c ? 0 : x + 1`.
        Increment = "inc",
        /// `x == 0 || x > c ? c : x - 1`.
        Decrement = "dec",
        /// `x & c`.
        And = "and",
        /// `x | c`.
        Or = "or",
        /// `x ^ c`.
        Xor = "xor",
        /// `c`.
        Exchange = "exch",
        /// The value in the registers after `c` if `x == c`, and else `x`.
        CompareAndSwap = "cas",
        /// The FP32 or FP64 sum, to nearest. In global memory, FP32's subnormals are zeros.
        FloatAdd = "fadd",
    }
}

enumeration! {
    /// How `tex` names a place in a texture.
    Coordinates {
        /// Floats, which are sampled as the handle says.
        Float = "f32",
        /// Integers, which name one texel. Outside the texture it is zero.
        Integer = "s32",
        /// One such integer, in a texture of one row. In `tex3`, two floats and the index of a layer, or else the last.
        Index = "index",
    }
}

enumeration! {
    /// One of a texel's channels.
    Component {
        /// The first.
        Red = "r",
        /// The second.
        Green = "g",
        /// The third.
        Blue = "b",
        /// The fourth.
        Alpha = "a",
    }
}

enumeration! {
    /// The channels that `tex` gives, a register each.
    Channels {
        /// The first.
        One = "x",
        /// The first two.
        Two = "xy",
        /// All.
        Four = "xyzw",
    }
}

enumeration! {
    /// The factors of `mma`, which fill each word, and its sums, of which each has a word unless this says otherwise.
    Product {
        /// FP16, with sums in FP32.
        F16 = "f16",
        /// FP16, with two sums of FP16 in each word.
        Packed = "f16x2",
        /// BF16, with sums in FP32.
        Bf16 = "bf16",
        /// TF32, which is the upper 19 bits of FP32, with sums in FP32.
        Tf32 = "tf32",
        /// Unsigned bytes. The sums of all bytes have a sign.
        U8 = "u8",
        /// Bytes, which have a sign in A.
        S8U8 = "s8u8",
        /// Bytes, which have a sign in B.
        U8S8 = "u8s8",
        /// Bytes that all have a sign.
        S8 = "s8",
    }
}

impl Product {
    /// For bytes, whether those of A have a sign, and those of B.
    pub fn signs(self) -> Option<[bool; 2]> {
        (self as u32).checked_sub(Self::U8 as u32).map(|code| [code & 1 != 0, code & 2 != 0])
    }

    /// The factors in a word.
    pub fn factors(self) -> usize {
        match self {
            Self::Tf32 => 1,
            Self::F16 | Self::Packed | Self::Bf16 => 2,
            _ => 4,
        }
    }
}

enumeration! {
    /// What `s2r` reads.
    Special {
        /// The thread's place in its block, with x varying fastest.
        Thread = "thread",
        /// The thread's place in its warp.
        Lane = "lane",
        /// The block's x in the grid.
        BlockX = "block_x",
        /// The block's y in the grid.
        BlockY = "block_y",
        /// The block's z in the grid.
        BlockZ = "block_z",
        /// Cycles since the launch began, modulo 2^32.
        Clock = "clock",
        /// The bits of the cycle count above those.
        ClockHigh = "clock_high",
        /// The set of the warp's threads that have not exited.
        Live = "live",
        /// The tally of the last barrier that the warp waited at. Undefined before the first.
        Tally = "tally",
        /// The SM's number.
        Sm = "sm",
        /// The slot that the block has in its SM.
        BlockSlot = "block_slot",
    }
}

enumeration! {
    /// Which lane a thread in lane `n` reads. As in PTX, bits 4:0 of `b` count, and `c` has the
    /// last lane in range (for `up`, the first) in bits 4:0, and a mask of the segment in 12:8.
    Shuffle {
        /// Lane `b` of its segment.
        Index = "idx",
        /// `n - b`.
        Up = "up",
        /// `n + b`.
        Down = "down",
        /// `n ^ b`.
        Butterfly = "bfly",
    }
}

enumeration! {
    /// What a vote asks of the executing threads.
    Vote {
        /// That `ps` holds in one.
        Any = "any",
        /// That it holds in all.
        All = "all",
        /// That it is the same in all.
        Uniform = "uni",
    }
}

impl FieldValue for u32 {
    fn to_bits(self) -> u32 {
        self
    }

    fn from_bits(bits: u32) -> Self {
        bits
    }
}

impl FieldValue for bool {
    fn to_bits(self) -> u32 {
        self.into()
    }

    fn from_bits(bits: u32) -> Self {
        bits != 0
    }
}

/// If the lower bits are all ones, the upper ones are inverted. So `rz` has zeros there, as `r0` to `r62` do.
impl FieldValue for Register {
    fn to_bits(self) -> u32 {
        let lower = Self::NARROW_COUNT as u8;
        (if self.0 & lower == lower { self.0 ^ !lower } else { self.0 }).into()
    }

    fn from_bits(bits: u32) -> Self {
        Self(Self(bits as u8).to_bits() as u8)
    }
}

impl FieldValue for Predicate {
    fn to_bits(self) -> u32 {
        self.0.into()
    }

    fn from_bits(bits: u32) -> Self {
        Self(bits as u8)
    }
}

/// The negation lies above the predicate.
impl FieldValue for Condition {
    fn to_bits(self) -> u32 {
        u32::from(self.negated) << PD.span.width | self.predicate.to_bits()
    }

    fn from_bits(bits: u32) -> Self {
        Self {
            predicate: Predicate(bits as u8 & Predicate::TRUE.0),
            negated: bits >> PD.span.width != 0,
        }
    }
}
