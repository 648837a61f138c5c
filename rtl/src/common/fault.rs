//! The report of a hardware fault.

use heddle_isa::control::FaultKind;

use super::*;

#[derive(Clone, Bundle)]
pub struct Fault {
    pub kind: Bits,
    /// A warp slot of the SM.
    pub warp: Bits,
    pub lane: Bits,
    pub pc: Bits,
    pub address: Bits,
}

pub fn fault_kind(kind: FaultKind) -> Bits {
    number(count_width(FaultKind::ALL.len()), kind as usize)
}

impl Fault {
    /// A fault that is no thread's.
    pub fn of_launch(kind: FaultKind) -> Self {
        let (warp, pc) = (Bits::zero(SM_WARP_BITS), Bits::zero(PC_BITS));
        Self::of_threads(fault_kind(kind), warp, Bits::ones(WARP_SIZE), pc)
    }

    /// A fault of the first of `threads`.
    pub fn of_threads(kind: Bits, warp: Bits, threads: Bits, pc: Bits) -> Self {
        Self { kind, warp, lane: first_member(threads), pc, address: Bits::zero(WORD_BITS) }
    }
}

/// The first of at least one report that is valid.
pub fn first_fault(reports: impl IntoIterator<Item = Valid<Fault>>) -> Valid<Fault> {
    let first = reports.into_iter().reduce(|first, second| Valid {
        valid: first.valid | second.valid,
        value: first.valid.select(first.value, second.value),
    });
    first.expect("at least one source of faults")
}
