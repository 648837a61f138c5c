//! What a caller may ask of the compiler.

use heddle_isa::{Config, Register, SourceError, WARP_SIZE, abi};

use crate::Bounds;
use crate::allocate::Budget;
use crate::ptx::Function;

/// The least [`Options::max_registers`] that the compiler accepts.
pub const MIN_REGISTERS: u32 = 8;

/// The most [`Options::stack_bytes`] that the compiler accepts.
pub const MAX_STACK_BYTES: u32 = 128 << 10;

/// With this many, two thirds of a Fermi SM's warps can be resident.
const DEFAULT_PREFERRED: u32 = 32;

/// Four times CUDA's, since a frame here holds every value that outlives a call.
const DEFAULT_STACK_BYTES: u32 = 4096;

/// How to compile a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The most registers that a thread may have. Values that do not fit go to local memory. With more
    /// than 63, the code needs a machine whose `register_bits` is 8.
    pub max_registers: u32,
    /// The scheduler tries to need no more than this, so that more warps are resident. Nothing is
    /// spilled to reach it.
    pub preferred_registers: Option<u32>,
    /// The machine for whose latencies the code is ordered, and on which a kernel's `__launch_bounds__`
    /// are to hold. The code runs on any other too.
    pub machine: Config,
    /// The shape of the block, if the code will be launched with no other.
    pub block: Option<[u32; 3]>,
    /// What is known of the arguments and the grid, if the code will be launched with no others.
    /// It then checks fewer pointers.
    pub bounds: Option<Bounds>,
    /// Whether to inline functions, and to fold, combine and schedule instructions.
    pub optimise: bool,
    /// Whether to replace short branches with guards.
    pub predicate: bool,
    /// Whether to fuse a `mul` with the `add` or `sub` that uses it, where ptxas does. It is the one
    /// option that changes results.
    pub fmad: bool,
    /// Bytes of stack for each thread of a kernel with recursion, and for its `alloca`s. Any other
    /// kernel gets what it needs.
    pub stack_bytes: u32,
    /// Whether to keep what a sanitizer needs: every fence, and a `nop` for each `bar.warp.sync`.
    pub sanitize: bool,
    /// Whether to fill in [`Kernel::debug`](heddle_isa::Kernel::debug). PTX that describes its variables is
    /// then not optimised, and keeps them in memory. `brkpt` is left to the debugger, and does not trap.
    pub debug: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_registers: Register::NARROW_COUNT as u32,
            preferred_registers: None,
            machine: Config::default(),
            block: None,
            bounds: None,
            optimise: true,
            predicate: true,
            fmad: true,
            stack_bytes: DEFAULT_STACK_BYTES,
            sanitize: false,
            debug: false,
        }
    }
}

impl Options {
    pub(crate) fn check(&self, kernel: &Function) -> Result<(), SourceError> {
        let (most, threads) = (Register::COUNT as u32, abi::MAX_BLOCK_THREADS as u32);
        let refuse = |message: String| Err(SourceError::new(0, 0, message));
        if !(MIN_REGISTERS..=most).contains(&self.max_registers) {
            let asked = self.max_registers;
            return refuse(format!(
                "a thread has {MIN_REGISTERS} to {most} registers, not {asked}"
            ));
        }
        if self.stack_bytes > MAX_STACK_BYTES {
            let (limit, asked) = (MAX_STACK_BYTES, self.stack_bytes);
            return refuse(format!("a thread's stack has at most {limit} bytes, not {asked}"));
        }
        if let Some(refusal) = &kernel.refusal {
            return Err(refusal.clone());
        }
        let Some(block) = self.block else { return Ok(()) };
        if !(1..=threads).contains(&block.into_iter().fold(1, u32::saturating_mul)) {
            return refuse(format!("a block has 1 to {threads} threads, not {block:?}"));
        }
        match kernel.required_block {
            Some(required) if required != block => Err(kernel
                .position
                .error(format!("`.reqntid` requires a block of {required:?}, not {block:?}"))),
            _ => Ok(()),
        }
    }

    /// The registers with which as many of the kernel's largest blocks are resident as it asks for,
    /// or as the machine has slots for if those are fewer.
    fn launch_bound(&self, kernel: &Function) -> Option<u32> {
        let threads = kernel.max_threads?.min((self.machine.warps * WARP_SIZE) as u32);
        let slots = self.machine.occupancy(threads, 0, 0).blocks;
        Some(self.machine.register_limit(threads, kernel.min_blocks.min(slots).max(1)))
    }

    pub(crate) fn budget(&self, kernel: &Function) -> Budget {
        let ceilings = kernel.max_registers.into_iter().chain(self.launch_bound(kernel));
        let asked = ceilings.min().unwrap_or(u32::MAX).max(MIN_REGISTERS);
        let most = self.max_registers.min(asked);
        let preferred = self.preferred_registers.unwrap_or(DEFAULT_PREFERRED).min(most);
        Budget { most, preferred, reserved: 0 }
    }
}
