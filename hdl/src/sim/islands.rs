//! A design's islands, and the wires between them.
//!
//! The parts are twins, so one is compiled and its state is copied for the others. To the top, a part's outputs are
//! inputs. In each cycle they take turns until no wire changes, and then all run the edge, each without the others.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::Options;
use super::bells::OUTLETS_A_BELL;
use super::crew::Crew;
use super::flatten::{Flat, Place, flatten};
use super::hierarchy::{Hierarchy, InstanceId, TOP};
use super::island::{Draft, Island, Limb, Signal};
use super::state::Slot;
use super::tasks::Phase;
use crate::Error;
use crate::netlist::Op;

/// A signal, and the number of its island. The top's is zero.
pub(super) struct Watched {
    pub island: usize,
    pub signal: Signal,
}

/// A limb that goes to another island.
#[derive(Clone)]
struct Wire {
    from: Slot,
    island: usize,
    to: Limb,
}

/// What leaves one island.
#[derive(Default)]
struct Harbour {
    /// For each of the first outlets.
    wires: Vec<Vec<Wire>>,
    /// For each of the rest, the number of its value in the waveform, and its limbs. Some have none.
    recorded: Vec<(u64, SmallVec<[Slot; 1]>)>,
}

pub(super) struct Islands {
    pub all: Vec<Island>,
    harbours: Vec<Harbour>,
    /// Room for a list of outlets.
    changed: Vec<usize>,
    crew: Option<Crew<Island>>,
}

/// What is observed in the top, or in any of the parts.
#[derive(Default)]
struct Wishes {
    /// Each with whether it is only for the waveform. Those come last.
    signals: IndexSet<(bool, Place), FxBuildHasher>,
    /// So many come first that go to another island.
    leaving: usize,
}

/// The top, or a part.
struct Compiled {
    flat: Flat,
    island: Island,
    signals: Vec<Signal>,
    /// The outlet of each of those that has one.
    outlets: Vec<usize>,
    /// The outlets that are for the waveform. Those before them are for other islands.
    recorded: Range<usize>,
}

impl Wishes {
    fn add(&mut self, is_recorded: bool, place: Place) -> usize {
        self.signals.insert_full((is_recorded, place)).0
    }

    fn compile(
        &self,
        hierarchy: &Hierarchy,
        root: InstanceId,
        options: &Options,
    ) -> Result<Compiled, Error> {
        let places = Vec::from_iter(self.signals.iter().map(|it| it.1));
        let watched = self.signals.partition_point(|&(is_recorded, _)| !is_recorded);
        let mut signals = Vec::new();
        let mut add_bells = |some: &[usize]| {
            signals.extend(some.iter().copied().map(Some));
            signals.resize(signals.len().next_multiple_of(OUTLETS_A_BELL), None);
            signals.len()
        };
        let first = add_bells(&Vec::from_iter(0..self.leaving));
        // Each instance has bells of its own, so that twin lanes keep the same code.
        let mut recorded = Vec::from_iter(watched..places.len());
        recorded.sort_by_key(|&it| places[it]);
        let recorded = first
            ..recorded
                .chunk_by(|&a, &b| places[a].0 == places[b].0)
                .map(add_bells)
                .fold(first, usize::max);
        let mut outlets = vec![0; places.len()];
        signals
            .iter()
            .enumerate()
            .for_each(|(outlet, signal)| signal.iter().for_each(|&it| outlets[it] = outlet));

        let flat = flatten(hierarchy, root, &places, options);
        let (island, signals) = Draft::new(&flat, hierarchy, watched, &signals).compile()?;
        Ok(Compiled { flat, island, signals, outlets, recorded })
    }
}

/// One end of a wire: an island's number, and a place in the top or in the first part.
type End = (usize, Place);

