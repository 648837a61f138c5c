//! Estimates the cycles of a large grid from those of its first blocks.
//!
//! A *wave* is as many blocks as the machine holds at once. The first wave meets cold caches, and the last leaves the
//! machine half empty. Between them the machine issues instructions at a steady pace. So the blocks after the sample are
//! taken to add their instructions at that pace, while the sample itself pays for the start and the end.

use std::ops::RangeInclusive;

use heddle_isa::control::Counter;

use crate::{Counters, Engine, Launch, Memory, Pace};

/// One to warm up, one to measure and one to drain.
const FEWEST_WAVES: u64 = 3;
/// Short blocks need more waves than that to settle, and to fill the L2, so that it starts to write lines back. These
/// are the bounds on the warp instructions that each SM spends on that.
const SETTLING: RangeInclusive<u64> = 10_000..=100_000;
/// A guess at the memory that a thread uses: a word in, and a word out.
const THREAD_BYTES: u64 = 8;
/// The pace is compared over so many stretches, each of a wave at least.
const STRETCHES: u32 = 9;

/// The first blocks of a launch, and what they suggest of the whole.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// How many there were.
    pub blocks: u64,
    /// What they counted.
    pub counters: Counters,
    /// For the whole launch.
    pub estimated_cycles: u64,
    /// How far that could be off, if the rest ran at the sample's slowest or fastest pace. Blocks that are unlike those
    /// of the sample can put it further off.
    pub spread: u64,
}

/// The smallest grid that has at least so many of a grid's first blocks, and no others.
fn first_blocks([x, y, z]: [u32; 3], count: u64) -> [u32; 3] {
    let along = |size: u32, below: u64| count.div_ceil(below).min(size.into()) as u32;
    [along(x, 1), along(y, x.into()), along(z, u64::from(x) * u64::from(y))]
}

fn blocks(grid: [u32; 3]) -> u64 {
    grid.iter().map(|&size| u64::from(size)).product()
}

/// The grid of a launch's sample, unless that would be over half of it. `model` tries one block, on a copy of memory.
pub(super) fn choose(
    model: &mut dyn Engine,
    launch: &Launch,
    memory: &Memory,
    wave: u64,
) -> Option<[u32; 3]> {
    let all = launch.blocks();
    if all < 2 * FEWEST_WAVES * wave {
        return None;
    }
    let (sms, l2_bytes) = (model.config().sms as u64, model.config().l2_bytes as u64);
    let one = Launch { grid: [1; 3], ..launch.clone() };
    let tried = model.launch(&one, &mut memory.clone(), SETTLING.end() * sms, &mut |_| {}).ok()?;
    let [fewest, most] =
        [SETTLING.start(), SETTLING.end()].map(|it| it * sms / tried.counters.time().max(1));
    let filling = FEWEST_WAVES * l2_bytes / (THREAD_BYTES * u64::from(launch.block_threads));
    let least = filling.clamp(fewest, most).max(FEWEST_WAVES * wave);
    // The sample should end as the launch does, with a last wave that is as full.
    let unlikeness = |grid: &[u32; 3]| ((blocks(*grid) - 1) % wave).abs_diff((all - 1) % wave);
    let grids = (least..least + wave).map(|count| first_blocks(launch.grid, count));
    grids.filter(|&grid| 2 * blocks(grid) <= all).min_by_key(unlikeness)
}

/// The cycle by which so many instructions had been issued.
fn cycle_of(pace: &[Pace], instructions: f64) -> f64 {
    let after =
        pace.partition_point(|it| (it.instructions as f64) < instructions).clamp(1, pace.len() - 1);
    let [before, after] = [pace[after - 1], pace[after]];
    let share = (instructions - before.instructions as f64)
        / (after.instructions - before.instructions).max(1) as f64;
    before.cycle as f64 + share * (after.cycle - before.cycle) as f64
}

impl Sample {
    /// The engine ran so many `blocks` at this `pace`, and the stand-in counted the `rest`.
    pub(super) fn new(
        (blocks, wave): (u64, u64),
        counters: Counters,
        pace: &[Pace],
        rest: &Counters,
    ) -> Self {
        let issued = |counters: &Counters| counters.get(Counter::WarpInstructions).unwrap_or(0);
        let last = Pace { cycle: counters.time(), instructions: issued(&counters) };
        let during = pace.iter().copied().filter(|it| it.cycle < last.cycle);
        let pace = Vec::from_iter([Pace::default()].into_iter().chain(during).chain([last]));

        // From here on, places in the sample are counted in waves.
        let waves = blocks as f64 / wave as f64;
        let a_wave = last.instructions as f64 / waves;
        let cycles_for_the_rest = |from: f64, to: f64| {
            let cycles = cycle_of(&pace, to * a_wave) - cycle_of(&pace, from * a_wave);
            cycles / (to - from) * issued(rest) as f64 / a_wave
        };
        let (warm, draining) = (waves / FEWEST_WAVES as f64, waves - 1.0);
        let length = ((draining - warm) / 3.0).max(1.0);
        let stretches = (0..STRETCHES).map(|number| {
            let share = f64::from(number) / f64::from(STRETCHES - 1);
            let from = warm - 0.5 + (draining - warm + 1.0 - length) * share;
            cycles_for_the_rest(from, from + length)
        });
        let steady = cycles_for_the_rest(warm, draining);
        let spread = stretches.map(|it| (it - steady).abs()).fold(0.0, f64::max);
        Self {
            blocks,
            counters,
            estimated_cycles: last.cycle + steady.round() as u64,
            spread: spread.round() as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_whole_rows_or_planes_once_it_has_more_than_one() {
        let grids = [5, 8, 9, 32, 33, 1000].map(|count| first_blocks([8, 4, 3], count));
        assert_eq!(grids, [[5, 1, 1], [8, 1, 1], [8, 2, 1], [8, 4, 1], [8, 4, 2], [8, 4, 3]]);
    }

    #[test]
    fn the_rest_goes_at_the_pace_between_a_slow_start_and_a_slow_end() {
        let counters = |cycles, issued| {
            Counters::from_iter([(Counter::Cycles, cycles), (Counter::WarpInstructions, issued)])
        };
        let pace =
            [(900, 50), (1300, 250)].map(|(cycle, instructions)| Pace { cycle, instructions });
        let sample = Sample::new((30, 10), counters(2000, 300), &pace, &counters(0, 7000));
        assert_eq!((sample.estimated_cycles, sample.spread), (2000 + 2 * 7000, 0));
    }
}
