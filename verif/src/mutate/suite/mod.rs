//! The tests that a mutant must survive: random kernels in lockstep, and directed tests of what
//! random kernels never do.

mod addresses;
mod arithmetic;
mod control_port;
mod crowds;
mod faults;
mod launches;
mod operands;
mod setup;
mod warps;

use heddle_isa::{Config, Instruction};
use heddle_runtime::Device;
use heddle_runtime::hardware::DramOptions;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng as Random;

use self::setup::Spread;
use super::bench::Bench;
use crate::fuzz::Trial;

type Checked = Result<(), String>;

#[derive(Clone, Copy)]
enum Body {
    /// The trial of `heddle fuzz` for this seed, perhaps with its code spread over all pcs.
    Kernel {
        spread: bool,
    },
    Directed(fn(&mut Bench, &mut Random) -> Checked),
}

/// Each family of tests, with its name and how many seeds it runs.
const FAMILIES: &[(&str, Body, u64)] = &[
    ("random_kernel", Body::Kernel { spread: false }, 24),
    ("float_corners", Body::Directed(arithmetic::float_corners), 12),
    ("integer_corners", Body::Directed(arithmetic::integer_corners), 4),
    ("conversion_corners", Body::Directed(arithmetic::conversion_corners), 8),
    ("double_corners", Body::Directed(arithmetic::double_corners), 16),
    ("special_corners", Body::Directed(arithmetic::special_corners), 6),
    ("shuffles_and_votes", Body::Directed(arithmetic::shuffles_and_votes), 4),
    ("samples", Body::Directed(operands::samples), 8),
    ("atomics", Body::Directed(operands::atomics), 6),
    ("indirect_branches", Body::Directed(warps::indirect_branches), 2),
    ("lone_threads", Body::Directed(warps::lone_threads), 1),
    ("counted_barriers", Body::Directed(warps::counted_barriers), 4),
    ("clock_and_sm", Body::Directed(warps::clock_and_sm), 12),
    ("control_port", Body::Directed(control_port::handshakes), 2),
    ("bad_address", Body::Directed(faults::bad_address), 80),
    ("just_outside", Body::Directed(faults::just_outside), 1),
    ("trap", Body::Directed(faults::trap), 8),
    ("overflow", Body::Directed(faults::overflow), 8),
    ("barrier_deadlock", Body::Directed(faults::barrier_deadlock), 16),
    ("illegal_instruction", Body::Directed(faults::illegal_instruction), 48),
    ("bus_error", Body::Directed(faults::bus_error), 2),
    ("residents", Body::Directed(launches::residents), 32),
    ("one_after_another", Body::Directed(launches::one_after_another), 4),
    ("kept_lines", Body::Directed(launches::kept_lines), 2),
    ("far_global_memory", Body::Directed(addresses::far_global_memory), 3),
    ("far_local_memory", Body::Directed(addresses::far_local_memory), 12),
    ("load_behind_a_store", Body::Directed(addresses::load_behind_a_store), 3),
    ("barriers_in_every_slot", Body::Directed(crowds::barriers_in_every_slot), 1),
    ("constant_memory", Body::Directed(addresses::all_of_constant_memory), 1),
    ("counters", Body::Directed(launches::counters), 1),
    ("spread_kernel", Body::Kernel { spread: true }, 2),
    ("huge_grids", Body::Directed(launches::huge_grids), 12),
    ("nothing_counted", Body::Directed(launches::nothing_counted), 16),
    ("accesses_in_flight", Body::Directed(crowds::accesses_in_flight), 10),
];

/// One seed of a family.
#[derive(Clone, Copy)]
pub struct Test {
    pub family: &'static str,
    pub seed: u64,
    body: Body,
}

impl Test {
    pub fn all() -> impl Iterator<Item = Self> {
        let seeds =
            |&(family, body, seeds)| (0..seeds).map(move |seed| Self { family, seed, body });
        FAMILIES.iter().flat_map(seeds)
    }

    /// Its family's share of the early cycles. A plain random kernel kills the most, and a spread
    /// one costs more than its cycles show.
    pub fn weight(self) -> u64 {
        match self.body {
            Body::Kernel { spread: false } => 32,
            Body::Directed(_) => 4,
            Body::Kernel { spread: true } => 1,
        }
    }

    pub fn run(self, device: &mut Device, machine: &Config) -> Checked {
        let random = &mut Random::seed_from_u64(self.seed);
        let bench = bench_of(device);
        let spread = match self.body {
            Body::Directed(test) => return test(bench, random),
            Body::Kernel { spread } => spread,
        };
        let Trial { mut case, config, stress } = Trial::new(self.seed, machine);
        if spread {
            let code = &mut case.kernel.code;
            for (pc, word) in Spread::new(machine, &std::mem::take(code), 24, random).words {
                code.resize(pc as usize, Instruction(0));
                code.push(word);
            }
        }
        bench.restart(stress, config.memory_latency, DramOptions::default());
        let limit = bench.limit;
        device.set_max_cycles(limit);
        case.run(device).map(drop).map_err(|error| error.to_string())
    }
}

pub fn bench_of(device: &mut Device) -> &mut Bench {
    device.engine_mut().expect("the suite runs on a bench")
}
