//! Records named signals in a waveform, one sample for each cycle.

mod file;
mod fst;
mod scribe;

use std::ops::Range;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use self::file::{Declaration, Shape, WaveFile};
use self::scribe::{Heading, Scribe};
use super::flatten::Place;
use super::hierarchy::{Hierarchy, InstanceId, TOP};
use crate::Error;
use crate::netlist::{Labels, Signal};

/// The variables that every waveform starts with.
const CLOCK: usize = 0;
const CYCLE: usize = 1;
const FIRST_CAPTION: usize = 2;

/// Which signals to record, and where.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The file to write: FST if its extension is `fst`, and otherwise VCD.
    pub path: PathBuf,
    /// The cycles to record. Outside them, wires that only the waveform needs are not computed.
    pub cycles: Range<u64>,
    /// The dotted path of the instance to record, with all below it; empty for the top.
    pub scope: String,
    /// Ways to show signals as text. The first that applies to a signal is used.
    pub formatters: Vec<Formatter>,
    /// Variables of the top module that hold whatever text [`crate::Simulator::set_caption`] gives them. Each has
    /// a name, and the most characters to expect.
    pub captions: Vec<(String, usize)>,
}

/// Shows a signal `name` as text too, in a variable `name$label`, as an enum's variants are.
#[derive(Clone, Copy, Debug)]
pub struct Formatter {
    /// Whether it is for a signal of this name and width. It is asked up to a width of 128.
    pub applies: fn(name: &str, width: usize) -> bool,
    /// The text for a value.
    pub text: fn(value: u128) -> String,
    /// The most characters to expect. FST cuts a longer text short.
    pub length: usize,
}

impl Trace {
    /// The length of a cycle in the waveform, in nanoseconds.
    pub const PERIOD: u64 = 10;

    /// Every named signal in every cycle.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let (cycles, scope) = (0..u64::MAX, String::new());
        Trace { path: path.into(), cycles, scope, formatters: Vec::new(), captions: Vec::new() }
    }

    /// Whether the file is FST, where text is a vector of ASCII bytes and not a string.
    pub fn is_fst(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("fst"))
    }
}

/// How a value becomes text.
enum Wording {
    Labels(Labels),
    Formatter(Formatter),
}

impl Wording {
    fn length(&self) -> usize {
        match self {
            Self::Labels(it) => it.labels.iter().map(|(_, it)| it.len()).fold(1, usize::max),
            Self::Formatter(formatter) => formatter.length.max(1),
        }
    }

    fn text(&self, limbs: &[u64]) -> String {
        let text = match self {
            Self::Labels(_) if limbs[1..].iter().any(|&limb| limb != 0) => None,
            Self::Labels(labels) => labels.label(limbs[0]).map(str::to_owned),
            Self::Formatter(formatter) => {
                Some((formatter.text)(limbs.iter().rfold(0, |all, &it| all << 64 | u128::from(it))))
            }
        };
        text.filter(|text| !text.is_empty()).unwrap_or_else(|| "?".into())
    }
}

/// A value of the design, which may have many names.
struct Recorded {
    variable: usize,
    width: usize,
    /// The variables that show it as text.
    texts: Vec<(usize, Wording)>,
    /// Where its limbs lie among those of all the values.
    place: usize,
    is_written: bool,
}

/// Where a recorded value is read.
pub(crate) enum Source {
    Node(Place),
    /// At a dotted path within a foreign instance.
    Foreign(InstanceId, String),
}

/// Gives the dotted path and the width of each signal within a foreign instance.
type Inside<'a> = &'a dyn Fn(InstanceId) -> Vec<(String, usize)>;

/// What a waveform holds, while that is being listed.
#[derive(Default)]
struct Contents {
    header: Vec<Declaration>,
    variables: usize,
    values: Vec<Recorded>,
    positions: FxHashMap<Place, usize>,
    sources: Vec<Source>,
}

impl Contents {
    fn variable(&mut self, name: String, shape: Shape) -> usize {
        self.header.push(Declaration::Name(name, self.variables, shape));
        self.variables += 1;
        self.variables - 1
    }

    fn instance(
        &mut self,
        trace: &Trace,
        hierarchy: &Hierarchy,
        instance: InstanceId,
        inside: Inside,
    ) {
        let definition = hierarchy.definition(instance);
        if definition.foreign.is_some() {
            return self.foreign(instance, inside(instance));
        }
        for signal in definition.signals() {
            let place = hierarchy.driver((instance, signal.node));
            self.signal(trace, signal, place, definition.node(signal.node).width);
        }
        for (child, &id) in definition.instances.iter().zip(&hierarchy.instances[instance].children)
        {
            self.header.push(Declaration::Scope(child.name.clone()));
            self.instance(trace, hierarchy, id, inside);
            self.header.push(Declaration::EndScope);
        }
    }

