//! An estimate of each path's delay, and from that, what it costs to lengthen each connection.

use crate::design::{Design, Kind, Pin};
use crate::layout::Layout;
use crate::site::Tile;

/// A path that ends so much sooner than the longest gets 1/e of its blame.
const PATH_SLACK_NS: f32 = 1.2;
/// The same for an input of a cell, against its latest input.
const INPUT_SLACK_NS: f32 = 0.7;
/// A weight moves this part of the way to each round's blame, so that a path that was cured stays cured.
const LEARNING: f32 = 0.06;
/// A lighter connection is not worth the time to look at it.
const LIGHTEST: f32 = 0.02;

/// A wire from one cell to another.
struct Connection {
    from: usize,
    to: usize,
    /// The delay in the two cells.
    cells_ns: f32,
    /// Whether the router lays it, so that its length matters.
    is_routed: bool,
    /// Whether it comes from a register.
    starts: bool,
    /// Whether it goes to one.
    ends: bool,
    weight: f32,
}

pub struct Timing {
    /// Each comes after those that lead to it.
    connections: Vec<Connection>,
    /// The cell that stands for each in a path. The cells of a wide multiplexer count as one.
    nodes: Vec<usize>,
    /// For each cell, the cells at the other ends of its connections that matter, with their weights.
    links: Vec<Vec<(u32, f32)>>,
    wire_ns: [f32; 256],
}

/// The usual delay of a routed wire over so many tiles, at speed grade 6. Since it grows ever faster, the
/// cells of a path gain by spreading evenly along it, and no knot of them is stuck at the end of a detour.
fn wire_ns(distance: usize) -> f32 {
    let tiles = distance as f32;
    0.6 + 0.08 * tiles + 0.0003 * tiles * tiles
}

/// Whether a path starts at this output, and the delay before it.
fn output_ns(kind: Kind, pin: &Pin) -> (bool, f32) {
    match (kind, &*pin.name) {
        (Kind::FlipFlop | Kind::Fixed, _) => (true, 0.52),
        (Kind::BlockRam, _) => (true, 5.83),
        (Kind::Multiplier, _) => (false, 3.93),
        (Kind::Carry, "F") => (false, 0.4),
        (_, "OFX") => (false, 0.4),
        _ => (false, 0.0),
    }
}

/// Whether a path ends at this input, and the delay after it.
fn input_ns(kind: Kind, pin: &Pin) -> (bool, f32) {
    match (kind, &*pin.name) {
        (Kind::FlipFlop | Kind::Fixed | Kind::RamPort, _) => (true, 0.1),
        (Kind::BlockRam, _) | (Kind::RamBit, "WRE") => (true, 0.3),
        (Kind::Multiplier, _) => (false, 0.0),
        (Kind::Carry, "FCI") => (false, 0.036),
        (Kind::Carry, _) => (false, 0.42),
        _ => (false, 0.236),
    }
}

impl Timing {
    pub fn new(design: &Design) -> Self {
        let nodes = design.leaders(Pin::is_multiplexer, []);
        let mut connections = Vec::new();
        for net in &design.nets {
            let from = net.driver.cell;
            let (starts, before) = output_ns(design.cells[from].kind, &net.driver);
            for sink in net.sinks.iter().filter(|sink| !sink.is_multiplexer()) {
                let (ends, after) = input_ns(design.cells[sink.cell].kind, sink);
                let (to, cells_ns, is_routed) = (sink.cell, before + after, !design.is_tied(sink));
                connections.push(Connection {
                    from,
                    to,
                    cells_ns,
                    is_routed,
                    starts,
                    ends,
                    weight: 0.0,
                });
            }
        }
        let depths = depths(&connections, &nodes);
        connections.sort_by_key(|it| (it.ends, depths[nodes[it.to]]));
        let links = vec![Vec::new(); nodes.len()];
        Self { connections, nodes, links, wire_ns: std::array::from_fn(wire_ns) }
    }

    fn between(&self, one: Tile, other: Tile) -> f32 {
        self.wire_ns[usize::from(one.distance(other))]
    }

    /// Finds the longest path, and shifts weight to the connections of those that are nearly as long. A path of
    /// such connections weighs `total` in all.
    pub fn reweigh(&mut self, tiles: &[Tile], total: f32) -> f32 {
        let nodes = &self.nodes;
        let mut latest = vec![0.0_f32; nodes.len()];
        let arrive = |it: &Connection| {
            let wire = if it.is_routed { self.between(tiles[it.from], tiles[it.to]) } else { 0.0 };
            let arrival = wire + it.cells_ns + if it.starts { 0.0 } else { latest[nodes[it.from]] };
            if !it.ends {
                latest[nodes[it.to]] = arrival.max(latest[nodes[it.to]]);
            }
            arrival
        };
        let arrivals = Vec::from_iter(self.connections.iter().map(arrive));
        let longest = arrivals.iter().copied().fold(0.0, f32::max);

        // Blame flows back from each path's end, and at each cell goes mostly to its latest inputs.
        let share = |(it, arrival): (&Connection, &f32)| match it.ends {
            true => ((arrival - longest) / PATH_SLACK_NS).exp(),
            false => ((arrival - latest[nodes[it.to]]) / INPUT_SLACK_NS).exp(),
        };
        let shares = Vec::from_iter(self.connections.iter().zip(&arrivals).map(share));
        let (mut inputs, mut ends) = (vec![0.0; nodes.len()], 0.0);
        for (it, share) in self.connections.iter().zip(&shares) {
            *(if it.ends { &mut ends } else { &mut inputs[nodes[it.to]] }) += share;
        }
        let mut blame = vec![0.0; nodes.len()];
        self.links.iter_mut().for_each(Vec::clear);
        for (it, share) in self.connections.iter_mut().zip(shares).rev() {
            let node = nodes[it.to];
            let part = share * if it.ends { total / ends } else { blame[node] / inputs[node] };
            blame[nodes[it.from]] += if it.starts { 0.0 } else { part };
            it.weight += LEARNING * (part - it.weight);
            if it.is_routed && it.weight > LIGHTEST {
                self.links[it.from].push((it.to as u32, it.weight));
                self.links[it.to].push((it.from as u32, it.weight));
            }
        }
        longest
    }

    /// What the move that is being tried adds to the weighted delays.
    pub fn change(&self, layout: &Layout) -> f32 {
        let mut change = 0.0;
        for (cell, from, to) in layout.moves() {
            for &(other, weight) in &self.links[cell] {
                let (before, now) = (layout.settled[other as usize], layout.tiles[other as usize]);
                // A connection of which both ends move is met twice.
                let weight = if now == before { weight } else { weight / 2.0 };
                change += weight * (self.between(to, now) - self.between(from, before));
            }
        }
        change
    }
}

/// How many cells the longest path to each node passes. A loop of logic is left where it is first met.
fn depths(connections: &[Connection], nodes: &[usize]) -> Vec<u32> {
    let (mut waiting, mut onward) = (vec![0_u32; nodes.len()], vec![Vec::new(); nodes.len()]);
    for it in connections.iter().filter(|it| !it.starts && !it.ends) {
        waiting[nodes[it.to]] += 1;
        onward[nodes[it.from]].push(nodes[it.to]);
    }
    let mut depths = vec![0; nodes.len()];
    let mut known = Vec::from_iter((0..nodes.len()).filter(|&node| waiting[node] == 0));
    while let Some(node) = known.pop() {
        for &next in &onward[node] {
            depths[next] = u32::max(depths[next], depths[node] + 1);
            waiting[next] -= 1;
            known.extend((waiting[next] == 0).then_some(next));
        }
    }
    depths
}
