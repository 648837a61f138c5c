//! Reads the signals that a profile is made from.

use std::collections::VecDeque;

use heddle_hdl::{Error, Port};
use heddle_isa::Config;

use super::partition::{Buffered, Partition, Sets};
use super::{MAX_TIMELINE, Profile};
use crate::hardware::Simulate;

/// A unit's signals, each with its path from there.
macro_rules! signals {
    ($name:ident { $($field:ident $path:literal,)+ }) => {
        struct $name {
            $($field: Port,)+
        }

        impl $name {
            const PATHS: &[&str] = &[$($path),+];

            fn attach(simulator: &dyn Simulate, unit: &str) -> Result<Self, Error> {
                Ok(Self { $($field: simulator.probe(&format!("{unit}.{}", $path))?,)+ })
            }
        }
    };
}

signals!(Pipeline {
    resident "resident",
    at_barrier "at_barrier",
    started "trace_start_valid",
    started_warp "trace_start_warp",
    decoded "trace_decode_valid",
    decoded_warp "trace_decode_warp",
    decoded_pc "trace_decode_pc",
    decoded_entry "trace_decode_entry",
    decoded_rejoin "trace_decode_rejoin",
    awaiting_load "buffers.trace_awaiting_load",
    awaiting_result "buffers.trace_awaiting_result",
    ready "issue.trace_ready",
    picked "issue.trace_picked",
    held_by_lanes "issue.trace_held_by_lanes",
    held_by_memory "issue.trace_held_by_memory",
    books_arithmetic "issue.trace_booking_0",
    books_memory "issue.trace_booking_1",
    arithmetic_collected "issue.trace_collected_0",
    memory_collected "issue.trace_collected_1",
    routed "trace_issue_valid",
    routed_pc "trace_issue_pc",
    active "trace_issue_active",
    executed "trace_issue_executed",
    arithmetic_done "scoreboard.completion_0_valid",
    arithmetic_warp "scoreboard.completion_0_warp",
    arithmetic_entry "scoreboard.completion_0_entry",
    load_done "scoreboard.completion_1_valid",
    load_warp "scoreboard.completion_1_warp",
    load_entry "scoreboard.completion_1_entry",
    predicate_done "scoreboard.completion_2_valid",
    predicate_warp "scoreboard.completion_2_warp",
    predicate_entry "scoreboard.completion_2_entry",
    split "divergence.trace_split_valid",
    split_pc "divergence.trace_split_pc",
});

signals!(Memories {
    passing "trace_pass_valid",
    pc "trace_pass_pc",
    last "trace_pass_last",
    shared "trace_pass_shared",
    cached "trace_pass_cached",
    local "trace_pass_local",
    store "trace_pass_store",
    constant "trace_pass_constant",
    hit "trace_l1_hit",
    merge "trace_l1_merge",
    miss "trace_l1_miss",
});

const RUNNING: &str = "running";

/// Each partition's SM, its number there, and its path.
fn partitions(config: &Config) -> impl Iterator<Item = (usize, usize, String)> {
    let each = |sm| (0..config.partitions).map(move |n| (sm, n, format!("sm{sm}.partition{n}")));
    (0..config.sms).flat_map(each)
}

fn load_store_units(config: &Config) -> impl Iterator<Item = String> {
    (0..config.sms).map(|sm| format!("sm{sm}.load_store_unit"))
}

/// The paths of all that a [`Recorder`] reads.
pub fn signals(config: &Config) -> Vec<String> {
    let units = partitions(config).map(|(.., unit)| (unit, Pipeline::PATHS));
    let units = units.chain(load_store_units(config).map(|unit| (unit, Memories::PATHS)));
    let paths =
        units.flat_map(|(unit, paths)| paths.iter().map(move |path| format!("{unit}.{path}")));
    paths.chain([RUNNING.to_owned()]).collect()
}

/// Makes a [`Profile`] of each launch.
pub struct Recorder {
    config: Config,
    running: Port,
    pipelines: Vec<(Pipeline, Partition)>,
    /// With the pc of each load that is on its way to the L1, which takes them in order.
    memories: Vec<(Memories, VecDeque<u32>)>,
    cycle: u64,
    /// The SM that started the first warp.
    shown: Option<usize>,
    /// How many more instructions the timelines may hold.
    room: usize,
    pub profiles: Vec<Profile>,
}

impl Recorder {
    pub fn attach(simulator: &dyn Simulate, config: &Config) -> Result<Self, Error> {
        let pipelines = partitions(config).map(|(_, index, unit)| {
            Ok((Pipeline::attach(simulator, &unit)?, Partition::new(config, index)))
        });
        let memories = load_store_units(config)
            .map(|unit| Ok((Memories::attach(simulator, &unit)?, VecDeque::new())));
        Ok(Self {
            config: config.clone(),
            running: simulator.probe(RUNNING)?,
            pipelines: pipelines.collect::<Result<_, Error>>()?,
            memories: memories.collect::<Result<_, Error>>()?,
            cycle: 0,
            shown: None,
            room: MAX_TIMELINE,
            profiles: Vec::new(),
        })
    }

