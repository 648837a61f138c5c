//! Finds a `__syncthreads()` that only some of a warp's threads come to.
//!
//! Threads may return before a barrier, which then no longer waits for them. It is a mistake if they go round it:
//! to another barrier, or to code that the waiting threads will run too. A warp runs its threads of lowest pc
//! first, so that happens while the others wait.

use std::collections::HashMap;

use heddle_isa::WARP_SIZE;

use super::{Access, Deed, Mistake, Sanitizer};

/// Some threads of a warp at a barrier.
#[derive(Clone, Copy)]
struct Waiting {
    pc: u32,
    lanes: u32,
}

/// What is known of one warp.
#[derive(Clone, Default)]
pub(super) struct Shadow {
    waiting: Option<Waiting>,
    /// Each store after a barrier that a thread has made while others waited there, with that thread.
    passed: HashMap<u32, (Waiting, u32)>,
}

impl Shadow {
    /// The warp has arrived, with all its threads that have not exited.
    pub fn arrive(&mut self) {
        self.waiting = None;
    }
}

impl Sanitizer {
    /// Some threads of a warp come to a barrier that all must come to together.
    #[doc(hidden)]
    pub fn wait(&mut self, block: [u32; 3], warp: u32, pc: u32, lanes: u32) {
        let Some(running) = &mut self.running else { return };
        let waiting =
            running.block(block).warps[warp as usize].waiting.get_or_insert(Waiting { pc, lanes });
        if waiting.pc == pc {
            waiting.lanes |= lanes;
            return;
        }
        let (waiting, other) = (*waiting, warp * WARP_SIZE as u32 + lanes.trailing_zeros());
        self.blame_barrier(block, waiting, other, ("waits at another", pc));
    }

    /// Notes an access to shared or global memory.
    pub(super) fn follow_barriers(&mut self, &Access { block, thread, pc, deed, .. }: &Access) {
        let Some(running) = self.running.as_mut().filter(|_| deed != Deed::Read) else { return };
        let Shadow { waiting, passed } =
            &mut running.block(block).warps[thread as usize / WARP_SIZE];
        match (*waiting, passed.get(&pc)) {
            // Functions lie before their callers, and a thread that returns early may call the same ones.
            (Some(waiting), None) if pc > waiting.pc => _ = passed.insert(pc, (waiting, thread)),
            (None, Some(&(waited, other)))
                if waited.lanes >> (thread as usize % WARP_SIZE) & 1 != 0 =>
            {
                passed.remove(&pc);
                self.blame_barrier(block, waited, other, ("goes round it, and stores", pc));
            }
            _ => {}
        }
    }

    fn blame_barrier(
        &mut self,
        block: [u32; 3],
        waiting: Waiting,
        other: u32,
        (deed, pc): (&str, u32),
    ) {
        let thread = other - other % WARP_SIZE as u32 + waiting.lanes.trailing_zeros();
        self.blame_thread(Mistake::DivergentBarrier, (block, thread, waiting.pc), |_, running| {
            let (other, place) = (running.thread(other), running.at(pc));
            format!("only part of a warp comes to this barrier: {other} {deed}{place}")
        });
    }
}
