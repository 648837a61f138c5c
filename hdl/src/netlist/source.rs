//! What is known of the Rust that made a definition: its lines, its order, and its comments.
//!
//! None of it changes what the hardware does, so it is no part of a design's hash.

use super::{Definition, Labels, Op, Signal};
use crate::SourceLine;

/// A function that is marked `#[hardware]`.
#[derive(Debug)]
pub struct Function {
    /// Its name.
    pub name: &'static str,
    /// The type whose `impl` block it is in, or nothing.
    pub owner: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// Its file's `//!` comment, if that describes a module that the function makes.
    pub file_doc: &'static str,
    /// How many of its lines follow the one with its name.
    pub lines: u32,
}

impl Function {
    /// Its name, after its type's if it has one.
    pub(crate) fn title(&self) -> String {
        match self.owner {
            "" => self.name.to_owned(),
            owner => format!("{owner}::{}", self.name),
        }
    }
}

/// A position among a design's scopes. A scope comes after those around it.
pub(crate) type ScopeId = u32;

/// A stretch of the description, while it ran.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope {
    pub parent: Option<ScopeId>,
    /// How many calls it lies within, itself included.
    pub depth: u32,
    pub kind: ScopeKind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ScopeKind {
    Call {
        function: &'static Function,
        line: SourceLine,
        /// The line at which it makes the module that its comment describes.
        makes_module: Option<SourceLine>,
    },
    /// A statement with this doc comment.
    Remark(&'static str),
}

impl ScopeKind {
    pub fn remark(self) -> Option<&'static str> {
        match self {
            Self::Remark(doc) => Some(doc),
            Self::Call { .. } => None,
        }
    }
}

impl Scope {
    /// `innermost` and the scopes around it, from the inside out.
    pub fn chain(
        scopes: &[Scope],
        innermost: Option<ScopeId>,
    ) -> impl Iterator<Item = (ScopeId, ScopeKind)> {
        let ids = std::iter::successors(innermost, |&id| scopes[id as usize].parent);
        ids.map(|id| (id, scopes[id as usize].kind))
    }
}

/// Where and when something was described.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    pub line: Option<SourceLine>,
    pub scope: Option<ScopeId>,
    /// It grows as the description runs.
    pub time: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NodeSource {
    pub origin: Origin,
    /// Names for the constants that the node compares with or chooses from, or for the index by
    /// which it looks a constant up.
    pub labels: Option<Labels>,
    /// What its author calls the decoder whose answer it is.
    pub decoder: Option<Box<str>>,
}

/// The widest index for which the Verilog lists a constant's bits in a `case`.
pub(crate) const WIDEST_DECODED: usize = 8;

/// Of the names of one value, the least stands for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    /// The name was changed to keep it apart from another.
    pub is_altered: bool,
    /// It is not simply the name of a variable: it is a port's, say, or a field's.
    pub is_indirect: bool,
    pub depth: u32,
}

/// How a signal got its name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Note {
    pub origin: Origin,
    pub rank: Rank,
    /// The call whose `let` gave the name.
    pub call: Option<ScopeId>,
    /// For a port or a register, the doc comments of the fields that lead to it.
    pub docs: Vec<&'static str>,
    /// For a port, the name of its bundle.
    pub bundle: String,
    /// The name has the position of a tuple's member in it.
    pub has_tuple_index: bool,
}

/// Each list runs parallel to the definition's of the same name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    /// The definition's name, made distinct within the whole design that was elaborated.
    pub name: String,
    /// For each memory, a name for its module that is distinct in the same way.
    pub memory_modules: Vec<String>,
    /// The comments that say what the module does.
    pub docs: Vec<&'static str>,
    pub origin: Origin,
    /// Scopes before this one lie around the module, and not within it.
    pub first_scope: ScopeId,
    pub nodes: Vec<NodeSource>,
    pub inputs: Vec<Note>,
    pub outputs: Vec<Note>,
    pub wires: Vec<Note>,
    /// Where each was last loaded.
    pub registers: Vec<Origin>,
    /// Where each was declared, and where it got its last port.
    pub memories: Vec<[Origin; 2]>,
    /// Where each got its last port.
    pub instances: Vec<Origin>,
    pub checks: Vec<Origin>,
}

impl Source {
    /// For a definition of which nothing more is known. It must have no memories.
    pub fn unknown(definition: &Definition) -> Self {
        let notes = |signals: &[Signal]| vec![Note::default(); signals.len()];
        Self {
            name: definition.name.clone(),
            nodes: vec![Default::default(); definition.nodes.len()],
            inputs: notes(&definition.inputs),
            outputs: notes(&definition.outputs),
            wires: notes(&definition.wires),
            registers: vec![Default::default(); definition.registers.len()],
            instances: vec![Default::default(); definition.instances.len()],
            checks: vec![Default::default(); definition.checks.len()],
            ..Self::default()
        }
    }

    /// The signals of `definition`, each before any that is a worse name for the same value.
    pub fn ranked<'a>(&'a self, definition: &'a Definition) -> Vec<(&'a Signal, &'a Note)> {
        let notes = self.inputs.iter().chain(&self.outputs).chain(&self.wires);
        let mut signals: Vec<_> = definition.signals().zip(notes).collect();
        signals.sort_by_key(|&(signal, note)| {
            let is_own = match definition.node(signal.node).op {
                Op::Input(port) => definition.inputs[port as usize].name == signal.name,
                Op::Register(it) => definition.registers[it as usize].name == signal.name,
                _ => false,
            };
            (!is_own, note.rank, note.origin.time)
        });
        signals
    }
}
