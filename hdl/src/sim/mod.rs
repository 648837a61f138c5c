//! The simulator: compiles a design to machine code at start-up, and steps it.
//!
//! The passes, in order: `flatten` (with `limbs`), `tasks`, `guards` (with `implied`),
//! `schedule`, `routine`, and `program` (with `codegen`, `operators` and `crew`). Foreign modules are `guests`.

mod codegen;
mod crew;
mod flatten;
mod guards;
mod guests;
mod hierarchy;
mod implied;
mod limbs;
mod memories;
mod operators;
mod program;
mod routine;
mod schedule;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod wave;

use indexmap::IndexMap;

pub use guests::{Guest, Host};
pub use memories::MemoryInfo;
pub use wave::{Formatter, Trace};

pub(crate) use self::flatten::Place;
use self::guests::Guests;
pub(crate) use self::hierarchy::{Hierarchy, TOP};
use self::program::Program;
use self::schedule::{Stage, Step};
use self::state::{Slot, State, mask};
use self::tasks::{Phase, RUNNING_PHASES, Tasks};
pub(crate) use self::wave::{Recorder, Source};
use crate::netlist::CheckKind;
use crate::{Design, Error, SourceLine};

/// What a [`Simulator`] keeps, and how it starts.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The paths of signals to read through [`Simulator::probe`], as [`Design::signals`] lists them.
    /// A register costs nothing; a wire is computed in every cycle.
    pub probes: Vec<String>,
    /// Starts memories and unreset registers at random values instead of zero.
    pub seed: Option<u64>,
    /// A read that collides with a write, in a memory of [`crate::Collision::Unused`], gives the opposite of what
    /// is written instead of the old word. That shows a design that does use it.
    pub collisions_are_garbage: bool,
    /// Whether covers are evaluated.
    pub covers: bool,
    /// The waveform to record.
    pub trace: Option<Trace>,
}

/// A handle to a top-level port or a probe of one [`Simulator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    index: u32,
    width: u32,
}

impl Port {
    /// A handle for some other simulator to give out, and to know again by its [`Port::index`].
    pub fn new(index: usize, width: usize) -> Self {
        Self { index: index as u32, width: width as u32 }
    }

    /// Its number in its simulator.
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// The width in bits.
    pub fn width(self) -> usize {
        self.width as usize
    }
}

/// An assertion in the design that did not hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("assertion `{name}` failed in `{path}` at cycle {cycle} ({}:{})", line.file(), line.line())]
pub struct AssertionFailure {
    /// The dotted path of the instance, from the top module's name down.
    pub path: String,
    /// The assertion's name.
    pub name: String,
    /// The cycle at whose end it did not hold.
    pub cycle: u64,
    /// Where it is written.
    pub line: SourceLine,
}

/// A cover point of one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cover {
    /// The dotted path of the instance, from the top module's name down.
    pub path: String,
    /// The author's name for the instance's module.
    pub module: String,
    /// The cover's name.
    pub name: String,
    /// Whether its condition has held at some edge.
    pub hit: bool,
}

struct Watched {
    limbs: Vec<Slot>,
    /// The first of those, which is read many times a cycle.
    lowest: Slot,
    /// The last phase that must have run for the limbs to be right.
    phase: Phase,
}

/// Where a value of the waveform is read.
enum Recorded {
    Limbs(Vec<Slot>),
    /// A guest's number, and that of its signal.
    Guest(usize, usize),
}

/// A design, compiled to machine code, with its state. It starts as it is after reset, with every
/// input zero.
pub struct Simulator {
    program: Program,
    /// The inputs, then the outputs.
    ports: IndexMap<String, Port>,
    input_count: usize,
    probes: IndexMap<String, Port>,
    /// The register with which the design resets itself.
    self_reset: Option<Port>,
    watched: Vec<Watched>,
    /// The path, module, name and line of each flag's check, assertions first.
    checks: Vec<(String, String, String, SourceLine)>,
    assertion_count: usize,
    /// The last phase whose results are up to date.
    settled: Phase,
    cycle: u64,
    recorder: Option<Recorder>,
    recorded: Vec<Recorded>,
    memories: Vec<memories::Located>,
    guests: Guests,
    /// The instance of each flag's check, and its index there.
    flags: Vec<(usize, usize)>,
}

impl Simulator {
    /// Compiles `design`.
    pub fn new(design: &Design, options: Options) -> Result<Self, Error> {
        if let Some(foreign) = design.foreign().first() {
            return Err(Error::Foreign(foreign.top.clone()));
        }
        Self::with_guests(design, options, &mut |_| unreachable!("nothing is foreign"))
    }