    pub fn begin(&mut self) {
        for ((_, index, _), (_, partition)) in partitions(&self.config).zip(&mut self.pipelines) {
            *partition = Partition::new(&self.config, index);
        }
        self.memories.iter_mut().for_each(|(_, loads)| loads.clear());
        (self.cycle, self.shown) = (0, None);
        self.profiles.push(Profile::default());
    }

    pub fn sample(&mut self, simulator: &mut dyn Simulate) {
        let mut get = |port| simulator.get(port);
        let Some(profile) = self.profiles.last_mut().filter(|_| get(self.running) != 0) else {
            return;
        };
        for (number, (signals, partition)) in self.pipelines.iter_mut().enumerate() {
            let sm = number / self.config.partitions;
            let (shown, before) = (self.shown == Some(sm), profile.timeline.len());
            let recorded = shown && self.room > 0;
            let picked = signals.sample(&mut get, self.cycle, recorded, partition, profile);
            profile.truncated |= picked && shown && !recorded;
            self.room -= profile.timeline.len() - before;
            if get(signals.started) != 0 {
                self.shown.get_or_insert(sm);
                partition.start(get(signals.started_warp) as usize / self.config.partitions);
            }
        }
        for (signals, loads) in &mut self.memories {
            signals.sample(&mut get, loads, profile);
        }
        self.cycle += 1;
    }
}

impl Pipeline {
    /// Says whether a warp was picked.
    fn sample(
        &self,
        get: &mut impl FnMut(Port) -> u64,
        cycle: u64,
        recorded: bool,
        partition: &mut Partition,
        profile: &mut Profile,
    ) -> bool {
        if get(self.routed) != 0 {
            let fields = [self.routed_pc, self.active, self.executed];
            partition.route(fields.map(|it| get(it) as u32), profile);
        }
        for (n, done) in [self.arithmetic_collected, self.memory_collected].into_iter().enumerate()
        {
            if get(done) != 0 {
                partition.collect(cycle, n, profile);
            }
        }
        for [done, warp, entry] in [
            [self.arithmetic_done, self.arithmetic_warp, self.arithmetic_entry],
            [self.load_done, self.load_warp, self.load_entry],
            [self.predicate_done, self.predicate_warp, self.predicate_entry],
        ] {
            if get(done) != 0 {
                partition.complete(cycle, get(warp) as usize, get(entry) as usize, profile);
            }
        }
        if get(self.split) != 0 {
            profile.at(get(self.split_pc) as u32).splits += 1;
        }

        let (picked, ready, at_barrier) = (get(self.picked), get(self.ready), get(self.at_barrier));
        // No ready warp is passed over unless a fault has halted the SM.
        let not_picked = if picked == 0 { 0 } else { ready };
        let stalled = [
            get(self.awaiting_load),
            get(self.awaiting_result),
            get(self.held_by_lanes),
            get(self.held_by_memory),
            at_barrier,
            !not_picked,
            not_picked,
        ];
        partition.wait(&Sets { resident: get(self.resident), picked, stalled }, profile);
        if picked != 0 {
            let collectors = [self.books_arithmetic, self.books_memory].map(|it| get(it) != 0);
            let warp = picked.trailing_zeros() as usize;
            partition.pick(cycle, (warp, collectors), recorded, profile);
        }
        if get(self.decoded) != 0 {
            let instruction = Buffered {
                pc: get(self.decoded_pc) as u32,
                entry: get(self.decoded_entry) as usize,
                rejoin: get(self.decoded_rejoin) != 0,
                decoded: cycle,
            };
            partition.decode(get(self.decoded_warp) as usize, instruction);
        }
        picked != 0
    }
}

impl Memories {
    fn sample(
        &self,
        get: &mut impl FnMut(Port) -> u64,
        loads: &mut VecDeque<u32>,
        profile: &mut Profile,
    ) {
        let [hit, merge, miss] = [self.hit, self.merge, self.miss].map(&mut *get);
        if let Some(pc) = loads.pop_front_if(|_| hit + merge + miss > 0) {
            let tally = profile.at(pc);
            tally.l1_hits += hit;
            tally.l1_merges += merge;
            tally.l1_misses += miss;
        }
        if get(self.passing) == 0 {
            return;
        }
        let pc = get(self.pc) as u32;
        let [shared, cached, local, constant, store] =
            [self.shared, self.cached, self.local, self.constant, self.store]
                .map(|it| get(it) != 0);
        loads.extend((cached && !store).then_some(pc));
        let tally = profile.at(pc);
        let traffic = match () {
            () if shared => &mut tally.shared,
            () if cached && local => &mut tally.local,
            () if cached => &mut tally.global,
            () if constant => &mut tally.constant,
            () => return,
        };
        traffic.passes += 1;
        traffic.accesses += get(self.last);
    }
}
