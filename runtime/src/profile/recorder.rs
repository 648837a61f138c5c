//! Reads the signals that a profile is made from.

use heddle_hdl::{Error, Port};
use heddle_isa::Config;

use super::load_store::{LoadStore, Pass, Target};
use super::partition::{Buffered, Partition};
use super::waits::{self, Sets, partitions};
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
    started "trace_start_valid",
    started_warp "trace_start_warp",
    decoded "trace_decode_valid",
    decoded_warp "trace_decode_warp",
    decoded_pc "trace_decode_pc",
    decoded_entry "trace_decode_entry",
    decoded_rejoin "trace_decode_rejoin",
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
    late_done "scoreboard.completion_1_valid",
    late_warp "scoreboard.completion_1_warp",
    late_entry "scoreboard.completion_1_entry",
    predicate_done "scoreboard.completion_2_valid",
    predicate_warp "scoreboard.completion_2_warp",
    predicate_entry "scoreboard.completion_2_entry",
    empty_load_done "scoreboard.completion_3_valid",
    empty_load_warp "scoreboard.completion_3_warp",
    empty_load_entry "scoreboard.completion_3_entry",
    has_load_slot "memory_collector.slot_valid",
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
    shared_full "trace_full_shared",
    cached_full "trace_full_cached",
    constant_full "trace_full_constant",
    texture_full "trace_full_texture",
    hit "trace_l1_hit",
    merge "trace_l1_merge",
    miss "trace_l1_miss",
});

signals!(Atomics { passing "trace_atomic_valid", threads "trace_atomic_mask", });

const RUNNING: &str = "running";

fn load_store_units(config: &Config) -> impl Iterator<Item = String> {
    (0..config.sms).map(|sm| format!("sm{sm}.load_store_unit"))
}

/// The paths of all that a [`Recorder`] reads.
pub fn signals(config: &Config) -> Vec<String> {
    let units = partitions(config).map(|(.., unit)| (unit, Pipeline::PATHS));
    let units = units.chain(partitions(config).map(|(.., unit)| (unit, &waits::PATHS[..])));
    let units = units.chain(load_store_units(config).map(|unit| (unit, Memories::PATHS)));
    let with_atomics = load_store_units(config).filter(|_| config.atomics_in_flight > 0);
    let units = units.chain(with_atomics.map(|unit| (unit, Atomics::PATHS)));
    let paths =
        units.flat_map(|(unit, paths)| paths.iter().map(move |path| format!("{unit}.{path}")));
    paths.chain([RUNNING.to_owned()]).collect()
}

