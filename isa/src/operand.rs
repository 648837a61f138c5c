//! The things that an instruction can name: registers, predicates, constants and immediates.

/// One of a thread's 32-bit registers, from `r0` on, or `rz`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u8);

impl Register {
    /// `rz`: reads as zero, and discards what is written. As a vector, all of its words do.
    pub const ZERO: Self = Self(255);
    /// The most registers that a thread can have, on any machine.
    pub const COUNT: usize = 255;
    /// The bits that name a register in an instruction of 64 bits.
    pub const NARROW_BITS: usize = 6;
    /// The most registers that a thread can have with such instructions.
    pub const NARROW_COUNT: usize = (1 << Self::NARROW_BITS) - 1;
    /// Banks in a partition's register file.
    pub const BANKS: usize = 4;

    /// Different registers of one bank cannot be read in the same cycle.
    ///
    /// An aligned run of four covers only two banks, so that every word of one loaded vector can
    /// be multiplied by every word of the next without a conflict.
    pub fn bank(self) -> usize {
        usize::from(self.0 & 1 | self.0 >> 1 & 2)
    }
}

/// One of a thread's one-bit registers, `p0` to `p6`, or `pt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Predicate(pub u8);

impl Predicate {
    /// `pt`: reads as true, and discards what is written.
    pub const TRUE: Self = Self(7);
    /// The predicates that a thread has.
    pub const COUNT: usize = 7;
}

/// A predicate or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    /// The predicate read.
    pub predicate: Predicate,
    /// Whether the condition holds where the predicate is false.
    pub negated: bool,
}

impl Condition {
    /// `pt`.
    pub const ALWAYS: Self = Self { predicate: Predicate::TRUE, negated: false };
    /// `!pt`.
    pub const NEVER: Self = Self { predicate: Predicate::TRUE, negated: true };
}

/// A place in constant memory, written `c[bank][offset]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstantAddress {
    /// One of the banks in [`crate::abi`].
    pub bank: u8,
    /// In bytes. An operand ignores the low two bits.
    pub offset: u16,
}

impl ConstantAddress {
    /// The address as `ldc` takes it: the bank above the offset.
    pub fn flat(self) -> u32 {
        u32::from(self.bank) << u16::BITS | u32::from(self.offset)
    }
}

/// Operand `b`, the one that need not be a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register.
    Register(Register),
    /// The 32 bits that the lanes receive. [`crate::Immediate`] says which values fit.
    Immediate(u32),
    /// A word of constant memory.
    Constant(ConstantAddress),
    /// A word of constant memory as the third source, with register `c` as the second. Only for
    /// [`crate::Spec::swaps`].
    SwappedConstant(ConstantAddress),
}
