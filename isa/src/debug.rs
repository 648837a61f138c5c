//! What a debugger must know of a kernel: its functions, and where its variables lie.
//!
//! Places in the code are lines of PTX, which [`Location::line`](crate::Location::line) gives for each
//! instruction. None of this is kept in a kernel image.

use std::ops::Range;
use std::sync::Arc;

/// All of it, for one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DebugInfo {
    /// The kernel, and each function that it calls without inlining it.
    pub routines: Vec<Routine>,
    /// The instructions that stand for `__brkpt()`.
    pub breaks: Vec<u32>,
    /// Each comes after those that enclose it. There are none unless the PTX describes its variables.
    pub scopes: Vec<Scope>,
    /// What a [`TypeId`] counts.
    pub types: Arc<[Type]>,
}

/// A run of instructions that is entered by a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    /// Its instructions.
    pub pcs: Range<u32>,
    /// Its name in the PTX. One of the compiler's own, such as a division, has none.
    pub name: Option<String>,
    /// Whether its instructions' lines are its own. A library's are those of some caller.
    pub has_lines: bool,
}

/// The file, a function, an inlined copy of one, or a pair of braces.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope<H = Home> {
    /// The lines of PTX that it covers.
    pub lines: Range<u32>,
    /// The name of its function, if it is all of one.
    pub function: Option<String>,
    /// The file and line of the call, if that function is inlined here.
    pub call: Option<(String, u32)>,
    /// The names that it declares.
    pub variables: Vec<Variable<H>>,
}

/// A variable of the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variable<H = Home> {
    /// Its name there.
    pub name: String,
    /// Its type.
    pub ty: TypeId,
    /// Whether it is one of its function's parameters.
    pub is_parameter: bool,
    /// Where it lies, during each range of lines. At other lines it has no value.
    pub homes: Vec<(Range<u32>, H)>,
}

/// Where a variable's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    /// At this address of the thread's local memory.
    Local(u32),
    /// There, so far above the [stack pointer](crate::abi::STACK_POINTER).
    Stack(u32),
    /// At this address of the block's shared memory.
    Shared(u32),
    /// In this bank of constant memory, at this offset.
    Constant(u8, u32),
    /// So far into the program's `__device__` variables.
    Global(u32),
    /// Nowhere, since it always has these bits.
    Value(u64),
}

/// An index into [`DebugInfo::types`].
pub type TypeId = usize;

/// A type of the source, with its `const` and its `typedef`s left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    /// `void`, or a type that the debugger cannot show.
    #[default]
    Unknown,
    /// Another name for a type.
    Alias(TypeId),
    /// A number of so many bytes.
    Number(Encoding, u32),
    /// A number of so many bytes, with names for some values.
    Enumeration(u32, Vec<(String, i64)>),
    /// The address of one of these.
    Pointer(TypeId),
    /// The same, which the source follows without a `*`.
    Reference(TypeId),
    /// An element, and the length of each dimension.
    Array(TypeId, Vec<u32>),
    /// A struct, class or union: its name, its bytes and its members.
    Record(String, u32, Vec<Member>),
}

/// How a number's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// In two's complement.
    Signed,
    /// As a plain binary number.
    Unsigned,
    /// As IEEE 754.
    Float,
    /// Zero is false.
    Boolean,
}

/// A part of a [`Type::Record`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// Empty for a base class, or a union with no name.
    pub name: String,
    /// Its type.
    pub ty: TypeId,
    /// Bytes from the start of the record.
    pub offset: u32,
    /// For a bit field, its bits from there on.
    pub bits: Option<Range<u32>>,
}
