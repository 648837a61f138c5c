//! What the simulated RTL does, cycle by cycle, for those who check or profile it.
//!
//! A `warp` is a slot number, counted through each SM in turn. Bit `t` of a mask, and element `t` of an array, belong to
//! thread `t` of the warp; elements outside the mask are zero.

use heddle_isa::WARP_SIZE;

use crate::{Launch, Memory, Outcome};

/// One thing that the hardware did. Those of one cycle arrive in this order: writes that leave
/// an SM, stores and atomics, writes of registers and predicates, issues, starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A warp begins. The warps of a block may begin many cycles apart.
    Start {
        /// Its slot.
        warp: u32,
        /// Its block's x, y and z.
        block: [u32; 3],
        /// Its place in its block.
        index: u32,
        /// Its threads.
        mask: u32,
    },
    /// A warp issues its next instruction. The arithmetic before it may write its operands up to
    /// four cycles after this.
    Issue {
        /// Its slot.
        warp: u32,
        /// The instruction.
        pc: u32,
        /// The threads that are there.
        active: u32,
        /// Those of them whose guard holds.
        executed: u32,
    },
    /// Some threads' share of a result reaches the register file.
    Write {
        /// Their warp.
        warp: u32,
        /// The register's number.
        register: u32,
        /// The threads; never none.
        mask: u32,
        /// What each writes.
        data: [u32; WARP_SIZE],
    },
    /// An instruction has written a predicate.
    Predicate {
        /// Its warp.
        warp: u32,
        /// The predicate's number.
        predicate: u32,
        /// All of its bits, those of threads that did not execute the instruction too.
        value: u32,
    },
    /// Memory performs some threads' stores. A vector is performed word by word.
    Store {
        /// Their warp.
        warp: u32,
        /// The threads.
        mask: u32,
        /// How many bytes each stores: 1, 2 or 4.
        bytes: u32,
        /// Each one's generic address.
        address: [u32; WARP_SIZE],
        /// Each one's whole register.
        data: [u32; WARP_SIZE],
    },
    /// The next store or atomic travels with the last: it is a further word of the same vectors, or
    /// another thread's operation.
    SameRequest,
    /// One thread's atomic operation takes its place among the SM's stores.
    Atomic {
        /// Its warp.
        warp: u32,
        /// Its place in that.
        lane: u32,
        /// Its generic address.
        address: u32,
        /// The registers of `c`, and then anything.
        operands: [u32; 4],
    },
    /// The oldest of an SM's stores and atomics in device memory reaches its slice, and takes its place
    /// among those of the other SMs. A machine of one SM does not tell of this.
    Sent {
        /// The SM's number.
        sm: u32,
    },
}

/// What an [`Observer`] found wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mismatch {
    /// What differs, and in which warp and threads.
    pub message: String,
    /// The instruction concerned, if there is one, so that a report can name its source line.
    pub pc: Option<u32>,
    /// The slot of the warp concerned, if there is one.
    pub warp: Option<u32>,
    /// The lanes whose values or masks differ, if any do.
    pub lanes: u32,
}

/// Watches the simulated RTL, and can stop it.
pub trait Observer: Send {
    /// A launch is about to start. Anything left of an earlier one is to be forgotten.
    fn begin(&mut self, launch: &Launch, memory: &Memory);

    /// Something happened, `cycle` cycles into the launch.
    fn event(&mut self, cycle: u64, event: &Event) -> Result<(), Mismatch>;

    /// Nothing has happened for so many cycles. An error says that the hardware hangs.
    fn idle(&mut self, _cycles: u64) -> Result<(), Mismatch> {
        Ok(())
    }

    /// The launch has ended. Unless it completed, instructions and stores were cut off in flight.
    fn end(&mut self, outcome: &Outcome, memory: &Memory) -> Result<(), Mismatch>;
}

/// Reads some of the simulated RTL's signals in every cycle of a launch.
pub trait Sampler: Send {
    /// Their paths. Each has at most 64 bits.
    fn signals(&self) -> Vec<String>;

    /// Whether it is to be left out, instead of refused, if the design lacks one of them.
    fn is_optional(&self) -> bool {
        false
    }

    /// Takes their values, in that order.
    fn sample(&mut self, cycle: u64, values: &[u64]);
}
