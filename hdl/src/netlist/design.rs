//! A finished design, and what can be asked about it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Definition, Note, Op, Scope, Signal, Source, clocking};
use crate::names::Namespace;
use crate::sim::Hierarchy;

/// An elaborated hierarchy of modules, ready to simulate or to write as Verilog.
#[derive(Clone, Debug)]
pub struct Design {
    /// Each comes after those that it instantiates.
    pub(crate) definitions: Arc<[Definition]>,
    /// One for each definition.
    pub(crate) sources: Arc<[Source]>,
    pub(crate) scopes: Arc<[Scope]>,
    pub(crate) top: usize,
}

/// The whole netlist, with the text of any Verilog that replaces a module.
impl Hash for Design {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.definitions, self.top).hash(state);
    }
}

/// Which way a port carries its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Into the module.
    Input,
    /// Out of the module.
    Output,
}

/// A port of a module. The clock and reset are implicit and not listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortInfo {
    /// The author's name.
    pub name: String,
    /// The width in bits.
    pub width: usize,
    /// Input or output.
    pub direction: Direction,
}

/// A module definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleInfo {
    /// The author's name, with a numeric suffix if another definition had it first.
    pub name: String,
    /// The inputs, then the outputs.
    pub ports: Vec<PortInfo>,
    /// Whether the Verilog module has a `clk` input.
    pub has_clock: bool,
    /// Whether the Verilog module has a `reset` input.
    pub has_reset: bool,
}

/// A named port, wire or register of one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignalInfo {
    /// The instance names below the top and the signal's name, joined by dots.
    pub path: String,
    /// The width in bits.
    pub width: usize,
    /// Whether it is a register, which costs nothing to probe.
    pub is_register: bool,
}

impl Design {
    /// The name of the top module.
    pub fn name(&self) -> &str {
        &self.definitions[self.top].name
    }

    /// The ports of the top module.
    pub fn ports(&self) -> Vec<PortInfo> {
        ports(&self.definitions[self.top])
    }

    /// The same in the order of the Rust, each with the comments on its statement and on the fields that lead to it,
    /// the outermost first.
    pub fn documented_ports(&self) -> Vec<(PortInfo, Vec<&'static str>)> {
        let source = &self.sources[self.top];
        let mut ports = Vec::from_iter(
            self.ports().into_iter().zip(source.inputs.iter().chain(&source.outputs)),
        );
        ports.sort_by_key(|(_, note)| note.origin.time);
        let comments = |note: &Note| {
            let around = Scope::chain(&self.scopes, note.origin.scope)
                .take_while(|it| it.0 >= source.first_scope);
            around
                .filter_map(|(_, kind)| kind.remark())
                .take(1)
                .chain(note.docs.iter().copied())
                .collect()
        };
        ports.into_iter().map(|(port, note)| (port, comments(note))).collect()
    }

    /// What the Rust's comments say that the top module does, in Markdown.
    pub fn comments(&self) -> &[&'static str] {
        &self.sources[self.top].docs
    }

    /// Every definition in use, the top first.
    pub fn modules(&self) -> Vec<ModuleInfo> {
        let clocking = clocking(self);
        let describe = |(index, name): (usize, String)| ModuleInfo {
            name,
            ports: ports(&self.definitions[index]),
            has_clock: clocking[index].clock,
            has_reset: clocking[index].reset,
        };
        self.named_definitions().into_iter().map(describe).collect()
    }

    /// The design whose top is the first definition called `module_name`. The modules within it keep
    /// the names that they have here.
    pub fn extract(&self, module_name: &str) -> Option<Design> {
        let (top, _) =
            self.named_definitions().into_iter().find(|(_, name)| name == module_name)?;
        Some(Design { top, ..self.clone() })
    }

    /// The dotted path below the top of each instance of a module, named as in [`Design::modules`].
    pub fn instances_of(&self, module_name: &str) -> Vec<String> {
        let named = self.named_definitions();
        let wanted = named.iter().find(|(_, name)| name == module_name).map(|&(index, _)| index);
        let hierarchy = Hierarchy::of(self);
        let found = |&id: &usize| Some(hierarchy.instances[id].index) == wanted;
        let all = 0..hierarchy.instances.len();
        all.filter(found).map(|id| hierarchy.path(id).to_owned()).collect()
    }

