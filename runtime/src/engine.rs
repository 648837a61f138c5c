//! What runs a launch: the golden model, the simulated RTL or Verilator.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use heddle_isa::control::{Counter, FaultKind, WarpState};
use heddle_isa::{Config, Instruction, WARP_SIZE, abi};

use crate::Memory;
use crate::sanitize::Sanitizer;

/// Something that runs machine code.
pub trait Engine: Any + Send {
    /// The machine that it is.
    fn config(&self) -> &Config;

    /// The bytes of memory that it has from [`abi::GLOBAL_START`] on, if those are fewer than
    /// [`Config::memory_bytes`].
    fn memory_bytes(&self) -> Option<u64> {
        None
    }

    /// Runs a launch whose code, constant banks and parameters are already in `memory`.
    ///
    /// It stops after `max_cycles`, and calls `progress` with the cycles so far, several times a
    /// second. An engine with no notion of time counts a warp instruction as a cycle for both.
    /// However the launch ends, the engine is ready for the next.
    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError>;

    /// As [`launch`](Self::launch), and tells a sanitizer of every access. Only the golden model can.
    fn launch_sanitized(
        &mut self,
        _launch: &Launch,
        _memory: &mut Memory,
        _max_cycles: u64,
        _progress: &mut dyn FnMut(u64),
        _sanitizer: &mut Sanitizer,
    ) -> Result<Outcome, EngineError> {
        Err(EngineError::Host("the sanitizer needs the `golden` engine".to_owned()))
    }

    /// As [`launch`](Self::launch), but only the blocks from number `first` on. Only the golden model can.
    fn launch_from(
        &mut self,
        _launch: &Launch,
        _first: u64,
        _memory: &mut Memory,
        _max_cycles: u64,
        _progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        Err(EngineError::Host("only the `golden` engine can finish a grid".to_owned()))
    }

    /// How far the last launch had come at some of its cycles, in order, if it was built to note that.
    fn pace(&self) -> &[Pace] {
        &[]
    }

    /// Says that another engine has run a launch, which counts when launches are numbered.
    fn pass_over(&mut self) {}

    /// Says whether shared memory lends to the L1 in later launches. Only a machine that can is told.
    fn split(&mut self, _large_l1: bool) {}

    /// From now on, ends a launch as at its cycle limit whenever this is set.
    fn obey(&mut self, _stop: Stop) {}

    /// Completes the files that it has been writing.
    fn finish(&mut self) -> Result<(), EngineError> {
        Ok(())
    }
}

/// A moment of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    /// Its cycle.
    pub cycle: u64,
    /// The warp instructions until then.
    pub instructions: u64,
}

/// A switch by which any thread can end a running launch. Its clones are the same switch.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Stops every launch from now on, or lets them run again.
    pub fn set(&self, stops: bool) {
        self.0.store(stops, Ordering::SeqCst);
    }

    /// Whether launches are to stop.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The values of the launch registers; see [`heddle_isa::control::Control`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads a block.
    pub block_threads: u32,
    /// Registers a thread.
    pub registers: u32,
    /// Shared memory a block, static and dynamic, a multiple of 128.
    pub shared_bytes: u32,
    /// Local memory a thread, a multiple of 16.
    pub local_bytes: u32,
    /// Where local memory lies.
    pub local_address: u32,
    /// Where the code lies.
    pub code_address: u32,
    /// The end of legal global addresses.
    pub global_end: u32,
    /// Where each bank of constant memory lies.
    pub banks: [u32; abi::BANKS],
}

impl Launch {
    /// The instruction at a pc.
    pub fn instruction(&self, pc: u32, memory: &Memory, config: &Config) -> Instruction {
        let bytes = config.instruction_bytes() as u32;
        let part = |offset| memory.read_u64(self.code_address.wrapping_add(bytes * pc + offset));
        Instruction((0..bytes).step_by(8).map(|at| u128::from(part(at)) << (8 * at)).sum())
    }

    /// Warps a block.
    pub fn block_warps(&self) -> u32 {
        self.block_threads.div_ceil(WARP_SIZE as u32)
    }

