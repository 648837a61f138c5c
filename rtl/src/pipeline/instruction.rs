//! An instruction on its way to issue, and what the front end hears of it afterwards.

use heddle_isa::{Opcode, field};

use crate::common::*;

/// How many instructions can complete in a cycle: arithmetic that writes only registers, a load or an
/// instruction of the narrow lanes or the tensor unit, arithmetic that writes a predicate, and a load that no thread executes.
pub const COMPLETION_PORTS: usize = 4;

/// The ways out of the issue stage.
#[derive(Clone, Copy, Encoded)]
pub enum Pipe {
    Arithmetic,
    /// The arithmetic pipe too, for an instruction of the narrow lanes. It needs a credit of theirs as well.
    Narrow,
    Memory,
    Control,
    /// The control pipe too, for a `bra`. It need not wait for the warp's accesses to memory.
    Branch,
    Tensor,
}

/// An instruction as it waits in a warp's buffer.
#[derive(Clone, Bundle)]
pub struct Decoded {
    /// The instruction's bits.
    pub word: Word,
    /// Its address, counted in instructions.
    pub pc: Bits,
    /// The value of operand `b` if that is an immediate or a constant, and otherwise zero.
    pub uniform: Bits,
    /// The pipe that will execute it.
    pub pipe: Enum<Pipe>,
    /// It cannot be executed, and will fault.
    pub illegal: Bit,
    /// It is not from the program. Fetch has inserted it, because the running threads have reached
    /// or passed other threads of their warp that are waiting.
    pub rejoin: Bit,
}

impl Decoded {
    /// Whether it writes registers or a predicate, and so takes a scoreboard entry.
    pub fn has_result(&self) -> Bit {
        self.pipe.is_any(&[Pipe::Arithmetic, Pipe::Narrow, Pipe::Memory, Pipe::Tensor])
            & !self.word.is_any(&[Opcode::St, Opcode::Fence])
    }
}

/// A warp's next instruction, as it leaves fetch.
#[derive(Clone, Bundle)]
pub struct Fetched {
    /// The warp that the instruction belongs to.
    pub warp: WarpId,
    pub decoded: Decoded,
}

/// An instruction's results are ready for any that issues from now on, which frees its scoreboard entry.
#[derive(Clone, Copy, Bundle)]
pub struct Completion {
    /// The warp that the instruction belongs to.
    pub warp: WarpId,
    /// Which of the warp's scoreboard entries the instruction holds.
    pub entry: Bits,
}

/// A new value for one predicate of a whole warp.
#[derive(Clone, Copy, Bundle)]
pub struct PredicateWrite {
    /// The warp whose predicate it is.
    pub warp: WarpId,
    /// The predicate's number.
    pub predicate: Bits,
    /// The threads in which it is now true.
    pub value: ThreadMask,
}

impl PredicateWrite {
    pub fn shape(config: &Config) -> Self {
        let (predicate, value) = (Bits::zero(field::PD.span.width), ThreadMask::empty(WARP_SIZE));
        Self { warp: config.warp(), predicate, value }
    }
}

/// What the data path reports about the instructions that have issued.
#[derive(Clone, Bundle)]
pub struct Progress {
    pub completions: Vec<Valid<Completion>>,
    pub predicate_write: Valid<PredicateWrite>,
    /// The arithmetic collector has finished with its oldest instruction.
    pub arithmetic_collected: Bit,
    /// The narrow lanes' oldest instruction has been written back.
    pub narrow_finished: Bit,
    /// The memory collector has finished with its oldest instruction.
    pub memory_collected: Bit,
    /// The tensor collector has finished with its oldest instruction.
    pub tensor_collected: Option<Bit>,
}

#[hardware]
impl Progress {
    pub fn shape(config: &Config) -> Self {
        let warp = config.warp();
        Self {
            completions: vec![
                Valid::never(Completion { warp, entry: config.entry() });
                COMPLETION_PORTS
            ],
            predicate_write: Valid::never(PredicateWrite::shape(config)),
            arithmetic_collected: low(),
            narrow_finished: low(),
            memory_collected: low(),
            tensor_collected: config.has_tensor_unit().then(low),
        }
    }
}
