//! Random machines.

use heddle_isa::{Config, SchedulerPolicy, abi};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::values::pick;

/// A legal machine. Each size is often at its least or its most, and more often small than large,
/// since a small queue or cache is soon full.
pub fn random_config(seed: u64) -> Config {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut config = Config::tiny();
    config.scheduler =
        pick(&mut random, &[SchedulerPolicy::RoundRobin, SchedulerPolicy::GreedyThenOldest]);
    let mut between = |least: u32, most: u32| {
        let [first, second] = [(); 2].map(|()| random.random_range(least..=most));
        pick(&mut random, &[least, most, first, first, first.min(second), first.min(second)])
            as usize
    };
    config.partitions = 1 << between(0, 2);
    config.lanes = 1 << between(1, 5);
    config.convert_lanes = 1 << between(0, 5);
    let partitions = config.partitions as u32;
    config.warps = config.partitions * between(1, 64 / partitions);
    config.blocks = between(1, 32);
    config.registers = 256 * config.partitions * between(1, 256 / partitions);
    config.instruction_buffer = between(1, 4);
    config.scoreboard_entries = between(2, 16);
    config.loads_in_flight = between(2, 64);
    config.instruction_cache_bytes = 1 << between(9, 16);
    config.constant_cache_bytes = 1 << between(9, 16);
    config.shared_bytes = 1024 * between(1, 96);
    config.banks = 1 << between(2, 5);
    config.l1_ways = between(1, 8);
    let set_bytes = abi::LINE_BYTES * config.l1_ways;
    config.l1_bytes = set_bytes << between(1, (131_072 / set_bytes).ilog2());
    config.l1_misses = between(2, 32);
    config.l1_waiters = 1 << between(1, 6);
    config.writes_in_flight = 1 << between(1, 6);
    config
}

/// A memory latency. Most are short, since a long one soon adds only idle cycles.
pub fn random_latency(seed: u64) -> usize {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(1);
    let most = match random.random_range(0..64) {
        0 => 400,
        1..8 => 40,
        _ => 6,
    };
    random.random_range(1..=most as u32) as usize
}
