//! Turns drafts into definitions: checks them, resolves forwards, and shares identical modules.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::context::{Builder, Draft, TOP};
use super::loops;
use crate::names::Namespace;
use crate::netlist::{Definition, Graph, Instance, NodeId, Op, Register, Signal};
use crate::{Design, Error, SourceLine};

pub(super) fn finish(builder: Builder) -> Result<Design, Error> {
    for index in TOP..builder.drafts.len() {
        check_driven(&builder, index)?;
    }
    loops::check(&builder)?;

    let mut definitions = IndexSet::<Definition, FxBuildHasher>::default();
    let mut definition_of = vec![0; builder.drafts.len()];
    let mut all_lines = Vec::new();
    // A child is made after its parent, so going backwards finishes it first.
    for index in (TOP..builder.drafts.len()).rev() {
        let (definition, lines) = define(&builder.drafts, index, &definition_of);
        let (position, is_new) = definitions.insert_full(definition);
        definition_of[index] = position;
        all_lines.extend(is_new.then_some(lines));
    }
    let definitions = definitions.into_iter().collect();
    Ok(Design { definitions, lines: all_lines.into(), top: definition_of[TOP] })
}

fn check_driven(builder: &Builder, index: usize) -> Result<(), Error> {
    let draft = &builder.drafts[index];
    let fault = |line, name: &str, problem: &str| {
        Err(Error::Misuse { line, message: format!("`{}.{name}` {problem}", builder.path(index)) })
    };
    if let Some(forward) = draft.forwards.iter().find(|forward| forward.driver.is_none()) {
        return fault(forward.line, &forward.name, "is never driven");
    }
    if let Some(register) = draft.registers.iter().find(|register| register.load.is_none()) {
        return fault(register.line, &register.name, "is never loaded");
    }
    match draft.memories.iter().find(|(it, _)| it.write.is_none() && it.contents.is_none()) {
        Some((memory, line)) => fault(line, &memory.name, "has neither a write port nor contents"),
        None => Ok(()),
    }
}

/// Copies a draft's nodes to a new graph. With forwards replaced by their drivers, more folds.
struct Resolver<'a> {
    draft: &'a Draft,
    graph: Graph,
    copies: Vec<Option<NodeId>>,
    lines: Vec<Option<SourceLine>>,
}

impl Resolver<'_> {
    fn copy(&mut self, root: NodeId) -> NodeId {
        let mut pending: SmallVec<[NodeId; 8]> = smallvec::smallvec![root];
        while let Some(&id) = pending.last() {
            if self.copies[id as usize].is_some() {
                pending.pop();
                continue;
            }
            let node = &self.draft.graph[id];
            let driver = match node.op {
                Op::Forward(index) => self.draft.forwards[index as usize].driver.map(|it| it.0),
                _ => None,
            };
            let sources = if driver.is_some() { driver.as_slice() } else { &node.operands };
            let copied: Option<SmallVec<[_; 4]>> =
                sources.iter().map(|&source| self.copies[source as usize]).collect();
            self.copies[id as usize] = match copied {
                Some(copied) if driver.is_some() => Some(copied[0]),
                Some(copied) => Some(self.graph.add(node.op.clone(), node.width, &copied)),
                None => {
                    pending.extend(sources.iter().rev().copied());
                    None
                }
            };
            let line = self.draft.lines.get(id as usize).copied().flatten();
            self.lines.resize(self.graph.len(), line);
        }
        self.copies[root as usize].expect("the root was copied last")
    }

    fn signals(&mut self, signals: &[Signal]) -> Vec<Signal> {
        signals
            .iter()
            .map(|signal| Signal { node: self.copy(signal.node), ..signal.clone() })
            .collect()
    }
}

/// A definition, and the Rust line of each of its nodes.
fn define(
    drafts: &[Draft],
    index: usize,
    definition_of: &[usize],
) -> (Definition, Vec<Option<SourceLine>>) {
    let draft = &drafts[index];
    let mut resolver = Resolver {
        draft,
        graph: Graph::default(),
        copies: vec![None; draft.graph.len()],
        lines: Vec::new(),
    };
    let mut definition = Definition {
        name: draft.module_name.clone(),
        inputs: resolver.signals(&draft.inputs),
        wires: resolver.signals(&draft.wires),
        outputs: resolver.signals(&draft.outputs),
        memories: draft.memories.iter().map(|(memory, _)| memory.clone()).collect(),
        checks: draft.checks.clone(),
        ..Definition::default()
    };
    for register in &draft.registers {
        let (enable, next) = register.load.expect("every register was checked to be loaded");
        let [value, enable, next] = [register.value, enable, next].map(|node| resolver.copy(node));
        // Yosys takes a register under a false condition to be undriven, so it loads itself.
        let (enable, next) = if resolver.graph.is_zero(enable) {
            (resolver.graph.ones(1), value)
        } else {
            (enable, next)
        };
        let (name, reset) = (register.name.clone(), register.reset.clone());
        definition.registers.push(Register { name, value, reset, enable, next });
    }
    for &child in &draft.children {
        definition.instances.push(Instance {
            name: drafts[child].instance_name.clone(),
            definition: definition_of[child],
            inputs: drafts[child].connections.iter().map(|&node| resolver.copy(node)).collect(),
        });
    }
    let conditions = definition.checks.iter_mut().map(|check| &mut check.condition);
    let ports = definition.memories.iter_mut().flat_map(|memory| {
        let write = memory.write.iter_mut();
        let reads = memory.clocked_reads.iter_mut();
        write
            .flat_map(|it| [&mut it.enable, &mut it.address, &mut it.data, &mut it.mask])
            .chain(reads.flat_map(|it| [&mut it.enable, &mut it.address]))
    });
    for node in ports.chain(conditions) {
        *node = resolver.copy(*node);
    }
    definition.nodes = resolver.graph.into_nodes();
    resolver.lines.resize(definition.nodes.len(), None);
    make_names_distinct(&mut definition);
    (definition, resolver.lines)
}

/// Ports keep their names. A wire that only repeats a signal's name for the same value goes.
fn make_names_distinct(definition: &mut Definition) {
    let mut names = Namespace::default();
    let mut seen = FxHashSet::default();
    for port in definition.inputs.iter().chain(&definition.outputs) {
        seen.insert((names.claim(&port.name), port.node));
    }
    definition.wires.retain(|wire| seen.insert((wire.name.clone(), wire.node)));
    // A suffix must not take a name that the author gave to a later wire.
    let mut repeated = Vec::new();
    for wire in &mut definition.wires {
        if names.contains(&wire.name) {
            repeated.push(wire);
        } else {
            names.claim(&wire.name);
        }
    }
    for wire in repeated {
        wire.name = names.claim(&wire.name);
    }
}
