//! Records named signals in a VCD file, one sample for each cycle.

use std::fs::File;
use std::io::{self, BufWriter};
use std::ops::Range;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use vcd::{IdCode, TimescaleUnit, VarType};

use super::flatten::Place;
use super::hierarchy::{Hierarchy, InstanceId, TOP};
use super::state::{Slot, State};
use crate::Error;
use crate::netlist::Labels;

/// The length of a cycle in the waveform, in nanoseconds.
const PERIOD: u64 = 10;

/// Which signals to record, and where.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The VCD file to write.
    pub path: PathBuf,
    /// The cycles to record.
    pub cycles: Range<u64>,
    /// The dotted path of the instance to record, with all below it; empty for the top.
    pub scope: String,
}

impl Trace {
    /// Every named signal in every cycle.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Trace { path: path.into(), cycles: 0..u64::MAX, scope: String::new() }
    }
}

struct Variable {
    code: IdCode,
    width: usize,
    /// The text variable that shows the value's label.
    labels: Option<(IdCode, Labels)>,
    /// Each limb's place, and its last sample.
    limbs: Vec<(Slot, Option<u64>)>,
}

pub(super) struct Recorder {
    trace: Trace,
    writer: vcd::Writer<BufWriter<File>>,
    clock: IdCode,
    variables: Vec<Variable>,
    /// The cycles that ran before the last reset.
    elapsed: u64,
    /// When the last recorded cycle ends.
    end: u64,
    outcome: io::Result<()>,
}

impl Recorder {
    /// Writes the file's header, and adds the signals that it lists to `observed`.
    pub fn new(
        trace: &Trace,
        hierarchy: &Hierarchy,
        observed: &mut Vec<Place>,
    ) -> Result<Self, Error> {
        let scope = hierarchy.find(&trace.scope).ok_or_else(|| {
            let paths = (0..hierarchy.instances.len()).map(|it| hierarchy.path(it).to_owned());
            Error::unknown_name("instance", &trace.scope, paths)
        })?;
        let mut start = || {
            let mut recorder = Recorder {
                trace: trace.clone(),
                writer: vcd::Writer::new(BufWriter::new(File::create(&trace.path)?)),
                clock: IdCode::FIRST,
                variables: Vec::new(),
                elapsed: 0,
                end: 0,
                outcome: Ok(()),
            };
            recorder.writer.timescale(1, TimescaleUnit::NS)?;
            recorder.writer.add_module(&hierarchy.definition(TOP).name)?;
            recorder.clock = recorder.writer.add_wire(1, "clk")?;
            trace
                .scope
                .split_terminator('.')
                .try_for_each(|name| recorder.writer.add_module(name))?;
            recorder.declare(hierarchy, scope, observed, &mut FxHashMap::default())?;
            trace.scope.split_terminator('.').try_for_each(|_| recorder.writer.upscope())?;
            recorder.writer.upscope()?;
            recorder.writer.enddefinitions()?;
            Ok(recorder)
        };
        start().map_err(|source| Error::Waveform { path: trace.path.clone(), source })
    }

    /// `codes` lets a value that has many names be recorded once.
    fn declare(
        &mut self,
        hierarchy: &Hierarchy,
        instance: InstanceId,
        observed: &mut Vec<Place>,
        codes: &mut FxHashMap<Place, IdCode>,
    ) -> io::Result<()> {
        let definition = hierarchy.definition(instance);
        for signal in definition.signals() {
            let width = definition.node(signal.node).width;
            let drivers = std::iter::successors(Some((instance, signal.node)), |&it| {
                hierarchy.through_port(it)
            });
            let place = drivers.last().expect("the signal itself comes first");
            if let (Some(&code), None) = (codes.get(&place), &signal.labels) {
                self.writer.var_def(VarType::Wire, width as u32, code, &signal.name, None)?;
                continue;
            }
            let code = self.writer.add_wire(width as u32, &signal.name)?;
            let labels = signal.labels.clone().map(|labels| {
                let name = format!("{}$label", signal.name);
                self.writer.add_var(VarType::String, 1, &name, None).map(|code| (code, labels))
            });
            self.variables.push(Variable {
                code,
                width,
                labels: labels.transpose()?,
                limbs: Vec::new(),
            });
            codes.insert(place, code);
            observed.push(place);
        }
        for (child, &id) in definition.instances.iter().zip(&hierarchy.instances[instance].children)
        {
            self.writer.add_module(&child.name)?;
            self.declare(hierarchy, id, observed, codes)?;
            self.writer.upscope()?;
        }
        Ok(())
    }

    /// Takes the places of the signals that `new` asked for.
    pub fn attach(&mut self, signals: impl Iterator<Item = Vec<Slot>>) {
        for (variable, slots) in self.variables.iter_mut().zip(signals) {
            variable.limbs = slots.into_iter().map(|slot| (slot, None)).collect();
        }
    }

    /// Keeps time moving forward when the cycle count starts again after `cycles`.
    pub fn restart(&mut self, cycles: u64) {
        self.elapsed += cycles;
    }

    pub fn record(&mut self, cycle: u64, state: &State) {
        if self.outcome.is_ok() && self.trace.cycles.contains(&cycle) {
            self.outcome = self.sample((self.elapsed + cycle) * PERIOD, state);
        }
    }

    fn sample(&mut self, time: u64, state: &State) -> io::Result<()> {
        self.writer.timestamp(time)?;
        self.writer.change_scalar(self.clock, true)?;
        for Variable { code, width, labels, limbs } in &mut self.variables {
            let mut changed = false;
            for (slot, last) in limbs.iter_mut() {
                let value = state.read(*slot);
                changed |= last.replace(value) != Some(value);
            }
            if !changed {
                continue;
            }
            let limb = |index: usize| limbs[index].1.unwrap_or(0);
            let bit = |index: usize| vcd::Value::from(limb(index / 64) >> (index % 64) & 1 == 1);
            match *width {
                1 => self.writer.change_scalar(*code, bit(0))?,
                width => self.writer.change_vector(*code, (0..width).rev().map(bit))?,
            }
            if let Some((code, labels)) = labels {
                let fits = (1..limbs.len()).all(|index| limb(index) == 0);
                let label = labels.iter().find(|(value, _)| fits && *value == limb(0));
                let label =
                    label.map(|(_, label)| label.as_str()).filter(|label| !label.is_empty());
                // A VCD value ends at the first space.
                self.writer.change_string(
                    *code,
                    &label.unwrap_or("?").replace(char::is_whitespace, "_"),
                )?;
            }
        }
        self.end = time + PERIOD;
        self.writer.timestamp(time + PERIOD / 2)?;
        self.writer.change_scalar(self.clock, false)
    }

    pub fn finish(mut self) -> Result<(), Error> {
        let outcome = self
            .outcome
            .and_then(|()| self.writer.timestamp(self.end))
            .and_then(|()| self.writer.flush());
        outcome.map_err(|source| Error::Waveform { path: self.trace.path, source })
    }
}
