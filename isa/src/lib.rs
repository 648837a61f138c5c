//! What Heddle's hardware and software agree on: the instruction set, the kernel image, the
//! address space, the control registers and the machine's [`Config`].

pub mod abi;
mod assembly;
mod config;
pub mod control;
mod dataflow;
pub mod debug;
pub mod field;
mod image;
mod instruction;
mod layout;
mod limits;
mod occupancy;
mod operand;
mod policy;
mod program;
mod settings;
pub mod sfu;
mod source;
mod split;
mod table;
pub mod tensor;
pub mod texture;
mod timing;

pub use assembly::{assemble, disassemble};
pub use config::Config;
pub use image::ImageError;
pub use instruction::Instruction;
pub use occupancy::{Occupancy, Resource};
pub use operand::{Condition, ConstantAddress, Operand, Predicate, Register};
pub use policy::SchedulerPolicy;
pub use program::{
    Data, InlinedLine, Kernel, Location, Parameter, Program, Relocation, Segment, SegmentKind,
    Symbol,
};
pub use settings::{ConfigError, ConfigFile};
pub use source::{SourceError, nearest};
pub use split::Preference;
pub use table::{Immediate, Opcode, Slot, Spec, Unit};

/// Threads in a warp.
pub const WARP_SIZE: usize = 32;
