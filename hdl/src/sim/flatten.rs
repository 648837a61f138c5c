//! Flattens one part, or all that is outside the parts, into a graph of values of at most 64 bits and the effects of
//! an edge.
//!
//! Work starts from what is observed, so logic and state that nothing can see are left out. In
//! the flat graph, `Input` and `Register` number cells and `AsyncRead` numbers columns.

use num_bigint::BigUint;
use smallvec::{SmallVec, smallvec};

use super::Options;
use super::hierarchy::{Hierarchy, InstanceId};
use super::limbs::{self, LIMB, Limbs, assemble, extract, spans};
use crate::netlist::{CheckKind, Collision, Graph, NodeId, Op};

/// Where a piece of state comes from. It does not depend on what is observed, so neither do the
/// random values that the state starts with.
pub(super) type Origin = (InstanceId, u32, usize);

/// Up to 64 bits of a register.
pub(super) struct Cell {
    pub origin: Origin,
    pub width: usize,
    pub reset: Option<u64>,
}

/// Up to 64 bits of every word of a memory.
pub(super) struct Column {
    /// The instance, the memory's index there, and the lowest bit.
    pub origin: Origin,
    pub width: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    /// Takes the next value.
    Cell(u32),
    /// Takes an address and the data.
    Column(u32),
    /// Is raised when an assertion fails or a cover is hit.
    Flag(u32),
}

/// Something that a clock edge does when `enable` is set.
pub(super) struct Effect {
    pub target: Target,
    pub enable: NodeId,
    pub operands: SmallVec<[NodeId; 2]>,
    pub owner: InstanceId,
}

#[derive(Default)]
pub(super) struct Flat {
    pub graph: Graph,
    /// The instance that each node belongs to.
    pub owners: Vec<InstanceId>,
    pub input_widths: Vec<usize>,
    pub cells: Vec<Cell>,
    pub columns: Vec<Column>,
    pub effects: Vec<Effect>,
    /// The instance and index of each flag's check, assertions first.
    pub flags: Vec<(InstanceId, usize)>,
    pub observed: Vec<Limbs>,
}

/// A node of an instance.
pub(crate) type Place = (InstanceId, NodeId);

/// State that has been read, but whose update has not been flattened yet.
enum Pending {
    Register { instance: InstanceId, index: u32, first_cell: u32 },
    ClockedRead { instance: InstanceId, memory: u32, port: u32, first_cell: u32 },
    Write { instance: InstanceId, memory: u32 },
}

struct Flattener<'a> {
    hierarchy: &'a Hierarchy<'a>,
    /// The part that is being flattened, or the top.
    root: InstanceId,
    flat: Flat,
    /// For each instance and node; empty until it is lowered.
    values: Vec<Vec<Limbs>>,
    /// For each instance and memory; empty until it is read.
    columns: Vec<Vec<std::ops::Range<u32>>>,
    pending: Vec<Pending>,
    collisions_are_garbage: bool,
}

pub(super) fn flatten(
    hierarchy: &Hierarchy,
    root: InstanceId,
    observed: &[Place],
    options: &Options,
) -> Flat {
    let definitions =
        || hierarchy.instances.iter().map(|it| (it.part == root).then_some(it.definition));
    let mut flattener = Flattener {
        hierarchy,
        root,
        flat: Flat::default(),
        values: definitions()
            .map(|it| vec![Limbs::new(); it.map_or(0, |it| it.nodes.len())])
            .collect(),
        columns: definitions().map(|it| vec![0..0; it.map_or(0, |it| it.memories.len())]).collect(),
        pending: Vec::new(),
        collisions_are_garbage: options.collisions_are_garbage,
    };
    flattener.flat.observed = observed.iter().map(|&place| flattener.value(place)).collect();
    flattener.checks(CheckKind::Assert);
    if options.covers {
        flattener.checks(CheckKind::Cover);
    }
    while let Some(pending) = flattener.pending.pop() {
        flattener.update(pending);
    }
    flattener.flat
}

