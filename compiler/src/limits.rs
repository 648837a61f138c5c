//! The largest inputs that the compiler takes. They bound its time, memory and stack.

/// Bytes in a PTX file.
pub const FILE_BYTES: usize = 32 << 20;
/// Depth of braces, brackets and operators, and of loops.
pub const NESTING: usize = 64;
/// Registers in one `%r<N>` declaration.
pub const REGISTER_RANGE: u64 = 1 << 24;
/// Bytes in one variable, and in all global variables.
pub const VARIABLE_BYTES: u64 = 1 << 30;
/// Bytes of global variables that have initial values.
pub const INITIALISED_BYTES: u64 = 64 << 20;
/// Bytes of static shared memory: the most that any configuration has.
pub const SHARED_BYTES: u64 = 96 << 10;
/// Bytes in the parameters and results of a device function.
pub const PARAMETER_BYTES: usize = 32 << 10;
/// PTX instructions and branch-table entries in one kernel.
pub const STATEMENTS: usize = 1 << 17;
/// Operations in one kernel before it is optimised.
pub const OPERATIONS: usize = 1 << 20;
/// The sum, over a kernel's branches, of the values that are live across each.
pub const LIVE_VALUES: usize = 1 << 23;
