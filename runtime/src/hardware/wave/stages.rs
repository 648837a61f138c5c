//! Says in each cycle which warp and instruction each stage of one SM holds.
//!
//! The hardware drops an instruction's pc as soon as it has no more use for it. So this follows each instruction
//! through the queues between the stages, as they are first in, first out.

use std::collections::{HashMap, VecDeque};

use heddle_hdl::{Error, Port};
use heddle_isa::{Config, Instruction, WARP_SIZE};

use super::INSTRUCTION_CHARACTERS;
use crate::hardware::Simulate;
use crate::{Launch, Memory};

/// The stages of a partition, in order.
const STAGES: [&str; 9] = [
    "fetch",
    "decode",
    "issue",
    "route",
    "collect",
    "execute",
    "write_back",
    "collect_access",
    "write_back_late",
];

/// What a partition's stages are read from. Each line is a flag, and what goes with it.
const PARTITION: [&[&str]; 9] = [
    &["fetch.reading_valid", "fetch.reading_warp", "fetch.reading_pc"],
    &["trace_decode_valid", "trace_decode_warp", "trace_decode_pc", "trace_decode_rejoin"],
    &["issue.trace_picked", "issue.trace_booking_0", "issue.trace_booking_1"],
    &["trace_issue_valid", "trace_issue_warp", "trace_issue_pc", "trace_issue_executed"],
    &["issue.trace_collected_0"],
    &["issue.trace_collected_1"],
    &[
        "arithmetic.step_valid",
        "arithmetic_write_back.destination_instruction_warp",
        "arithmetic.step_word_bits",
    ],
    &[
        "trace_arithmetic_valid",
        "trace_arithmetic_warp",
        "trace_arithmetic_register",
        "trace_arithmetic_beat",
        "trace_arithmetic_mask",
    ],
    &[
        "trace_load_valid",
        "trace_load_warp",
        "trace_load_register",
        "trace_load_beat",
        "trace_load_mask",
    ],
];
const LOAD_STORE_UNIT: &[&str] = &["trace_pass_valid", "trace_store_warp", "trace_pass_pc"];

/// A warp slot of the SM, and a pc.
type Held = (u64, u64);

#[derive(Default)]
struct Partition {
    /// For each of its warps, the pcs in its buffer. None is a visit to the divergence unit.
    buffers: HashMap<u64, VecDeque<Option<u64>>>,
    /// What the arithmetic and the memory collector have been booked for, each with the cycle of its issue.
    collectors: [VecDeque<(Held, u64)>; 2],
    /// The last that the arithmetic collector has finished with.
    collected: VecDeque<Held>,
    /// For each warp and register, the pcs of the instructions that are to write it, and the threads still owed.
    writers: HashMap<(u64, u64), VecDeque<(u64, u64)>>,
}

pub struct Stages {
    sm: usize,
    config: Config,
    partitions: Vec<Partition>,
    /// The signals of each line of `PARTITION` in each partition, and then those of the load/store unit.
    ports: Vec<Vec<Port>>,
    code: Vec<Instruction>,
    cycle: u64,
}

impl Stages {
    /// From an instruction's issue until its collector can start on it.
    const ROUTE_CYCLES: u64 = 3;
    /// How many instructions may have left the collector without having entered the lanes.
    const IN_TRANSIT: usize = 4;

    pub fn new(config: &Config, sm: usize) -> Self {
        let partitions = (0..config.partitions).map(|_| Partition::default()).collect();
        Self {
            sm,
            config: config.clone(),
            partitions,
            ports: Vec::new(),
            code: Vec::new(),
            cycle: 0,
        }
    }

    fn groups(&self) -> Vec<Vec<String>> {
        let group = |unit: &str, names: &[&str]| {
            names.iter().map(|it| format!("sm{}.{unit}.{it}", self.sm)).collect()
        };
        let partition = |index| PARTITION.map(|names| group(&format!("partition{index}"), names));
        (0..self.partitions.len())
            .flat_map(partition)
            .chain([group("load_store_unit", LOAD_STORE_UNIT)])
            .collect()
    }

    pub fn paths(&self) -> Vec<String> {
        self.groups().concat()
    }

    /// The name and the length of each row.
    pub fn captions(&self) -> Vec<(String, usize)> {
        let partition = |index| STAGES.map(|stage| format!("partition{index}${stage}"));
        let names = (0..self.partitions.len())
            .flat_map(partition)
            .chain(["load_store_unit$pass".to_owned()]);
        names.map(|name| (name, INSTRUCTION_CHARACTERS)).collect()
    }

    pub fn attach(&mut self, simulator: &dyn Simulate) -> Result<(), Error> {
        let attach = |paths: &Vec<String>| paths.iter().map(|path| simulator.probe(path)).collect();
        self.ports = self.groups().iter().map(attach).collect::<Result<_, _>>()?;
        Ok(())
    }

    pub fn begin(&mut self, launch: &Launch, memory: &Memory) {
        let end = launch.banks[usize::from(heddle_isa::abi::LITERAL_BANK)];
        let count =
            end.saturating_sub(launch.code_address) / self.config.instruction_bytes() as u32;
        self.code = (0..count).map(|pc| launch.instruction(pc, memory, &self.config)).collect();
        self.partitions.fill_with(Partition::default);
    }

