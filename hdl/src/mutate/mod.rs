//! Single faults in a netlist, for finding out whether tests would notice them.

mod apply;
mod reach;

use std::fmt;

use crate::netlist::{Definition, Liveness, NodeId, Op};
use crate::{Design, Error, SourceLine};

/// What a fault does to a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// One bit always has the same value.
    Stuck {
        /// The bit's position, from the lowest.
        bit: usize,
        /// Its value.
        value: bool,
    },
    /// A single bit is inverted, or a wider selection takes the other arm.
    Inverted,
    /// The operator that makes the value gives way to a similar one, such as `&` to `|`.
    Swapped,
}

/// A fault that [`Design::mutated`] can plant. Like a slip in the source, it is in every instance
/// of its module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutation {
    /// The author's name for the module.
    pub module: String,
    /// The faulty signal, or the nearest named one that it feeds.
    pub signal: String,
    /// The Rust line that made the faulty value.
    pub line: Option<SourceLine>,
    /// The fault.
    pub change: Change,
    /// Whether `signal` is the faulty value itself.
    is_named: bool,
    /// What makes the value, and what a swap would put there.
    operator: (&'static str, &'static str),
    definition: usize,
    node: NodeId,
}

impl fmt::Display for Mutation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (from, to) = self.operator;
        match self.change {
            Change::Stuck { bit, value } => {
                write!(out, "bit {bit} of {from} stuck at {}", u8::from(value))?
            }
            Change::Inverted => write!(out, "{from} inverted")?,
            Change::Swapped => write!(out, "{from} swapped for {to}")?,
        }
        let relation = if self.is_named { "at" } else { "before" };
        write!(out, " {relation} `{}.{}`", self.module, self.signal)?;
        self.line.map_or(Ok(()), |line| write!(out, " ({}:{})", line.file(), line.line()))
    }
}

impl Design {
    /// Every single fault, module by module, in an order that depends only on the design.
    ///
    /// Faults lie at the results of operators, registers and memory reads. Bits that are constant,
    /// or that reach no top-level output, have none: synthesis would not build them.
    pub fn mutations(&self) -> Vec<Mutation> {
        let built = reach::built_bits(self);
        let mut mutations = Vec::new();
        for (index, _) in self.named_definitions() {
            let definition = &self.definitions[index];
            let sites = definition.nodes.iter().zip(&built[index]).zip(self.nearest_names(index));
            for (id, ((node, bits), (distance, signal))) in (0..).zip(sites) {
                if operator(&node.op).is_none() || bits.bits() == 0 {
                    continue;
                }
                let stuck = (0..node.width)
                    .filter(|&bit| bits.bit(bit as u64))
                    .flat_map(|bit| [false, true].map(|value| Change::Stuck { bit, value }));
                let changes = stuck.chain([Change::Inverted, Change::Swapped]);
                let changes = changes.filter(|&change| apply::is_possible(node, change));
                mutations.extend(changes.map(|change| Mutation {
                    module: definition.name.clone(),
                    signal: signal.clone(),
                    line: self.sources[index].nodes[id as usize].origin.line,
                    change,
                    is_named: distance == 0,
                    operator: operator(&node.op).unwrap_or_default(),
                    definition: index,
                    node: id,
                }));
            }
        }
        mutations
    }

    /// This design with one of its own [`Design::mutations`] planted.
    pub fn mutated(&self, mutation: &Mutation) -> Design {
        self.changed(&[(mutation.definition, mutation.node)], mutation.change)
    }

    /// This design with a fault at a named signal, in every module that its author called `module`.
    pub fn plant(&self, module: &str, signal: &str, change: Change) -> Result<Design, Error> {
        let in_use = self.named_definitions();
        let all = in_use.iter().map(|&(index, _)| (index, &self.definitions[index]));
        let named: Vec<_> = all.clone().filter(|(_, it)| it.name == module).collect();
        if named.is_empty() {
            return Err(Error::unknown_name("module", module, all.map(|(_, it)| it.name.clone())));
        }
        let signals = named.iter().flat_map(|&(index, it)| it.signals().map(move |it| (index, it)));
        let sites = signals.clone().filter(|(_, it)| it.name == signal);
        let sites: Vec<_> = sites.map(|(index, it)| (index, it.node)).collect();
        if sites.is_empty() {
            let known = signals.map(|(_, it)| it.name.clone());
            return Err(Error::unknown_name("signal", signal, known));
        }
        let fits = |&(index, id): &(usize, NodeId)| {
            apply::is_possible(self.definitions[index].node(id), change)
        };
        if !sites.iter().all(fits) {
            return Err(Error::ImpossibleChange { signal: format!("{module}.{signal}"), change });
        }
        Ok(self.changed(&sites, change))
    }

