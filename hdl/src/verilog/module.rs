//! Writes one definition as a Verilog module: its ports, its constants, its body, and its checks.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{self, Comments, Form, Statement, Wire};
use super::constants::Constants;
use super::expression::Expression;
use super::layout::{annotated, comment, place};
use super::{Library, range, verilog_name};
use crate::Design;
use crate::names::Namespace;
use crate::netlist::{Clocking, Definition, Liveness, NodeId, Note, Op, Scope, Signal, Source};

const MOST_ALIASES_SHOWN: usize = 3;

pub(super) struct Context<'a> {
    pub design: &'a Design,
    pub clocking: &'a [Clocking],
    pub written: &'a [Option<Written>],
    pub top_name: &'a str,
}

#[derive(Default)]
pub(super) struct Written {
    pub name: String,
    /// The comment above the module.
    pub header: String,
    pub body: String,
    /// The names of its instances, in the definition's order.
    pub instances: Vec<String>,
    pub declared: Namespace,
}

pub(super) struct Writer<'a> {
    pub definition: &'a Definition,
    pub source: &'a Source,
    pub scopes: &'a [Scope],
    pub live: Liveness,
    pub names: Namespace,
    /// The author's names for each node that has any, the best first.
    pub signals: FxHashMap<NodeId, Vec<(&'a Signal, &'a Note)>>,
    /// The net of each node that the author named, and how it got that name.
    pub given: FxHashMap<NodeId, (String, &'a Note)>,
    /// How each node is referred to.
    pub known: Vec<Expression>,
    /// The net that resets the registers.
    pub reset: String,
    pub temporaries: usize,
    pub constants: Constants,
    /// Each wire that is not a port, by its name.
    pub wires: FxHashMap<String, Wire>,
    pub statements: Vec<Statement>,
}

pub(super) fn write(
    context: &Context,
    index: usize,
    name: String,
    library: &mut Library,
) -> Written {
    let (definition, source) = (&context.design.definitions[index], &context.design.sources[index]);
    if definition.foreign.is_some() {
        return Written { name, ..Written::default() };
    }
    let mut signals = FxHashMap::<_, Vec<_>>::default();
    for named in source.ranked(definition) {
        signals.entry(named.0.node).or_default().push(named);
    }
    let mut writer = Writer {
        definition,
        source,
        scopes: &context.design.scopes,
        live: Liveness::of(definition),
        names: Namespace::default(),
        signals,
        given: FxHashMap::default(),
        known: vec![Expression::default(); definition.nodes.len()],
        reset: "reset".to_owned(),
        temporaries: 0,
        constants: Constants::default(),
        wires: FxHashMap::default(),
        statements: Vec::new(),
    };
    let mut comments = Comments::new(&context.design.scopes, source);
    let ports = writer.ports(context.clocking[index], &mut comments);
    writer.name_nets(context.top_name);
    writer.declare_state(library.options.initial_state);
    let [reset_wire, reset_driver] = writer.join_resets();
    let instance_outputs = writer.declare_instance_outputs(context.design);
    writer.logic(library);
    let instances = writer.instances(context, instance_outputs);
    writer.memories(library);
    writer.registers();
    writer.outputs();
    let end =
        [reset_driver, writer.observed(), writer.checks(&mut comments), writer.unknowns()].concat();

    let Writer { names: declared, constants, wires, statements, .. } = writer;
    let start = [ports, constants.declarations(), reset_wire].concat();
    let body = [start, body::write(comments, wires, statements), end];
    Written { name, header: header(source), body: body.concat(), instances, declared }
}

fn header(source: &Source) -> String {
    let made = source.origin.line.map(|line| {
        // A whole path would tell of the computer that the design was built on.
        let is_whole = std::path::Path::new(line.file()).is_absolute();
        let path = format!("{}:{}", line.file(), line.line());
        format!("From {}.", if is_whole { place(line) } else { path })
    });
    let paragraphs = source.docs.iter().copied().chain(made.as_deref());
    Vec::from_iter(paragraphs.map(|doc| comment("", doc))).join("//\n")
}

impl<'a> Writer<'a> {
    pub fn value(&self, id: NodeId) -> String {
        self.known[id as usize].text.clone()
    }

    /// The same, but a constant goes by the name that `signal` has for it.
    pub fn value_for(&mut self, signal: Option<&Signal>, id: NodeId) -> String {
        let node = self.definition.node(id);
        let labels = signal.and_then(|it| it.labels.as_deref());
        match node.constant() {
            Some(value) => self.constant(labels, node.width, value),
            None => self.value(id),
        }
    }