    /// Compiles all of `design` but its foreign modules. `host` is asked for one guest for each instance of those.
    pub fn with_guests(design: &Design, options: Options, host: Host) -> Result<Self, Error> {
        let hierarchy = Hierarchy::of(design);
        let top = hierarchy.definition(TOP);
        let mut observed = Vec::new();
        let mut watch = |name: &str, instance, node| {
            let width = hierarchy.definition(instance).node(node).width as u32;
            observed.push((instance, node));
            (name.to_owned(), Port { index: observed.len() as u32 - 1, width })
        };
        let ports =
            top.inputs.iter().chain(&top.outputs).map(|it| watch(&it.name, TOP, it.node)).collect();
        let probe = |path: &String| {
            let unknown = || {
                Error::unknown_name("signal", path, design.signals().into_iter().map(|it| it.path))
            };
            let (instance, signal) = hierarchy.find_signal(path).ok_or_else(unknown)?;
            Ok(watch(path, instance, signal.node))
        };
        let probes = options.probes.iter().map(probe).collect::<Result<_, Error>>()?;
        let self_reset = top.resets_itself().map(|node| watch("", TOP, node).1);
        let mut guests = Guests::new(design, &hierarchy, host, |(instance, node)| {
            watch("", instance, node).1.index()
        });
        let watched_count = observed.len();
        let start = |trace| Recorder::new(trace, &hierarchy, &|instance| guests.inside(instance).1);
        let (recorder, sources) = options.trace.as_ref().map(start).transpose()?.unzip();
        let sources = sources.unwrap_or_default();
        observed.extend(sources.iter().filter_map(|source| match source {
            Source::Node(place) => Some(place),
            Source::Foreign(..) => None,
        }));

        let flat = flatten::flatten(&hierarchy, &observed, &options);
        let (mut program, mut watched) =
            compile(&flat, &hierarchy, watched_count, State::new(&flat, &hierarchy))?;
        program.state.power_up(options.seed);
        guests.power_up(options.seed);
        let mut nodes = watched.split_off(watched_count).into_iter();
        let recorded = sources.into_iter().map(|source| match source {
            Source::Node(_) => Recorded::Limbs(nodes.next().expect("it was observed").limbs),
            Source::Foreign(instance, path) => {
                let (guest, signals) = guests.inside(instance);
                let signal = signals.iter().position(|(name, _)| *name == path);
                Recorded::Guest(guest, signal.expect("the guest has listed it"))
            }
        });
        let recorded = recorded.collect();
        let checks = flat
            .flags
            .iter()
            .map(|&(instance, index)| (instance, &hierarchy.definition(instance).checks[index]));
        let describe = |(instance, check): (usize, &crate::netlist::Check)| {
            let path = format!("{}.{}", top.name, hierarchy.path(instance));
            let module = hierarchy.definition(instance).name.clone();
            (path.trim_end_matches('.').to_owned(), module, check.name.clone(), check.line)
        };
        Ok(Simulator {
            program,
            ports,
            input_count: top.inputs.len(),
            probes,
            self_reset,
            watched,
            assertion_count: checks.clone().filter(|(_, it)| it.kind == CheckKind::Assert).count(),
            checks: checks.map(describe).collect(),
            settled: Phase::Given,
            cycle: 0,
            recorder,
            recorded,
            memories: memories::locate(&flat, &hierarchy),
            guests,
            flags: flat.flags.clone(),
        })
    }

    /// Shares the large, repeated instances of the top module among up to so many threads, and gives
    /// the number used. No result changes. The threads spin as they wait for each other, so each needs a core.
    pub fn set_threads(&mut self, threads: usize) -> usize {
        self.program.set_threads(threads)
    }

    /// The top-level port called `name`.
    pub fn port(&self, name: &str) -> Result<Port, Error> {
        let unknown = || Error::unknown_name("port", name, self.ports.keys().cloned());
        self.ports.get(name).copied().ok_or_else(unknown)
    }

    /// The signal at `path`, which must be among [`Options::probes`].
    pub fn probe(&self, path: &str) -> Result<Port, Error> {
        let unknown = || Error::unknown_name("probe", path, self.probes.keys().cloned());
        self.probes.get(path).copied().ok_or_else(unknown)
    }

    /// Drives an input until it is set again.
    ///
    /// # Panics
    /// If the port is not an input, or the value does not fit.
    #[track_caller]
    pub fn set(&mut self, port: Port, value: u64) {
        self.set_words(port, &[value]);
    }

