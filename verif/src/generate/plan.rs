//! What is drawn once for a kernel: its shape, the roles of its registers, and its memories' sizes.

use heddle_isa::texture::Geometry;
use heddle_isa::{Config, ConstantAddress, Operand, Predicate, Register, Unit, WARP_SIZE, abi};
use rand::Rng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::atomics::TALLY_BYTES;
use super::memory::{Layout, Usage};
use super::textures::least_input_bytes;
use super::values::{self, pick};

/// The registers that a kernel cannot do without, which the smallest machine gives one warp.
const MIN_REGISTERS: u32 = 8;
/// The most loops within each other.
const MAX_COUNTERS: usize = 3;

/// The kernel's buffers, in the order of its parameters.
#[derive(Clone, Copy)]
pub enum Buffer {
    /// Never written.
    Input,
    /// A slice for each block, whose threads pass data through it across barriers.
    Exchange,
    /// Bytes for each thread of the grid, among those of other blocks.
    Scratch,
    /// Each thread's last values, and then the tallies of atomics.
    Output,
}

impl Buffer {
    pub const ALL: [Self; 4] = [Self::Input, Self::Exchange, Self::Scratch, Self::Output];

    pub fn name(self) -> &'static str {
        ["input", "exchange", "scratch", "output"][self as usize]
    }

    pub fn parameter(self) -> u32 {
        8 * self as u32
    }

    pub fn address(self) -> Operand {
        let offset = abi::launch::PARAMETERS + self.parameter() as u16;
        Operand::Constant(ConstantAddress { bank: abi::LAUNCH_BANK, offset })
    }
}

pub struct Plan {
    /// Whether the kernel is hard on memory. A scattered access takes as long as dozens of other
    /// instructions, so these kernels are short, and the others keep most accesses together.
    pub scattered: bool,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// How many of the block's first warps keep their first thread to the end.
    pub keepers: u32,
    /// The units that arithmetic draws from, each as often as it is to be drawn.
    pub units: Vec<Unit>,
    pub has_atomics: bool,
    pub has_doubles: bool,
    pub has_textures: bool,
    pub registers: u32,
    /// The registers that random instructions read and write.
    pub data: Vec<Register>,
    /// The first of four of them that make a vector.
    pub quad: Register,
    /// The thread's number in the grid.
    pub thread: Register,
    /// The block's number in the grid.
    pub block_number: Register,
    /// Holds nothing from one statement to the next.
    pub temporary: Register,
    /// A loop counter for each depth.
    pub counters: Vec<Register>,
    /// The predicates that random instructions read and write.
    pub predicates: Vec<Predicate>,
    /// Holds nothing from one statement to the next.
    pub test: Predicate,
    /// The windows' addresses, then random words and barriers' operands.
    pub literals: Vec<u32>,

    /// All that the block has; the last `shared_span` are used. Every other size is a power of two.
    pub shared_bytes: u32,
    pub shared_span: u32,
    pub local_bytes: u32,
    pub constant_bytes: u32,
    pub input_bytes: u32,
    pub exchange_bytes: u32,
    pub scratch_bytes: u32,
}

