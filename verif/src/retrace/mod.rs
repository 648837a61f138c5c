//! Going over a launch again, an instruction at a time, for a debugger.
//!
//! In the hardware, many instructions are under way at once, and at no moment do the registers hold just what
//! the program has done so far. So a [`Scribe`] follows the engine, and writes a [`Log`] of the order in which
//! warps issued. A [`Machine`] then runs the golden model in that order, and can stop between any two
//! instructions.
//!
//! Wherever the hardware wrote to a register what the model would not, as it may after a race or when it reads
//! the clock, the log has the hardware's value. So the registers are always the hardware's. Memory takes the
//! stores in the order of issue.

mod machine;
mod scribe;
mod view;

use heddle_isa::Register;
use heddle_runtime::profile::Stall;
pub use machine::{Call, Machine, Next};
pub use scribe::Scribe;
pub use view::WarpView;

use crate::model::Lanes;

/// What happened in a launch, or in a part of one.
#[derive(Default)]
pub struct Log {
    entries: Vec<Entry>,
    /// In order of time.
    waits: Vec<Wait>,
}

enum Entry {
    Start(Box<Start>),
    /// A warp issues `count` instructions, one at each time from `time` on.
    Issue {
        slot: u16,
        count: u16,
        time: u64,
        actual: Option<Box<Actual>>,
    },
}

struct Start {
    slot: u32,
    block: [u32; 3],
    index: u32,
}

/// What the hardware made of an instruction.
struct Actual {
    executed: u32,
    /// Each register, the lanes in which it was written, and their values.
    writes: Vec<(Register, u32, Lanes)>,
}

/// From this cycle on, a slot's warp waits for this reason, or for none.
struct Wait {
    cycle: u32,
    slot: u16,
    stall: Option<Stall>,
}

impl Log {
    /// Adds what happened next.
    pub fn append(&mut self, mut later: Self) {
        self.entries.append(&mut later.entries);
        self.waits.append(&mut later.waits);
    }

    /// Why the hardware did not pick the warp in a slot, in some cycle.
    pub fn stall(&self, slot: u32, cycle: u64) -> Option<Stall> {
        let until = self.waits.partition_point(|wait| u64::from(wait.cycle) <= cycle);
        self.waits[..until].iter().rfind(|wait| u32::from(wait.slot) == slot)?.stall
    }

    fn issue(&mut self, slot: u16, time: u64, actual: Option<Box<Actual>>) {
        match self.entries.last_mut() {
            Some(Entry::Issue { slot: last, count, time: first, actual: None })
                if (*last, *first + u64::from(*count)) == (slot, time)
                    && *count < u16::MAX
                    && actual.is_none() =>
            {
                *count += 1;
            }
            _ => self.entries.push(Entry::Issue { slot, count: 1, time, actual }),
        }
    }
}