    /// Drives an input from 64-bit words, the lowest first. Missing high words are zero.
    ///
    /// # Panics
    /// If the port is not an input, or the value does not fit.
    #[track_caller]
    pub fn set_words(&mut self, port: Port, words: &[u64]) {
        let index = port.index as usize;
        assert!(index < self.input_count, "only an input can be set");
        let limbs = &self.watched[index].limbs;
        let fits =
            |(at, &word): (usize, &u64)| word <= limbs.get(at).map_or(0, |it| mask(it.width));
        assert!(
            words.iter().enumerate().all(fits),
            "{words:#x?} does not fit the {} bits of `{}`",
            port.width,
            self.ports.keys()[index]
        );
        for (at, &slot) in limbs.iter().enumerate() {
            let word = words.get(at).copied().unwrap_or(0);
            if self.program.state.read(slot) != word {
                self.program.state.write(slot, word);
                self.settled = self.settled.min(Phase::AfterEdge);
            }
        }
    }

    /// The value of a port or probe in this cycle, given the inputs as they are now.
    ///
    /// # Panics
    /// If it is wider than 64 bits.
    #[inline]
    #[track_caller]
    pub fn get(&mut self, port: Port) -> u64 {
        assert!(port.width <= 64, "a {}-bit signal must be read with `get_words`", port.width);
        let Watched { lowest, phase, .. } = self.watched[port.index as usize];
        if self.settled < phase {
            self.settle(phase);
        }
        self.program.state.read(lowest)
    }

    /// Fills `words` with the value of a port or probe, the lowest word first.
    ///
    /// # Panics
    /// If `words` is too short.
    #[track_caller]
    pub fn get_words(&mut self, port: Port, words: &mut [u64]) {
        assert!(
            port.width() <= 64 * words.len(),
            "{} words cannot hold {} bits",
            words.len(),
            port.width
        );
        self.settle(self.watched[port.index as usize].phase);
        let limbs = &self.watched[port.index as usize].limbs;
        for (at, word) in words.iter_mut().enumerate() {
            *word = limbs.get(at).map_or(0, |&slot| self.program.state.read(slot));
        }
    }

    /// Overwrites a probed register now, to reach a state that would take too many cycles.
    ///
    /// # Panics
    /// If the probe is not a register of up to 64 bits, or the value does not fit.
    #[track_caller]
    pub fn deposit(&mut self, probe: Port, value: u64) {
        let state = &mut self.program.state;
        let slot = match self.watched[probe.index as usize].limbs[..] {
            [slot] if slot.offset < state.cell_bytes => slot,
            _ => panic!("only a register of up to 64 bits takes a deposit"),
        };
        assert!(value <= mask(slot.width), "{value:#x} does not fit {} bits", slot.width);
        state.write(slot, value);
        state.write(Slot { offset: slot.offset + state.cell_bytes, ..slot }, value);
        self.settled = Phase::Given;
    }

    fn settle(&mut self, through: Phase) {
        if self.settled >= through {
            return;
        }
        for (index, phase) in RUNNING_PHASES.into_iter().enumerate() {
            match phase {
                _ if phase <= self.settled || phase > through => {}
                Phase::AfterInput if !self.guests.is_empty() => self.settle_with_guests(index),
                _ => self.program.run(index),
            }
        }
        self.settled = through;
    }

    fn settle_with_guests(&mut self, phase: usize) {
        self.guests.take_outputs(&mut self.program.state, &self.watched);
        for turn in 0.. {
            self.program.run(phase);
            if !self.guests.take_turn(turn, &mut self.program.state, &self.watched) {
                break;
            }
        }
    }

    /// Runs one clock edge. The edge happens even if an assertion fails, so a run may go on.
    pub fn step(&mut self) -> Result<(), AssertionFailure> {
        // Memories are written as the edge settles, so the waveform is sampled first.
        if self.recorder.as_ref().is_some_and(Recorder::is_open) {
            self.settle(Phase::AfterInput);
            self.program.run_from(RUNNING_PHASES.len());
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.edge(|value, limbs| match &self.recorded[value] {
                Recorded::Limbs(slots) => {
                    limbs.extend(slots.iter().map(|&it| self.program.state.read(it)))
                }
                &Recorded::Guest(guest, signal) => self.guests.read(guest, signal, limbs),
            });
        }
        self.settle(Phase::AtEdge);
        let resets_itself = self.self_reset.is_some_and(|it| self.get(it) != 0);
        self.guests.edge(resets_itself);
        self.program.commit();
        if resets_itself {
            self.program.state.reset_cells();
        }
        let (state, cycle) = (&mut self.program.state, self.cycle);
        (self.settled, self.cycle) = (Phase::Given, cycle + 1);

        let failed = &mut state.bytes[state.flags.start..][..self.assertion_count];
        if failed.iter().fold(0, |any, flag| any | flag) == 0 {
            return Ok(());
        }
        let flag = failed.iter().take_while(|&&flag| flag == 0).count();
        failed.fill(0);
        let ((path, _, name, line), (instance, check)) =
            (self.checks[flag].clone(), self.flags[flag]);
        if !self.guests.is_empty() {
            // A guest's own copy of the assertion has failed too, and says less.
            let own = self.guests.failure.take();
            self.guests.failure = self.guests.blame(instance, check).or(own);
        }
        Err(AssertionFailure { path, name, cycle, line })
    }

