//! Directed tests of what random kernels never do: far addresses, faults, several launches, full queues.
//!
//! Each is seeded too. The fuzzer runs them beside its kernels, and a mutant must survive them all.

mod addresses;
mod arithmetic;
mod bench;
mod control_port;
mod crowds;
mod faults;
mod launches;
mod lines;
mod operands;
mod port;
mod setup;
mod tally;
mod warps;

use std::panic::{AssertUnwindSafe, catch_unwind};

use heddle_isa::{Instruction, WARP_SIZE};
use heddle_runtime::hardware::DramOptions;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng as Random;

use self::Body::{Directed, Kernel, Plain};
pub use self::bench::Bench;
use self::setup::{Setup, Spread};
use crate::fuzz::Trial;

type Checked = Result<(), String>;

#[derive(Clone, Copy)]
enum Body {
    /// The trial of this seed, just as `heddle fuzz` runs it.
    Plain,
    /// The same at far addresses, and perhaps with its code spread over all pcs.
    Kernel {
        spread: bool,
    },
    Directed(fn(&mut Bench, &mut Random) -> Checked),
}

/// What a test needs of a machine.
type Needs = fn(&Bench) -> bool;
const ANY: Needs = |_| true;
const FAR: Needs = |bench| bench.config().address_bits == 32;
const ONE_SM: Needs = |bench| bench.config().sms == 1;
/// With more SMs, any of them may get the block.
const FAR_ON_ONE_SM: Needs = |bench| FAR(bench) && ONE_SM(bench);
const COUNTERS: Needs = |bench| bench.config().counters;
/// Each thread has a row of shared memory.
const COUNTERS_AND_ROWS: Needs =
    |bench| COUNTERS(bench) && bench.config().shared_bytes >= 4 * bench.config().banks * WARP_SIZE;
const TENSOR_UNIT: Needs = |bench| bench.config().tensor_lanes > 0;
const GRID_WALKER: Needs = |bench| bench.can_skip;

/// Each family of tests: its name, what it does, how many seeds it runs, what it needs, and what a report says of it.
#[rustfmt::skip]
const FAMILIES: &[(&str, Body, u64, Needs, &str)] = &[
    ("random_kernel", Kernel { spread: false }, 24, ANY, "a random kernel has its code, constants and local memory at far addresses, and the counters are checked"),
    ("float_corners", Directed(arithmetic::float_corners), 12, ANY, "the FMA lanes are kept full of operands that cancel, underflow and carry far"),
    ("integer_corners", Directed(arithmetic::integer_corners), 4, ANY, "the integer lanes are kept full of operands that carry far"),
    ("conversion_corners", Directed(arithmetic::conversion_corners), 8, ANY, "numbers at the edges of their types are converted"),
    ("double_corners", Directed(arithmetic::double_corners), 16, ANY, "the FP64 lanes are kept full of operands that cancel, underflow and carry far"),
    ("special_corners", Directed(arithmetic::special_corners), 12, ANY, "the special functions get operands from all over their range"),
    ("shuffles_and_votes", Directed(arithmetic::shuffles_and_votes), 4, ANY, "threads shuffle and vote in every mode"),
    ("samples", Directed(operands::samples), 32, FAR, "each thread samples a texture of its own"),
    ("atomics", Directed(operands::atomics), 6, ANY, "every atomic function meets operands that are equal, or nearly so"),
    ("products", Directed(operands::products), 24, TENSOR_UNIT, "the tensor unit gets terms that overlap and cancel"),
    ("indirect_branches", Directed(warps::indirect_branches), 2, ANY, "the threads at a `brx` have targets that differ in one bit"),
    ("lone_threads", Directed(warps::lone_threads), 1, ANY, "each thread in turn is alone at a `yield`, a barrier and a vote"),
    ("counted_barriers", Directed(warps::counted_barriers), 4, ANY, "a full SM meets at every barrier, in two teams"),
    ("barrier_opened_by_exits", Directed(warps::barrier_opened_by_exits), 6, ANY, "one warp waits at a barrier while the others pass another, and exit"),
    ("clock_and_sm", Directed(warps::clock_and_sm), 12, ANY, "a warp reads the upper word of the clock, and the number of its SM"),
    ("control_port", Directed(control_port::handshakes), 2, COUNTERS, "the host dawdles, overlaps its accesses, and makes some that must have no effect"),
    ("bad_address", Directed(faults::bad_address), 80, FAR, "a thread makes legal accesses at the edges of each memory, and then one that must fault"),
    ("just_outside", Directed(faults::just_outside), 1, ANY, "each lane reads the first byte past each end of each memory, and must fault"),
    ("trap", Directed(faults::trap), 8, ANY, "one thread traps, which must stop the others"),
    ("overflow", Directed(faults::overflow), 8, ANY, "one thread overflows its stack"),
    ("barrier_deadlock", Directed(faults::barrier_deadlock), 16, ANY, "threads wait at barriers that can never open, and must fault"),
    ("illegal_instruction", Directed(faults::illegal_instruction), 48, ANY, "one thread meets an illegal instruction"),
    ("bus_error", Directed(faults::bus_error), 2, ANY, "memory answers with an error while other transfers are under way"),
    ("residents", Directed(launches::residents), 32, ONE_SM, "blocks that never end fill the SM, and the host looks at each warp"),
    ("one_after_another", Directed(launches::one_after_another), 4, ANY, "the host changes every line of every cache between two launches"),
    ("kept_lines", Directed(launches::kept_lines), 2, ANY, "the host changes some of the lines that the L2 keeps between launches"),
    ("partial_lines", Directed(lines::partial_lines), 4, ANY, "a byte of a line is written, or one word, or all but one, and the line is then read or evicted"),
    ("far_global_memory", Directed(addresses::far_global_memory), 3, FAR, "each thread uses two addresses that differ in one bit"),
    ("far_local_memory", Directed(addresses::far_local_memory), 12, FAR_ON_ONE_SM, "each thread stores to a large local memory at a far address"),
    ("load_behind_a_store", Directed(addresses::load_behind_a_store), 3, FAR, "a load follows a store to its line, which memory is slow to answer"),
    ("barriers_in_every_slot", Directed(crowds::barriers_in_every_slot), 1, ANY, "blocks fill the SM, and each passes every barrier"),
    ("constant_memory", Directed(addresses::all_of_constant_memory), 1, ANY, "constants are read in pairs whose addresses differ in one bit"),
    ("counters", Directed(launches::counters), 1, COUNTERS_AND_ROWS, "a warp repeats an instruction whose effect on the counters is known"),
    ("spread_kernel", Kernel { spread: true }, 2, ANY, "a random kernel is spread over all pcs"),
    ("huge_grids", Directed(launches::huge_grids), 12, GRID_WALKER, "the last few blocks of a huge grid run"),
    ("nothing_counted", Directed(launches::nothing_counted), 16, ANY, "a grid has no blocks"),
    ("accesses_in_flight", Directed(crowds::accesses_in_flight), 10, ANY, "every slot for a load or a store is in use at once"),
];

