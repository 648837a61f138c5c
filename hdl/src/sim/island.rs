//! An *island* is logic with a state and a program of its own: one part, or all that is outside the parts.

use std::ops::Range;
use std::sync::Arc;

use super::bells::Bells;
use super::clusters::clusters;
use super::flatten::Flat;
use super::guards;
use super::hierarchy::{Hierarchy, InstanceId};
use super::program::Program;
use super::readers::{Interests, Users, readers};
use super::routine::{Routines, Use};
use super::state::{Slot, State};
use super::tasks::{Phase, RUNNING_PHASES, Tasks, Work};
use super::writer::{Surroundings, Writer};
use crate::Error;
use crate::netlist::Op;

/// The program's entries: the commit, the running phases, and the same phases for a waveform.
const COMMIT: usize = 0;
const FIRST_RECORDED: usize = 1 + RUNNING_PHASES.len();

/// Up to 64 bits of a signal. Only an input has readers.
#[derive(Clone, Default)]
pub(super) struct Limb {
    pub slot: Slot,
    pub readers: Interests,
}

/// Where an observed signal lies in an island.
#[derive(Clone, Default)]
pub(super) struct Signal {
    pub limbs: Vec<Limb>,
    /// The last phase that must have run for the limbs to be right.
    pub phase: Phase,
}

#[derive(Clone, Default)]
pub(super) struct Island {
    /// Absent only in the stand-in for an island that another thread has.
    code: Option<Arc<(Program, Bells)>>,
    pub state: State,
    /// How much further on in the hierarchy its instances lie than those that were compiled.
    pub further: InstanceId,
    /// If not, no cluster needs to run, and an edge changes nothing.
    pub is_awake: bool,
    /// Whether what it sends to other islands may have changed.
    pub has_news: bool,
}

/// The routines of an island, before they are compiled.
pub(super) struct Draft {
    pub state: State,
    pub routines: Routines,
    bells: Bells,
    entries: Vec<Use>,
    signals: Vec<Signal>,
}

impl Draft {
    /// The first `watched` of the observed signals are computed in every cycle. The rest are for the
    /// waveform, and get phases of their own after the others, so that only recorded cycles pay. `outlets` has the
    /// signal of each outlet that is in use.
    pub fn new(
        flat: &Flat,
        hierarchy: &Hierarchy,
        watched: usize,
        outlets: &[Option<usize>],
    ) -> Self {
        let (always, recorded) = flat.observed.split_at(watched);
        let mut sets = vec![Tasks::of(flat, always, &flat.effects)];
        sets.extend((!recorded.is_empty()).then(|| Tasks::of(flat, recorded, &[])));

        let (mut users, mut units) = (Users::new(flat), Vec::new());
        let study = |(set, tasks): (usize, &Tasks)| {
            let (first, clusters) =
                (units.len() as u32, clusters(tasks, &guards::nests(tasks, hierarchy), hierarchy));
            units.extend(clusters.iter().map(|cluster| (set, cluster.unit)));
            let readers = readers(tasks, hierarchy, (first, &clusters), &mut users);
            (first, clusters, readers)
        };
        let mut studied = Vec::from_iter(sets.iter().enumerate().map(study));
        for (outlet, signal) in
            outlets.iter().enumerate().filter_map(|(outlet, it)| Some((outlet, (*it)?)))
        {
            let (set, signal) = signal.checked_sub(watched).map_or((0, signal), |it| (1, it));
            for &limb in &sets[set].observed[signal] {
                studied[set].2.announce(
                    &sets[set],
                    limb,
                    Bells::outlet(units.len(), outlet),
                    &mut users,
                );
            }
        }
        // What belongs to one unit lies together, so that twin units have the same layout.
        let (mut order, mut ranks) = (Vec::from_iter(0..units.len()), vec![0; units.len()]);
        order.sort_by_key(|&cluster| units[cluster]);
        order.into_iter().enumerate().for_each(|(rank, cluster)| ranks[cluster] = rank);
        let (mut state, batches) = State::new(flat, hierarchy, &users, &ranks);
        let bells = Bells::new(&mut state, &ranks, studied[0].1.len(), outlets.len());

        let mut routines = Routines::default();
        let (mut entries, mut signals) =
            (vec![bells.commit(&mut routines, &batches, state.cell_bytes)], Vec::new());
        for (tasks, (first, clusters, readers)) in sets.iter().zip(&studied) {
            let around = Surroundings {
                state: &mut state,
                routines: &mut routines,
                bells: &bells,
                users: &users,
            };
            let mut writer = Writer::new(tasks, clusters, readers, around);
            let numbered = || (*first..).zip(&readers.topics).zip(clusters);
            entries.extend(
                RUNNING_PHASES
                    .map(|phase| writer.phase(numbered().filter(|(_, it)| it.phase == phase))),
            );
            signals.extend(tasks.observed.iter().map(|limbs| {
                let limb = |&id: &u32| match tasks[id].work {
                    Work::Compute(Op::Input(input)) => Limb {
                        slot: writer.slot(id),
                        readers: users.inputs[input as usize].clone(),
                    },
                    _ => Limb { slot: writer.slot(id), ..Limb::default() },
                };
                let phase =
                    limbs.iter().map(|&id| tasks[id].known_from()).fold(Phase::Given, Phase::max);
                Signal { limbs: limbs.iter().map(limb).collect(), phase }
            }));
        }
        Self { state, routines, bells, entries, signals }
    }

