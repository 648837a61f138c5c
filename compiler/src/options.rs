//! What a caller may ask of the compiler.

use heddle_isa::Register;

/// The least [`Options::max_registers`] that the compiler accepts.
pub const MIN_REGISTERS: u32 = 8;

/// How to compile a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The most registers that a thread may have. Values that do not fit go to local memory.
    pub max_registers: u32,
    /// The scheduler tries to need no more than this, so that more warps are resident. Nothing is
    /// spilled to reach it.
    pub preferred_registers: Option<u32>,
    /// The shape of the block, if the code will be launched with no other.
    pub block: Option<[u32; 3]>,
    /// Whether to fold, combine and schedule instructions.
    pub optimise: bool,
    /// Whether to replace short branches with guards.
    pub predicate: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_registers: Register::COUNT as u32,
            preferred_registers: None,
            block: None,
            optimise: true,
            predicate: true,
        }
    }
}
