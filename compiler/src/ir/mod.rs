//! The one intermediate form: machine operations on any number of 32-bit values and flags.
//!
//! A value may be written many times until [`crate::ssa`] runs, once from then until
//! [`crate::coalesce`], and many times again after that. While it is written once, a block takes
//! parameters and an edge carries their arguments, in place of phi functions.

mod dominators;
mod liveness;
mod operation;
mod order;
mod ranges;

pub use dominators::Dominators;
use heddle_isa::{Location, Opcode, SourceError};
pub use liveness::Liveness;
pub use operation::{Effect, Footprint, Link, Operand, Operation};
pub use order::{Loop, components};
pub use ranges::{Ranges, Segment, Track};
use smallvec::SmallVec;

/// A virtual register or predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Which register file a value needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Flag,
}

/// A way out of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: usize,
    pub arguments: Vec<Operand>,
}

impl Edge {
    pub fn to(target: usize) -> Self {
        Self { target, arguments: Vec::new() }
    }
}

/// Operations that run one after another.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub operations: Vec<Operation>,
    /// With none the thread exits. Of two, the first is taken where `condition` holds.
    pub edges: SmallVec<[Edge; 2]>,
    pub condition: Option<Operand>,
    /// Where the branch or exit came from.
    pub location: Location,
    /// How many loops it is in.
    pub depth: u32,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = usize> + '_ {
        self.edges.iter().map(|edge| edge.target)
    }

    /// The values that the branch reads.
    pub fn exit_uses(&self) -> impl Iterator<Item = Value> + '_ {
        let arguments = self.edges.iter().flat_map(|edge| &edge.arguments);
        self.condition.iter().chain(arguments).filter_map(|operand| operand.value())
    }

    pub fn exit_operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let arguments = self.edges.iter_mut().flat_map(|edge| &mut edge.arguments);
        self.condition.iter_mut().chain(arguments)
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let arguments = self.edges.iter_mut().flat_map(|edge| &mut edge.arguments);
        let inside = self.operations.iter_mut().flat_map(Operation::operands_mut);
        inside.chain(&mut self.condition).chain(arguments)
    }

    /// A guess at how often it runs, for each time that the kernel does.
    pub fn frequency(&self) -> f64 {
        8f64.powi(self.depth.min(8) as i32)
    }

    /// Makes the branch unconditional.
    pub fn keep_edge(&mut self, index: usize) {
        self.edges.remove(1 - index);
        self.condition = None;
    }
}

/// The class of each value.
#[derive(Clone, Debug, Default)]
pub struct Values(Vec<Class>);

impl Values {
    pub fn create(&mut self, class: Class) -> Value {
        self.0.push(class);
        Value(self.0.len() as u32 - 1)
    }

    /// A new value of the same class as `other`.
    pub fn like(&mut self, other: Value) -> Value {
        self.create(self.class(other))
    }

    pub fn class(&self, value: Value) -> Class {
        self.0[value.index()]
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn all(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.0.len() as u32).map(Value)
    }

    /// The operation that gives `target` the value of `source`.
    pub fn copy(&self, target: Value, source: Operand, location: Location) -> Operation {
        match self.class(target) {
            Class::Word => Operation::of(Opcode::Mov, &[source]).giving(target).at(location),
            Class::Flag => Operation::of(Opcode::Psetp, &[source]).setting(target).at(location),
        }
    }
}

/// A kernel or a routine. It starts at block 0, to which no edge leads.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub blocks: Vec<Block>,
    pub values: Values,
    /// Where it is declared.
    pub location: Location,
}

impl Function {
    /// For each block, the block at the start of each edge that leads to it, in order.
    pub fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.successors().for_each(|target| predecessors[target].push(index));
        }
        predecessors
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.blocks.iter().flat_map(|block| &block.operations)
    }

    /// Gives a value what it holds from the start. It must come before [`crate::ssa`].
    pub fn preset(&mut self, value: Value, source: Operand) {
        self.blocks[0].operations.insert(0, self.values.copy(value, source, self.location));
    }

    /// Adds an empty block that leads along `edge`.
    pub fn add_jump(&mut self, edge: Edge, location: Location) -> usize {
        self.blocks.push(Block {
            edges: [edge].into_iter().collect(),
            location,
            ..Block::default()
        });
        self.blocks.len() - 1
    }

    /// An error about the kernel as a whole.
    pub fn error(&self, message: String) -> SourceError {
        SourceError { line: self.location.line, column: 1, message }
    }
}
