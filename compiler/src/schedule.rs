//! Orders the operations of each block so that a warp waits less, within a number of registers.
//!
//! The hardware's scoreboard makes any order that respects the dependences correct.

use std::collections::{HashMap, HashSet};

use heddle_isa::field::{self, Space};
use heddle_isa::{Config, Opcode, Predicate, SourceError};

use crate::allocate::Budget;
use crate::ir::{Class, Effect, Function, Liveness, Operation, Value, Values};

/// How many values of each [`Class`] are live.
pub type Pressure = [u32; 2];

/// How far an operation may move up. It bounds the time that scheduling takes.
const WINDOW: usize = 128;

/// Cycles until the result can be used. That of device memory is a compromise with its cache's.
fn latency(operation: &Operation, machine: &Config) -> u32 {
    let opcode = operation.opcode();
    match (opcode, machine.latency(opcode, operation.flag.is_some())) {
        (_, Some(cycles)) => cycles as u32,
        (Opcode::Ld | Opcode::Atom, _) if operation.get(field::SPACE) != Space::Shared => 200,
        (Opcode::Tex | Opcode::Tex3 | Opcode::Tld4, _) => 200,
        _ => machine.shared_load_latency() as u32,
    }
}

/// The values that are needed after the operations of a block.
fn needed_after(function: &Function, liveness: &Liveness, block: usize) -> HashSet<Value> {
    liveness
        .on_exit(function, block)
        .into_iter()
        .chain(function.blocks[block].exit_uses())
        .collect()
}

fn peak<'a>(
    operations: impl DoubleEndedIterator<Item = &'a Operation>,
    mut live: HashSet<Value>,
    values: &Values,
) -> Pressure {
    let class = |value| values.class(value) as usize;
    let mut now = Pressure::default();
    live.iter().for_each(|&value| now[class(value)] += 1);
    let mut most = now;
    for operation in operations.rev() {
        operation.definitions().filter(|value| live.remove(value)).for_each(|v| now[class(v)] -= 1);
        operation.uses().filter(|&value| live.insert(value)).for_each(|v| now[class(v)] += 1);
        most = [0, 1].map(|class| most[class].max(now[class]));
    }
    most
}

pub fn peak_pressure(function: &Function, liveness: &Liveness, block: usize) -> Pressure {
    let live = needed_after(function, liveness, block);
    peak(function.blocks[block].operations.iter(), live, &function.values)
}

/// One value from one write until the next. The words of a loaded vector count as one, since the
/// gaps that they leave as they die are of little use to other values.
#[derive(Clone)]
struct Version {
    class: usize,
    size: u32,
    writer: Option<usize>,
    readers: Vec<usize>,
    /// How many readers are not yet scheduled, with one more if it outlives the block.
    awaited: u32,
}

#[derive(Clone, Default)]
struct Node {
    /// Operations that must come later, and by how many cycles.
    followers: Vec<(usize, u32)>,
    waits_for: u32,
    /// Cycles until its results can be used.
    latency: u32,
    /// Cycles from here to the end of the block.
    height: u32,
    earliest: u32,
    reads: Vec<usize>,
    writes: Vec<usize>,
}

#[derive(Clone, Default)]
struct Graph {
    nodes: Vec<Node>,
    versions: Vec<Version>,
    on_entry: Pressure,
    /// Cycles between two instructions of one warp.
    interval: u32,
}

impl Graph {
    fn new(
        operations: &[Operation],
        after: &HashSet<Value>,
        values: &Values,
        machine: &Config,
    ) -> Self {
        let node = |operation| Node { latency: latency(operation, machine), ..Node::default() };
        let (nodes, interval) =
            (operations.iter().map(node).collect(), machine.issue_interval() as u32);
        let mut graph = Self { nodes, interval, ..Self::default() };
        graph.order_values(operations, after, values);
        graph.order_effects(operations);
        for index in (0..operations.len()).rev() {
            let node = &graph.nodes[index];
            let paths = node.followers.iter().map(|&(next, gap)| graph.nodes[next].height + gap);
            let own = if node.writes.is_empty() { 0 } else { node.latency };
            graph.nodes[index].height = paths.fold(own, u32::max);
        }
        graph
    }

    fn order(&mut self, first: usize, second: usize, gap: u32) {
        if first != second {
            self.nodes[first].followers.push((second, gap));
            self.nodes[second].waits_for += 1;
        }
    }

    fn add_version(&mut self, class: Class, writer: Option<usize>) -> usize {
        let class = class as usize;
        let size = u32::from(writer.is_none());
        self.on_entry[class] += size;
        self.versions.push(Version { class, size, writer, readers: Vec::new(), awaited: 0 });
        self.versions.len() - 1
    }

    fn order_values(&mut self, operations: &[Operation], after: &HashSet<Value>, values: &Values) {
        let mut current: HashMap<Value, usize> = HashMap::new();
        for (index, operation) in operations.iter().enumerate() {
            for value in operation.uses() {
                let entry = current.entry(value);
                let version = *entry.or_insert_with(|| self.add_version(values.class(value), None));
                if self.nodes[index].reads.contains(&version) {
                    continue;
                }
                self.nodes[index].reads.push(version);
                self.versions[version].readers.push(index);
                self.versions[version].awaited += 1;
                if let Some(writer) = self.versions[version].writer {
                    self.order(writer, index, self.nodes[writer].latency);
                }
            }
            for value in operation.definitions() {
                if !operation.results.iter().skip(1).any(|&lane| lane == value) {
                    let version = self.add_version(values.class(value), Some(index));
                    self.nodes[index].writes.push(version);
                }
                let version = self.versions.len() - 1;
                self.versions[version].size += 1;
                if let Some(old) = current.insert(value, version) {
                    let readers = self.versions[old].readers.clone();
                    let earlier = readers.into_iter().chain(self.versions[old].writer);
                    earlier.for_each(|earlier| self.order(earlier, index, 0));
                }
            }
        }
        for &value in after {
            match current.get(&value) {
                Some(&version) => self.versions[version].awaited += 1,
                None => self.on_entry[values.class(value) as usize] += 1,
            }
        }
    }

