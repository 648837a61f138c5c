//! Any design under Verilator, behind the interface of Heddle's own simulator.

use std::collections::HashMap;
use std::path::PathBuf;

use heddle_hdl::{
    Design, Direction, ObservedVerilog, Options, Port, PortInfo, VerilogFile, Waveform,
};
use heddle_runtime::hardware::Simulate;

use super::build::{self, Effort, Top};
use super::model::Model;
use crate::tool::Run;
use crate::{Error, Tool};

/// Verilog that Verilator has built, with its assertions on. It starts as it is after reset, with
/// every input zero, and evaluates no cover points.
pub struct Verilated {
    model: Model,
    library: PathBuf,
    top: Top,
    /// The numbers of the nets `clk` and `reset`, if the design has them.
    clock: Option<usize>,
    reset: Option<usize>,
    probes: HashMap<String, Port>,
    /// With the number of the net of each of its values.
    waveform: Option<(Waveform, Vec<usize>)>,
    /// Whether the design has been evaluated since the last edge and the last change of an input.
    settled: bool,
    /// Why the design stopped, until a step reports it.
    failure: Option<String>,
}

impl Verilated {
    /// Builds `design`, unless the same Verilog was built before.
    pub fn new(design: &Design, options: Options) -> Result<Self, Error> {
        Self::with_effort(design, options, Effort::CHECKED)
    }

    pub(super) fn with_effort(
        design: &Design,
        options: Options,
        effort: Effort,
    ) -> Result<Self, Error> {
        let refusal = |error: heddle_hdl::Error| Error::Design(error.to_string());
        // A replacement is rebuilt after every edit, so one build serves all its runs. That also
        // gives a run with a waveform the random initial state of the run without.
        let observed = match options.trace.is_some() || !design.foreign().is_empty() {
            true => design.signals().into_iter().map(|signal| signal.path).collect(),
            false => options.probes.clone(),
        };
        let verilog = ObservedVerilog::new(design, &observed).map_err(refusal)?;
        let module = verilog.top();
        let top = Top {
            ports: module.ports,
            has_clock: module.has_clock,
            has_reset: module.has_reset,
            open_modules: design.foreign().iter().flat_map(|it| it.modules.clone()).collect(),
        };
        let mut verilated = Self::build(verilog.files().to_vec(), top, options.seed, effort)?;

        let nets: HashMap<&str, Port> = verilated.nets().collect();
        let find = |names: Vec<String>| -> Result<Vec<Port>, Error> {
            let lost = |name| Tool::Verilator.failed(&format!("it has not kept the net `{name}`"));
            names.iter().map(|name| nets.get(&**name).copied().ok_or_else(|| lost(name))).collect()
        };
        let probes = find(verilog.nets(&options.probes).map_err(refusal)?)?;
        if let Some(trace) = &options.trace {
            let all = Vec::from_iter(nets.iter().map(|(&name, net)| (name.into(), net.width())));
            let (waveform, names) = verilog.waveform(trace, &all).map_err(refusal)?;
            let numbers = find(names)?.into_iter().map(Port::index).collect();
            verilated.waveform = Some((waveform, numbers));
        }
        verilated.probes = options.probes.into_iter().zip(probes).collect();
        Ok(verilated)
    }

    /// Builds Verilog whose first file is named after its top module, which has `clk`, `reset` and
    /// these `ports`.
    pub fn from_verilog(files: Vec<VerilogFile>, ports: Vec<PortInfo>) -> Result<Self, Error> {
        let top = Top { ports, has_clock: true, has_reset: true, open_modules: Vec::new() };
        Self::build(files, top, None, Effort::CHECKED)
    }

    fn build(
        files: Vec<VerilogFile>,
        top: Top,
        seed: Option<u64>,
        effort: Effort,
    ) -> Result<Self, Error> {
        Self::load(build::library(files, &top, effort)?, top, seed)
    }

    /// A new copy of the same build, with no probes and no waveform.
    pub(super) fn another(&self) -> Result<Self, Error> {
        Self::load(self.library.clone(), self.top.clone(), None)
    }

    fn load(library: PathBuf, top: Top, seed: Option<u64>) -> Result<Self, Error> {
        let model = Model::load(&library, seed).map_err(|error| {
            let advice = format!("delete {} to build it again", library.display());
            Tool::Verilator.failed(&format!("its build cannot be loaded: {error}; {advice}"))
        })?;
        let [clock, reset] =
            ["clk", "reset"].map(|name| model.nets().iter().position(|net| net.name == name));
        let (probes, waveform, settled, failure) = Default::default();
        let mut verilated =
            Self { model, library, top, clock, reset, probes, waveform, settled, failure };
        verilated.start();
        Ok(verilated)
    }

