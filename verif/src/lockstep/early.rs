//! Instructions that issue just before their operands are written.
//!
//! The hardware lets an instruction issue early, since it reads its registers only some cycles later.
//! The model executes it at once, and needs those registers. So it holds the issue back until they are
//! written, and every later issue too, which keeps their order. If the writes come too late, it
//! follows the issue all the same, and objects to it.

use heddle_isa::Config;
use heddle_runtime::trace::Mismatch;

use super::Checker;

/// The trace tells of an issue two cycles after it.
const LONGEST_HOLD: u64 = Config::MAX_ISSUE_LEAD as u64 - 2;

#[derive(Clone, Copy)]
pub struct HeldIssue {
    pub cycle: u64,
    pub warp: u32,
    pub pc: u32,
    pub active: u32,
    pub executed: u32,
}

impl Checker {
    /// Follows the held issues, up to the first whose operands may still be written in time.
    pub(super) fn catch_up(&mut self, now: u64) -> Result<(), Mismatch> {
        while let Some(&HeldIssue { cycle, warp, pc, active, executed }) = self.held.front() {
            if now - cycle <= LONGEST_HOLD && self.awaits_arithmetic(warp) {
                break;
            }
            self.held.pop_front();
            self.issue(warp, pc, active, executed)?;
        }
        Ok(())
    }

    /// Whether the next instruction in this slot names a register that arithmetic has yet to write.
    fn awaits_arithmetic(&mut self, slot: u32) -> bool {
        let Some(Some(shadow)) = self.slots.get(slot as usize) else { return false };
        let awaited = shadow.awaited_from_arithmetic();
        if awaited.not_any() || shadow.warp.threads.exited() {
            return false;
        }
        let (pc, _) = shadow.warp.threads.position();
        let word = self.code.fetch(pc, &self.launch, &self.device.memory).word;
        word.registers_read().chain(word.registers_written()).any(|it| awaited[usize::from(it.0)])
    }
}
