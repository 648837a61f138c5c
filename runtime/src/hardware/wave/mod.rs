//! The GPU's waveform: instruction words as text, a row for each stage, and layouts for two viewers.

mod layout;
mod rows;
mod stages;

use std::path::PathBuf;

use heddle_hdl::{Design, Error, Formatter, Trace};
use heddle_isa::{Config, Instruction};

use self::layout::Item;
use self::stages::Stages;
use super::Simulate;
use super::probes::has_signals;
use crate::{Launch, Memory};

/// Enough for a guard, every suffix and three operands.
const INSTRUCTION_CHARACTERS: usize = 56;

/// A waveform of the RTL, and the layouts that go with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wave {
    /// The file, the scope, and the cycles of each launch, which count as its messages do.
    pub trace: Trace,
    /// The only launch to record, counted from zero.
    pub launch: Option<usize>,
    /// Where the layouts open. Without one, that is at a mismatch or a failed assertion, or else at the start.
    pub event: Option<WaveEvent>,
}

/// What a waveform is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaveEvent {
    /// Its cycle, in the first launch that is recorded.
    pub cycle: u64,
    /// The SM whose stages are shown.
    pub sm: usize,
}

impl Wave {
    /// Every signal in every cycle of every launch, as FST if `path` ends in `.fst`, or else VCD.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Trace::new(path).into()
    }

    /// The waveform's file, GTKWave's save file and Surfer's command file.
    pub fn files(&self) -> [PathBuf; 3] {
        let path = &self.trace.path;
        [path.clone(), path.with_added_extension("gtkw"), path.with_added_extension("sucl")]
    }

    /// The SM that the layouts show: the scope's, or else the event's.
    fn sm(&self) -> usize {
        let of_scope =
            self.trace.scope.split('.').next().and_then(|it| it.strip_prefix("sm")?.parse().ok());
        of_scope.or(self.event.map(|event| event.sm)).unwrap_or(0)
    }
}

impl From<Trace> for Wave {
    fn from(mut trace: Trace) -> Self {
        trace.formatters.push(Formatter {
            applies: |name, width| name.ends_with("word_bits") && width >= u64::BITS as usize,
            text: |word| Instruction(word).to_string(),
            length: INSTRUCTION_CHARACTERS,
        });
        Self { trace, launch: None, event: None }
    }
}

/// A waveform while it is written.
pub(super) struct Filming {
    pub wave: Wave,
    /// None if a replacement hides their signals.
    stages: Option<Stages>,
    items: Vec<Item>,
    /// The launches begun so far, and the clock edges.
    pub launches: usize,
    edges: u64,
    /// The edges of the first recorded cycle, and of the event.
    first: Option<u64>,
    marked: Option<u64>,
}

impl Filming {
    pub fn new(mut wave: Wave, design: &Design, config: &Config) -> Self {
        let stages =
            Some(Stages::new(config, wave.sm())).filter(|it| has_signals(design, &it.paths()));
        wave.trace.captions = stages.as_ref().map(Stages::captions).unwrap_or_default();
        let items = rows::items(&wave.trace, design, config, wave.sm());
        Self { wave, stages, items, launches: 0, edges: 0, first: None, marked: None }
    }

    /// The signals that it reads itself.
    pub fn paths(&self) -> Vec<String> {
        self.stages.as_ref().map(Stages::paths).unwrap_or_default()
    }

    /// Finds those, and writes the layouts, which an interrupted run then has too.
    pub fn attach(&mut self, simulator: &dyn Simulate) -> Result<(), Error> {
        self.stages.iter_mut().try_for_each(|stages| stages.attach(simulator))?;
        self.write_layouts()
    }

    pub fn begin(&mut self, launch: &Launch, memory: &Memory) {
        self.launches += 1;
        self.stages.iter_mut().for_each(|stages| stages.begin(launch, memory));
    }

    /// Comes before each clock edge.
    pub fn cycle(&mut self, cycle: u64, simulator: &mut dyn Simulate) {
        let is_wanted = self.wave.launch.is_none_or(|launch| launch + 1 == self.launches);
        simulator.set_trace_cycle(if is_wanted { cycle } else { u64::MAX });
        let is_recorded = is_wanted && self.wave.trace.cycles.contains(&cycle);
        if let Some(stages) =
            self.stages.as_mut().filter(|_| is_wanted && cycle < self.wave.trace.cycles.end)
        {
            stages.sample(simulator, is_recorded);
        }
        self.edges += 1;
        if is_recorded {
            self.first.get_or_insert(self.edges - 1);
            if self.wave.event.is_some_and(|event| event.cycle == cycle) {
                self.mark();
            }
        }
    }

    /// Makes the last cycle the event, if there has been none and the waveform has begun.
    pub fn mark(&mut self) {
        self.marked = self.marked.or(self.first.map(|_| self.edges - 1));
    }

    pub fn write_layouts(&self) -> Result<(), Error> {
        let [_, gtkwave, surfer] = self.wave.files();
        let view = layout::View { first: self.first.unwrap_or(0), marked: self.marked };
        for (path, text) in
            [(gtkwave, view.save_file(&self.items)), (surfer, view.command_file(&self.items))]
        {
            std::fs::write(&path, text).map_err(|source| Error::Waveform { path, source })?;
        }
        Ok(())
    }
}