    /// The best of the author's names for a node.
    pub fn signal(&self, id: NodeId) -> Option<&'a Signal> {
        Some(self.signals.get(&id)?[0].0)
    }

    /// The names that are worth a statement, the best first. One that had to be altered says little
    /// if it is a field's or if its value is mere wiring, so it only stands in for a temporary's.
    pub fn good_names(&self, id: NodeId) -> impl Iterator<Item = (&'a Signal, &'a Note)> {
        let is_wiring = matches!(self.definition.node(id).op, Op::Slice(_));
        let names = self.signals.get(&id).into_iter().flatten().copied();
        names.filter(move |(_, note)| {
            !(note.rank.is_altered && (note.rank.is_indirect || is_wiring))
        })
    }

    /// The variables that hold a node, whose net is called `net`. Of `request_warp`, it is no news
    /// that it is also `warp`.
    pub fn aliases(&self, id: NodeId, net: &str) -> String {
        let signals = self.signals.get(&id).into_iter().flatten();
        let variables = signals.filter(|(_, note)| !note.rank.is_indirect && !note.rank.is_altered);
        let is_news =
            |name: &&str| verilog_name(name) != net && !net.ends_with(&format!("_{name}"));
        let others = variables.map(|(signal, _)| &*signal.name).filter(is_news);
        let others = Vec::from_iter(others.take(MOST_ALIASES_SHOWN));
        if others.is_empty() { String::new() } else { format!("also {}", others.join(", ")) }
    }

    /// The port list, in the order of the Rust, with the ports of a bundle together.
    fn ports(&mut self, clocking: Clocking, comments: &mut Comments) -> String {
        let (definition, source) = (self.definition, self.source);
        let inputs = definition.inputs.iter().zip(&source.inputs).map(|it| ("input ", it));
        let outputs = definition.outputs.iter().zip(&source.outputs).map(|it| ("output", it));
        let mut ports = Vec::from_iter(inputs.chain(outputs));
        ports.sort_by_key(|(_, (_, note))| note.origin.time);

        let mut bundles = IndexMap::<&str, Vec<_>>::new();
        for (name, used) in [("clk", clocking.clock), ("reset", clocking.reset)] {
            self.names.claim(name);
            let port = (None, format!("  input  wire {name}"), String::new());
            bundles.entry("").or_default().extend(used.then_some(port));
        }
        for (direction, (port, note)) in ports {
            let name = self.names.claim(&verilog_name(&port.name));
            let range = range(definition.node(port.node).width);
            let mut aliases = String::new();
            if direction == "input " {
                aliases = self.aliases(port.node, &name);
                self.known[port.node as usize] = Expression::atom(name.clone());
            }
            let declaration = format!("  {direction} wire {range}{name}");
            bundles.entry(&note.bundle).or_default().push((Some(note), declaration, aliases));
        }
        let mut left: usize = bundles.values().map(Vec::len).sum();
        if left == 0 {
            return ";\n".to_owned();
        }
        let (mut text, mut last_size) = (String::new(), 0);
        for bundle in bundles.values() {
            if !text.is_empty() && bundle.len().max(last_size) > 1 {
                text.push('\n');
            }
            last_size = bundle.len();
            for (note, declaration, aliases) in bundle {
                left -= 1;
                text.extend(note.map(|note| comments.above(note.origin.scope, &note.docs)));
                let comma = if left > 0 { "," } else { "" };
                text += &annotated(&format!("{declaration}{comma}"), aliases);
            }
        }
        format!(" (\n{text});\n")
    }

    /// Gives each live node the best of its names.
    fn name_nets(&mut self, top_name: &str) {
        let definition = self.definition;
        // Verilator warns of a signal that hides the top module's name.
        self.names.claim(top_name);
        for register in definition.registers.iter().filter(|it| self.live.has(it.value)) {
            let name = verilog_name(&register.name);
            let name =
                if self.names.contains(&name) { format!("{}_reg", register.name) } else { name };
            let notes = self.signals[&register.value].iter().map(|&(_, note)| note);
            let first = notes.min_by_key(|note| note.origin.time).expect("a register has a name");
            self.given.insert(register.value, (self.names.claim(&name), first));
        }
        let outputs = FxHashSet::from_iter(definition.outputs.iter().map(|port| &port.name));
        let is_output = |signal: &Signal| outputs.contains(&signal.name);
        for (id, node) in (0..).zip(&definition.nodes) {
            let mut names = self.good_names(id);
            let best = match node.op {
                _ if !self.live.has(id) => None,
                Op::Constant(_) | Op::Input(_) | Op::Register(_) => None,
                Op::InstanceOutput { .. } => names.find(|(signal, _)| !is_output(signal)),
                _ => names.next(),
            };
            drop(names);
            if let Some((signal, note)) = best {
                let name = match is_output(signal) {
                    true => verilog_name(&signal.name),
                    false => self.new_wire(&signal.name, node.width),
                };
                self.given.insert(id, (name, note));
            }
        }
    }

    /// A wire with this name, or one like it.
    pub fn new_wire(&mut self, wanted: &str, width: usize) -> String {
        let name = self.names.claim(&verilog_name(wanted));
        let declaration = format!("wire {}{name}", range(width));
        self.wires.insert(name.clone(), Wire { declaration, docs: Vec::new() });
        name
    }

    /// Drives the outputs that are not themselves the net of their value.
    fn outputs(&mut self) {
        for (port, note) in self.definition.outputs.iter().zip(&self.source.outputs) {
            let (net, value) = (verilog_name(&port.name), self.value_for(Some(port), port.node));
            if net != value {
                let statement = Statement::new(note.origin, Form::Assign { net, value });
                self.statements.push(Statement { author: None, ..statement });
            }
        }
    }
}
