//! Divergence: which of a warp's threads run next.
//!
//! A thread is runnable, yielded, parked at a barrier or exited. The runnable threads with the
//! lowest pc are active.

use heddle_isa::{WARP_SIZE, abi};

use super::{Lanes, lanes};

pub struct Threads {
    pc: u32,
    active: u32,
    runnable: u32,
    yielded: u32,
    parked: u32,
    /// Where each thread is that is not active.
    pcs: Lanes,
    /// The lowest pc of a runnable thread that is not active. Below it, nothing need be decided.
    nearest_other: u32,
}

impl Threads {
    pub fn new(mask: u32) -> Self {
        Self {
            pc: 0,
            active: mask,
            runnable: mask,
            yielded: 0,
            parked: 0,
            pcs: [0; WARP_SIZE],
            nearest_other: u32::MAX,
        }
    }

    /// The active threads' next instruction.
    #[inline]
    pub fn pc(&self) -> u32 {
        self.pc
    }

    /// One thread's next instruction.
    pub fn pc_of(&self, lane: usize) -> u32 {
        if self.active >> lane & 1 != 0 { self.pc } else { self.pcs[lane] }
    }

    /// None, when all are parked or have exited.
    #[inline]
    pub fn active(&self) -> u32 {
        self.active
    }

    pub fn exited(&self) -> bool {
        self.active | self.parked == 0
    }

    /// The threads that have not exited.
    pub fn live(&self) -> u32 {
        self.runnable | self.yielded | self.parked
    }

    /// The pc and mask with which the warp runs next, even if it must wait for that.
    pub fn position(&self) -> (u32, u32) {
        if self.active == 0 { self.lowest(self.parked) } else { (self.pc, self.active) }
    }

    /// Moves the active threads to the next instruction.
    #[inline]
    pub fn advance(&mut self) {
        self.branch(0, 0);
    }

    /// Moves the `taken` threads to `target`, and the other active ones to the next instruction.
    #[inline]
    pub fn branch(&mut self, taken: u32, target: u32) {
        let next = if taken == self.active { target } else { self.following() };
        if (taken == 0 || taken == self.active) && next < self.nearest_other {
            self.pc = next;
        } else {
            self.place(self.active, next);
            self.place(taken, target);
            self.choose();
        }
    }

    pub fn exit(&mut self, threads: u32) {
        self.runnable &= !threads;
        self.place(self.active, self.following());
        self.choose();
    }

    pub fn park(&mut self, threads: u32) {
        self.parked |= threads;
        self.exit(threads);
    }

    pub fn stand_aside(&mut self, threads: u32) {
        self.yielded |= threads;
        self.exit(threads);
    }

    /// Lets the parked threads run. None may be active.
    pub fn release(&mut self) {
        self.runnable = std::mem::take(&mut self.parked);
        self.choose();
    }

    #[inline]
    fn following(&self) -> u32 {
        (self.pc + 1) % (1 << abi::PC_BITS)
    }

    fn place(&mut self, threads: u32, pc: u32) {
        lanes(threads).for_each(|lane| self.pcs[lane] = pc);
    }

    fn choose(&mut self) {
        if self.runnable == 0 {
            self.runnable = std::mem::take(&mut self.yielded);
        }
        (self.pc, self.active) = self.lowest(self.runnable);
        self.nearest_other = self.lowest(self.runnable & !self.active).0;
    }

    /// The lowest pc among some threads, and those of them that have it.
    fn lowest(&self, threads: u32) -> (u32, u32) {
        lanes(threads).fold((u32::MAX, 0), |(pc, mask), lane| match self.pcs[lane] {
            own if own < pc => (own, 1 << lane),
            own if own == pc => (pc, mask | 1 << lane),
            _ => (pc, mask),
        })
    }
}
