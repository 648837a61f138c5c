//! A block's barriers, of which only one can be in use at a time.

use heddle_isa::control::FaultKind;

use super::Warp;

pub struct Barrier {
    /// Warps with a thread that has not exited, whether or not they have started.
    live: u32,
    /// Those of them in which every such thread is parked.
    arrived: u32,
    /// The barrier at which some thread is parked.
    number: Option<u32>,
}

impl Barrier {
    pub fn new(warps: u32) -> Self {
        Self { live: warps, arrived: 0, number: None }
    }

    /// Notes that some threads park at barrier `number`.
    pub fn park(&mut self, number: u32) -> Result<(), FaultKind> {
        let agrees = *self.number.get_or_insert(number) == number;
        if agrees { Ok(()) } else { Err(FaultKind::BarrierDeadlock) }
    }

    /// Notes that `warp` has just lost its last active thread. Says whether that releases the block.
    pub fn stop(&mut self, warp: &Warp) -> bool {
        if warp.threads.exited() {
            self.live -= 1;
        } else {
            self.arrived += 1;
        }
        let released = self.arrived > 0 && self.awaited() == 0;
        if released {
            *self = Self::new(self.live);
        }
        released
    }

    /// Warps that have neither arrived nor exited.
    pub fn awaited(&self) -> u32 {
        self.live - self.arrived
    }

    pub fn block_has_exited(&self) -> bool {
        self.live == 0
    }
}