    /// Whether [`Design::signals`] lists this path.
    pub fn has_signal(&self, path: &str) -> bool {
        let (scope, name) = path.rsplit_once('.').unwrap_or(("", path));
        let found =
            scope.split_terminator('.').try_fold(&self.definitions[self.top], |at, step| {
                let child = at.instances.iter().find(|it| it.name == step)?;
                Some(&self.definitions[child.definition]).filter(|it| it.foreign.is_none())
            });
        found.is_some_and(|definition| definition.signals().any(|signal| signal.name == name))
    }

    /// Every named signal of every instance.
    pub fn signals(&self) -> Vec<SignalInfo> {
        let mut signals = Vec::new();
        let mut pending = vec![(String::new(), self.top)];
        while let Some((prefix, index)) = pending.pop() {
            let definition = &self.definitions[index];
            signals.extend(definition.signals().map(|signal| {
                let node = definition.node(signal.node);
                SignalInfo {
                    path: format!("{prefix}{}", signal.name),
                    width: node.width,
                    is_register: matches!(node.op, Op::Register(_) | Op::ClockedRead { .. }),
                }
            }));
            let children = definition.instances.iter().rev();
            let children = children.filter(|it| self.definitions[it.definition].foreign.is_none());
            pending.extend(children.map(|it| (format!("{prefix}{}.", it.name), it.definition)));
        }
        signals
    }

    /// The signals, as `module.signal`, whose names tell a tuple's members apart only by number.
    /// A struct in the tuple's place gives them better ones.
    pub fn named_by_tuple_index(&self) -> Vec<String> {
        let of_module = |(index, module): (usize, String)| {
            let signals = self.sources[index].ranked(&self.definitions[index]).into_iter();
            let numbered = signals.filter(|(_, note)| note.has_tuple_index);
            numbered.map(move |(signal, _)| format!("{module}.{}", signal.name))
        };
        self.named_definitions().into_iter().flat_map(of_module).collect()
    }

    /// Gives every module, and then every memory's, the name that it has in any part of this design.
    pub(crate) fn with_distinct_names(mut self) -> Design {
        let (mut names, order) = (Namespace::default(), self.definitions_in_use());
        let sources = Arc::make_mut(&mut self.sources);
        for &index in &order {
            sources[index].name = names.claim(&self.definitions[index].name);
        }
        for &index in &order {
            let Source { name, memory_modules, .. } = &mut sources[index];
            let memories = self.definitions[index].memories.iter();
            memory_modules.extend(memories.map(|it| names.claim(&format!("{name}_{}", it.name))));
        }
        self
    }

    /// The definitions in use, in order of first instance, with distinct names.
    pub(crate) fn named_definitions(&self) -> Vec<(usize, String)> {
        let mut names = Namespace::default();
        let named = |index: usize| {
            let name = if index == self.top { self.name() } else { &self.sources[index].name };
            (index, names.claim(name))
        };
        self.definitions_in_use().into_iter().map(named).collect()
    }

    fn definitions_in_use(&self) -> Vec<usize> {
        let (mut found, mut pending) = (IndexSet::<usize>::new(), vec![self.top]);
        while let Some(index) = pending.pop() {
            if found.insert(index) {
                let children = self.definitions[index].instances.iter().rev();
                pending.extend(children.map(|child| child.definition));
            }
        }
        found.into_iter().collect()
    }
}

fn ports(definition: &Definition) -> Vec<PortInfo> {
    let describe = |signal: &Signal, direction| PortInfo {
        name: signal.name.clone(),
        width: definition.node(signal.node).width,
        direction,
    };
    let inputs = definition.inputs.iter().map(|signal| describe(signal, Direction::Input));
    let outputs = definition.outputs.iter().map(|signal| describe(signal, Direction::Output));
    inputs.chain(outputs).collect()
}