/// One seed of a family.
#[derive(Clone, Copy)]
pub struct Test {
    pub family: &'static str,
    pub seed: u64,
    body: Body,
    needs: Needs,
    summary: &'static str,
}

impl Test {
    pub fn all() -> impl Iterator<Item = Self> {
        let seeds = |&(family, body, seeds, needs, summary)| {
            (0..seeds).map(move |seed| Self { family, seed, body, needs, summary })
        };
        FAMILIES.iter().flat_map(seeds)
    }

    /// The random kernel that `heddle fuzz` runs for a seed.
    pub fn plain(seed: u64) -> Self {
        Self {
            family: "fuzzed_kernel",
            seed,
            body: Plain,
            needs: ANY,
            summary: "a random kernel runs",
        }
    }

    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub fn summary(self) -> &'static str {
        self.summary
    }

    /// Its family's share of the early cycles. A plain random kernel kills the most, and a spread
    /// one costs more than its cycles show.
    pub fn weight(self) -> u64 {
        match self.body {
            Plain | Kernel { spread: false } => 32,
            Directed(_) => 4,
            Kernel { spread: true } => 1,
        }
    }

    /// Gives the cycles that it took. A launch of more than `limit` is taken to hang.
    pub fn run(self, bench: &mut Bench, limit: u64) -> Result<u64, String> {
        (bench.limit, bench.edges) = (limit, 0);
        // A checker that meets nonsense and panics has failed its test, as it would in `cargo test`.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.check(bench)));
        outcome.unwrap_or_else(|_| Err("a checker panicked".into())).map(|()| bench.edges)
    }

    fn check(self, bench: &mut Bench) -> Checked {
        let random = &mut Random::seed_from_u64(self.seed);
        let spread = match self.body {
            Directed(test) => return test(bench, random),
            Plain => return bench.run_trial(self.seed),
            Kernel { spread } => spread,
        };
        let machine = &bench.config().clone();
        let Trial { mut case, config, stress } = Trial::new(self.seed, machine);
        if spread {
            let code = &mut case.kernel.code;
            for (pc, word) in Spread::new(machine, &std::mem::take(code), 24, random).words {
                code.resize(pc as usize, Instruction(0));
                code.push(word);
            }
        }
        bench.restart(stress, config.memory_latency, DramOptions::default());
        Setup::of_case(&case, bench)?.complete(bench).map(drop)
    }
}
