//! Simulated annealing: tries moves at random, and keeps the good ones and ever fewer of the bad.
//!
//! Costs and temperatures are in tiles of wire at its usual price.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::Round;
use crate::design::Design;
use crate::layout::{Fabric, Layout, Shift};
use crate::site::{PAIRS, Tile};
use crate::timing::Timing;
use crate::wiring::Wiring;

/// Prices and weights are set anew for each round.
const ROUNDS: u32 = 200;
/// How often each group is tried in a round.
const SWEEPS: u32 = 30;
/// Warm enough to rearrange a unit, but not to lose the plan of the chip that nextpnr found.
const FIRST_TEMPERATURE: f32 = 10.0;
const LAST_TEMPERATURE: f32 = 0.6;
/// A nanosecond on the longest paths is worth this share of all wire.
const NANOSECOND: f32 = 0.024;
/// This share of a small group's moves go to a neighbour's side, which pays far more often than a move at random.
const FOLLOWING: f32 = 0.6;
/// The farthest neighbour that it goes to.
const FARTHEST: u8 = 16;

pub struct Annealer<'a> {
    pub layout: Layout,
    wiring: Wiring,
    timing: Timing,
    blocks: &'a [(Fabric, Tile)],
    random: SmallRng,
}

impl<'a> Annealer<'a> {
    pub fn new(design: &Design, blocks: &'a [(Fabric, Tile)], seed: u32) -> Self {
        let layout = Layout::new(design, blocks);
        let (wiring, timing) = (Wiring::new(design, &layout.tiles), Timing::new(design));
        Self { layout, wiring, timing, blocks, random: SmallRng::seed_from_u64(seed.into()) }
    }

    pub fn run(&mut self, progress: &mut dyn FnMut(Round)) {
        for number in 0..ROUNDS {
            progress(self.reassess(number));
            let cooled = number as f32 / ROUNDS as f32;
            let temperature =
                FIRST_TEMPERATURE * (LAST_TEMPERATURE / FIRST_TEMPERATURE).powf(cooled);
            for _ in 0..SWEEPS {
                (0..self.layout.groups.len() as u32)
                    .for_each(|group| self.step(group, temperature));
            }
        }
        progress(self.reassess(ROUNDS));
    }

    fn reassess(&mut self, number: u32) -> Round {
        let wire = self.wiring.reprice(self.layout.logic_tiles);
        let longest_ns = self.timing.reweigh(&self.layout.tiles, NANOSECOND * wire);
        Round { number, of: ROUNDS, wire, longest_ns }
    }

    fn step(&mut self, group: u32, temperature: f32) {
        let reach = (2.5 + temperature / 4.0) as i32;
        if !self.propose(group, reach).is_some_and(|shift| self.layout.try_move(group, shift)) {
            return;
        }
        let change = self.wiring.change(&self.layout) + self.timing.change(&self.layout);
        if change <= 0.0 || self.random.random::<f32>() < (-change / temperature).exp() {
            self.layout.keep();
            self.wiring.keep();
        } else {
            self.wiring.undo(&self.layout);
            self.layout.undo();
        }
    }

    fn propose(&mut self, group: u32, reach: i32) -> Option<Shift> {
        let (group, random) = (&self.layout.groups[group as usize], &mut self.random);
        let from = self.layout.site(group.cells[0]);
        let toward = |Tile { x, y }| {
            [(x, from.tile.x), (y, from.tile.y)].map(|(to, from)| i32::from(to) - i32::from(from))
        };
        if group.fabric != Fabric::Logic {
            let [x, y] = toward(self.blocks.choose(random)?.1);
            return Some(Shift(x, y, 0));
        }
        let follows = group.cells.len() <= 2 && random.random::<f32>() < FOLLOWING;
        let neighbour =
            follows.then(|| self.wiring.any_neighbour(*group.cells.choose(random)?, random));
        let (centre, reach) = match neighbour.flatten().map(|cell| self.layout.site(cell).tile) {
            Some(tile) if tile.distance(from.tile) <= FARTHEST => {
                (tile, random.random_range(0..=1))
            }
            _ => (from.tile, reach),
        };
        let [x, y] = toward(centre).map(|way| way + random.random_range(-reach..=reach));
        let steps = i32::from(random.random_range(0..PAIRS / group.step));
        Some(Shift(
            x,
            y,
            i32::from(group.step) * (steps - i32::from(from.slot % PAIRS / group.step)),
        ))
    }
}
