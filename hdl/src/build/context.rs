//! The design under construction on this thread, and how misuse leaves `elaborate`.
//!
//! Operators cannot return errors, so misuse unwinds to `elaborate`, which returns it.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::atomic::{AtomicU32, Ordering};

use num_bigint::BigUint;
use smallvec::SmallVec;

use super::lets::Let;
use super::provenance::Provenance;
use super::{Bits, LeafPath, Module, finish::finish};
use crate::names::{Namespace, is_identifier};
use crate::netlist::{Check, Graph, Labels, Memory, NodeId, Note, Op, Origin, Signal, Source};
use crate::{Design, Error, SourceLine};

/// The draft that holds constants, which belong to no module.
pub(super) const CONSTANTS: usize = 0;
pub(super) const TOP: usize = 1;

/// One module instance while it is being described.
#[derive(Default)]
pub(super) struct Draft {
    pub module_name: String,
    pub instance_name: String,
    /// The instantiating draft, and this one's position among its children.
    pub parent: Option<(usize, u32)>,
    pub children: Vec<usize>,
    /// The draft that describes this one too, and the line that says so.
    pub twin_of: Option<(usize, SourceLine)>,
    pub graph: Graph,
    /// Where each node was made; the last few may be missing.
    pub origins: Vec<Origin>,
    /// Nodes whose constants have labels, with the table's position in the builder.
    pub labelled: Vec<(NodeId, u16)>,
    /// Nodes that are the answer of a decoder, with that decoder's name.
    pub decoders: Vec<(NodeId, Box<str>)>,
    /// The rest of what is known of the Rust, but for its `let`s.
    pub source: Source,
    pub lets: Vec<Let>,
    pub inputs: Vec<Signal>,
    /// For each input, the parent's node that drives it.
    pub connections: Vec<NodeId>,
    pub outputs: Vec<Signal>,
    pub wires: Vec<Signal>,
    pub forwards: Vec<DraftForward>,
    pub registers: Vec<DraftRegister>,
    pub self_reset: Option<usize>,
    pub memories: Vec<(Memory, SourceLine)>,
    pub checks: Vec<Check>,
    pub port_names: Namespace,
    /// The names of groups, instances and memories.
    pub scope_names: Namespace,
    pub check_names: Namespace,
}

pub(super) struct DraftForward {
    pub name: String,
    pub line: SourceLine,
    pub driver: Option<(NodeId, SourceLine)>,
}

pub(super) struct DraftRegister {
    pub name: String,
    pub line: SourceLine,
    pub value: NodeId,
    pub reset: Option<BigUint>,
    /// The enable and the next value.
    pub load: Option<(NodeId, NodeId)>,
}

pub(super) struct Builder {
    /// Tells this builder's handles from those left over from another.
    pub id: u32,
    running: bool,
    pub drafts: Vec<Draft>,
    /// The draft and name prefix behind each `Module`.
    pub scopes: Vec<(usize, String)>,
    pub labels: Vec<Labels>,
    pub provenance: Provenance,
}

thread_local! {
    static BUILDER: RefCell<Builder> = RefCell::new(Builder::new());
    static CALL_SITE: Cell<Option<SourceLine>> = const { Cell::new(None) };
}

/// Runs `describe` on a new top module called `top_name`, and returns the design that it built.
///
/// Misuse of the builder is returned as an error that names the Rust line.
#[track_caller]
pub fn elaborate(top_name: &str, describe: impl FnOnce(&Module)) -> Result<Design, Error> {
    let line = Location::caller();
    // Constants made just before the call stay usable, unless they are an outer elaboration's.
    let outer = with_builder(|builder| builder.running).then(|| BUILDER.replace(Builder::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let site = CallSite::at(line);
        let top = with_builder(|builder| {
            builder.running = true;
            builder.new_module(top_name, top_name, None)
        });
        drop(site);
        describe(&top);
    }));
    let builder = BUILDER.replace(outer.unwrap_or_else(Builder::new));
    match outcome.map_err(|payload| payload.downcast::<Error>()) {
        Ok(()) => finish(builder),
        Err(Ok(error)) => Err(*error),
        Err(Err(payload)) => panic::resume_unwind(payload),
    }
}

pub(super) fn with_builder<R>(action: impl FnOnce(&mut Builder) -> R) -> R {
    BUILDER.with_borrow_mut(action)
}

/// While it lives, misuse is blamed on the line that made the outermost call into the builder.
pub(crate) struct CallSite {
    outermost: bool,
}

impl CallSite {
    #[track_caller]
    pub fn enter() -> Self {
        Self::at(Location::caller())
    }

    fn at(line: SourceLine) -> Self {
        let outermost = CALL_SITE.get().is_none();
        if outermost {
            CALL_SITE.set(Some(line));
        }
        CallSite { outermost }
    }

    pub fn current() -> Option<SourceLine> {
        CALL_SITE.get()
    }

    #[track_caller]
    pub fn line() -> SourceLine {
        CALL_SITE.get().unwrap_or(Location::caller())
    }
}

impl Drop for CallSite {
    fn drop(&mut self) {
        if self.outermost {
            CALL_SITE.set(None);
        }
    }
}

/// Abandons the elaboration.
#[track_caller]
pub(crate) fn misuse(message: String) -> ! {
    let error = Error::Misuse { line: CallSite::line(), message };
    // A borrowed builder is in the middle of an operation, which only an elaboration can misuse.
    if BUILDER.with(|cell| cell.try_borrow().is_ok_and(|builder| !builder.running)) {
        panic!("{error}");
    }
    panic::resume_unwind(Box::new(error))
}