/// Where each wire between islands comes from, and where it goes.
fn crossings(hierarchy: &Hierarchy, roots: &[InstanceId]) -> Vec<[End; 2]> {
    let (top, mut all) = (hierarchy.definition(TOP), Vec::new());
    for (island, &part) in roots.iter().enumerate().skip(1) {
        let (_, position) = hierarchy.instances[part].parent.expect("a part lies in the top");
        let (definition, outer, inner) = (
            hierarchy.definition(part),
            |node| (0, (TOP, node)),
            |node| (island, (roots[1], node)),
        );
        let inputs = top.instances[position].inputs.iter().zip(&definition.inputs);
        all.extend(inputs.map(|(&driver, port)| [outer(driver), inner(port.node)]));
        all.extend((0..).zip(&top.nodes).filter_map(|(id, node)| match node.op {
            Op::InstanceOutput { instance, port } if instance as usize == position => {
                Some([inner(definition.outputs[port as usize].node), outer(id)])
            }
            _ => None,
        }));
    }
    all
}

/// Which of the two compiled designs an island is a copy of.
fn kind(island: usize) -> usize {
    island.min(1)
}

impl Islands {
    /// The `watched` signals are computed in every cycle, and the `recorded` ones, which have their numbers in the
    /// waveform, only for that. Also gives the top's netlist and a part's, and where each watched signal is.
    pub fn new(
        hierarchy: &Hierarchy,
        watched: &[Place],
        recorded: &[(u64, Place)],
        options: &Options,
    ) -> Result<(Self, Vec<Flat>, Vec<Watched>), Error> {
        let roots = Vec::from_iter([TOP].into_iter().chain(hierarchy.parts()));
        let end = |(instance, node): Place| {
            let root = hierarchy.instances[instance].part;
            let island = roots.binary_search(&root).expect("it is a part or the top");
            (island, (instance - root + roots[kind(island)], node))
        };
        let (crossings, mut wishes) = (crossings(hierarchy, &roots), <[Wishes; 2]>::default());
        for &[(island, place), _] in &crossings {
            let wishes = &mut wishes[kind(island)];
            wishes.leaving = wishes.leaving.max(wishes.add(false, place) + 1);
        }
        let mut wish = |is_recorded, (island, place): End| {
            (island, wishes[kind(island)].add(is_recorded, place))
        };
        let crossings =
            Vec::from_iter(crossings.into_iter().map(|ends| ends.map(|it| wish(false, it))));
        let watched = Vec::from_iter(watched.iter().map(|&place| wish(false, end(place))));
        let recorded =
            Vec::from_iter(recorded.iter().map(|&(value, place)| (value, wish(true, end(place)))));

        let compile = |kind: usize| {
            roots.get(kind).map(|&root| wishes[kind].compile(hierarchy, root, options))
        };
        let compiled = <[_; 2]>::from(rayon::join(|| compile(0), || compile(1)));
        let compiled = compiled.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
        let signal = |(island, wish): (usize, usize)| &compiled[kind(island)].signals[wish];
        let copy = |(number, &root): (usize, &InstanceId)| {
            let Compiled { island, recorded, .. } = &compiled[kind(number)];
            let mut island = island.clone();
            island.further = root - roots[kind(number)];
            (island, Harbour { wires: vec![Vec::new(); recorded.start], recorded: Vec::new() })
        };
        let (all, mut harbours): (Vec<_>, Vec<_>) = roots.iter().enumerate().map(copy).unzip();
        for [from, to] in crossings {
            let limbs = signal(from).limbs.iter().zip(&signal(to).limbs);
            let wires =
                limbs.map(|(from, limb)| Wire { from: from.slot, island: to.0, to: limb.clone() });
            harbours[from.0].wires[compiled[kind(from.0)].outlets[from.1]].extend(wires);
        }
        for (value, (island, wish)) in recorded {
            let Compiled { outlets, recorded, signals, .. } = &compiled[kind(island)];
            let slots = signals[wish].limbs.iter().map(|limb| limb.slot).collect();
            harbours[island].recorded.resize(recorded.len(), Default::default());
            harbours[island].recorded[outlets[wish] - recorded.start] = (value, slots);
        }
        let watched = watched
            .into_iter()
            .map(|it| Watched { island: it.0, signal: signal(it).clone() })
            .collect();
        let islands = Self { all, harbours, changed: Vec::new(), crew: None };
        Ok((islands, compiled.into_iter().map(|it| it.flat).collect(), watched))
    }