impl Plan {
    fn new(random: &mut ChaCha8Rng, config: &Config) -> Self {
        let scattered = random.random_ratio(1, 5);
        let most_warps = (1..=(abi::MAX_BLOCK_THREADS / WARP_SIZE) as u32)
            .take_while(|warps| config.occupancy(32 * warps, MIN_REGISTERS, 0).blocks > 0)
            .count() as u32;
        let ceiling = pick(random, &[1, 2, 2, 3, 3, 4, 4, 4, 6, 8, 8, 32]);
        // A second block this large, with its code in the cache, runs before all of it has started.
        let huge = most_warps >= 16 && random.random_ratio(1, 10);
        let warps =
            if huge { most_warps } else { random.random_range(1..=most_warps.min(ceiling)) };
        let missing = if random.random_ratio(2, 5) { random.random_range(1..32) } else { 0 };
        let threads = 32 * warps - missing;
        let grid_warps = pick(random, &[2, 4, 4, 8, 8, 12]).max(config.sms as u32 * warps);
        // Some grids have more warps than the machine, so that slots are used again.
        let crowd = (config.warps as u32 * 3 / 2).max(2 * warps);
        let grid_warps = if random.random_ratio(1, 12) { crowd } else { grid_warps };
        let blocks = if huge { 2 } else { random.random_range(1..=(grid_warps / warps).max(1)) };

        let most_registers = config.register_limit(threads, 1);
        let ceiling =
            pick(random, &[12, 16, 20, 32, config.thread_registers(), config.thread_registers()])
                .min(most_registers);
        let registers = random.random_range(MIN_REGISTERS..=ceiling + 4).min(ceiling);
        let quad = 4 * random.random_range(0..registers / 4) as u8;
        let mut free: Vec<Register> =
            (0..registers as u8).filter(|number| number & !3 != quad).map(Register).collect();
        free.shuffle(random);
        let [thread, block_number, temporary] = [(); 3].map(|()| free.remove(0));
        let counters = free.drain(..free.len().div_ceil(2).min(MAX_COUNTERS)).collect();
        let spare = free.split_off(random.random_range(2..=12).min(free.len()));
        // A few more make pairs, in whichever banks they fall.
        let partners = spare.into_iter().filter(|each| free.contains(&Register(each.0 ^ 1)));
        free.extend(partners.take(random.random_range(0..=3)).collect::<Vec<_>>());
        free.extend((quad..quad + 4).map(Register));
        let mut predicates: Vec<Predicate> = (0..Predicate::COUNT as u8).map(Predicate).collect();
        predicates.shuffle(random);
        let test = predicates.remove(0);
        predicates.truncate(random.random_range(2..=Predicate::COUNT));

        // A few times the L1's size thrashes its sets, and a few lines make misses merge.
        let thrashing = (4 * config.l1_array_bytes() as u32).next_power_of_two().min(1 << 17);
        let mut size = |least: u32, most: u32| {
            let [least, most] =
                [least, most.max(least)].map(|size| size.next_power_of_two().ilog2());
            1u32 << random.random_range(least..=most)
        };
        let shared_limit = 1 << (config.shared_bytes as u32).ilog2();
        let shared_span =
            size(16 * threads, if scattered { 128 } else { 32 } * threads).min(shared_limit);
        let local_bytes = size(16, if scattered { 64 } else { 16 });
        let constant_bytes = size(256, 4 * config.constant_cache_bytes.min(8192) as u32);
        let input_bytes = size(256, 2 * thrashing);
        let exchange_bytes = size(4 * threads.max(4), thrashing.min((1 << 20) / blocks));
        let scratch_bytes = size(16 * threads * blocks, thrashing);

        let has_unit = config.lacks(Unit::Texture).is_none();
        let has_volumes = has_unit && config.address_bits == 32 && random.random_ratio(1, 3);
        let input_bytes =
            input_bytes.max(least_input_bytes(Geometry::Deep) * u32::from(has_volumes));

        let spare = config.shared_bytes as u32 - shared_span;
        let padding = pick(random, &[0, spare.min(512), spare.min(512), spare]);
        let mut literals = vec![abi::SHARED_WINDOW, abi::LOCAL_WINDOW];
        literals.extend((0..random.random_range(1..80)).map(|_| values::word(random)));
        Self {
            scattered,
            grid: dimensions(random, blocks),
            block: dimensions(random, threads),
            keepers: pick(random, &[0, 0, warps, warps, warps.div_ceil(2), warps - 1]),
            units: units(random, config),
            has_atomics: config.lacks(Unit::Atomic).is_none(),
            has_doubles: config.lacks(Unit::Double).is_none(),
            has_textures: has_unit && input_bytes >= least_input_bytes(Geometry::Flat),
            registers,
            data: free,
            quad: Register(quad),
            thread,
            block_number,
            temporary,
            counters,
            predicates,
            test,
            literals,
            shared_bytes: shared_span + 16 * random.random_range(0..=padding / 16),
            shared_span,
            local_bytes,
            constant_bytes,
            input_bytes,
            exchange_bytes,
            scratch_bytes,
        }
    }

