//! Verilog in which another simulator can see the author's signals, and their waveform.
//!
//! An export leaves out the signals that drive nothing, and Verilator optimises most others away.
//! Here each one that is asked for has a *net* of its own, which Verilator is told to keep.

use std::collections::BTreeSet;

use super::module::Written;
use crate::netlist::NodeId;
use crate::sim::{Hierarchy, Place, Recorder, Source};
use crate::{Design, Error, ModuleInfo, Trace, VerilogFile, VerilogOptions};

/// A design's Verilog, with nets for some of its signals.
///
/// A net is known by the Verilog's instance names below the top and its own, joined by dots.
pub struct ObservedVerilog {
    design: Design,
    written: Vec<Option<Written>>,
    files: Vec<VerilogFile>,
}

impl ObservedVerilog {
    /// Has nets for the signals at these paths, as [`Design::signals`] lists them.
    pub fn new(design: &Design, paths: &[String]) -> Result<Self, Error> {
        let hierarchy = Hierarchy::of(design);
        let mut observed = vec![BTreeSet::<NodeId>::new(); design.definitions.len()];
        for path in paths {
            let (instance, node) = driver(design, &hierarchy, path)?;
            observed[hierarchy.instances[instance].index].insert(node);
        }
        let mut definitions = design.definitions.to_vec();
        for (definition, nodes) in definitions.iter_mut().zip(observed) {
            definition.observed = nodes.into_iter().collect();
        }
        let design = Design { definitions: definitions.into(), ..design.clone() };
        let (files, written) = design.write_verilog(&VerilogOptions::default());
        Ok(Self { design, written, files })
    }

    /// The Verilog. The first file holds the top module.
    pub fn files(&self) -> &[VerilogFile] {
        &self.files
    }

    /// The top module, which may need a clock that the export's does not.
    pub fn top(&self) -> ModuleInfo {
        self.design.modules().swap_remove(0)
    }

    /// The net of each of these signals.
    pub fn nets(&self, paths: &[String]) -> Result<Vec<String>, Error> {
        let hierarchy = Hierarchy::of(&self.design);
        let net = |path: &String| Ok(self.net(&hierarchy, driver(&self.design, &hierarchy, path)?));
        paths.iter().map(net).collect()
    }

    /// Starts a waveform, and lists the nets that it reads. Every signal must have been asked for.
    ///
    /// Those of `others`, each a name and a width, that lie in a foreign module are recorded too.
    pub fn waveform(
        &self,
        trace: &Trace,
        others: &[(String, usize)],
    ) -> Result<(Waveform, Vec<String>), Error> {
        let hierarchy = Hierarchy::of(&self.design);
        let inside = |instance| {
            let scope = self.scope(&hierarchy, instance);
            let within = |(net, width): &(String, usize)| {
                Some((net.strip_prefix(&scope)?.to_owned(), *width))
            };
            others.iter().filter_map(within).collect()
        };
        let (recorder, sources) = Recorder::new(trace, &hierarchy, &inside)?;
        let nets = sources.into_iter().map(|source| match source {
            Source::Node(place) => self.net(&hierarchy, place),
            Source::Foreign(instance, name) => self.scope(&hierarchy, instance) + &name,
        });
        Ok((Waveform(recorder), nets.collect()))
    }

    fn net(&self, hierarchy: &Hierarchy, (instance, node): Place) -> String {
        self.scope(hierarchy, instance) + &net_name(node)
    }

    /// The Verilog's names for an instance and those above it, each followed by a dot.
    fn scope(&self, hierarchy: &Hierarchy, instance: usize) -> String {
        let Some((parent, position)) = hierarchy.instances[instance].parent else {
            return String::new();
        };
        let written = self.written[hierarchy.instances[parent].index].as_ref();
        let name = &written.expect("a module in use is written").instances[position];
        format!("{}{name}.", self.scope(hierarchy, parent))
    }
}

/// No name of an author's has a `$`.
pub(super) fn net_name(node: NodeId) -> String {
    format!("observed${node}")
}

fn driver(design: &Design, hierarchy: &Hierarchy, path: &str) -> Result<Place, Error> {
    let known = || design.signals().into_iter().map(|it| it.path);
    let found = hierarchy.find_signal(path);
    let (instance, signal) = found.ok_or_else(|| Error::unknown_name("signal", path, known()))?;
    Ok(hierarchy.driver((instance, signal.node)))
}

/// The waveform that a [`crate::Simulator`] would write, from the values of another simulator.
pub struct Waveform(Recorder);

impl Waveform {
    /// As [`crate::Simulator::set_trace_cycle`].
    pub fn set_cycle(&mut self, cycle: u64) {
        self.0.cycle = cycle;
    }

    /// As [`crate::Simulator::set_caption`].
    pub fn set_caption(&mut self, index: usize, text: &str) {
        self.0.set_caption(index, text);
    }

    /// Ends a cycle. `read` appends the value of the net with a given number, 64 bits at a time.
    pub fn edge(&mut self, read: impl Fn(usize, &mut Vec<u64>)) {
        let values = 0..self.0.values;
        self.0.edge(|log| {
            for value in values {
                log.push(value as u64);
                read(value, log);
            }
        });
    }

    /// Closes the file, reporting any failure to write it.
    pub fn finish(self) -> Result<(), Error> {
        self.0.finish()
    }
}
