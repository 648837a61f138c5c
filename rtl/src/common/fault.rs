//! The report of a hardware fault.

use heddle_isa::abi::PC_BITS;
use heddle_isa::control::FaultKind;

use super::*;

#[derive(Clone, Bundle)]
pub struct Fault {
    /// Its `FaultKind`.
    pub kind: Bits,
    /// The slot of the warp that faulted.
    pub warp: WarpId,
    /// The thread of that warp that faulted.
    pub lane: Bits,
    /// The instruction that faulted.
    pub pc: Bits,
    /// The address that it used, if that was the cause.
    pub address: Bits,
}

pub fn fault_kind(kind: FaultKind) -> Bits {
    number(count_width(FaultKind::ALL.len()), kind as usize)
}

#[hardware]
impl Fault {
    /// A fault of the launch as a whole, for which no thread is to blame.
    pub fn of_launch(kind: FaultKind) -> Self {
        let (warp, pc) = (WarpId::of(Bits::zero(SM_WARP_BITS)), Bits::zero(PC_BITS));
        Self::of_threads(fault_kind(kind), warp, ThreadMask::whole_warp(), pc)
    }

    /// A fault of the first of `threads`.
    pub fn of_threads(kind: Bits, warp: WarpId, threads: ThreadMask, pc: Bits) -> Self {
        Self {
            kind,
            warp: warp.widened(),
            lane: threads.first(),
            pc: pc.extend(PC_BITS),
            address: Bits::zero(WORD_BITS),
        }
    }
}

/// The first of the reports that is valid. There must be at least one report.
#[hardware]
pub fn first_fault(reports: impl IntoIterator<Item = Valid<Fault>>) -> Valid<Fault> {
    let first = reports.into_iter().reduce(|first, second| Valid {
        valid: first.valid | second.valid,
        value: first.valid.select(first.value, second.value),
    });
    first.expect("at least one source of faults")
}
