//! Puts Verilog from elsewhere in the place of a module.
//!
//! The module becomes a shell around one instance of the foreign one, and keeps those of its
//! assertions that speak only of its ports.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    Check, CheckKind, Clocking, Definition, Design, Instance, Node, NodeId, Op, STAGE_CHECK,
    Signal, Source, clocking,
};
use crate::Error;

/// The name of the foreign instance in its shell.
const INSTANCE: &str = "replacement";

/// The text of one Verilog module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VerilogFile {
    /// The module's name, followed by `.v`.
    pub name: String,
    /// The contents of the file.
    pub text: String,
}

/// A module that exists only as Verilog.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Foreign {
    /// The module to instantiate.
    pub top: String,
    /// Every module that the files define. No generated module takes one of these names.
    pub modules: Vec<String>,
    /// The module and all that it needs.
    pub files: Vec<VerilogFile>,
}

impl Foreign {
    /// The module `top`, which is one of the `modules` in `files`.
    pub fn new(top: String, modules: Vec<String>, files: Vec<VerilogFile>) -> Self {
        Self { top, modules, files }
    }
}

impl Design {
    /// The design with each of these modules, named as [`Design::modules`] does, made of Verilog
    /// that has the same ports. It can be written as Verilog, or run by [`crate::Simulator::with_guests`].
    pub fn replace(&self, replacements: Vec<(String, Foreign)>) -> Result<Design, Error> {
        let (named, clocking) = (self.named_definitions(), clocking(self));
        // The foreign definitions go first, since each must come before its shell.
        let added = replacements.len();
        let mut definitions = vec![Definition::default(); added];
        definitions.extend(self.definitions.iter().cloned());
        let instances = definitions.iter_mut().flat_map(|definition| &mut definition.instances);
        instances.for_each(|instance| instance.definition += added);
        let mut sources = vec![Source::default(); added];
        sources.extend(self.sources.iter().cloned());

        for (position, (name, foreign)) in replacements.into_iter().enumerate() {
            let unknown =
                || Error::unknown_name("module", &name, named.iter().map(|(_, it)| it.clone()));
            let &(index, _) = named.iter().find(|(_, it)| *it == name).ok_or_else(unknown)?;
            let original = &self.definitions[index];
            definitions[position] = black_box(original, foreign, clocking[index]);
            definitions[added + index] = shell(original, position);
            for changed in [position, added + index] {
                sources[changed] = source_of_ports(&self.sources[index], &definitions[changed]);
            }
            sources[position].name = definitions[position].name.clone();
        }
        let (definitions, sources) = (definitions.into(), sources.into());
        Ok(Design { definitions, sources, scopes: self.scopes.clone(), top: self.top + added })
    }

    /// The modules that are made of foreign Verilog, named as [`Design::modules`] does.
    pub fn replaced(&self) -> Vec<String> {
        let is_foreign = |it: &Instance| self.definitions[it.definition].foreign.is_some();
        let is_shell =
            |&(index, _): &(usize, _)| self.definitions[index].instances.iter().any(is_foreign);
        self.named_definitions().into_iter().filter(is_shell).map(|(_, name)| name).collect()
    }

    /// The foreign modules that are in use.
    pub fn foreign(&self) -> Vec<&Foreign> {
        let used = self.named_definitions().into_iter();
        used.filter_map(|(index, _)| Some(&*self.definitions[index].foreign.as_ref()?.0)).collect()
    }
}

/// A definition that has the ports of `original`, in order, as its only nodes.
fn ports_of(original: &Definition, output: impl Fn(u32) -> Op) -> Definition {
    let mut nodes = Vec::new();
    let mut add = |signals: &[Signal], op: &dyn Fn(u32) -> Op| {
        let copy = |(port, signal): (u32, &Signal)| {
            let width = original.node(signal.node).width;
            nodes.push(Node { op: op(port), width, operands: Default::default() });
            Signal { node: nodes.len() as NodeId - 1, ..signal.clone() }
        };
        (0..).zip(signals).map(copy).collect()
    };
    let (inputs, outputs) = (add(&original.inputs, &Op::Input), add(&original.outputs, &output));
    Definition { name: original.name.clone(), nodes, inputs, outputs, ..Definition::default() }
}

/// What remains true of the original's source for a definition that has only its ports.
fn source_of_ports(original: &Source, definition: &Definition) -> Source {
    Source {
        nodes: vec![Default::default(); definition.nodes.len()],
        instances: vec![Default::default(); definition.instances.len()],
        checks: vec![Default::default(); definition.checks.len()],
        wires: Vec::new(),
        registers: Vec::new(),
        memories: Vec::new(),
        ..original.clone()
    }
}

fn black_box(original: &Definition, foreign: Foreign, clocking: Clocking) -> Definition {
    Definition {
        name: format!("{}_{INSTANCE}", original.name),
        foreign: Some((Arc::new(foreign), clocking)),
        ..ports_of(original, |_| Op::Constant(Default::default()))
    }
}

fn shell(original: &Definition, black_box: usize) -> Definition {
    let mut shell = ports_of(original, |port| Op::InstanceOutput { instance: 0, port });
    let inputs = shell.inputs.iter().map(|port| port.node).collect();
    shell.instances.push(Instance { name: INSTANCE.to_owned(), definition: black_box, inputs });

    // Copies all the logic that the ports alone decide. What no assertion uses is never written.
    let mut copies: FxHashMap<NodeId, NodeId> = (original.outputs.iter().zip(&shell.outputs))
        .filter(|(old, _)| original.node(old.node).constant().is_none())
        .chain(original.inputs.iter().zip(&shell.inputs))
        .map(|(old, new)| (old.node, new.node))
        .collect();
    for (id, node) in (0..).zip(&original.nodes) {
        let is_hidden = matches!(
            node.op,
            Op::Register(_) | Op::InstanceOutput { .. } | Op::ClockedRead { .. } | Op::AsyncRead(_)
        );
        let operands = node.operands.iter().map(|operand| copies.get(operand).copied()).collect();
        if let (false, Some(operands)) = (is_hidden || copies.contains_key(&id), operands) {
            copies.insert(id, shell.nodes.len() as NodeId);
            shell.nodes.push(Node { operands, ..node.clone() });
        }
    }
    let assertions = original.checks.iter().filter(|check| check.kind == CheckKind::Assert);
    shell.checks = assertions
        .filter(|it| !it.name.ends_with(STAGE_CHECK))
        .filter_map(|it| Some(Check { condition: *copies.get(&it.condition)?, ..it.clone() }))
        .collect();
    shell
}