    fn changed(&self, sites: &[(usize, NodeId)], change: Change) -> Design {
        let (mut definitions, mut sources) = (self.definitions.to_vec(), self.sources.to_vec());
        for &(index, id) in sites {
            let added = apply::apply(&mut definitions[index], id, change);
            let (nodes, at) = (&mut sources[index].nodes, id as usize);
            nodes.splice(at..at, vec![nodes[at].clone(); added]);
        }
        Design { definitions: definitions.into(), sources: sources.into(), ..self.clone() }
    }

    /// For each node, the nearest name that it feeds, and how many operators lie between.
    fn nearest_names(&self, index: usize) -> Vec<(usize, String)> {
        let definition = &self.definitions[index];
        let mut names = vec![(usize::MAX, String::new()); definition.nodes.len()];
        let signals = self.sources[index].ranked(definition).into_iter();
        let signals = signals.map(|(signal, _)| (signal.node, (0, signal.name.clone())));
        for (id, name) in signals.chain(self.sinks(definition).map(|(id, name)| (id, (1, name)))) {
            if name.0 < names[id as usize].0 {
                names[id as usize] = name;
            }
        }
        let live = Liveness::of(definition);
        let nodes = definition.nodes.iter().enumerate().rev();
        for (id, node) in nodes.filter(|&(id, _)| live.has(id as NodeId)) {
            let distance = names[id].0.saturating_add(1);
            for &operand in &node.operands {
                if distance < names[operand as usize].0 {
                    names[operand as usize] = (distance, names[id].1.clone());
                }
            }
        }
        names
    }

    /// What drives each register, memory and instance, with its name.
    fn sinks(&self, definition: &Definition) -> impl Iterator<Item = (NodeId, String)> {
        let registers = definition.registers.iter().map(|it| (vec![it.enable, it.next], &it.name));
        let memories = definition.memories.iter().map(|memory| {
            let write =
                memory.write.iter().flat_map(|it| [it.enable, it.address, it.data, it.mask]);
            let reads = memory.clocked_reads.iter().flat_map(|it| [it.enable, it.address]);
            (write.chain(reads).collect(), &memory.name)
        });
        let state = registers.chain(memories);
        let ports = definition.instances.iter().flat_map(|instance| {
            let ports = instance.inputs.iter().zip(&self.definitions[instance.definition].inputs);
            ports.map(|(&id, port)| (id, format!("{}.{}", instance.name, port.name)))
        });
        state.flat_map(|(ids, name)| ids.into_iter().map(|id| (id, name.clone()))).chain(ports)
    }
}

/// How to speak of an operator, and of the one that it is swapped for. Mere wiring is no operator.
fn operator(op: &Op) -> Option<(&'static str, &'static str)> {
    Some(match op {
        Op::Constant(_) | Op::Input(_) | Op::Forward(_) | Op::InstanceOutput { .. } => return None,
        Op::Slice(_) | Op::Concat | Op::SignExtend | Op::Reverse => return None,
        Op::Register(_) => ("the register", ""),
        Op::ClockedRead { .. } | Op::AsyncRead(_) => ("the memory read", ""),
        Op::Not => ("`!`", ""),
        Op::And => ("`&`", "`|`"),
        Op::Or => ("`|`", "`&`"),
        Op::Xor => ("`^`", "`|`"),
        Op::Add | Op::AddCarry => ("`+`", "`-`"),
        Op::Subtract => ("`-`", "`+`"),
        Op::Multiply | Op::MultiplySigned | Op::MultiplyHigh => ("`*`", "`+`"),
        Op::ShiftLeft => ("`<<`", "`>>`"),
        Op::ShiftRight => ("`>>`", "`<<`"),
        Op::ShiftRightSigned => ("signed `>>`", "`>>`"),
        Op::Equal => ("`==`", "`<`"),
        Op::Less | Op::LessSigned => ("`<`", "`<=`"),
        Op::Any => ("`any`", ""),
        Op::Parity => ("`parity`", "`any`"),
        Op::LeadingZeros => ("`leading_zeros`", "`trailing_zeros`"),
        Op::TrailingZeros => ("`trailing_zeros`", "`leading_zeros`"),
        Op::CountOnes => ("`count_ones`", ""),
        Op::Select => ("`select`", ""),
        Op::Choose => ("`choose`", ""),
    })
}
