//! Compiled kernels and the data that they share.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Instruction;
use crate::debug::DebugInfo;

/// Kernels and their variables: what the compiler and the assembler make.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Program {
    /// The kernels.
    pub kernels: Vec<Kernel>,
    /// The variables.
    pub data: Data,
}

/// Machine code, and what a launch must provide for it.
///
/// A thread starts at instruction 0, with its registers, predicates and memory undefined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    /// The name that a launch uses.
    pub name: String,
    /// The instructions.
    pub code: Vec<Instruction>,
    /// The contents of [`crate::abi::LITERAL_BANK`].
    pub literals: Vec<u32>,
    /// Registers a thread. To name a higher one is illegal.
    pub registers: u32,
    /// Static shared memory a block, in bytes. Dynamic shared memory follows at once.
    pub shared_bytes: u32,
    /// Local memory a thread, in bytes, spills included.
    pub local_bytes: u32,
    /// How much of the local memory holds spilled registers.
    pub spill_bytes: u32,
    /// The most threads in a block, where the source limits them.
    pub max_threads: Option<u32>,
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
    /// Where each instruction came from; empty when that is not known.
    pub locations: Vec<Location>,
    /// The source files that [`Location::source`] counts.
    pub files: Vec<String>,
    /// The lines of inlined functions and of their calls, which [`Location::inlined`] counts.
    #[serde(skip)]
    pub inlined: Vec<InlinedLine>,
    /// Its functions and variables, if it was compiled for a debugger.
    #[serde(skip)]
    pub debug: Option<Arc<DebugInfo>>,
}

impl Kernel {
    /// The file and line that an instruction came from, and then those of each call through which it
    /// was inlined, from the innermost outwards.
    pub fn call_chain(&self, pc: u32) -> impl Iterator<Item = (&str, u32)> {
        let location = self.locations.get(pc as usize).copied().unwrap_or_default();
        let entry = |number: Option<u32>| self.inlined.get(number? as usize).copied();
        let own = location.source.map(|source| InlinedLine { source, caller: None });
        std::iter::successors(entry(location.inlined).or(own), move |it| entry(it.caller))
            .take(InlinedLine::DEEPEST)
            .filter_map(|it| Some((self.files.get(it.source.0 as usize)?.as_str(), it.source.1)))
    }
}

/// One parameter of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Parameter {
    /// Bytes from [`crate::abi::launch::PARAMETERS`].
    pub offset: u32,
    /// Bytes.
    pub size: u32,
    /// Whether it is declared as a floating-point number.
    pub float: bool,
}

/// Where an instruction came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The line of PTX or assembly, from 1.
    pub line: u32,
    /// The CUDA source: an index into [`Kernel::files`], and a line. For a function that was inlined
    /// from another file, it is the line that called the function.
    pub source: Option<(u32, u32)>,
    /// In an inlined function, its own line: an index into [`Kernel::inlined`].
    #[serde(skip)]
    pub inlined: Option<u32>,
}

/// A line of source, as one chain of inlined calls reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InlinedLine {
    /// An index into [`Kernel::files`], and a line.
    pub source: (u32, u32),
    /// The line that called its function, which is earlier in [`Kernel::inlined`].
    pub caller: Option<u32>,
}

impl InlinedLine {
    /// The most lines of a chain that are followed.
    pub const DEEPEST: usize = 64;
}

/// A program's variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Data {
    /// `__device__` variables.
    pub global: Segment,
    /// `__constant__` variables: the contents of [`crate::abi::USER_BANK`].
    pub constant: Segment,
}

/// Variables that lie together, from an address that is a multiple of 256.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Segment {
    /// Bytes.
    pub size: u32,
    /// The first bytes. The rest start as zeros.
    pub initial: Vec<u8>,
    /// The variables.
    pub symbols: Vec<Symbol>,
    /// The pointers among the initial values.
    pub relocations: Vec<Relocation>,
}

/// A named variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// Bytes from the start of its segment.
    pub offset: u32,
    /// Bytes.
    pub size: u32,
}

/// Eight initial bytes, to which the loader adds a segment's 64-bit global address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relocation {
    /// Where they lie in their own segment.
    pub offset: u32,
    /// The segment that they point into.
    pub target: SegmentKind,
}

/// One of the two segments of [`Data`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SegmentKind {
    /// [`Data::global`].
    Global,
    /// [`Data::constant`].
    Constant,
}