    /// Follows a cycle, and gives the waveform its rows if it `is_recorded`.
    pub fn sample(&mut self, simulator: &mut dyn Simulate, is_recorded: bool) {
        let mut read = |ports: &Vec<Port>| {
            let high = Some(simulator.get(ports[0])).filter(|&flag| flag != 0);
            high.map(|_| {
                std::array::from_fn(|n| ports.get(n).map_or(0, |&port| low_bits(simulator, port)))
            })
        };
        let (count, mut rows) = (self.partitions.len() as u64, Vec::new());
        let (groups, unit) = self.ports.as_chunks::<{ PARTITION.len() }>();
        for (index, (partition, groups)) in (0..).zip(self.partitions.iter_mut().zip(groups)) {
            let moment =
                Moment { cycle: self.cycle, lanes: self.config.lanes as u64, code: &self.code };
            rows.extend(partition.follow(
                groups.each_ref().map(&mut read),
                |warp| warp * count + index,
                moment,
            ));
        }
        rows.push(read(&unit[0]).map(|[_, warp, pc, ..]| (warp, pc)));
        self.cycle += 1;
        for (row, held) in rows.into_iter().enumerate().filter(|_| is_recorded) {
            let text = held.map(|(warp, pc)| match self.code.get(pc as usize) {
                Some(word) => format!("w{warp} {pc}: {word}"),
                None => format!("w{warp} {pc}"),
            });
            simulator.set_caption(row, text.as_deref().unwrap_or("-"));
        }
    }
}

/// The lowest 64 bits of a signal. Only an instruction can have more.
fn low_bits(simulator: &mut dyn Simulate, port: Port) -> u64 {
    let mut words = [0; 2];
    simulator.get_words(port, &mut words);
    words[0]
}

struct Moment<'a> {
    cycle: u64,
    lanes: u64,
    code: &'a [Instruction],
}

impl Partition {
    /// What is in each of [`STAGES`], given the lines of [`PARTITION`] whose flags are high.
    fn follow(
        &mut self,
        [fetch, decode, issue, route, collected, access_collected, step, result, loaded]: [Option<[u64; 5]>;
            9],
        in_sm: impl Fn(u64) -> u64,
        Moment { cycle, lanes, code }: Moment,
    ) -> [Option<Held>; 9] {
        let issued = issue.and_then(|[picked, arithmetic, memory, ..]| {
            let warp = u64::from(picked.trailing_zeros());
            let held = (in_sm(warp), self.buffers.get_mut(&warp)?.pop_front()??);
            let booked =
                self.collectors.iter_mut().zip([arithmetic, memory]).filter(|(_, set)| *set != 0);
            booked.for_each(|(collector, _)| collector.push_back((held, cycle)));
            Some(held)
        });
        if let Some([_, warp, pc, is_rejoin, _]) = decode {
            self.buffers.entry(warp).or_default().push_back((is_rejoin == 0).then_some(pc));
        }
        if let Some([_, warp, pc, executed @ (1..), _]) = route {
            for register in
                code.get(pc as usize).into_iter().flat_map(|word| word.registers_written())
            {
                self.writers
                    .entry((warp, register.0.into()))
                    .or_default()
                    .push_back((pc, executed));
            }
        }
        let [collecting, accessing] = self.collectors.each_ref().map(|collector| {
            collector
                .front()
                .filter(|(_, issued)| cycle >= issued + Stages::ROUTE_CYCLES)
                .map(|it| it.0)
        });
        let executing = step.and_then(|[_, warp, word, ..]| {
            let is_it = |it: &Held| {
                it.0 == in_sm(warp) && code.get(it.1 as usize).is_some_and(|it| it.0 as u64 == word)
            };
            self.collected.iter().rev().copied().chain(collecting).find(is_it)
        });
        self.collected.extend(collected.and_then(|_| Some(self.collectors[0].pop_front()?.0)));
        self.collected.drain(..self.collected.len().saturating_sub(Stages::IN_TRANSIT));
        access_collected.and_then(|_| self.collectors[1].pop_front());
        let [writing, loading] = [result, loaded].map(|write| self.write(write?, lanes));

        let of_partition = |it: Option<[u64; 5]>| it.map(|[_, warp, pc, ..]| (in_sm(warp), pc));
        let routed = route.map(|[_, warp, pc, ..]| (warp, pc));
        [
            of_partition(fetch),
            of_partition(decode),
            issued,
            routed,
            collecting,
            executing,
            writing,
            accessing,
            loading,
        ]
    }

    /// The instruction that a write of a register belongs to.
    fn write(&mut self, [_, warp, register, beat, mask]: [u64; 5], lanes: u64) -> Option<Held> {
        let writers = self.writers.get_mut(&(warp, register))?;
        let (pc, owed) = writers.front_mut()?;
        *owed &= !(mask << (beat * lanes % WARP_SIZE as u64));
        let pc = *pc;
        writers.pop_front_if(|(_, owed)| *owed == 0);
        Some((warp, pc))
    }
}
