//! Turns drafts into definitions: checks them, resolves forwards, and shares identical modules.

use std::mem::take;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::context::{Builder, Draft, TOP};
use super::lets::{self, Let};
use super::loops;
use crate::names::Namespace;
use crate::netlist::{
    Definition, Graph, Instance, NodeId, NodeSource, Op, Register, Signal, Source,
};
use crate::{Design, Error};

pub(super) fn finish(mut builder: Builder) -> Result<Design, Error> {
    (TOP..builder.drafts.len()).try_for_each(|index| builder.check_twin(index))?;
    let described =
        Vec::from_iter((TOP..builder.drafts.len()).filter(|&it| builder.original(it) == it));
    described.iter().try_for_each(|&index| check_driven(&builder, index))?;
    loops::check(&builder)?;

    let mut shared = IndexMap::<_, (Source, Vec<Let>), FxBuildHasher>::default();
    let mut definition_of = vec![0; builder.drafts.len()];
    // A child is made after its parent, so going backwards finishes it first.
    for index in described.into_iter().rev() {
        let (source, lets) =
            (take(&mut builder.drafts[index].source), take(&mut builder.drafts[index].lets));
        let (definition, source, lets) = define(&builder, index, &definition_of, source, lets);
        // Instances share a definition only if each variable holds the same in all of them.
        let leaves =
            lets.iter().flat_map(|it| it.leaves.iter().map(|leaf| (it.variable, leaf.node)));
        let entry = shared.entry((definition, Vec::from_iter(leaves)));
        definition_of[index] = entry.index();
        entry.or_insert((source, lets));
    }
    let named = shared.into_iter().map(|((mut definition, _), (mut source, lets))| {
        lets::name(&builder, &lets, &mut definition, &mut source);
        (definition, source)
    });
    let (definitions, sources): (Vec<_>, Vec<_>) = named.unzip();
    let design = Design {
        definitions: definitions.into(),
        sources: sources.into(),
        scopes: builder.provenance.scopes.into(),
        top: definition_of[TOP],
    };
    Ok(design.with_distinct_names())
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
    sources: Vec<NodeSource>,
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
            let origin = self.draft.origins.get(id as usize).copied().unwrap_or_default();
            self.sources.resize(self.graph.len(), NodeSource { origin, ..NodeSource::default() });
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

/// A draft's definition, with its `source` and its `lets` brought up to date with that.
fn define(
    builder: &Builder,
    index: usize,
    definition_of: &[usize],
    mut source: Source,
    mut lets: Vec<Let>,
) -> (Definition, Source, Vec<Let>) {
    let drafts = &builder.drafts;
    let draft = &drafts[index];
    let mut resolver = Resolver {
        draft,
        graph: Graph::default(),
        copies: vec![None; draft.graph.len()],
        sources: Vec::new(),
    };
    let mut definition = Definition {
        name: draft.module_name.clone(),
        inputs: resolver.signals(&draft.inputs),
        wires: resolver.signals(&draft.wires),
        outputs: resolver.signals(&draft.outputs),
        memories: draft.memories.iter().map(|(memory, _)| memory.clone()).collect(),
        checks: draft.checks.clone(),
        self_reset: draft.self_reset,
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
            definition: definition_of[builder.original(child)],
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
    // These come last, so that the rest of the netlist is the same with any names or none.
    let size = resolver.graph.len();
    for leaf in lets.iter_mut().flat_map(|it| &mut it.leaves) {
        leaf.node = resolver.copy(leaf.node);
    }
    definition.only_named = resolver.graph.len() - size;
    definition.nodes = resolver.graph.into_nodes();
    source.nodes = resolver.sources;
    source.nodes.resize(definition.nodes.len(), NodeSource::default());
    label_constants(builder, draft, &resolver.copies, &mut source);
    for (node, name) in &draft.decoders {
        if let Some(copy) = resolver.copies[*node as usize] {
            source.nodes[copy as usize].decoder.get_or_insert_with(|| name.clone());
        }
    }
    make_names_distinct(&mut definition, &mut source);
    (definition, source, lets)
}

/// Two enumerations may read the same bits. A node that serves both takes the labels of neither.
fn label_constants(
    builder: &Builder,
    draft: &Draft,
    copies: &[Option<NodeId>],
    source: &mut Source,
) {
    let mut tables = FxHashMap::default();
    for &(node, table) in &draft.labelled {
        if let Some(copy) = copies[node as usize] {
            tables.entry(copy).or_insert(Some(table)).take_if(|other| *other != table);
        }
    }
    for (node, table) in tables {
        source.nodes[node as usize].labels =
            table.map(|it| builder.labels[usize::from(it)].clone());
    }
}

/// Ports keep their names. A wire that only repeats a signal's name for the same value goes.
fn make_names_distinct(definition: &mut Definition, source: &mut Source) {
    let mut names = Namespace::default();
    let mut seen = FxHashSet::default();
    for port in definition.inputs.iter().chain(&definition.outputs) {
        seen.insert((names.claim(&port.name), port.node));
    }
    let wires = take(&mut definition.wires).into_iter().zip(take(&mut source.wires));
    (definition.wires, source.wires) =
        wires.filter(|(wire, _)| seen.insert((wire.name.clone(), wire.node))).unzip();
    // A suffix must not take a name that the author gave to a later wire.
    let mut repeated = Vec::new();
    for (wire, note) in definition.wires.iter_mut().zip(&mut source.wires) {
        if names.contains(&wire.name) {
            note.rank.is_altered = true;
            repeated.push(wire);
        } else {
            names.claim(&wire.name);
        }
    }
    for wire in repeated {
        wire.name = names.claim(&wire.name);
    }
}
