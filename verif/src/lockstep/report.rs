//! The wording of mismatches.

use std::fmt::Display;

use bitvec::prelude::*;
use heddle_isa::{Instruction, WARP_SIZE};
use heddle_runtime::trace::Mismatch;

/// A mismatch that concerns no one instruction.
pub fn mismatch(message: impl Into<String>) -> Mismatch {
    Mismatch { message: message.into(), ..Mismatch::default() }
}

pub fn block_name([x, y, z]: [u32; 3]) -> String {
    format!("block ({x}, {y}, {z})")
}

/// One warp at one instruction.
#[derive(Clone, Copy)]
pub struct Site {
    pub slot: u32,
    pub block: [u32; 3],
    /// The warp's place in its block.
    pub index: u32,
    pub pc: u32,
    pub word: Instruction,
}

impl Site {
    pub fn mismatch(&self, what: impl Display) -> Mismatch {
        let Self { slot, block, index, pc, word } = *self;
        let block = block_name(block);
        let message = format!("{block}, warp {index} (slot {slot}), pc {pc}, `{word}`: {what}");
        Mismatch { message, pc: Some(pc), warp: Some(slot), lanes: 0 }
    }

    /// A mismatch with a line for each lane that differs, if any does.
    pub fn lanes(&self, what: impl Display, differences: &[Difference]) -> Result<(), Mismatch> {
        if differences.is_empty() {
            return Ok(());
        }
        let mut mismatch = self.mismatch(what);
        for Difference { lane, hardware, model } in differences {
            let thread = self.index as usize * WARP_SIZE + lane;
            mismatch.lanes |= 1 << lane;
            mismatch.message +=
                &format!("\n  lane {lane} (thread {thread}): hardware {hardware}, model {model}");
        }
        Err(mismatch)
    }

    /// A mismatch for the bits among `compared` in which two masks differ, if any do.
    pub fn masks(
        &self,
        what: &str,
        compared: u32,
        hardware: u32,
        model: u32,
    ) -> Result<(), Mismatch> {
        let differing = (hardware ^ model) & compared;
        if differing == 0 {
            return Ok(());
        }
        let model = hardware ^ differing;
        let lanes = lane_list(differing);
        let what = format!("{what} in {lanes}: hardware {hardware:#010x}, model {model:#010x}");
        Err(Mismatch { lanes: differing, ..self.mismatch(what) })
    }
}

/// What each side has in one lane.
pub struct Difference {
    pub lane: usize,
    pub hardware: String,
    pub model: String,
}

/// "lane 3" or "lanes 0-15, 31".
pub fn lane_list(mask: u32) -> String {
    let lanes = Vec::from_iter(mask.view_bits::<Lsb0>().iter_ones());
    let noun = if lanes.len() == 1 { "lane" } else { "lanes" };
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs = Vec::from_iter(lanes.chunk_by(|lane, next| lane + 1 == *next).map(run));
    format!("{noun} {}", runs.join(", "))
}