    /// The nets within the top module, by their paths below it.
    pub(super) fn nets(&self) -> impl Iterator<Item = (&str, Port)> {
        let nets = self.model.nets().iter().enumerate();
        nets.filter_map(|(index, net)| {
            Some((net.name.split_once('.')?.1, Port::new(index, net.width)))
        })
    }

    /// The value of one of those, when the design was last evaluated.
    pub(super) fn read(&self, net: Port) -> impl Iterator<Item = u64> {
        self.model.read(net.index())
    }

    pub(super) fn power_up(&mut self, seed: Option<u64>) {
        self.model.power_up(seed);
        self.start();
    }

    fn start(&mut self) {
        for (index, port) in self.top.ports.iter().enumerate() {
            if port.direction == Direction::Input {
                self.model.write(index, &[]);
            }
        }
        self.drive(self.clock, 0);
        self.failure = None;
        self.reset();
    }

    #[inline]
    fn drive(&mut self, net: Option<usize>, level: u64) {
        net.into_iter().for_each(|net| self.model.write(net, &[level]));
        self.settled = false;
    }

    #[inline]
    fn settle(&mut self) {
        if !std::mem::replace(&mut self.settled, true)
            && let Some(failure) = self.model.evaluate()
        {
            self.failure.get_or_insert(failure);
        }
    }

    #[inline]
    fn edge(&mut self) {
        self.settle();
        self.drive(self.clock, 1);
        self.settle();
        self.drive(self.clock, 0);
    }
}

fn unknown(kind: &'static str, name: &str) -> heddle_hdl::Error {
    heddle_hdl::Error::UnknownName { kind, name: name.to_owned(), nearest: None }
}

impl Simulate for Verilated {
    fn port(&self, name: &str) -> Result<Port, heddle_hdl::Error> {
        let found = self.top.ports.iter().enumerate().find(|(_, port)| port.name == name);
        found.map(|(index, port)| Port::new(index, port.width)).ok_or_else(|| unknown("port", name))
    }

    fn probe(&self, path: &str) -> Result<Port, heddle_hdl::Error> {
        self.probes.get(path).copied().ok_or_else(|| unknown("probe", path))
    }

    fn set_words(&mut self, port: Port, words: &[u64]) {
        let input = self.top.ports.get(port.index()).filter(|it| it.direction == Direction::Input);
        let PortInfo { name, width, .. } = input.expect("only an input can be set");
        let fits = |(at, word): (usize, &u64)| {
            (u64::BITS - word.leading_zeros()) as usize <= width.saturating_sub(64 * at)
        };
        assert!(words.iter().enumerate().all(fits), "{words:#x?} does not fit `{name}`");
        self.model.write(port.index(), words);
        self.settled = false;
    }

    fn get(&mut self, port: Port) -> u64 {
        let mut word = [0];
        self.get_words(port, &mut word);
        word[0]
    }

    fn get_words(&mut self, port: Port, words: &mut [u64]) {
        assert!(port.width() <= 64 * words.len(), "{} bits do not fit", port.width());
        self.settle();
        let mut value = self.model.read(port.index());
        words.fill_with(|| value.next().unwrap_or(0));
    }

    fn step(&mut self) -> Result<(), String> {
        self.settle();
        if let Some((waveform, nets)) = &mut self.waveform {
            waveform.edge(|value, words| words.extend(self.model.read(nets[value])));
        }
        self.edge();
        self.failure.take().map_or(Ok(()), Err)
    }

    fn reset(&mut self) {
        self.drive(self.reset, 1);
        self.edge();
        self.drive(self.reset, 0);
        self.set_trace_cycle(0);
    }

    fn randomise(&mut self, seed: u64) {
        self.power_up(Some(seed));
    }

    fn set_trace_cycle(&mut self, cycle: u64) {
        if let Some((waveform, _)) = &mut self.waveform {
            waveform.set_cycle(cycle);
        }
    }

    fn set_caption(&mut self, index: usize, text: &str) {
        self.waveform.iter_mut().for_each(|(waveform, _)| waveform.set_caption(index, text));
    }

    fn finish_trace(&mut self) -> Result<(), heddle_hdl::Error> {
        self.waveform.take().map_or(Ok(()), |(waveform, _)| waveform.finish())
    }
}