    /// Why a guest stopped in the last step, or what the guests had to do with the assertion that failed in it.
    #[inline]
    pub fn guest_failure(&mut self) -> Option<String> {
        self.guests.failure.take()
    }

    /// Runs one clock edge with `reset` high, and starts counting cycles from zero again.
    pub fn reset(&mut self) {
        let flags = self.program.state.flags.clone();
        let before = self.program.state.bytes[flags.clone()].to_vec();
        self.settle(Phase::AtEdge);
        self.program.state.bytes[flags].copy_from_slice(&before);
        self.guests.edge(true);
        self.program.state.reset_cells();
        self.restart();
    }

    /// Starts afresh without compiling again, in the very state of a new simulator with this
    /// [`Options::seed`]. Covers stay hit, and a waveform goes on.
    pub fn randomise(&mut self, seed: u64) {
        self.program.state.power_up(Some(seed));
        self.guests.power_up(Some(seed));
        self.restart();
    }

    fn restart(&mut self) {
        (self.settled, self.cycle) = (Phase::Given, 0);
        self.set_trace_cycle(0);
    }

    /// Gives the next edge this number in the waveform, and in its window, and counts on from there.
    /// The waveform's time is not affected.
    pub fn set_trace_cycle(&mut self, cycle: u64) {
        if let Some(recorder) = &mut self.recorder {
            recorder.cycle = cycle;
        }
    }

    /// Gives one of [`Trace::captions`] its text, from this cycle on.
    pub fn set_caption(&mut self, index: usize, text: &str) {
        self.recorder.iter_mut().for_each(|recorder| recorder.set_caption(index, text));
    }

    /// Forgets which covers have been hit.
    pub fn clear_covers(&mut self) {
        let state = &mut self.program.state;
        state.bytes[state.flags.clone()].fill(0);
    }

    /// The number of edges since reset.
    pub fn cycle(&self) -> u64 {
        self.cycle
    }

    /// Every cover point of every instance; none unless [`Options::covers`] is set.
    pub fn covers(&self) -> Vec<Cover> {
        let flags = &self.program.state.bytes[self.program.state.flags.clone()];
        let covers = self.checks.iter().zip(flags).skip(self.assertion_count);
        covers
            .map(|((path, module, name, _), &flag)| Cover {
                path: path.clone(),
                module: module.clone(),
                name: name.clone(),
                hit: flag != 0,
            })
            .collect()
    }

    /// Stops recording and closes the waveform, reporting any failure to write it.
    pub fn finish_trace(&mut self) -> Result<(), Error> {
        self.recorder.take().map_or(Ok(()), Recorder::finish)
    }
}

/// The first `watched` of the observed signals are computed in every cycle. The rest are for the
/// waveform, and get phases of their own after the others, so that only recorded cycles pay.
fn compile(
    flat: &flatten::Flat,
    hierarchy: &Hierarchy,
    watched: usize,
    mut state: State,
) -> Result<(Program, Vec<Watched>), Error> {
    let (always, recorded) = flat.observed.split_at(watched);
    let mut sets = vec![Tasks::of(flat, always, &flat.effects)];
    sets.extend((!recorded.is_empty()).then(|| Tasks::of(flat, recorded, &[])));

    let (mut routines, mut phases, mut watched) = (Default::default(), Vec::new(), Vec::new());
    for tasks in &sets {
        let nests = guards::nests(tasks, hierarchy);
        let steps = RUNNING_PHASES.map(|phase| schedule::schedule(tasks, &nests, phase));
        let mut writer = routine::Writer::new(
            tasks,
            &mut state,
            steps.iter().flatten().flatten().map(|(_, steps)| steps),
        );
        writer.routines = routines;
        let mut write = |stage: &Stage<Vec<Step>>| {
            stage.iter().map(|(part, steps)| (*part, writer.piece(steps))).collect()
        };
        phases.extend(steps.iter().map(|stages| stages.iter().map(&mut write).collect()));
        watched.extend(tasks.observed.iter().map(|limbs| Watched {
            limbs: limbs.iter().map(|&limb| writer.slot(limb)).collect(),
            lowest: writer.slot(limbs[0]),
            phase:
                limbs.iter().map(|&limb| tasks[limb].known_from()).fold(Phase::Given, Phase::max),
        }));
        routines = writer.routines;
    }
    Ok((Program::compile(state, &routines, &phases)?, watched))
}