    pub fn block_threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn block_warps(&self) -> u32 {
        self.block_threads().div_ceil(WARP_SIZE as u32)
    }

    /// The first register of each aligned run of `length` data registers.
    pub fn vectors(&self, length: u8) -> Vec<Register> {
        let whole = |first: &Register| {
            first.0.is_multiple_of(length)
                && (1..length).all(|word| self.data.contains(&Register(first.0 + word)))
        };
        self.data.iter().copied().filter(whole).collect()
    }

    pub fn blocks(&self) -> u32 {
        self.grid.iter().product()
    }

    pub fn grid_threads(&self) -> u32 {
        self.blocks() * self.block_threads()
    }

    pub fn buffer_bytes(&self, buffer: Buffer) -> u32 {
        match buffer {
            Buffer::Input => self.input_bytes,
            Buffer::Exchange => self.exchange_bytes * self.blocks(),
            Buffer::Scratch => self.scratch_bytes,
            Buffer::Output => {
                (4 * self.grid_threads() * self.data.len() as u32).next_multiple_of(8) + TALLY_BYTES
            }
        }
    }
}

/// A unit with few lanes takes long, so most kernels use it little.
fn units(random: &mut ChaCha8Rng, config: &Config) -> Vec<Unit> {
    let shares = [
        (Unit::Integer, 24),
        (Unit::Float, 12),
        (Unit::Convert, 3),
        (Unit::Warp, pick(random, &[1, 1, 1, 6])),
        (Unit::Special, pick(random, &[0, 1, 1, 5])),
        (Unit::Double, pick(random, &[0, 2, 2, 10])),
        (Unit::Custom, 4),
        (Unit::Tensor, 2),
    ];
    let present = shares.into_iter().filter(|&(unit, _)| config.lacks(unit).is_none());
    present.flat_map(|(unit, share)| std::iter::repeat_n(unit, share)).collect()
}

/// Three factors of `count`.
fn dimensions(random: &mut ChaCha8Rng, count: u32) -> [u32; 3] {
    let mut factor = |count: u32| {
        let factors: Vec<u32> = (1..=count).filter(|&each| count.is_multiple_of(each)).collect();
        pick(random, &factors)
    };
    let x = factor(count);
    let y = factor(count / x);
    [x, y, count / x / y]
}

/// A kernel in the making.
pub struct Generator {
    pub random: ChaCha8Rng,
    pub plan: Plan,
    /// How this kernel weighs arithmetic, memory, branches, loops, functions and switches.
    pub weights: [u32; 6],
    /// The last register written, which the next instruction is likely to read.
    pub latest: Register,
    /// How threads use shared memory and [`Buffer::Exchange`] until the next barrier.
    pub shared: Usage,
    pub exchange: Usage,
    pub scratch: Layout,
    /// The number of the latest barrier for the whole block.
    pub last_barrier: u32,
    /// Whether every warp has waited at a barrier by now.
    pub has_tally: bool,
    /// The local memory that functions take, above the plan's.
    pub stack_bytes: u32,
}

impl Generator {
    pub fn new(mut random: ChaCha8Rng, config: &Config) -> Self {
        let plan = Plan::new(&mut random, config);
        let weights = match plan.scattered {
            true => [[2, 6, 20], [5, 8, 16], [0, 2, 5], [0, 1, 3], [0, 0, 1], [0, 0, 1]],
            false => [[20, 40, 60], [0, 1, 2], [0, 2, 5], [0, 1, 3], [0, 0, 2], [0, 0, 2]],
        };
        Self {
            weights: weights.map(|each| pick(&mut random, &each)),
            latest: plan.quad,
            shared: Usage::Unused,
            exchange: Usage::Unused,
            scratch: Layout::new(&mut random, &plan, plan.grid_threads(), plan.scratch_bytes),
            last_barrier: 0,
            has_tally: false,
            stack_bytes: 0,
            plan,
            random,
        }
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.random.random_ratio(1, times)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.random, choices)
    }

    pub fn data_register(&mut self) -> Register {
        pick(&mut self.random, &self.plan.data)
    }

    pub fn data_predicate(&mut self) -> Predicate {
        pick(&mut self.random, &self.plan.predicates)
    }
}
