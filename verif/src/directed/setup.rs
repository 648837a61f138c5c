//! A launch written out by hand, and code spread over the whole range of pcs.

use std::fmt::Debug;

use heddle_isa::abi::{self, BANK_BYTES, GLOBAL_START, LINE_BYTES};
use heddle_isa::{Config, Instruction, Opcode, field};
use heddle_runtime::hardware::DramOptions;
use heddle_runtime::{Device, End, Engine, EngineError, Fault, Launch, Memory, Outcome, Warp};
use rand::Rng;

use super::{Bench, Checked, Random};
use crate::generate::Case;

/// Memory holds global data, the constant banks and the code, in that order.
pub const DATA: u32 = GLOBAL_START;
pub const DATA_BYTES: u32 = 128 << 10;
const FIRST_BANK: u32 = DATA + DATA_BYTES;
const CODE: u32 = FIRST_BANK + (abi::BANKS * BANK_BYTES) as u32;

/// Short, since these tests are not about waiting for memory.
const LATENCY: usize = 8;

pub fn restart(bench: &mut Bench, random: &mut Random) {
    bench.restart(random.random(), LATENCY, DramOptions::default());
}

pub fn expect<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Checked {
    if found == expected {
        Ok(())
    } else {
        Err(format!("{what} is {found:x?}, but should be {expected:x?}, in hexadecimal"))
    }
}

/// Instructions cut into pieces that lie far apart, in their order, with a branch to each.
pub struct Spread {
    /// Where each instruction has gone.
    pub pcs: Vec<u32>,
    pub words: Vec<(u32, Instruction)>,
}

impl Spread {
    pub fn new(config: &Config, code: &[Instruction], pieces: usize, random: &mut Random) -> Self {
        // The code takes at most half of what the addresses reach.
        let most =
            config.max_instructions().min(config.device_bytes() / 2 / config.instruction_bytes());
        let room = (most - code.len() - pieces - LINE_BYTES) as u32;
        let mut gaps: Vec<u32> = (0..pieces).map(|_| random.random_range(0..room)).collect();
        gaps.sort_unstable();
        let length = code.len().div_ceil(pieces);
        let pc = |index: usize| gaps[index / length] + (1 + index / length + index) as u32;
        let pcs: Vec<u32> = (0..code.len()).map(pc).collect();

        let (mut words, mut next) = (Vec::new(), 0);
        for (&word, &pc) in code.iter().zip(&pcs) {
            if pc != next {
                words.push((next, Instruction::new(Opcode::Bra).with(field::TARGET, pc)));
            }
            let target = pcs.get(word.get(field::TARGET) as usize);
            let target =
                target.filter(|_| matches!(word.opcode(), Some(Opcode::Bra | Opcode::Adr)));
            words.push((pc, target.map_or(word, |&target| word.with(field::TARGET, target))));
            next = pc + 1;
        }
        Self { pcs, words }
    }
}

pub struct Setup {
    pub launch: Launch,
    pub memory: Memory,
    pub code: Vec<Instruction>,
    config: Config,
}

impl Setup {
    /// One block of `threads` that runs `assembly`.
    pub fn new(config: &Config, threads: u32, assembly: &str) -> Self {
        let program = heddle_isa::assemble(&format!(".kernel directed\n{assembly}"));
        let kernel = program.expect("a directed test assembles").kernels.remove(0);
        let launch = Launch {
            grid: [1; 3],
            block_threads: threads,
            registers: kernel.registers,
            code_address: CODE,
            global_end: DATA + DATA_BYTES,
            banks: std::array::from_fn(|bank| FIRST_BANK + (bank * BANK_BYTES) as u32),
            ..Launch::default()
        };
        let mut setup =
            Self { memory: Memory::new(CODE), launch, code: Vec::new(), config: config.clone() };
        setup.write(setup.launch.banks[usize::from(abi::LITERAL_BANK)], kernel.literals);
        setup.set_code(kernel.code);
        setup
    }

