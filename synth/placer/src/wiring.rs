//! What the nets cost in wire, which is dearer where much of it is wanted.
//!
//! A net takes wire in two ways. It spreads over the box around its pins, and it needs a short wire into each
//! tile that it visits. So cells that share inputs do well to share a tile.

use rand::Rng;
use rand::seq::IndexedRandom;

use crate::design::Design;
use crate::layout::Layout;
use crate::site::Tile;

/// A map has a row and a column more than the chip, for its running sums.
const SIDE: usize = 129;
/// A tile tells its nets apart by their numbers modulo this. A rare mistake only blurs the cost.
const NET_CLASSES: usize = 1024;

/// Visiting a tile takes as much as so many tiles of wire.
const VISIT: f32 = 3.0;
/// The wire that a tile has room for, each way, before nextpnr's router struggles.
const ROOM: Both = [72.0, 60.0];
/// `ROOM` suits a design that wants this much wire in the mean tile. Early rounds want more everywhere, and then
/// the room grows in proportion, so that only the places that are worse than the rest get dearer.
const MEAN: f32 = 55.0;
/// A surcharge grows by this much in a round, for twice the wire that there is room for.
const SURCHARGE_STEP: f32 = 0.15;
const MOST_SURCHARGE: f32 = 6.0;

/// A figure for the wires that run across, and one for those that run down.
type Both = [f32; 2];

#[derive(Clone, Copy)]
struct Bounds {
    low: Tile,
    high: Tile,
}

impl Bounds {
    fn around(pins: &[u32], tiles: &[Tile]) -> Self {
        let first = tiles[pins[0] as usize];
        pins[1..]
            .iter()
            .fold(Self { low: first, high: first }, |it, &pin| it.with(tiles[pin as usize]))
    }

    fn with(self, Tile { x, y }: Tile) -> Self {
        let Self { low, high } = self;
        Self {
            low: Tile { x: low.x.min(x), y: low.y.min(y) },
            high: Tile { x: high.x.max(x), y: high.y.max(y) },
        }
    }

    fn touches(self, Tile { x, y }: Tile) -> bool {
        (x == self.low.x) | (x == self.high.x) | (y == self.low.y) | (y == self.high.y)
    }

    /// Its width and its height, shared out among its tiles.
    fn wire_in_each_tile(self) -> Both {
        let (width, height) =
            (f32::from(self.high.x - self.low.x), f32::from(self.high.y - self.low.y));
        let share = 1.0 / ((width + 1.0) * (height + 1.0));
        [width * share, height * share]
    }

    /// Its corners in a map, with their signs in a sum over it.
    fn corners(self) -> [(usize, f32); 4] {
        let (left, right) = (usize::from(self.low.x), usize::from(self.high.x) + 1);
        let (top, bottom) = (SIDE * usize::from(self.low.y), SIDE * (usize::from(self.high.y) + 1));
        [(top + left, 1.0), (top + right, -1.0), (bottom + left, -1.0), (bottom + right, 1.0)]
    }
}

struct Net {
    pins: Box<[u32]>,
    /// How much more wire it takes than its box is wide and high.
    winding: f32,
    bounds: Bounds,
    cost: f32,
    /// Its place among the trials, if the move has reached it.
    trial: Option<u16>,
}

/// A net as it would be after a move.
struct Trial {
    net: u32,
    bounds: Bounds,
    may_shrink: bool,
    cost: f32,
}

pub struct Wiring {
    nets: Vec<Net>,
    nets_of: Vec<Box<[u32]>>,
    /// For each tile, how many of its cells are on each net.
    visits: Vec<[u8; NET_CLASSES]>,
    /// What wire costs in each tile, beyond its usual 1.
    surcharges: Vec<Both>,
    /// The sum of the prices above and to the left of each tile.
    price_sums: Vec<Both>,
    trials: Vec<Trial>,
}

fn in_map(tile: Tile) -> usize {
    SIDE * usize::from(tile.y) + usize::from(tile.x)
}

impl Wiring {
    pub fn new(design: &Design, tiles: &[Tile]) -> Self {
        let (mut nets, mut nets_of) = (Vec::new(), vec![Vec::new(); tiles.len()]);
        let mut visits = vec![[0; NET_CLASSES]; SIDE * SIDE];
        for net in &design.nets {
            let routed = net.sinks.iter().filter(|sink| !design.is_tied(sink));
            let mut pins = Vec::from_iter(routed.chain([&net.driver]).map(|pin| pin.cell as u32));
            pins.sort_unstable();
            pins.dedup();
            if pins.len() > 1 {
                for cell in pins.iter().map(|&cell| cell as usize) {
                    nets_of[cell].push(nets.len() as u32);
                    visits[in_map(tiles[cell])][nets.len() % NET_CLASSES] += 1;
                }
                // A fit to the shortest trees through the nets of the GPU.
                let winding = (pins.len() as f32 / 4.0).powf(0.25).max(1.0);
                let bounds = Bounds::around(&pins, tiles);
                nets.push(Net { pins: pins.into(), winding, bounds, cost: 0.0, trial: None });
            }
        }
        let (nets_of, map) =
            (nets_of.into_iter().map(Vec::into).collect(), vec![[0.0; 2]; SIDE * SIDE]);
        Self { nets, nets_of, visits, surcharges: map.clone(), price_sums: map, trials: Vec::new() }
    }

    /// A cell that shares a net with this one.
    pub fn any_neighbour(&self, cell: u32, random: &mut impl Rng) -> Option<u32> {
        let &net = self.nets_of[cell as usize].choose(random)?;
        self.nets[net as usize].pins.choose(random).copied().filter(|&other| other != cell)
    }

