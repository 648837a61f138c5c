//! Which bits of a design are really built: those that are not constant, and reach a top-level
//! output. Assertions, covers and wires that only a waveform reads are no outputs.
//!
//! Both questions are answered bit by bit through wiring, gates and multiplexers, and cautiously
//! through arithmetic: a bit that is reported may still be redundant.

use num_bigint::BigUint;

use crate::Design;
use crate::netlist::{Node, NodeId, Op, ones};
use crate::sim::{Hierarchy, Place, TOP};

/// For each definition and node, the bits that are built in at least one instance.
pub(super) fn built_bits(design: &Design) -> Vec<Vec<BigUint>> {
    let hierarchy = Hierarchy::of(design);
    let mut reach = Reach { values: Vec::new(), used: Vec::new(), hierarchy: &hierarchy };
    reach.find_values();
    reach.find_uses();

    let nothing = |nodes: &[Node]| vec![BigUint::ZERO; nodes.len()];
    let mut built: Vec<_> = design.definitions.iter().map(|it| nothing(&it.nodes)).collect();
    for (instance, used) in hierarchy.instances.iter().zip(&reach.used) {
        built[instance.index].iter_mut().zip(used).for_each(|(all, used)| *all |= used);
    }
    built
}

/// The bits of a node that can be zero, and those that can be one.
#[derive(Clone, Default, PartialEq)]
struct Values {
    zero: BigUint,
    one: BigUint,
}

impl Values {
    fn any(width: usize) -> Self {
        Values { zero: ones(width), one: ones(width) }
    }

    fn exactly(width: usize, value: &BigUint) -> Self {
        Values { zero: ones(width) ^ value, one: value.clone() }
    }

    fn or(self, other: &Self) -> Self {
        Values { zero: self.zero | &other.zero, one: self.one | &other.one }
    }

    fn map(&self, wiring: impl Fn(&BigUint) -> BigUint) -> Self {
        Values { zero: wiring(&self.zero), one: wiring(&self.one) }
    }
}

struct Reach<'a> {
    hierarchy: &'a Hierarchy<'a>,
    values: Vec<Vec<Values>>,
    used: Vec<Vec<BigUint>>,
}

