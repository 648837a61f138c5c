//! The simulator: compiles a design to machine code at start-up, and steps it.
//!
//! The design is first cut into `islands`. The passes for each `island`, in order: `flatten` (with `limbs`), `tasks`,
//! `guards` (with `implied`), `clusters` (with `schedule`), `readers`, `state`, `writer` (with `routine` and `bells`), and
//! `program` (with `codegen` and `operators`). A `crew` of threads shares the islands. Foreign modules are `guests`.

mod bells;
mod checks;
mod clusters;
mod codegen;
mod crew;
mod flatten;
mod guards;
mod guests;
mod hierarchy;
mod implied;
mod island;
mod islands;
mod limbs;
mod memories;
mod operators;
mod program;
mod readers;
mod routine;
mod schedule;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod wave;
mod writer;

use std::ops::Range;

use indexmap::IndexMap;

pub use checks::{AssertionFailure, Cover};
pub use guests::{Guest, Host};
pub use memories::MemoryInfo;
pub use wave::{Formatter, Trace};

use self::checks::Checks;
pub(crate) use self::flatten::Place;
use self::guests::Guests;
pub(crate) use self::hierarchy::{Hierarchy, TOP};
use self::island::{Island, Limb};
use self::islands::{Islands, Watched};
use self::state::{Slot, mask};
use self::tasks::Phase;
pub(crate) use self::wave::{Recorder, Source};
use crate::{Design, Error};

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
    #[inline]
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// The width in bits.
    pub fn width(self) -> usize {
        self.width as usize
    }
}

