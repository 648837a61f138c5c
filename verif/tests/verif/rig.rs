//! A launch laid out by hand, and a shorthand for the events of a trace.

use heddle_isa::{Config, WARP_SIZE, assemble};
use heddle_runtime::trace::{Event, Observer};
use heddle_runtime::{Counters, End, Engine, Launch, Memory, Outcome};
use heddle_verif::{Golden, Lockstep};

/// Where the one buffer lies. Kernels call it `DATA`.
pub const DATA: u32 = 0x1_0000;
pub const GLOBAL_END: u32 = 0x1_1000;
const CODE: u32 = 0x2_0000;
const LITERALS: u32 = 0x2_1000;
const LOCAL: u32 = 0x2_2000;

pub struct Rig {
    /// The time between the events of a trace.
    pub cycles_apart: usize,
    pub config: Config,
    pub launch: Launch,
    pub memory: Memory,
}

impl Rig {
    /// `code` is assembly with `;` between its lines. A block has 128 bytes of shared memory, and
    /// a thread has 8 registers and 16 bytes of local memory.
    pub fn new(code: &str, blocks: u32, block_threads: u32) -> Self {
        let text = format!(".define DATA, {DATA}\n.kernel test\n{}", code.replace(';', "\n"));
        let kernel = assemble(&text).unwrap().kernels.remove(0);
        let mut memory = Memory::new(0x3_0000);
        for (word, address) in kernel.code.iter().zip((CODE..).step_by(8)) {
            memory.write(address, &(word.0 as u64).to_le_bytes());
        }
        for (word, address) in kernel.literals.iter().zip((LITERALS..).step_by(4)) {
            memory.write(address, &word.to_le_bytes());
        }
        let launch = Launch {
            grid: [blocks, 1, 1],
            block_threads,
            registers: 8,
            shared_bytes: 128,
            local_bytes: 16,
            local_address: LOCAL,
            code_address: CODE,
            global_end: GLOBAL_END,
            banks: [0, DATA, LITERALS],
        };
        Self { cycles_apart: 10, config: Config::tiny(), launch, memory }
    }

    pub fn golden(&mut self, limit: u64) -> Outcome {
        let mut engine = Golden::new(&self.config);
        engine.launch(&self.launch, &mut self.memory, limit, &mut |_| {}).unwrap()
    }

    /// The first words of the buffer.
    pub fn words(&self, count: usize) -> Vec<u32> {
        (DATA..).step_by(4).take(count).map(|address| self.memory.read_u32(address)).collect()
    }

    /// What lockstep says of a trace that is cut off after these events.
    pub fn follow(&self, events: &[Event]) -> Result<(), String> {
        self.end(events, End::CycleLimit(Vec::new()))
    }

    /// What it says if the launch then ends so, with memory as it was.
    pub fn end(&self, events: &[Event], end: End) -> Result<(), String> {
        self.finish(events, &Outcome { end, counters: Counters::default() }, &self.memory)
    }

    pub fn finish(
        &self,
        events: &[Event],
        outcome: &Outcome,
        memory: &Memory,
    ) -> Result<(), String> {
        let mut lockstep = Lockstep::new(&self.config);
        lockstep.begin(&self.launch, &self.memory);
        let mut timed = events.iter().zip((0..).step_by(self.cycles_apart));
        timed
            .try_for_each(|(event, cycle)| lockstep.event(cycle, event))
            .and_then(|()| lockstep.idle(0))
            .and_then(|()| lockstep.end(outcome, memory))
            .map_err(|mismatch| mismatch.message)
    }
}

/// What each thread of one block leaves in r1, on the golden engine.
#[track_caller]
pub fn results(code: &str, threads: u32) -> Vec<u32> {
    let report = "s2r r6, thread; shl r6, r6, 2; st.global [r6 + DATA], r1; exit";
    let mut rig = Rig::new(&format!("{code}; {report}"), 1, threads);
    assert_eq!(rig.golden(100_000).end, End::Completed);
    rig.words(threads as usize)
}

#[track_caller]
pub fn fires(result: Result<(), String>, words: &str) {
    let message = result.expect_err("lockstep should object");
    assert!(message.contains(words), "`{words}` is not in: {message}");
}

fn lanes(values: impl IntoIterator<Item = (usize, u32)>) -> (u32, [u32; WARP_SIZE]) {
    values.into_iter().fold((0, [0; WARP_SIZE]), |(mask, mut all), (lane, value)| {
        all[lane] = value;
        (mask | 1 << lane, all)
    })
}

pub fn start(warp: u32, block: u32, index: u32, mask: u32) -> Event {
    Event::Start { warp, block: [block, 0, 0], index, mask }
}

/// An instruction that all its active threads execute.
pub fn issue(warp: u32, pc: u32, active: u32) -> Event {
    Event::Issue { warp, pc, active, executed: active }
}

/// Lanes and their values.
pub fn write(warp: u32, register: u32, values: &[(usize, u32)]) -> Event {
    let (mask, data) = lanes(values.iter().copied());
    Event::Write { warp, register, mask, data }
}

/// Lanes, their addresses and their values.
pub fn store(warp: u32, bytes: u32, stores: &[(usize, u32, u32)]) -> Event {
    let (mask, address) = lanes(stores.iter().map(|&(lane, address, _)| (lane, address)));
    let (_, data) = lanes(stores.iter().map(|&(lane, _, data)| (lane, data)));
    Event::Store { warp, mask, bytes, address, data }
}
