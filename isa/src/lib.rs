//! What Heddle's hardware and software agree on: the instruction set, the kernel image, the
//! address space, the control registers and the machine's [`Config`].

pub mod abi;
mod config;
pub mod control;
pub mod field;
mod instruction;
mod operand;
mod program;
mod table;

pub use config::{Config, SchedulerPolicy};
pub use instruction::Instruction;
pub use operand::{Condition, ConstantAddress, Operand, Predicate, Register};
pub use program::{
    Data, Kernel, Location, Parameter, Program, Relocation, Segment, SegmentKind, Symbol,
};
pub use table::{Immediate, Opcode, Slot, Spec, Unit};

/// Threads in a warp.
pub const WARP_SIZE: usize = 32;
