//! Carries out one instruction, other than those that move a warp's threads.

use heddle_isa::Slot;
use heddle_isa::control::FaultKind;
use heddle_runtime::Fault;

use super::memories::{DeviceMemory, Memories};
use crate::model::{Action, Decoded, Warp, vector};

/// `constant` is the value of the instruction's constant operand.
#[inline(always)]
pub fn execute(
    warp: &mut Warp,
    memories: &mut Memories<impl DeviceMemory>,
    decoded: &Decoded,
    executed: u32,
    (constant, clock): (u32, u64),
) -> Result<(), Fault> {
    let lowest = |mask: u32| mask.trailing_zeros() as usize;
    match decoded.action {
        Action::Illegal => {
            let lane = lowest(warp.threads.active());
            return Err(warp.fault(FaultKind::IllegalInstruction, lane, 0));
        }
        _ if executed == 0 => {}
        Action::Compute => {
            let (values, predicate) = warp.compute(decoded, executed, constant, clock);
            warp.write(decoded.d, executed, &values);
            warp.write_predicate(decoded.pd, executed, predicate);
        }
        Action::ComputeDouble => {
            let (words, predicate) = warp.compute_double(decoded, executed, constant);
            for (word, values) in words[..decoded.word.registers_in(Slot::D)].iter().enumerate() {
                warp.write(vector(decoded.d, word), executed, values);
            }
            warp.write_predicate(decoded.pd, executed, predicate);
        }
        Action::Multiply => {
            let words = warp.multiply(decoded, executed);
            for (word, values) in words[..decoded.word.registers_in(Slot::D)].iter().enumerate() {
                warp.write(vector(decoded.d, word), executed, values);
            }
        }
        Action::Load(access) => memories.load(warp, decoded, access, executed)?,
        Action::Store(access) => memories.store(warp, decoded, access, executed)?,
        Action::Atomic(access) => memories.atomic(warp, decoded, access, executed)?,
        Action::Sample => memories.sample(warp, decoded, executed),
        Action::Fault(kind) => return Err(warp.fault(kind, lowest(executed), 0)),
        Action::Fence | Action::Control => {}
    }
    warp.threads.advance();
    Ok(())
}