    /// The island, and where each observed signal lies in it.
    pub fn compile(mut self) -> Result<(Island, Vec<Signal>), Error> {
        let program = Program::compile(&mut self.state, &self.routines, &self.entries)?;
        let code = Some(Arc::new((program, self.bells)));
        Ok((
            Island { code, state: self.state, further: 0, is_awake: false, has_news: false },
            self.signals,
        ))
    }
}

impl Island {
    #[inline]
    fn open(&mut self) -> (&Program, &Bells, &mut State) {
        let (program, bells) = &**self.code.as_ref().expect("the island is here");
        (program, bells, &mut self.state)
    }

    /// Makes every cluster run again, as they must after any change that no bell has told of.
    pub fn wake_all(&mut self) {
        let (_, bells, state) = self.open();
        bells.ring_all(state);
        (self.is_awake, self.has_news) = (true, true);
        self.run(Phase::AfterEdge);
    }

    /// Drives an input, and says whether it has changed.
    #[inline]
    pub fn drive(&mut self, Limb { slot, readers }: &Limb, value: u64) -> bool {
        if self.state.read(*slot) == value {
            return false;
        }
        let (_, bells, state) = self.open();
        state.write(*slot, value);
        if bells.ring(state, readers) {
            (self.is_awake, self.has_news) = (true, true);
        }
        true
    }

    #[inline]
    pub fn run(&mut self, phase: Phase) {
        let (program, _, state) = self.open();
        program.run(phase as usize, state);
    }

    /// Appends those of a range of outlets whose signals have changed since the last call.
    #[inline]
    pub fn take_outlets(&mut self, outlets: Range<usize>, changed: &mut Vec<usize>) {
        let (_, bells, state) = self.open();
        bells.take_outlets(state, outlets, changed);
    }

    /// Computes what only the waveform needs. There must be such a thing.
    pub fn run_recorded(&mut self) {
        let (program, _, state) = self.open();
        (FIRST_RECORDED..FIRST_RECORDED + RUNNING_PHASES.len())
            .for_each(|entry| program.run(entry, state));
    }

    /// Runs an edge, and then what follows from it alone.
    #[inline]
    pub fn edge(&mut self) {
        let (program, bells, state) = self.open();
        for entry in [Phase::AtEdge as usize, COMMIT, Phase::AfterEdge as usize] {
            program.run(entry, state);
        }
        (self.is_awake, self.has_news) = (bells.is_any_heeded(state), true);
    }
}