    /// A random kernel as a device lays it out. The bench gets the split of the L1 that it needs.
    pub fn of_case(case: &Case, bench: &mut Bench) -> Result<Self, String> {
        let keeper = Keeper { config: bench.config().clone(), large_l1: None, kept: None };
        let mut device = Device::new(Box::new(keeper));
        case.run(&mut device).map_err(|error| error.to_string())?;
        let keeper: &mut Keeper = device.engine_mut().expect("it is the device's engine");
        keeper.large_l1.into_iter().for_each(|large_l1| bench.driver.split(large_l1));
        Ok(keeper.kept.take().expect("it has been launched"))
    }

    pub fn set_code(&mut self, code: Vec<Instruction>) {
        self.place(&(0..).zip(code.iter().copied()).collect::<Vec<_>>());
        self.code = code;
    }

    /// Moves the code to a random pc, and says where each instruction is now.
    pub fn move_code(&mut self, config: &Config, random: &mut Random) -> Vec<u32> {
        let Spread { pcs, words } = Spread::new(config, &self.code, 1, random);
        self.place(&words);
        pcs
    }

    fn place(&mut self, words: &[(u32, Instruction)]) {
        self.memory.resize(CODE);
        let bytes = self.config.instruction_bytes() as u32;
        self.memory.resize(CODE + words.last().map_or(0, |&(pc, _)| bytes * (pc + 1)));
        for (pc, word) in words {
            self.memory.write(CODE + bytes * pc, &Vec::from_iter(word.to_bytes(&self.config)));
        }
    }

    pub fn write(&mut self, address: u32, words: impl IntoIterator<Item = u32>) {
        for (address, word) in (address..).step_by(4).zip(words) {
            self.memory.write(address, &word.to_le_bytes());
        }
    }

    pub fn run_for(&mut self, bench: &mut Bench, cycles: u64) -> Result<Outcome, String> {
        bench.launch(&self.launch, &mut self.memory, cycles).map_err(|error| error.to_string())
    }

    pub fn run(&mut self, bench: &mut Bench) -> Result<Outcome, String> {
        self.run_for(bench, bench.limit)
    }

    pub fn complete(&mut self, bench: &mut Bench) -> Result<Outcome, String> {
        let outcome = self.run(bench)?;
        expect_end(&outcome.end, &End::Completed).map(|()| outcome)
    }
}

/// An engine that runs nothing, and keeps the launch that it is given.
struct Keeper {
    config: Config,
    large_l1: Option<bool>,
    kept: Option<Setup>,
}

impl Engine for Keeper {
    fn config(&self) -> &Config {
        &self.config
    }

    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        _: u64,
        _: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        self.kept = Some(Setup {
            launch: launch.clone(),
            memory: memory.clone(),
            code: Vec::new(),
            config: self.config.clone(),
        });
        Ok(Outcome { end: End::Completed, counters: Default::default() })
    }

    fn split(&mut self, large_l1: bool) {
        self.large_l1 = Some(large_l1);
    }
}

pub fn expect_end(found: &End, expected: &End) -> Checked {
    let describe = |end: &End| match end {
        End::Completed => "complete".to_owned(),
        End::Fault(Fault { kind, block, thread, pc, address }) => {
            let kind = kind.name();
            format!(
                "the fault `{kind}` in thread {thread} of block {block:?}, at pc {pc} and address {address:#x}"
            )
        }
        End::CycleLimit(warps) => {
            let warp = |it: &Warp| {
                let Warp { block, index, state, pc, mask } = it;
                format!(
                    "\n    warp {index} of block {block:?}: {}, pc {pc}, mask {mask:#010x}",
                    state.name()
                )
            };
            format!(
                "the cycle limit, with these warps:{}\n ",
                String::from_iter(warps.iter().map(warp))
            )
        }
    };
    if found == expected {
        return Ok(());
    }
    Err(format!("the launch's end is {}, but should be {}", describe(found), describe(expected))
        .trim_end()
        .to_owned())
}
