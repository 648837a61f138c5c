//! The word-level netlist: what the builder makes, and the simulator and Verilog writer read.

mod design;
mod evaluate;
mod foreign;
mod graph;
mod liveness;
mod simplify;
mod source;
mod watch;

use std::sync::Arc;

use num_bigint::BigUint;
use smallvec::SmallVec;

pub use design::{Design, Direction, ModuleInfo, PortInfo, SignalInfo};
pub(crate) use evaluate::ones;
pub use foreign::{Foreign, VerilogFile};
pub(crate) use graph::Graph;
pub(crate) use liveness::{Clocking, Liveness, clocking};
pub use source::Function;
pub(crate) use source::{
    NodeSource, Note, Origin, Rank, Scope, ScopeId, ScopeKind, Source, WIDEST_DECODED,
};

use crate::SourceLine;

/// A node's position in its graph. Operands come before their users.
/// The assertion of a pipeline stage. It is about how a module is built, even where the stage's signals are all ports.
pub(crate) const STAGE_CHECK: &str = "overwrites_nothing";

pub(crate) type NodeId = u32;

/// What a node computes. Operands have the node's width unless the variant says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Constant(BigUint),
    Input(u32),
    Register(u32),
    /// A value that is driven later. None remains in a finished definition.
    Forward(u32),
    InstanceOutput {
        instance: u32,
        port: u32,
    },
    /// The output register of a memory's clocked read port.
    ClockedRead {
        memory: u32,
        port: u32,
    },
    /// The word of a memory at the operand's address.
    AsyncRead(u32),
    Not,
    And,
    Or,
    Xor,
    Add,
    /// The third operand is a carry bit.
    AddCarry,
    Subtract,
    Multiply,
    /// The same bits as `Multiply`, but synthesis may narrow its sign-extended operands.
    MultiplySigned,
    /// The high half of the unsigned product of two 64-bit operands.
    MultiplyHigh,
    /// The amount of a shift has any width up to 31.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    Less,
    LessSigned,
    Any,
    Parity,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    /// A condition, the value if it is set, and the value if it is clear.
    Select,
    /// An index just wide enough, then the items. An index past the end gives the last.
    Choose,
    /// The bits of the operand from this position up.
    Slice(usize),
    /// Operands of any widths, the first lowest.
    Concat,
    SignExtend,
    Reverse,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub op: Op,
    pub width: usize,
    pub operands: SmallVec<[NodeId; 4]>,
}

impl Node {
    pub fn constant(&self) -> Option<&BigUint> {
        match &self.op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }
}

/// Names for the values of a signal: labels in a waveform, and `localparam`s in the Verilog.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Enumeration {
    /// What each `localparam` starts with. It may be empty.
    pub name: String,
    pub labels: Vec<(u64, String)>,
}

pub(crate) type Labels = Arc<Enumeration>;

impl Enumeration {
    pub fn label(&self, value: u64) -> Option<&str> {
        self.labels.iter().find(|(code, _)| *code == value).map(|(_, label)| &**label)
    }
}

/// A node with the author's name for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signal {
    pub name: String,
    pub node: NodeId,
    pub labels: Option<Labels>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Register {
    pub name: String,
    pub value: NodeId,
    pub reset: Option<BigUint>,
    pub enable: NodeId,
    pub next: NodeId,
}

/// What a clocked read gives when the same edge writes its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collision {
    /// The word as it was before the write.
    Old,
    /// The word as it is after the write.
    New,
    /// The design never uses the written part of such a read, so block RAM needs no bypass logic.
    /// Simulators give the old word, or [garbage](crate::Options::collisions_are_garbage).
    Unused,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WritePort {
    pub enable: NodeId,
    pub address: NodeId,
    pub data: NodeId,
    /// One bit for each equal part of the word.
    pub mask: NodeId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ReadPort {
    pub enable: NodeId,
    pub address: NodeId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Memory {
    pub name: String,
    pub depth: usize,
    pub width: usize,
    pub collision: Collision,
    /// The first words at power-up; the rest are then zero.
    pub contents: Option<Vec<u64>>,
    pub write: Option<WritePort>,
    pub clocked_reads: Vec<ReadPort>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instance {
    pub name: String,
    pub definition: usize,
    /// What drives each of the definition's inputs.
    pub inputs: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CheckKind {
    Assert,
    Cover,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Check {
    pub kind: CheckKind,
    pub name: String,
    pub condition: NodeId,
    pub line: SourceLine,
}

/// A module, shared by all of its structurally identical instances.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Definition {
    /// The author's name, which other definitions may have too.
    pub name: String,
    pub nodes: Vec<Node>,
    /// How many of the nodes are there only because a `let` names them.
    pub only_named: usize,
    pub inputs: Vec<Signal>,
    pub outputs: Vec<Signal>,
    /// Named wires and registers. No two signals of a definition share a name.
    pub wires: Vec<Signal>,
    pub registers: Vec<Register>,
    /// Which of those acts as a second reset. Only a top module has one.
    pub self_reset: Option<usize>,
    pub memories: Vec<Memory>,
    pub instances: Vec<Instance>,
    pub checks: Vec<Check>,
    /// The nodes that get a net of their own in the Verilog, whether or not anything uses them.
    pub observed: Vec<NodeId>,
    /// What stands for a definition that has only ports.
    pub foreign: Option<(Arc<Foreign>, Clocking)>,
}

impl Definition {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    /// The value of [`Self::self_reset`].
    pub fn resets_itself(&self) -> Option<NodeId> {
        self.self_reset.map(|index| self.registers[index].value)
    }

    /// How many nodes it would have if no `let` named anything.
    pub fn size(&self) -> usize {
        self.nodes.len() - self.only_named
    }

    pub fn signals(&self) -> impl Iterator<Item = &Signal> + Clone {
        self.inputs.iter().chain(&self.outputs).chain(&self.wires)
    }
}

/// The number of bits that index `count` things, at least 1.
pub fn index_width(count: usize) -> usize {
    count_width(count.saturating_sub(1))
}

/// The number of bits that hold `0..=max`, at least 1.
pub fn count_width(max: usize) -> usize {
    max.max(1).ilog2() as usize + 1
}