/// Abandons the elaboration with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::build::misuse(format!($($message)+))
        }
    };
}
pub(crate) use require;

pub(super) fn require_identifier(name: &str) {
    require!(
        is_identifier(name),
        "{name:?} cannot be a name: use ASCII letters, digits and `_`, and no digit first"
    );
}

impl Builder {
    fn new() -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        Builder {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            running: false,
            drafts: vec![Draft::default()],
            scopes: Vec::new(),
            labels: Vec::new(),
            provenance: Provenance::default(),
        }
    }

    pub fn new_module(&mut self, module: &str, instance: &str, parent: Option<usize>) -> Module {
        require_identifier(module);
        require_identifier(instance);
        let index = self.drafts.len();
        let parent = parent.map(|parent| {
            let Draft { children, source, .. } = &mut self.drafts[parent];
            source.instances.push(self.provenance.now());
            children.push(index);
            (parent, children.len() as u32 - 1)
        });
        self.drafts.push(Draft {
            module_name: module.to_owned(),
            instance_name: instance.to_owned(),
            parent,
            source: self.provenance.new_module(),
            ..Draft::default()
        });
        self.new_scope(index, String::new())
    }

    pub fn new_scope(&mut self, draft: usize, prefix: String) -> Module {
        self.scopes.push((draft, prefix));
        Module { builder: self.id, scope: self.scopes.len() - 1 }
    }

    /// The instance path of a draft, for messages.
    pub fn path(&self, draft: usize) -> String {
        let name = &self.drafts[draft].instance_name;
        match self.drafts[draft].parent {
            Some((parent, _)) => format!("{}.{name}", self.path(parent)),
            None => name.clone(),
        }
    }

    pub fn require_current(&self, builder: u32) {
        require!(builder == self.id, "this was made for another call of `elaborate`; make it anew");
    }

    /// The node of `draft` that carries `bits`.
    pub fn node_in(&mut self, draft: usize, bits: Bits) -> NodeId {
        self.require_current(bits.builder);
        if bits.draft() == draft {
            return bits.node;
        }
        require!(
            bits.draft() == CONSTANTS,
            "a signal of `{}` is used in `{}`; pass it through a port",
            self.path(bits.draft()),
            self.path(draft)
        );
        let constant = self.drafts[CONSTANTS].graph[bits.node].op.clone();
        self.drafts[draft].graph.add(constant, bits.width(), &[])
    }

    /// Adds a node to a given draft.
    pub fn add_in(&mut self, draft: usize, op: Op, width: usize, operands: &[Bits]) -> Bits {
        let nodes: SmallVec<[_; 4]> = operands.iter().map(|&it| self.node_in(draft, it)).collect();
        let labels = match op {
            Op::Equal => operands.iter().find_map(|it| it.labels),
            Op::Select | Op::Choose | Op::ShiftRight => {
                operands[1..].iter().find_map(|it| it.labels)
            }
            _ => None,
        };
        let Draft { graph, origins, labelled, .. } = &mut self.drafts[draft];
        let node = graph.add(op, width, &nodes);
        origins.resize(graph.len(), self.provenance.now());
        if let Some(labels) = labels.filter(|_| !nodes.contains(&node)) {
            // A comparison with zero has become `!any`.
            let tested = if graph[node].op == Op::Not { graph[node].operands[0] } else { node };
            labelled.extend((!nodes.contains(&tested)).then_some((tested, labels)));
        }
        match graph[node].constant() {
            Some(value) if draft != CONSTANTS => {
                let constant = Op::Constant(value.clone());
                self.add_in(CONSTANTS, constant, width, &[])
            }
            _ => Bits {
                builder: self.id,
                draft: draft as u32,
                node,
                width: width as u32,
                labels: None,
            },
        }
    }

    /// Adds a node to the draft that its operands belong to.
    pub fn add(&mut self, op: Op, width: usize, operands: &[Bits]) -> Bits {
        operands.iter().for_each(|operand| self.require_current(operand.builder));
        let draft = operands.iter().map(|bits| bits.draft()).find(|&draft| draft != CONSTANTS);
        self.add_in(draft.unwrap_or(CONSTANTS), op, width, operands)
    }

    pub fn signal(&mut self, draft: usize, name: String, bits: Bits) -> Signal {
        require_identifier(&name);
        let node = self.node_in(draft, bits);
        let labels = bits.labels.map(|index| self.labels[usize::from(index)].clone());
        Signal { name, node, labels }
    }

    /// Notes a new port of `draft`, whose instance is then written where this one was made.
    pub fn port_note(&mut self, draft: usize, path: &LeafPath) -> Note {
        match self.drafts[draft].parent {
            Some((parent, position)) => {
                self.drafts[parent].source.instances[position as usize] = self.provenance.now();
            }
            None => self.provenance.describe_top(&mut self.drafts[draft].source),
        }
        // The three parts of a stream are one bundle.
        let name = path.outermost();
        let bundle = name.trim_end_matches("_valid").trim_end_matches("_ready").to_owned();
        Note { bundle, ..self.leaf_note(path) }
    }

    fn leaf_note(&mut self, path: &LeafPath) -> Note {
        Note { docs: path.docs(), has_tuple_index: path.is_in_tuple(), ..self.provenance.note() }
    }

    pub fn name_wire(&mut self, draft: usize, path: &LeafPath, bits: Bits) {
        let signal = self.signal(draft, path.to_string(), bits);
        self.drafts[draft].wires.push(signal);
        let note = self.leaf_note(path);
        self.drafts[draft].source.wires.push(note);
    }
}