    /// Where the local memory of the warp in a slot lies.
    pub fn local_address_of(&self, slot: u32) -> u32 {
        self.local_address + slot * self.local_bytes * WARP_SIZE as u32
    }

    /// Blocks in the grid.
    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&size| u64::from(size)).product()
    }
}

/// How a launch ended, and what it counted until then.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// Why it ended.
    pub end: End,
    /// What it counted.
    pub counters: Counters,
}

/// Why a launch ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// Every thread exited.
    Completed,
    /// A thread faulted.
    Fault(Fault),
    /// It reached the cycle limit or met a [`Stop`], with these warps resident.
    CycleLimit(Vec<Warp>),
}

/// The first fault of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The block's x, y and z.
    pub block: [u32; 3],
    /// The thread's number in its block: 32 times its warp's index, plus its lane.
    pub thread: u32,
    /// The instruction.
    pub pc: u32,
    /// The address as the instruction computed it; zero for a fault that has none.
    pub address: u32,
}

impl Fault {
    /// Whether a thread is to blame. If not, the block, the thread and the instruction are zero.
    pub fn has_thread(&self) -> bool {
        !matches!(self.kind, FaultKind::BusError | FaultKind::BlockTooLarge) && !self.is_damage()
    }

    /// Whether ECC has found a word that it cannot correct.
    pub fn is_damage(&self) -> bool {
        use FaultKind::{DataShareError, L1Error, L2Error, RegisterFileError, SharedMemoryError};
        matches!(
            self.kind,
            RegisterFileError | SharedMemoryError | L1Error | L2Error | DataShareError
        )
    }
}

/// Where a resident warp is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warp {
    /// Its block's x, y and z.
    pub block: [u32; 3],
    /// Its place in its block.
    pub index: u32,
    /// What it is doing.
    pub state: WarpState,
    /// Its next instruction; in the RTL, the next to be fetched, which may be a few further on.
    pub pc: u32,
    /// Its active threads.
    pub mask: u32,
}

/// The counts of one launch. An engine leaves out those that it has no notion of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters(BTreeMap<Counter, u64>);

impl Counters {
    /// One count, if the engine keeps it.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.0.get(&counter).copied()
    }

    /// How far the clock has moved: the cycles, or for an engine that has none, the warp instructions.
    pub fn time(&self) -> u64 {
        self.get(Counter::Cycles).or(self.get(Counter::WarpInstructions)).unwrap_or(0)
    }

    /// One count over another, if the engine keeps both and the second is not zero.
    pub fn ratio(&self, numerator: Counter, denominator: Counter) -> Option<f64> {
        let denominator = self.get(denominator).filter(|&count| count > 0)?;
        Some(self.get(numerator)? as f64 / denominator as f64)
    }

    /// Adds the counts of another launch.
    pub fn include(&mut self, other: &Self) {
        other.iter().for_each(|(counter, count)| *self.0.entry(counter).or_default() += count);
    }

    /// Every count that the engine keeps.
    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> {
        self.0.iter().map(|(&counter, &count)| (counter, count))
    }
}

impl FromIterator<(Counter, u64)> for Counters {
    fn from_iter<I: IntoIterator<Item = (Counter, u64)>>(counts: I) -> Self {
        Self(counts.into_iter().collect())
    }
}

/// Why an engine could not say how a launch ends. No kernel is to blame for these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// An observer found that the hardware did something wrong.
    #[error("mismatch at cycle {cycle}: {}", mismatch.message)]
    Mismatch {
        /// Cycles since the launch began.
        cycle: u64,
        /// What the observer said.
        mismatch: crate::trace::Mismatch,
    },
    /// An observer gave up waiting for the hardware to do anything.
    #[error("hang after cycle {cycle}: {}", mismatch.message)]
    Hang {
        /// The last cycle in which something happened.
        cycle: u64,
        /// What the observer was waiting for.
        mismatch: crate::trace::Mismatch,
    },
    /// The hardware failed one of its own assertions, or broke the rules of a port.
    #[error("hardware error at cycle {cycle}: {message}")]
    Hardware {
        /// Cycles since the launch began.
        cycle: u64,
        /// The assertion or the rule.
        message: String,
    },
    /// The engine could not be built, or could not write a file.
    #[error("{0}")]
    Host(String),
}
