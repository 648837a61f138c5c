//! Seeded random kernels, and random machines to run them on.
//!
//! A kernel always ends, never faults, reads nothing undefined and has no race, so every engine
//! must leave the same bytes in its buffers. Within that it looks for trouble: back-to-back
//! dependences, register-bank conflicts, nested and irreducible divergence, per-lane trip counts,
//! recursion, early exits, partial warps, shuffles and votes amid all those, barriers with staggered
//! warps, producers and consumers, shared-bank conflicts, bytes of one line from many warps, set
//! thrashing, contended atomics, textures of every kind, and floating-point corners.

mod arithmetic;
mod atomics;
mod barriers;
mod calls;
mod config;
mod control;
mod doubles;
mod layout;
pub(crate) mod lone_bits;
pub(crate) mod matrices;
mod memory;
mod plan;
mod products;
mod statement;
mod textures;
pub(crate) mod values;

use heddle_isa::{Config, Data, Kernel, Parameter, Program, Segment};
use heddle_runtime::{Argument, Device, Error, Module, Report, Shape};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub use self::config::random_config;
pub(crate) use self::config::random_latency;
use self::layout::lay_out;
pub(crate) use self::plan::Buffer;
use self::plan::Generator;

/// Runs the kernel of one seed, after freeing everything on the device.
pub fn run_seed(device: &mut Device, seed: u64) -> Result<Run, Error> {
    Case::new(seed, device.config()).run(device)
}

/// A kernel that is too long for the machine is drawn again. It must leave room for the directed tests to spread it out.
const MOST_DRAWS: u64 = 16;
const SPARE_INSTRUCTIONS: usize = 256;

/// A random kernel, with its launch and its buffers.
#[derive(Clone)]
pub struct Case {
    seed: u64,
    pub(crate) kernel: Kernel,
    /// The first bytes of constant memory. Zeros follow, up to `constant_bytes`.
    pub(crate) constants: Vec<u8>,
    constant_bytes: u32,
    pub(crate) shape: Shape,
    pub(crate) buffers: Vec<Vec<u8>>,
}

/// What a [`Case`] did.
pub struct Run {
    /// Its launch.
    pub report: Report,
    /// Its buffers afterwards.
    pub buffers: Vec<Vec<u8>>,
}

impl Case {
    /// The case of a seed, for a machine that has passed [`Config::check`]. It fits that machine,
    /// and uses no unit that it lacks.
    pub fn new(seed: u64, config: &Config) -> Self {
        let fits =
            |case: &Self| case.kernel.code.len() + SPARE_INSTRUCTIONS <= config.max_instructions();
        let draw = |stream| Self::draw(seed, stream, config);
        (0..MOST_DRAWS).map(draw).find(fits).unwrap_or_else(|| draw(0))
    }

    fn draw(seed: u64, stream: u64, config: &Config) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(stream);
        let mut generator = Generator::new(random, config);
        let statements = generator.kernel();
        let Generator { mut random, plan, stack_bytes, .. } = generator;
        let mut contents = |bytes: u32| -> Vec<u8> {
            let words = std::iter::repeat_with(|| values::two_words(&mut random));
            words.flat_map(u64::to_le_bytes).take(bytes as usize).collect()
        };
        let constants = contents(plan.constant_bytes);
        let buffers = Buffer::ALL.map(|buffer| {
            // A period that is not a power of two keeps large buffers quick to make, and still
            // shows a wrong address bit.
            let bytes = plan.buffer_bytes(buffer);
            contents(bytes.min(4 * 4093)).into_iter().cycle().take(bytes as usize).collect()
        });
        let pointer = |offset| Parameter { offset, size: 8, float: false };
        let dynamic_shared = random.random_range(0..=plan.shared_bytes);
        let kernel = Kernel {
            name: format!("seed_{seed}"),
            code: lay_out(&statements),
            literals: plan.literals,
            registers: plan.registers,
            shared_bytes: plan.shared_bytes - dynamic_shared,
            local_bytes: plan.local_bytes + stack_bytes,
            parameters: Buffer::ALL.map(|buffer| pointer(buffer.parameter())).into(),
            ..Kernel::default()
        };
        let shape = Shape { grid: plan.grid, block: plan.block, shared_bytes: dynamic_shared };
        let constant_bytes = plan.constant_bytes;
        Self { seed, kernel, constants, constant_bytes, shape, buffers: buffers.into() }
    }

    /// Its one kernel, whose parameters are pointers to [`Case::buffers`].
    pub fn program(&self) -> Program {
        let kernel = self.kernel.clone();
        let (size, initial) = (self.constant_bytes, self.constants.clone());
        let constant = Segment { size, initial, ..Segment::default() };
        Program { kernels: vec![kernel], data: Data { constant, ..Data::default() } }
    }

    /// How it is launched.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Its buffers before the launch.
    pub fn buffers(&self) -> &[Vec<u8>] {
        &self.buffers
    }

    /// Runs it, after freeing everything on the device.
    pub fn run(&self, device: &mut Device) -> Result<Run, Error> {
        device.free_all();
        let module = Module::from_program(format!("seed {}", self.seed), self.program());
        let module = device.load(&module)?;
        let mut pointers = Vec::new();
        for buffer in &self.buffers {
            let pointer = device.allocate(buffer.len())?;
            device.write(pointer, buffer)?;
            pointers.push(pointer);
        }
        let arguments: Vec<Argument> = pointers.iter().copied().map(Argument::from).collect();
        let report = device.launch(&module, &self.kernel.name, self.shape, &arguments)?;
        let buffers = (pointers.into_iter().zip(&self.buffers))
            .map(|(pointer, buffer)| device.read(pointer, buffer.len()).map(<[u8]>::to_vec))
            .collect::<Result<_, _>>()?;
        Ok(Run { report, buffers })
    }
}