    pub fn set_threads(&mut self, threads: usize) -> usize {
        let threads = threads.clamp(1, self.all.len());
        self.crew = (threads > 1).then(|| Crew::new(threads, self.all.len(), Island::edge));
        threads
    }

    /// Changes some islands' states behind their clusters' backs.
    pub fn disturb(&mut self, numbers: Range<usize>, mut change: impl FnMut(&mut Island)) {
        for island in &mut self.all[numbers] {
            change(island);
            island.wake_all();
        }
    }

    #[inline]
    pub fn read(&self, Watched { island, signal }: &Watched) -> impl Iterator<Item = u64> + Clone {
        signal.limbs.iter().map(|limb| self.all[*island].state.read(limb.slot))
    }

    /// Drives an input, and says whether it has changed. Missing high words are zero.
    #[inline]
    pub fn drive(&mut self, Watched { island, signal }: &Watched, words: &[u64]) -> bool {
        let (island, words) = (&mut self.all[*island], words.iter().chain(std::iter::repeat(&0)));
        signal
            .limbs
            .iter()
            .zip(words)
            .fold(false, |any, (limb, &word)| island.drive(limb, word) | any)
    }

    /// Carries an island's wires that have changed, and says whether there were any.
    #[inline]
    fn send(&mut self, number: usize) -> bool {
        let wires = &self.harbours[number].wires;
        self.changed.clear();
        self.all[number].take_outlets(0..wires.len(), &mut self.changed);
        for Wire { from, island, to } in self.changed.iter().flat_map(|&outlet| &wires[outlet]) {
            let value = self.all[number].state.read(*from);
            self.all[*island].drive(to, value);
        }
        !self.changed.is_empty()
    }

    /// Computes what follows from the inputs.
    #[inline]
    pub fn settle(&mut self) {
        if let [alone] = &mut self.all[..] {
            return alone.run(Phase::AfterInput);
        }
        for turn in 0.. {
            let mut has_changed = turn == 0;
            for part in 1..self.all.len() {
                if self.all[part].has_news {
                    self.all[part].run(Phase::AfterInput);
                    self.all[part].has_news = false;
                    has_changed |= self.send(part);
                }
            }
            if !has_changed {
                return;
            }
            self.all[0].run(Phase::AfterInput);
            self.send(0);
        }
    }

    /// Appends the number and the limbs of each recorded value that has changed. The islands must have settled.
    pub fn log(&mut self, words: &mut Vec<u64>) {
        for (island, Harbour { wires, recorded }) in
            self.all.iter_mut().zip(&self.harbours).filter(|it| !it.1.recorded.is_empty())
        {
            island.run_recorded();
            self.changed.clear();
            island.take_outlets(wires.len()..wires.len() + recorded.len(), &mut self.changed);
            for (value, slots) in self
                .changed
                .iter()
                .map(|outlet| &recorded[outlet - wires.len()])
                .filter(|it| !it.1.is_empty())
            {
                words.push(*value);
                slots.iter().for_each(|&slot| words.push(island.state.read(slot)));
            }
        }
    }

    /// Runs an edge in each island where that can change anything, and gives their numbers. They must have settled.
    #[inline]
    pub fn edge(&mut self, awake: &mut Vec<usize>) {
        awake.clear();
        awake.extend((0..self.all.len()).filter(|&number| self.all[number].is_awake));
        match &mut self.crew {
            Some(crew) => crew.run(&mut self.all, awake),
            None => awake.iter().for_each(|&number| self.all[number].edge()),
        }
    }
}