    fn foreign(&mut self, instance: InstanceId, mut signals: Vec<(String, usize)>) {
        // In this order, the signals of each scope are together.
        signals.sort();
        let mut open = Vec::new();
        for (path, width) in &signals {
            let mut scopes: Vec<&str> = path.split('.').collect();
            let name = scopes.pop().unwrap_or_default();
            let shared = open.iter().zip(&scopes).take_while(|(old, new)| old == new).count();
            self.header.extend(open[shared..].iter().map(|_| Declaration::EndScope));
            self.header.extend(scopes[shared..].iter().map(|&it| Declaration::Scope(it.into())));
            self.value(name.into(), *width, Source::Foreign(instance, path.clone()));
            open = scopes;
        }
        self.header.extend(open.iter().map(|_| Declaration::EndScope));
    }

    fn value(&mut self, name: String, width: usize, source: Source) {
        let variable = self.variable(name, Shape::Bits(width));
        let place = self.values.last().map_or(0, |it| it.place + it.width.div_ceil(64));
        self.values.push(Recorded { variable, width, texts: Vec::new(), place, is_written: false });
        self.sources.push(source);
    }

    fn signal(&mut self, trace: &Trace, signal: &Signal, place: Place, width: usize) {
        let (name, shape) = (signal.name.clone(), Shape::Bits(width));
        let position = *self.positions.entry(place).or_insert(self.values.len());
        if let Some(known) = self.values.get(position) {
            self.header.push(Declaration::Name(name, known.variable, shape));
        } else {
            self.value(name, width, Source::Node(place));
        }
        let applies = |it: &&Formatter| width <= 128 && (it.applies)(&signal.name, width);
        let formatter = trace.formatters.iter().find(applies).copied().map(Wording::Formatter);
        if let Some(wording) = formatter.or_else(|| signal.labels.clone().map(Wording::Labels)) {
            let text =
                self.variable(format!("{}$label", signal.name), Shape::Text(wording.length()));
            self.values[position].texts.push((text, wording));
        }
    }
}

pub(crate) struct Recorder {
    trace: Trace,
    scribe: Scribe,
    /// How many values there are.
    pub values: usize,
    /// The text of each caption, and whether the file has yet to get it.
    captions: Vec<(String, bool)>,
    /// The number of the next edge, which the window goes by.
    pub cycle: u64,
    /// When the next edge's cycle begins. Time never goes back, whatever `cycle` does.
    now: u64,
}

impl Recorder {
    /// Writes the file's header, and says where each of its values comes from.
    pub fn new(
        trace: &Trace,
        hierarchy: &Hierarchy,
        inside: Inside,
    ) -> Result<(Self, Vec<Source>), Error> {
        let scope = hierarchy.find(&trace.scope).ok_or_else(|| {
            let paths = (0..hierarchy.instances.len()).map(|it| hierarchy.path(it).to_owned());
            Error::unknown_name("instance", &trace.scope, paths)
        })?;
        let mut contents = Contents::default();
        contents.header.push(Declaration::Scope(hierarchy.definition(TOP).name.clone()));
        contents.variable("clk".into(), Shape::Bits(1));
        contents.variable("clk$cycle".into(), Shape::Bits(64));
        for (name, length) in &trace.captions {
            contents.variable(name.clone(), Shape::Text(*length));
        }
        let above = || trace.scope.split_terminator('.');
        contents.header.extend(above().map(|name| Declaration::Scope(name.into())));
        contents.instance(trace, hierarchy, scope, inside);
        contents.header.extend((0..=above().count()).map(|_| Declaration::EndScope));

        let file = WaveFile::create(&trace.path, trace.is_fst(), &contents.header)
            .map_err(|source| Error::Waveform { path: trace.path.clone(), source })?;
        let (values, scribe) = (contents.values.len(), Scribe::new(file, contents.values, trace));
        let captions = vec![Default::default(); trace.captions.len()];
        let recorder =
            Recorder { trace: trace.clone(), scribe, values, captions, cycle: 0, now: 0 };
        Ok((recorder, contents.sources))
    }

    /// Whether this cycle is to be recorded.
    pub fn is_open(&self) -> bool {
        self.scribe.is_writing() && self.trace.cycles.contains(&self.cycle)
    }

    pub fn set_caption(&mut self, index: usize, text: &str) {
        if self.captions[index].0 != text {
            self.captions[index] = (text.to_owned(), true);
        }
    }

    /// Ends a cycle. If it is to be recorded, `log` appends the number and then the limbs of each value that may have
    /// changed since the last one that was.
    pub fn edge(&mut self, log: impl FnOnce(&mut Vec<u64>)) {
        if self.is_open() {
            log(&mut self.scribe.page.words);
            let captions = self.captions.iter_mut().enumerate();
            let captions = captions.filter_map(|(index, (text, is_new))| {
                std::mem::take(is_new).then(|| (index, text.clone()))
            });
            self.scribe.end_cycle(Heading {
                time: self.now,
                cycle: self.cycle,
                captions: captions.collect(),
            });
        }
        (self.cycle, self.now) = (self.cycle.saturating_add(1), self.now + Trace::PERIOD);
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.scribe.finish().map_err(|source| Error::Waveform { path: self.trace.path, source })
    }
}