/// A design, compiled to machine code, with its state. It starts as it is after reset, with every
/// input zero.
pub struct Simulator {
    islands: Islands,
    /// The inputs, then the outputs.
    ports: IndexMap<String, Port>,
    input_count: usize,
    probes: IndexMap<String, Port>,
    /// The register with which the design resets itself.
    self_reset: Option<Port>,
    watched: Vec<Watched>,
    checks: Checks,
    /// Whether what follows from the inputs is up to date.
    is_settled: bool,
    /// The islands that ran the last edge.
    awake: Vec<usize>,
    cycle: u64,
    recorder: Option<Recorder>,
    /// The number of each value of the waveform that is in a guest, and those of the guest and of its signal.
    in_guests: Vec<(u64, usize, usize)>,
    memories: Vec<memories::Located>,
    guests: Guests,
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
        let guests = Guests::new(design, &hierarchy, host, |(instance, node)| {
            watch("", instance, node).1.index()
        });
        let start = |trace| Recorder::new(trace, &hierarchy, &|instance| guests.inside(instance).1);
        let (recorder, sources) = options.trace.as_ref().map(start).transpose()?.unzip();
        let (mut recorded, mut in_guests) = (Vec::new(), Vec::new());
        for (value, source) in (0..).zip(sources.unwrap_or_default()) {
            match source {
                Source::Node(place) => recorded.push((value, place)),
                Source::Foreign(instance, path) => {
                    let (guest, signals) = guests.inside(instance);
                    let signal = signals.iter().position(|(name, _)| *name == path);
                    in_guests.push((value, guest, signal.expect("the guest has listed it")));
                }
            }
        }
        let (islands, flats, watched) = Islands::new(&hierarchy, &observed, &recorded, &options)?;
        let netlists =
            || islands.all.iter().zip([&flats[0]].into_iter().chain(flats[1..].iter().cycle()));
        let (checks, memories) =
            (Checks::new(&hierarchy, netlists()), memories::locate(&hierarchy, netlists()));
        let mut simulator = Simulator {
            islands,
            ports,
            input_count: top.inputs.len(),
            probes,
            self_reset,
            watched,
            checks,
            is_settled: false,
            awake: Vec::new(),
            cycle: 0,
            recorder,
            in_guests,
            memories,
            guests,
        };
        simulator.power_up(options.seed);
        Ok(simulator)
    }

    /// Shares the copies of the top module's largest repeated module among up to so many threads, and gives
    /// the number used. No result changes. While the cores are busy with other work, one thread does it all.
    pub fn set_threads(&mut self, threads: usize) -> usize {
        self.islands.set_threads(threads)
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
        let limbs = &self.watched[index].signal.limbs;
        let fits =
            |(at, &word): (usize, &u64)| word <= limbs.get(at).map_or(0, |it| mask(it.slot.width));
        assert!(
            words.iter().enumerate().all(fits),
            "{words:#x?} does not fit the {} bits of `{}`",
            port.width,
            self.ports.keys()[index]
        );
        self.is_settled &= !self.islands.drive(&self.watched[index], words);
    }

    /// The value of a port or probe in this cycle, given the inputs as they are now.
    ///
    /// # Panics
    /// If it is wider than 64 bits.
    #[inline]
    #[track_caller]
    pub fn get(&mut self, port: Port) -> u64 {
        assert!(port.width <= 64, "a {}-bit signal must be read with `get_words`", port.width);
        let Watched { island, signal } = self.up_to_date(port);
        let (island, slot) = (*island, signal.limbs[0].slot);
        self.islands.all[island].state.read(slot)
    }

    #[inline]
    fn up_to_date(&mut self, port: Port) -> &Watched {
        if !self.is_settled && self.watched[port.index()].signal.phase == Phase::AfterInput {
            self.settle();
        }
        &self.watched[port.index()]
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
        self.up_to_date(port);
        let mut limbs = self.islands.read(&self.watched[port.index()]);
        words.fill_with(|| limbs.next().unwrap_or(0));
    }

    /// Overwrites a probed register now, to reach a state that would take too many cycles.
    ///
    /// # Panics
    /// If the probe is not a register of up to 64 bits, or the value does not fit.
    #[track_caller]
    pub fn deposit(&mut self, probe: Port, value: u64) {
        let Watched { island, ref signal } = self.watched[probe.index()];
        let cell_bytes = self.islands.all[island].state.cell_bytes;
        let slot = match signal.limbs[..] {
            [Limb { slot, .. }] if slot.offset < cell_bytes => slot,
            _ => panic!("only a register of up to 64 bits takes a deposit"),
        };
        assert!(value <= mask(slot.width), "{value:#x} does not fit {} bits", slot.width);
        self.disturb(island..island + 1, |Island { state, .. }| {
            state.write(slot, value);
            state.write(Slot { offset: slot.offset + cell_bytes, ..slot }, value);
        });
    }

    fn disturb(&mut self, islands: Range<usize>, change: impl FnMut(&mut Island)) {
        self.islands.disturb(islands, change);
        self.is_settled = false;
    }

    fn disturb_all(&mut self, change: impl FnMut(&mut Island)) {
        self.disturb(0..self.islands.all.len(), change);
    }

    fn settle(&mut self) {
        if std::mem::replace(&mut self.is_settled, true) {
            return;
        } else if self.guests.is_empty() {
            return self.islands.settle();
        }
        self.guests.take_outputs(&mut self.islands, &self.watched);
        for turn in 0.. {
            self.islands.settle();
            if !self.guests.take_turn(turn, &mut self.islands, &self.watched) {
                break;
            }
        }
    }

    /// Runs one clock edge. The edge happens even if an assertion fails, so a run may go on.
    pub fn step(&mut self) -> Result<(), AssertionFailure> {
        self.settle();
        if let Some(recorder) = &mut self.recorder {
            recorder.edge(|words| {
                self.islands.log(words);
                for &(value, guest, signal) in &self.in_guests {
                    words.push(value);
                    self.guests.read(guest, signal, words);
                }
            });
        }
        let resets_itself = self.self_reset.is_some_and(|it| self.get(it) != 0);
        self.guests.edge(resets_itself);
        self.islands.edge(&mut self.awake);
        if resets_itself {
            self.disturb_all(|island| island.state.reset_cells());
        }
        let (cycle, mut first) = (self.cycle, None);
        (self.is_settled, self.cycle) = (false, cycle + 1);
        for &number in &self.awake {
            if let Some(failure) =
                self.checks.take_failure(number, &mut self.islands.all[number], cycle)
            {
                first.get_or_insert(failure);
            }
        }
        let Some((failure, (instance, check))) = first else { return Ok(()) };
        if !self.guests.is_empty() {
            // A guest's own copy of the assertion has failed too, and says less.
            let own = self.guests.failure.take();
            self.guests.failure = self.guests.blame(instance, check).or(own);
        }
        Err(failure)
    }

    /// Why a guest stopped in the last step, or what the guests had to do with the assertion that failed in it.
    #[inline]
    pub fn guest_failure(&mut self) -> Option<String> {
        self.guests.failure.take()
    }

    /// Runs one clock edge with `reset` high, and starts counting cycles from zero again.
    pub fn reset(&mut self) {
        self.settle();
        self.guests.edge(true);
        self.disturb_all(|island| {
            let flags = island.state.flags.clone();
            let before = island.state.bytes[flags.clone()].to_vec();
            island.edge();
            island.state.bytes[flags].copy_from_slice(&before);
            island.state.reset_cells();
        });
        self.restart();
    }

    /// Starts afresh without compiling again, in the very state of a new simulator with this
    /// [`Options::seed`]. Covers stay hit, and a waveform goes on.
    pub fn randomise(&mut self, seed: u64) {
        self.power_up(Some(seed));
    }

    fn power_up(&mut self, seed: Option<u64>) {
        self.disturb_all(|island| island.state.power_up(seed, island.further));
        self.guests.power_up(seed);
        self.restart();
    }

    fn restart(&mut self) {
        self.cycle = 0;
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
        self.disturb_all(|Island { state, .. }| state.bytes[state.flags.clone()].fill(0));
    }

    /// The number of edges since reset.
    pub fn cycle(&self) -> u64 {
        self.cycle
    }

    /// Every cover point of every instance; none unless [`Options::covers`] is set.
    pub fn covers(&self) -> Vec<Cover> {
        self.checks.covers(&self.islands.all)
    }

    /// Stops recording and closes the waveform, reporting any failure to write it.
    pub fn finish_trace(&mut self) -> Result<(), Error> {
        self.recorder.take().map_or(Ok(()), Recorder::finish)
    }
}
