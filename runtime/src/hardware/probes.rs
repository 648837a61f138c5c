//! Turns the RTL's `trace_` signals into [`Event`]s.

use heddle_hdl::{Design, Error, Port};
use heddle_isa::{Config, WARP_SIZE};

use super::Simulate;
use super::pass::Pass;
use crate::trace::Event;

#[derive(Clone, Copy)]
enum Kind {
    Sent,
    Store { is_skewed: bool },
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
            Self::Store { .. } | Self::Atomic => {
                let fields =
                    &["warp", "group", "mask", "bytes", "words_0", "words_1", "words_2", "words_3"];
                (fields, &["address", "data"])
            }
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
    in_each_sm.push((
        Kind::Store { is_skewed: config.moves_vectors() },
        "load_store_unit.trace_store".to_owned(),
        config.memory_lanes(),
    ));
    in_each_sm.extend(
        (config.atomics_in_flight > 0).then(|| {
            (Kind::Atomic, "load_store_unit.trace_atomic".to_owned(), config.memory_lanes())
        }),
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
        homes
            .clone()
            .map(move |home| Probe::new(*kind, home, &format!("sm{}.{name}", home.0), *lanes))
    });
    let links = homes.clone().filter(|_| config.sms > 1);
    let sent = links.map(|home| Probe::new(Kind::Sent, home, &format!("trace_sent{}", home.0), 0));
    sent.chain(everywhere).collect()
}

/// Whether observers can follow `design`: not once a module that holds a probe has been replaced.
pub fn is_observable(design: &Design, config: &Config) -> bool {
    design.foreign().is_empty() || has_signals(design, probes(config).iter().flat_map(Probe::paths))
}

pub(super) fn has_signals<'a>(
    design: &Design,
    paths: impl IntoIterator<Item = &'a String>,
) -> bool {
    paths.into_iter().all(|path| design.has_signal(path))
}

impl Probe<String> {
    fn new(kind: Kind, home: (u32, u32), prefix: &str, lanes: usize) -> Self {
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

    fn attach(&self, simulator: &dyn Simulate) -> Result<Probe<Port>, Error> {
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

/// The probes of one simulator.
pub(super) struct Probes {
    list: Vec<Probe<Port>>,
    valid: Vec<Port>,
}

impl Probes {
    pub fn attach(probes: &[Probe<String>], simulator: &dyn Simulate) -> Result<Self, Error> {
        let list = probes.iter().map(|it| it.attach(simulator)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { valid: list.iter().map(|it| it.valid).collect(), list })
    }

    /// Tells of this cycle's events, until one is refused.
    #[inline]
    pub fn sample<E>(
        &self,
        simulator: &mut dyn Simulate,
        mut tell: impl FnMut(&Event) -> Result<(), E>,
    ) -> Result<(), E> {
        for (probes, valid) in self.list.chunks(64).zip(self.valid.chunks(64)) {
            let mut high = simulator.get_bits(valid);
            while high != 0 {
                probes[high.trailing_zeros() as usize].report(simulator, &mut tell)?;
                high &= high - 1;
            }
        }
        Ok(())
    }
}

impl Probe<Port> {
    #[inline]
    fn report<E>(
        &self,
        simulator: &mut dyn Simulate,
        tell: &mut impl FnMut(&Event) -> Result<(), E>,
    ) -> Result<(), E> {
        tell(&match self.kind {
            Kind::Sent => Event::Sent { sm: self.home.0 },
            Kind::Atomic => return self.pass(simulator).atomics().try_for_each(|it| tell(&it)),
            Kind::Store { .. } => {
                return self.pass(simulator).stores().try_for_each(|it| tell(&it));
            }
            Kind::Write => {
                let [warp, beat, mask, register] = self.fields(simulator);
                let mut data = [0; WARP_SIZE];
                let mask = self.threads(simulator, beat, mask, [&mut data]);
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
        })
    }

    fn pass(&self, simulator: &mut dyn Simulate) -> Pass {
        let [warp, group, threads, bytes, words @ ..] = self.fields::<8>(simulator);
        let (mut addresses, mut columns) = ([0; WARP_SIZE], [0; WARP_SIZE]);
        let threads = self.threads(simulator, group, threads, [&mut addresses]);
        let count = self.lanes[1].len();
        simulator.get_each(&self.lanes[1], u32::MAX, &mut columns[..count]);
        let is_skewed = !matches!(self.kind, Kind::Store { is_skewed: false });
        Pass { warp, threads, bytes, addresses, words, columns, count, is_skewed }
    }

    /// The first is always a warp.
    fn fields<const N: usize>(&self, simulator: &mut dyn Simulate) -> [u32; N] {
        let mut fields = [0; N];
        simulator.get_each(&self.fields, u32::MAX, &mut fields);
        fields[0] += self.home.1;
        fields
    }

    /// Moves the lanes' values to the threads that they serve in this `group`, and gives their mask.
    fn threads<const N: usize>(
        &self,
        simulator: &mut dyn Simulate,
        group: u32,
        mask: u32,
        values: [&mut [u32; WARP_SIZE]; N],
    ) -> u32 {
        // A signal has at least one bit, even where the whole warp is one group.
        let first = group as usize * self.lanes[0].len() % WARP_SIZE;
        for (ports, values) in self.lanes.iter().zip(values) {
            simulator.get_each(ports, mask, &mut values[first..]);
        }
        mask << first
    }
}