impl Reach<'_> {
    fn at(&self, (instance, id): Place) -> &Values {
        &self.values[instance][id as usize]
    }

    fn filled<T: Clone + Default>(&self) -> Vec<Vec<T>> {
        let instances = self.hierarchy.instances.iter();
        instances.map(|it| vec![T::default(); it.definition.nodes.len()]).collect()
    }

    /// Starts from no value at all, and adds values until none is new.
    fn find_values(&mut self) {
        self.values = self.filled();
        let mut users: Vec<Vec<Vec<Place>>> = self.filled();
        let mut pending = std::collections::VecDeque::new();
        for (instance, nodes) in self.values.iter().enumerate() {
            let definition = self.hierarchy.definition(instance);
            for id in 0..nodes.len() as NodeId {
                let node = definition.node(id);
                let next = match node.op {
                    Op::Register(index) => Some(definition.registers[index as usize].next),
                    _ => None,
                };
                let sources = node.operands.iter().copied().chain(next).map(|it| (instance, it));
                for (from, source) in sources.chain(self.hierarchy.through_port((instance, id))) {
                    users[from][source as usize].push((instance, id));
                }
                pending.push_back((instance, id));
            }
        }
        while let Some((instance, id)) = pending.pop_front() {
            let values = self.evaluate((instance, id));
            if values != *self.at((instance, id)) {
                self.values[instance][id as usize] = values;
                pending.extend(&users[instance][id as usize]);
            }
        }
    }

    fn evaluate(&self, place @ (instance, id): Place) -> Values {
        if let Some(driver) = self.hierarchy.through_port(place) {
            return self.at(driver).clone();
        }
        let definition = self.hierarchy.definition(instance);
        let Node { op, width, operands } = definition.node(id);
        let operand = |index: usize| self.at((instance, operands[index]));
        match op {
            Op::Constant(value) => Values::exactly(*width, value),
            Op::Register(index) => {
                let register = &definition.registers[*index as usize];
                let start = register.reset.as_ref().map(|value| Values::exactly(*width, value));
                start.unwrap_or_default().or(self.at((instance, register.next)))
            }
            Op::Not => Values { zero: operand(0).one.clone(), one: operand(0).zero.clone() },
            Op::And => {
                let (a, b) = (operand(0), operand(1));
                Values { zero: &a.zero | &b.zero, one: &a.one & &b.one }
            }
            Op::Or => {
                let (a, b) = (operand(0), operand(1));
                Values { zero: &a.zero & &b.zero, one: &a.one | &b.one }
            }
            Op::Select | Op::Choose => {
                (1..operands.len()).map(operand).fold(Values::default(), Values::or)
            }
            Op::Slice(low) => operand(0).map(|bits| bits >> *low & ones(*width)),
            Op::Concat => (0..operands.len()).rev().fold(Values::default(), |above, index| {
                let part = definition.node(operands[index]).width;
                above.map(|bits| bits << part).or(operand(index))
            }),
            _ => Values::any(*width),
        }
    }

    fn find_uses(&mut self) {
        self.used = self.filled();
        let top = self.hierarchy.definition(TOP);
        let whole = |node| ((TOP, node), ones(top.node(node).width));
        let mut pending: Vec<_> = top.outputs.iter().map(|port| whole(port.node)).collect();
        while let Some((place @ (instance, id), bits)) = pending.pop() {
            let Values { zero, one } = self.at(place);
            let bits = bits & zero & one;
            let used = &mut self.used[instance][id as usize];
            if (&bits & &*used) != bits {
                *used |= &bits;
                match self.hierarchy.through_port(place) {
                    Some(driver) => pending.push((driver, bits)),
                    None => pending.extend(
                        self.sources(place, bits).into_iter().map(|(id, it)| ((instance, id), it)),
                    ),
                }
            }
        }
    }

    /// The bits of other nodes in the instance that `bits` of this one depend on.
    fn sources(&self, (instance, id): Place, bits: BigUint) -> Vec<(NodeId, BigUint)> {
        let definition = self.hierarchy.definition(instance);
        let Node { op, operands, .. } = definition.node(id);
        let width = |id: NodeId| definition.node(id).width;
        let whole = |id: NodeId| (id, ones(width(id)));
        let same = |id: NodeId| (id, bits.clone());
        let write = |memory: u32| {
            let port = definition.memories[memory as usize].write.iter();
            port.flat_map(|it| [whole(it.enable), whole(it.address), whole(it.mask), same(it.data)])
        };
        let all = operands.iter().copied();
        match *op {
            Op::Register(index) => {
                let register = &definition.registers[index as usize];
                vec![whole(register.enable), same(register.next)]
            }
            Op::ClockedRead { memory, port } => {
                let port = &definition.memories[memory as usize].clocked_reads[port as usize];
                write(memory).chain([whole(port.enable), whole(port.address)]).collect()
            }
            Op::AsyncRead(memory) => write(memory).chain(all.map(whole)).collect(),
            Op::Not | Op::And | Op::Or | Op::Xor => all.map(same).collect(),
            Op::Select | Op::Choose => all.skip(1).map(same).chain([whole(operands[0])]).collect(),
            Op::Add | Op::AddCarry | Op::Subtract | Op::Multiply | Op::MultiplySigned => {
                all.map(|id| (id, ones(bits.bits() as usize))).collect()
            }
            Op::Slice(low) => vec![(operands[0], &bits << low)],
            Op::Concat => {
                let mut rest = bits.clone();
                let part = |id| {
                    let part = &rest & ones(width(id));
                    rest >>= width(id);
                    (id, part)
                };
                all.map(part).collect()
            }
            _ => all.map(whole).collect(),
        }
    }
}