    /// Accesses to different spaces may pass each other, and so may loads.
    fn order_effects(&mut self, operations: &[Operation]) {
        for space in [Space::Global, Space::Shared, Space::Local] {
            let (mut writer, mut readers) = (None, Vec::new());
            for (index, operation) in operations.iter().enumerate() {
                let here = || [space, Space::Generic].contains(&operation.get(field::SPACE));
                match operation.effect {
                    // Barriers and yields change which threads run together.
                    Effect::Convergent if space != Space::Shared => continue,
                    Effect::Pure | Effect::Fetch => continue,
                    Effect::Load | Effect::Store if !here() => continue,
                    _ => writer.into_iter().for_each(|writer| self.order(writer, index, 0)),
                }
                if matches!(operation.effect, Effect::Load | Effect::Convergent) {
                    readers.push(index);
                } else {
                    readers.drain(..).for_each(|reader| self.order(reader, index, 0));
                    writer = Some(index);
                }
            }
        }
        let mut pin = None;
        for (index, operation) in operations.iter().enumerate() {
            pin.into_iter().for_each(|pin| self.order(pin, index, 0));
            if operation.effect == Effect::Pinned {
                (pin.replace(index).unwrap_or(0)..index)
                    .for_each(|other| self.order(other, index, 0));
            }
        }
    }

    /// The pressure after a node, if it were scheduled now.
    fn after(&self, node: usize, mut pressure: Pressure) -> Pressure {
        for version in self.nodes[node].writes.iter().map(|&each| &self.versions[each]) {
            pressure[version.class] += if version.awaited > 0 { version.size } else { 0 };
        }
        for version in self.nodes[node].reads.iter().map(|&each| &self.versions[each]) {
            pressure[version.class] -= if version.awaited == 1 { version.size } else { 0 };
        }
        pressure
    }

    /// List scheduling: the operation that stalls least, and of those the most critical, unless it
    /// would pass the limit. Then the order as written is the safest guide.
    fn list(mut self, limit: Pressure) -> Vec<usize> {
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut window: Vec<usize> = Vec::new();
        let (mut pressure, mut now, mut unseen) = (self.on_entry, 0, 0);
        while order.len() < self.nodes.len() {
            let end = self.nodes.len().min(window.first().unwrap_or(&unseen) + WINDOW);
            window.extend(unseen..end);
            unseen = end;
            let is_affordable = |&node: &usize| {
                let after = self.after(node, pressure);
                (0..2).all(|class| after[class] <= limit[class].max(pressure[class]))
            };
            let ready = window.iter().copied().filter(|&node| self.nodes[node].waits_for == 0);
            let urgency = |&node: &usize| {
                (self.nodes[node].earliest.max(now), std::cmp::Reverse(self.nodes[node].height))
            };
            let chosen = ready.filter(is_affordable).min_by_key(urgency).unwrap_or(window[0]);

            window.retain(|&node| node != chosen);
            order.push(chosen);
            pressure = self.after(chosen, pressure);
            let node = std::mem::take(&mut self.nodes[chosen]);
            now = now.max(node.earliest);
            node.reads.iter().for_each(|&version| self.versions[version].awaited -= 1);
            for (follower, gap) in node.followers {
                let follower = &mut self.nodes[follower];
                follower.waits_for -= 1;
                follower.earliest = follower.earliest.max(now + gap);
            }
            now += self.interval;
        }
        order
    }
}

/// Schedules one block, and gives the words that it then needs: no more than `registers`, unless
/// it already needed more.
fn schedule_block(
    function: &mut Function,
    liveness: &Liveness,
    index: usize,
    registers: u32,
    machine: &Config,
) -> u32 {
    let (operations, values) = (&function.blocks[index].operations, &function.values);
    let after = needed_after(function, liveness, index);
    let [words, flags] = peak(operations.iter(), after.clone(), values);
    let allowed = [words.max(registers), flags.max(Predicate::COUNT as u32)];
    let graph = Graph::new(operations, &after, values, machine);
    // A greedy order can trap itself above its limit, so try again with more in hand.
    for margin in [0, 2, 4, 8, 16] {
        let flags = (Predicate::COUNT as u32).saturating_sub(margin / 2);
        let order = graph.clone().list([registers.saturating_sub(margin), flags]);
        let ordered = order.iter().map(|&node| &operations[node]);
        let needs = peak(ordered.clone(), after.clone(), values);
        if needs[0] <= allowed[0] && needs[1] <= allowed[1] {
            function.blocks[index].operations = ordered.cloned().collect();
            return needs[0];
        }
    }
    words
}

pub fn schedule(
    function: &mut Function,
    budget: Budget,
    machine: &Config,
) -> Result<(), SourceError> {
    let liveness = Liveness::new(function)?;
    let mut pass = |registers: u32| {
        let blocks = 0..function.blocks.len();
        blocks
            .map(|block| schedule_block(function, &liveness, block, registers, machine))
            .fold(0, u32::max)
    };
    // Registers that one place cannot do without are free everywhere else.
    let needed =
        pass(budget.comfortable()).min(Budget { preferred: budget.most, ..budget }.comfortable());
    if needed > budget.comfortable() {
        pass(needed);
    }
    Ok(())
}
