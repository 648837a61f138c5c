//! Which fields of the word each operand and instruction occupies.

use crate::field::{self, Span};
use crate::{Slot, Spec};

impl Slot {
    /// The fields that hold it. `B_IMMEDIATE` stands for every form of `b`.
    pub fn fields(self) -> &'static [Span] {
        match self {
            Self::D => &[field::D.span],
            Self::A => &[field::A.span],
            Self::B(_) => &[field::B_KIND.span, field::B_IMMEDIATE.span],
            Self::C => &[field::C.span],
            Self::Pd | Self::CarryOut => &[field::PD.span],
            Self::Ps | Self::OptionalPs | Self::CarryIn => &[field::PS.span],
            Self::Pq => &[field::PQ.span],
            Self::Address => &[field::A.span, field::B_IMMEDIATE.span],
            Self::Word => &[field::WORD.span],
            Self::Shift => &[field::SHIFT.span],
            Self::TruthTable => &[field::TRUTH_TABLE.span],
            Self::Special => &[field::SPECIAL.span],
            Self::Target => &[field::TARGET.span],
            Self::Barrier => &[field::BARRIER.span],
        }
    }
}

impl Spec {
    /// Every field of the instruction. The other bits of its word are ignored.
    pub fn fields(&self) -> impl Iterator<Item = Span> {
        let signs = (0..self.signed_sources())
            .flat_map(|source| [field::NEGATE[source].span, field::ABSOLUTE[source].span]);
        [field::OPCODE.span, field::GUARD.span]
            .into_iter()
            .chain(self.slots.iter().flat_map(|slot| slot.fields()).copied())
            .chain(self.modifiers.iter().copied())
            .chain(signs)
    }
}
