//! Turns the RTL's `trace_` signals into [`Event`]s.

use std::collections::HashSet;

use heddle_hdl::{Design, Error, Port};
use heddle_isa::{Config, WARP_SIZE};

use super::Simulate;
use crate::trace::Event;

#[derive(Clone, Copy)]
enum Kind {
    Sent,
    Store,
    Atomic,
    Write,
    Predicate,
    Issue,
    Start,
}

impl Kind {
    /// Its signals beside `valid`: those of which there is one, and those with one for each lane.
    fn signals(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Sent => (&[], &[]),
            Self::Atomic => (&["warp", "thread", "address"], &["operands"]),
            Self::Store => (&["warp", "group", "mask", "bytes"], &["address", "data"]),
            Self::Write => (&["warp", "beat", "mask", "register"], &["data"]),
            Self::Predicate => (&["warp", "predicate", "value"], &[]),
            Self::Issue => (&["warp", "pc", "active", "executed"], &[]),
            Self::Start => (&["warp", "block_x", "block_y", "block_z", "index", "mask"], &[]),
        }
    }
}

/// The signals that tell of one kind of event in one unit, as paths or as ports.
pub(super) struct Probe<Signal> {
    kind: Kind,
    /// Its SM, and the number of that one's first warp slot.
    home: (u32, u32),
    valid: Signal,
    fields: Vec<Signal>,
    lanes: Vec<Vec<Signal>>,
}

/// Every probe of a machine, in the order in which the events of one cycle are delivered.
pub(super) fn probes(config: &Config) -> Vec<Probe<String>> {
    let mut in_each_sm = Vec::new();
    in_each_sm.extend((config.sms > 1).then(|| (Kind::Sent, "trace_sent".to_owned(), 0)));
    in_each_sm.push((Kind::Store, "load_store_unit.trace_store".to_owned(), config.memory_lanes()));
    in_each_sm.extend(
        (config.atomics_in_flight > 0)
            .then(|| (Kind::Atomic, "load_store_unit.trace_atomic".to_owned(), 4)),
    );
    for (kind, name) in [
        (Kind::Write, "arithmetic"),
        (Kind::Write, "load"),
        (Kind::Predicate, "predicate"),
        (Kind::Issue, "issue"),
        (Kind::Start, "start"),
    ] {
        let name = |partition| format!("partition{partition}.trace_{name}");
        in_each_sm
            .extend((0..config.partitions).map(|partition| (kind, name(partition), config.lanes)));
    }
    let homes = (0..config.sms as u32).map(|sm| (sm, sm * config.warps as u32));
    let everywhere = in_each_sm.iter().flat_map(|(kind, name, lanes)| {
        homes.clone().map(move |home| Probe::new(*kind, home, name, *lanes))
    });
    everywhere.collect()
}

/// Whether observers can follow `design`: not once a module that holds a probe has been replaced.
pub fn is_observable(design: &Design, config: &Config) -> bool {
    design.foreign().is_empty() || has_signals(design, probes(config).iter().flat_map(Probe::paths))
}

pub(super) fn has_signals<'a>(
    design: &Design,
    paths: impl IntoIterator<Item = &'a String>,
) -> bool {
    let signals: HashSet<String> = design.signals().into_iter().map(|it| it.path).collect();
    paths.into_iter().all(|path| signals.contains(path))
}

impl Probe<String> {
    fn new(kind: Kind, home: (u32, u32), name: &str, lanes: usize) -> Self {
        let prefix = format!("sm{}.{name}", home.0);
        let (fields, for_each_lane) = kind.signals();
        let each_lane = |name| (0..lanes).map(|lane| format!("{prefix}_{name}_{lane}")).collect();
        Self {
            kind,
            home,
            valid: format!("{prefix}_valid"),
            fields: fields.iter().map(|name| format!("{prefix}_{name}")).collect(),
            lanes: for_each_lane.iter().map(each_lane).collect(),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        [&self.valid].into_iter().chain(&self.fields).chain(self.lanes.iter().flatten())
    }

    pub fn attach(&self, simulator: &dyn Simulate) -> Result<Probe<Port>, Error> {
        let attach = |paths: &Vec<String>| paths.iter().map(|path| simulator.probe(path)).collect();
        Ok(Probe {
            kind: self.kind,
            home: self.home,
            valid: simulator.probe(&self.valid)?,
            fields: attach(&self.fields)?,
            lanes: self.lanes.iter().map(attach).collect::<Result<_, _>>()?,
        })
    }
}

impl Probe<Port> {
    /// This cycle's event, if there is one.
    #[inline]
    pub fn sample(&self, simulator: &mut dyn Simulate) -> Option<Event> {
        (simulator.get(self.valid) != 0).then(|| self.event(simulator))
    }

    fn event(&self, simulator: &mut dyn Simulate) -> Event {
        match self.kind {
            Kind::Sent => Event::Sent { sm: self.home.0 },
            Kind::Atomic => {
                let [warp, lane, address] = self.fields(simulator);
                let operands =
                    std::array::from_fn(|word| simulator.get(self.lanes[0][word]) as u32);
                Event::Atomic { warp, lane, address, operands }
            }
            Kind::Store => {
                let [warp, group, mask, bytes] = self.fields(simulator);
                let (mask, [address, data]) = self.threads(simulator, group, mask);
                Event::Store { warp, mask, bytes, address, data }
            }
            Kind::Write => {
                let [warp, beat, mask, register] = self.fields(simulator);
                let (mask, [data]) = self.threads(simulator, beat, mask);
                Event::Write { warp, register, mask, data }
            }
            Kind::Predicate => {
                let [warp, predicate, value] = self.fields(simulator);
                Event::Predicate { warp, predicate, value }
            }
            Kind::Issue => {
                let [warp, pc, active, executed] = self.fields(simulator);
                Event::Issue { warp, pc, active, executed }
            }
            Kind::Start => {
                let [warp, x, y, z, index, mask] = self.fields(simulator);
                Event::Start { warp, block: [x, y, z], index, mask }
            }
        }
    }

    /// The first is always a warp.
    fn fields<const N: usize>(&self, simulator: &mut dyn Simulate) -> [u32; N] {
        let mut fields = std::array::from_fn(|index| simulator.get(self.fields[index]) as u32);
        fields[0] += self.home.1;
        fields
    }

    /// The mask and the values of the lanes, moved to the threads that they serve in this `group`.
    fn threads<const N: usize>(
        &self,
        simulator: &mut dyn Simulate,
        group: u32,
        mask: u32,
    ) -> (u32, [[u32; WARP_SIZE]; N]) {
        // A signal has at least one bit, even where the whole warp is one group.
        let first = group as usize * self.lanes[0].len() % WARP_SIZE;
        let values = std::array::from_fn(|index| {
            let mut values = [0; WARP_SIZE];
            for (lane, &port) in self.lanes[index].iter().enumerate() {
                if mask >> lane & 1 == 1 {
                    values[first + lane] = simulator.get(port) as u32;
                }
            }
            values
        });
        (mask << first, values)
    }
}