impl Flattener<'_> {
    fn has(&self, instance: InstanceId) -> bool {
        self.hierarchy.instances[instance].part == self.root
    }

    fn value(&mut self, root: Place) -> Limbs {
        let mut stack: SmallVec<[Place; 8]> = smallvec![root];
        while let Some(&(instance, id)) = stack.last() {
            let is_lowered =
                |&(instance, id): &Place| !self.values[instance][id as usize].is_empty();
            if is_lowered(&(instance, id)) {
                stack.pop();
                continue;
            }
            let alias = self.hierarchy.through_port((instance, id)).filter(|it| self.has(it.0));
            let operands = &self.hierarchy.definition(instance).node(id).operands;
            let sources = operands.iter().rev().map(|&operand| (instance, operand)).chain(alias);
            let waiting = stack.len();
            stack.extend(sources.filter(|source| !is_lowered(source)));
            if stack.len() == waiting {
                self.values[instance][id as usize] = match alias {
                    Some((instance, id)) => self.values[instance][id as usize].clone(),
                    None => self.lower(instance, id),
                };
            }
        }
        self.values[root.0][root.1 as usize].clone()
    }

    fn narrow(&mut self, instance: InstanceId, id: NodeId) -> NodeId {
        self.value((instance, id))[0]
    }

    fn lower(&mut self, instance: InstanceId, id: NodeId) -> Limbs {
        let definition = self.hierarchy.definition(instance);
        let node = definition.node(id);
        let first_cell = self.flat.cells.len() as u32;
        let limbs = match node.op {
            // What a part or a foreign module gives out comes in, as an input does.
            _ if matches!(node.op, Op::Input(_) | Op::InstanceOutput { .. })
                || definition.foreign.is_some() =>
            {
                let Flat { graph, input_widths, .. } = &mut self.flat;
                let limb = |(_, width)| {
                    input_widths.push(width);
                    graph.add(Op::Input(input_widths.len() as u32 - 1), width, &[])
                };
                spans(node.width).map(limb).collect()
            }
            Op::Register(index) => {
                self.pending.push(Pending::Register { instance, index, first_cell });
                let reset = definition.registers[index as usize].reset.as_ref();
                self.cells((instance, id), spans(node.width).collect(), reset)
            }
            Op::ClockedRead { memory, port } => {
                self.pending.push(Pending::ClockedRead { instance, memory, port, first_cell });
                let columns = self.memory_columns(instance, memory);
                let spans = columns.map(|column| self.span(column)).collect();
                self.cells((instance, id), spans, None)
            }
            Op::AsyncRead(memory) => {
                let address = self.values[instance][node.operands[0] as usize][0];
                let columns = self.memory_columns(instance, memory);
                let pieces: Vec<_> = columns.map(|column| self.read(column, address)).collect();
                assemble(&mut self.flat.graph, pieces)
            }
            _ => {
                let values = &self.values[instance];
                let operands: SmallVec<[_; 4]> =
                    node.operands.iter().map(|&it| &values[it as usize]).collect();
                limbs::lower(&mut self.flat.graph, &node.op, node.width, &operands)
            }
        };
        self.claim(instance, &limbs);
        limbs
    }

    /// Gives the newest nodes to this instance. Those of `results` that a twin lane had
    /// computed already are the same in every lane, and move out to where the lanes share them.
    fn claim(&mut self, instance: InstanceId, results: &[NodeId]) {
        let (instances, Flat { graph, owners, .. }) = (&self.hierarchy.instances, &mut self.flat);
        let lane = instances[instance].lane;
        owners.resize(graph.len(), instance);
        let mut shared: SmallVec<[NodeId; 8]> = results.into();
        while let Some(id) = shared.pop() {
            let twin = instances[owners[id as usize]].lane;
            if twin != lane && instances[twin].index == instances[lane].index {
                owners[id as usize] = instances[twin].parent.expect("a lane has a parent").0;
                shared.extend(graph[id].operands.iter().copied());
            }
        }
    }

    fn cells(
        &mut self,
        place: Place,
        spans: Vec<(usize, usize)>,
        reset: Option<&BigUint>,
    ) -> Limbs {
        let Flat { graph, cells, .. } = &mut self.flat;
        let cell = |(low, width): (usize, usize)| {
            let reset = reset.map(|value| value.iter_u64_digits().nth(low / LIMB).unwrap_or(0));
            cells.push(Cell { origin: (place.0, place.1, low), width, reset });
            graph.add(Op::Register(cells.len() as u32 - 1), width, &[])
        };
        let pieces: Limbs = spans.into_iter().map(cell).collect();
        assemble(graph, pieces)
    }

    fn span(&self, column: u32) -> (usize, usize) {
        let column = &self.flat.columns[column as usize];
        (column.origin.2, column.width)
    }

    fn read(&mut self, column: u32, address: NodeId) -> NodeId {
        self.flat.graph.add(Op::AsyncRead(column), self.span(column).1, &[address])
    }

    /// Columns follow the write mask where its parts are large, so that a write is a plain store.
    fn memory_columns(&mut self, instance: InstanceId, index: u32) -> std::ops::Range<u32> {
        if self.columns[instance][index as usize].is_empty() {
            let definition = self.hierarchy.definition(instance);
            let memory = &definition.memories[index as usize];
            let parts = memory.write.as_ref().map_or(1, |write| definition.node(write.mask).width);
            let part =
                Some(memory.width / parts).filter(|&part| part >= 16).unwrap_or(memory.width);
            let first = self.flat.columns.len() as u32;
            for base in (0..memory.width).step_by(part) {
                let column = |(low, width)| Column { origin: (instance, index, base + low), width };
                self.flat.columns.extend(spans(part).map(column));
            }
            self.columns[instance][index as usize] = first..self.flat.columns.len() as u32;
            self.pending.push(Pending::Write { instance, memory: index });
        }
        self.columns[instance][index as usize].clone()
    }

    /// The enable, address and whole new contents of a write to a column, if there is a write port. If it is `spoiled`,
    /// each bit that is written is inverted.
    fn write(
        &mut self,
        instance: InstanceId,
        memory: u32,
        column: u32,
        spoiled: bool,
    ) -> Option<[NodeId; 3]> {
        let definition = self.hierarchy.definition(instance);
        let memory = &definition.memories[memory as usize];
        let port = memory.write.as_ref()?;
        let [enable, address] = [port.enable, port.address].map(|id| self.narrow(instance, id));
        let [data, mask] = [port.data, port.mask].map(|id| self.value((instance, id)));
        let ((low, width), old) = (self.span(column), self.read(column, address));
        let part = memory.width / definition.node(port.mask).width;

        let graph = &mut self.flat.graph;
        let last = graph.constant(graph[address].width, memory.depth - 1);
        let past_end = graph.compare(Op::Less, last, address);
        let in_range = graph.not(past_end);
        let enable = graph.binary(Op::And, enable, in_range);
        let data = extract(graph, &data, low, width);
        let data = if spoiled { graph.not(data) } else { data };
        let parts = low / part..=(low + width - 1) / part;
        if parts.start() == parts.end() {
            let selected = extract(graph, &mask, low / part, 1);
            return Some([graph.binary(Op::And, enable, selected), address, data]);
        }
        let spread = |index: usize| {
            let selected = extract(graph, &mask, index, 1);
            let overlap = ((index + 1) * part).min(low + width) - (index * part).max(low);
            graph.add(Op::SignExtend, overlap, &[selected])
        };
        let pieces: Vec<_> = parts.map(spread).collect();
        let (bit_mask, difference) = (graph.concat(&pieces), graph.binary(Op::Xor, old, data));
        let change = graph.binary(Op::And, difference, bit_mask);
        Some([enable, address, graph.binary(Op::Xor, old, change)])
    }

    fn effect(
        &mut self,
        instance: InstanceId,
        target: Target,
        enable: NodeId,
        operands: &[NodeId],
    ) {
        self.claim(instance, &[enable]);
        if !self.flat.graph.is_zero(enable) {
            let (operands, owner) = (operands.into(), instance);
            self.flat.effects.push(Effect { target, enable, operands, owner });
        }
    }

    fn update(&mut self, pending: Pending) {
        match pending {
            Pending::Register { instance, index, first_cell } => {
                let register = &self.hierarchy.definition(instance).registers[index as usize];
                let enable = self.narrow(instance, register.enable);
                for (cell, next) in (first_cell..).zip(self.value((instance, register.next))) {
                    self.effect(instance, Target::Cell(cell), enable, &[next]);
                }
            }
            Pending::ClockedRead { instance, memory: index, port, first_cell } => {
                let memory = &self.hierarchy.definition(instance).memories[index as usize];
                let port = &memory.clocked_reads[port as usize];
                let [enable, address] =
                    [port.enable, port.address].map(|id| self.narrow(instance, id));
                for (cell, column) in (first_cell..).zip(self.memory_columns(instance, index)) {
                    let write = match memory.collision {
                        Collision::New => self.write(instance, index, column, false),
                        Collision::Unused if self.collisions_are_garbage => {
                            self.write(instance, index, column, true)
                        }
                        _ => None,
                    };
                    let mut word = self.read(column, address);
                    if let Some([writes, written, data]) = write {
                        let graph = &mut self.flat.graph;
                        let same = graph.compare(Op::Equal, address, written);
                        let collides = graph.binary(Op::And, writes, same);
                        word = graph.select(collides, data, word);
                    }
                    self.effect(instance, Target::Cell(cell), enable, &[word]);
                }
            }
            Pending::Write { instance, memory } => {
                for column in self.memory_columns(instance, memory) {
                    if let Some([enable, address, data]) =
                        self.write(instance, memory, column, false)
                    {
                        self.effect(instance, Target::Column(column), enable, &[address, data]);
                    }
                }
            }
        }
    }

    fn checks(&mut self, kind: CheckKind) {
        let (instances, root) = (&self.hierarchy.instances, self.root);
        for instance in (0..instances.len()).filter(|&id| instances[id].part == root) {
            let checks = self.hierarchy.definition(instance).checks.iter().enumerate();
            for (index, check) in checks.filter(|(_, check)| check.kind == kind) {
                let holds = self.narrow(instance, check.condition);
                let raise =
                    if kind == CheckKind::Assert { self.flat.graph.not(holds) } else { holds };
                self.effect(instance, Target::Flag(self.flat.flags.len() as u32), raise, &[]);
                self.flat.flags.push((instance, index));
            }
        }
    }
}