    /// How much wire the nets want in each tile.
    fn demand(&self) -> Vec<Both> {
        let mut map = vec![[0.0; 2]; SIDE * SIDE];
        for net in &self.nets {
            let wire = net.bounds.wire_in_each_tile();
            for (corner, sign) in net.bounds.corners() {
                (0..2).for_each(|way| map[corner][way] += sign * net.winding * wire[way]);
            }
        }
        accumulate(&mut map);
        for (demand, visits) in map.iter_mut().zip(&self.visits) {
            let nets: u16 = visits.iter().map(|&cells| u16::from(cells > 0)).sum();
            *demand = demand.map(|wire| wire + VISIT / 2.0 * f32::from(nets));
        }
        map
    }

    /// Raises the price of wire where too much is wanted, and lowers it elsewhere. Gives the wire of all nets.
    pub fn reprice(&mut self, logic_tiles: usize) -> f32 {
        let demand = self.demand();
        let total: f32 = demand.iter().flatten().sum();
        let room = ROOM.map(|room| room * (total / 2.0 / logic_tiles as f32 / MEAN).max(1.0));
        for tile in SIDE + 1..SIDE * (SIDE - 1) - 1 {
            for (way, room) in room.into_iter().enumerate() {
                // Wires can go round one crowded tile, so its neighbours count too.
                let around =
                    [tile - SIDE, tile, tile + SIDE].map(|middle| &demand[middle - 1..=middle + 1]);
                let wanted = around.into_iter().flatten().map(|it| it[way]).sum::<f32>() / 9.0;
                let surcharge = &mut self.surcharges[tile][way];
                *surcharge = (*surcharge + SURCHARGE_STEP * (wanted / room - 1.0))
                    .clamp(0.0, MOST_SURCHARGE);
            }
        }
        self.price_sums.fill([0.0; 2]);
        for tile in (0..SIDE * (SIDE - 1)).filter(|tile| tile % SIDE < SIDE - 1) {
            self.price_sums[tile + SIDE + 1] =
                self.surcharges[tile].map(|surcharge| 1.0 + surcharge);
        }
        accumulate(&mut self.price_sums);
        self.nets
            .iter_mut()
            .for_each(|net| net.cost = net.winding * price(&self.price_sums, net.bounds));
        total
    }

    /// What the move that is being tried adds to the cost. [`Self::keep`] or [`Self::undo`] must follow.
    pub fn change(&mut self, layout: &Layout) -> f32 {
        self.trials.clear();
        let mut change = 0.0;
        for (cell, from, to) in layout.moves() {
            let (mut left, mut entered) = (0_u16, 0_u16);
            for &index in &self.nets_of[cell] {
                let (last, first) = revisit(&mut self.visits, index, from, to);
                (left, entered) = (left + u16::from(last), entered + u16::from(first));
                let net = &mut self.nets[index as usize];
                let place = *net.trial.get_or_insert_with(|| {
                    self.trials.push(Trial {
                        net: index,
                        bounds: net.bounds,
                        may_shrink: false,
                        cost: 0.0,
                    });
                    self.trials.len() as u16 - 1
                });
                let trial = &mut self.trials[usize::from(place)];
                trial.may_shrink |= net.bounds.touches(from);
                trial.bounds = trial.bounds.with(to);
            }
            let price =
                |tile| VISIT * (1.0 + self.surcharges[in_map(tile)].iter().sum::<f32>() / 2.0);
            change += f32::from(entered) * price(to) - f32::from(left) * price(from);
        }
        for trial in &mut self.trials {
            let net = &mut self.nets[trial.net as usize];
            net.trial = None;
            if trial.may_shrink {
                trial.bounds = Bounds::around(&net.pins, &layout.tiles);
            }
            trial.cost = net.winding * price(&self.price_sums, trial.bounds);
            change += trial.cost - net.cost;
        }
        change
    }

    pub fn keep(&mut self) {
        for &Trial { net, bounds, cost, .. } in &self.trials {
            (self.nets[net as usize].bounds, self.nets[net as usize].cost) = (bounds, cost);
        }
    }

    /// Comes before the layout's own undoing.
    pub fn undo(&mut self, layout: &Layout) {
        for (cell, from, to) in layout.moves() {
            for &net in &self.nets_of[cell] {
                revisit(&mut self.visits, net, to, from);
            }
        }
    }
}

/// Moves a pin. Says whether it was its net's last in the one tile, and is the first in the other.
fn revisit(visits: &mut [[u8; NET_CLASSES]], net: u32, from: Tile, to: Tile) -> (bool, bool) {
    let class = net as usize % NET_CLASSES;
    visits[in_map(from)][class] -= 1;
    let last = visits[in_map(from)][class] == 0;
    visits[in_map(to)][class] += 1;
    (last, visits[in_map(to)][class] == 1)
}

fn price(sums: &[Both], bounds: Bounds) -> f32 {
    let (wire, corners) = (bounds.wire_in_each_tile(), bounds.corners());
    let sum =
        |way: usize| corners.iter().map(|&(corner, sign)| sign * sums[corner][way]).sum::<f32>();
    wire[0] * sum(0) + wire[1] * sum(1)
}

/// Replaces each figure with the sum of those above and to the left of it, its own included.
fn accumulate(map: &mut [Both]) {
    let along_rows = (0..map.len()).filter(|at| at % SIDE != 0).map(|at| (at, at - 1));
    let down_columns = (SIDE..map.len()).map(|at| (at, at - SIDE));
    for (at, before) in along_rows.chain(down_columns) {
        (0..2).for_each(|way| map[at][way] += map[before][way]);
    }
}
