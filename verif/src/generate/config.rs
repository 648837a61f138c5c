//! Random machines.

use heddle_isa::SchedulerPolicy::{GreedyThenOldest, RoundRobin, TwoLevel};
use heddle_isa::{Config, abi};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::values::pick;

/// A legal machine. Each size is often at its least or its most, and more often small than large,
/// since a small queue or cache is soon full.
///
/// One machine in ten draws from the whole of every range. The others leave out the sizes that only
/// slow the simulation down.
pub fn random_config(seed: u64) -> Config {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut config = Config::tiny();
    config.scheduler = pick(&mut random, &[RoundRobin, GreedyThenOldest, TwoLevel]);
    let extreme = seed % 10 == 9;
    let usually = |usual: u32, limit: u32| if extreme { limit } else { usual };
    let most_partitions = usually(pick(&mut random, &[0, 0, 1]), 2);
    let least_width = pick(&mut random, &[2, 3, 3, 4, 4]);
    let mut between = |least: u32, most: u32| {
        let [first, second] = [(); 2].map(|()| random.random_range(least..=most));
        pick(&mut random, &[least, most, first, first, first.min(second), first.min(second)])
            as usize
    };
    config.partitions = 1 << between(0, most_partitions);
    config.lanes = 1 << between(usually(least_width, 1), usually(4, 5));
    config.convert_lanes = 1 << between(usually(least_width - 2, 0), 5);
    let partitions = config.partitions as u32;
    config.warps = config.partitions * between(usually(3, 1), usually(12, 64) / partitions);
    config.blocks = between(1, usually(8, 32));
    config.registers = 256 * config.partitions * between(usually(8, 1), 256 / partitions);
    config.instruction_buffer = between(1, 4);
    config.scoreboard_entries = between(2, usually(6, 16));
    config.loads_in_flight = between(2, usually(12, 64));
    config.instruction_cache_bytes = 1 << between(9, usually(14, 16));
    config.constant_cache_bytes = 1 << between(9, usually(14, 16));
    config.shared_bytes = 1024 * between(1, 96);
    config.banks = 1 << between(usually(least_width, 2), 5);
    config.l1_ways = between(1, usually(4, 8));
    let set_bytes = abi::LINE_BYTES * config.l1_ways;
    let most_sets = usually(16_384, 131_072) as usize / set_bytes;
    config.l1_bytes = set_bytes << between(1, most_sets.ilog2());
    config.l1_misses = between(2, usually(6, 64));
    config.l1_waiters = 1 << between(1, 6);
    config.writes_in_flight = 1 << between(1, 6);
    let [fp64, sfu] = [(); 2].map(|()| 1 << between(0, usually(4, 6)));
    config.l2_slices = between(1, usually(3, 8));
    config.l2_ways = between(1, usually(4, 8));
    let l2_bytes =
        (abi::LINE_BYTES * config.l2_slices * config.l2_ways) << between(1, usually(4, 7));
    config.l2_misses = 1 << between(1, usually(3, 6));
    let atomics = 1 << between(1, usually(3, 5));
    let texture_bytes = 1 << between(9, usually(12, 16));
    let small_shared_bytes = 1024 * between(1, 32);
    config.fp64_lanes = pick(&mut random, &[0, fp64, fp64, fp64]);
    config.sfu_lanes = pick(&mut random, &[0, sfu, sfu, sfu]);
    config.sms = pick(&mut random, if extreme { &[1, 2] } else { &[1, 1, 1, 2, 2, 3, 4] });
    config.l1_bytes *= usize::from(random.random_ratio(9, 10));
    config.l2_bytes = pick(&mut random, &[0, l2_bytes, l2_bytes, l2_bytes]);
    config.atomics_in_flight = pick(&mut random, &[0, atomics, atomics, atomics]);
    config.texture_cache_bytes = pick(&mut random, &[0, texture_bytes]);
    config.small_shared_bytes = pick(&mut random, &[0, 0, small_shared_bytes]);
    config.ecc = random.random_ratio(1, 4);
    let mut latency = |most: u32| {
        let long = random.random_range(1..=most) as usize;
        pick(&mut random, &[0, 0, 0, 1, 2, long])
    };
    (config.lane_latency, config.link_latency) = (latency(16), latency(usually(20, 160)));
    (config.shared_latency, config.l1_latency) = (latency(20), latency(usually(20, 80)));
    config.atomic_lanes = pick(&mut random, &[1, 1, 2, 4, usually(4, 32) as usize]);
    narrow(&mut config, &mut random);
    config.custom_lanes = pick(&mut random, &[0, 0, 1, 2, 8]);
    config.fma_stages = pick(&mut random, &[3, 4, 5, 6, 6, 6, 7, 16]);
    config.prefetcher = random.random_ratio(1, 3);
    if config.lanes >= heddle_isa::tensor::QUAD {
        config.tensor_lanes = pick(&mut random, &[0, 0, 0, 1, 2, 4, usually(8, 32) as usize]);
    }
    config.register_bits = pick(&mut random, &[6, 6, 8]);
    config
}

/// Sometimes gives up what a small machine can do without, each thing on its own.
fn narrow(config: &mut Config, random: &mut ChaCha8Rng) {
    config.compact = random.random_ratio(1, 6);
    config.counters = random.random_ratio(5, 6);
    if random.random_ratio(1, 8) {
        config.banks = pick(random, &[1, 2]);
        (config.atomics_in_flight, config.texture_cache_bytes) = (0, 0);
    }
    // The least of these hold nearly every random kernel, and its buffers.
    let (address_bits, pc_bits) = (random.random_range(23..32), random.random_range(12..20));
    config.address_bits = pick(random, &[32, 32, address_bits]);
    config.pc_bits = pick(random, &[20, 20, pc_bits]);
    config.port_bits = pick(random, &[1024, 1024, 1024, 1024, 128, 64, 32]);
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