/// Makes a [`Profile`] of each launch.
pub struct Recorder {
    config: Config,
    running: Port,
    pipelines: Vec<(Pipeline, Vec<Port>, Partition)>,
    memories: Vec<(Memories, Option<Atomics>, LoadStore)>,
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
            let sets = waits::PATHS.iter().map(|path| simulator.probe(&format!("{unit}.{path}")));
            Ok((
                Pipeline::attach(simulator, &unit)?,
                sets.collect::<Result<_, _>>()?,
                Partition::new(config, index),
            ))
        });
        let memories = load_store_units(config).map(|unit| {
            let atomics = (config.atomics_in_flight > 0).then(|| Atomics::attach(simulator, &unit));
            Ok((Memories::attach(simulator, &unit)?, atomics.transpose()?, LoadStore::default()))
        });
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
        for ((_, index, _), (.., partition)) in partitions(&self.config).zip(&mut self.pipelines) {
            *partition = Partition::new(&self.config, index);
        }
        self.memories.iter_mut().for_each(|(.., unit)| *unit = LoadStore::default());
        (self.cycle, self.shown) = (0, None);
        self.profiles.push(Profile::default());
    }

    pub fn sample(&mut self, simulator: &mut dyn Simulate) {
        let mut get = |port| simulator.get(port);
        let Some(profile) = self.profiles.last_mut().filter(|_| get(self.running) != 0) else {
            return;
        };
        for (number, (signals, sets, partition)) in self.pipelines.iter_mut().enumerate() {
            let sm = number / self.config.partitions;
            let (shown, before) = (self.shown == Some(sm), profile.timeline.len());
            let recorded = shown && self.room > 0;
            let sets = Sets::new(std::array::from_fn(|index| get(sets[index])));
            signals.sample(&mut get, (self.cycle, &sets), recorded, partition, profile);
            profile.truncated |= sets.picked != 0 && shown && !recorded;
            self.room -= profile.timeline.len() - before;
            if get(signals.started) != 0 {
                self.shown.get_or_insert(sm);
                let warp = get(signals.started_warp) as usize / self.config.partitions;
                partition.start(self.cycle, warp);
            }
        }
        if self.pipelines.iter().all(|(signals, ..)| get(signals.resident) == 0) {
            profile.idle += 1.0;
        }
        for (signals, atomics, unit) in &mut self.memories {
            let outcome = [signals.hit, signals.merge, signals.miss].map(&mut get);
            if outcome != [0; 3] {
                unit.look_up(outcome, profile);
            }
            if let Some(pass) = signals.pass(&mut get, atomics.as_ref()) {
                unit.pass(pass, profile);
            }
            let queues = [
                signals.shared_full,
                signals.cached_full,
                signals.constant_full,
                signals.texture_full,
            ];
            if let Some(queue) = queues.into_iter().position(|full| get(full) != 0) {
                unit.stall(queue, profile);
            }
        }
        self.cycle += 1;
    }
}

impl Pipeline {
    fn sample(
        &self,
        get: &mut impl FnMut(Port) -> u64,
        (cycle, sets): (u64, &Sets),
        recorded: bool,
        partition: &mut Partition,
        profile: &mut Profile,
    ) {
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
            [self.late_done, self.late_warp, self.late_entry],
            [self.predicate_done, self.predicate_warp, self.predicate_entry],
            [self.empty_load_done, self.empty_load_warp, self.empty_load_entry],
        ] {
            if get(done) != 0 {
                partition.complete(cycle, get(warp) as usize, get(entry) as usize, profile);
            }
        }
        if get(self.has_load_slot) == 0 {
            partition.lack_load_slot(profile);
        }
        if get(self.split) != 0 {
            profile.at(get(self.split_pc) as u32).splits += 1;
        }

        partition.wait(sets, profile);
        if sets.picked != 0 {
            let collectors = [self.books_arithmetic, self.books_memory].map(|it| get(it) != 0);
            let warp = sets.picked.trailing_zeros() as usize;
            partition.pick(cycle, (warp, collectors), recorded, profile);
        }
        if get(self.decoded) != 0 {
            let instruction = Buffered {
                pc: get(self.decoded_pc) as u32,
                entry: get(self.decoded_entry) as usize,
                rejoin: get(self.decoded_rejoin) != 0,
                decoded: cycle,
            };
            partition.decode(get(self.decoded_warp) as usize, instruction, profile);
        }
    }
}

impl Memories {
    /// The pass that the coalescer makes in this cycle, if any.
    fn pass(&self, get: &mut impl FnMut(Port) -> u64, atomics: Option<&Atomics>) -> Option<Pass> {
        let atomic = atomics.is_some_and(|it| get(it.passing) != 0);
        if !atomic && get(self.passing) == 0 {
            return None;
        }
        let [shared, cached, local, constant, store, last] =
            [self.shared, self.cached, self.local, self.constant, self.store, self.last]
                .map(|it| get(it) != 0);
        let target = match () {
            () if atomic && shared => Target::SharedAtomic,
            () if atomic => Target::GlobalAtomic,
            () if shared => Target::Shared,
            () if cached && local => Target::Local,
            () if cached => Target::Global,
            () if constant => Target::Constant,
            () => Target::Other,
        };
        let threads =
            atomics.filter(|_| atomic).map_or(0, |it| get(it.threads).count_ones().into());
        Some(Pass { pc: get(self.pc) as u32, target, store, last, threads })
    }
}
