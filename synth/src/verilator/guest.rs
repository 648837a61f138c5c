//! A replacement under Verilator, as a guest of Heddle's own simulator.

use std::collections::HashMap;

use heddle_hdl::{Design, Direction, Guest, Options, Port, Simulator};
use heddle_runtime::hardware::Simulate;

use super::Verilated;
use crate::Error;

/// The scope of the user's module, in the shell that stands for the original.
const SCOPE: &str = "replacement.";

/// Starts `design` in Heddle's own simulator. Verilator builds only what has been replaced, so an edit is quick to try.
pub fn simulate(design: &Design, options: Options) -> Result<Box<dyn Simulate>, Error> {
    let mut waiting = HashMap::new();
    for module in design.replaced() {
        let shell = design.extract(&module).expect("a replaced module is in the design");
        let mut copies = vec![Verilated::new(&shell, Options::default())?];
        for _ in 1..design.instances_of(&module).len() {
            copies.push(copies[0].another()?);
        }
        let ports = shell.modules().swap_remove(0).ports;
        waiting.insert(
            module,
            Vec::from_iter(copies.into_iter().map(|it| Replacement::new(it, &ports))),
        );
    }
    let host = &mut |module: &str| -> Box<dyn Guest> {
        Box::new(waiting.get_mut(module).and_then(Vec::pop).expect("each instance has a copy"))
    };
    let simulator = Simulator::with_guests(design, options, host);
    Ok(Box::new(simulator.map_err(|error| Error::Design(error.to_string()))?))
}

struct Replacement {
    model: Verilated,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    /// The nets of the user's module, by their paths there.
    signals: Vec<(String, Port)>,
}

impl Replacement {
    fn new(model: Verilated, ports: &[heddle_hdl::PortInfo]) -> Self {
        let of = |direction| {
            let ports = ports.iter().enumerate().filter(|(_, port)| port.direction == direction);
            ports.map(|(index, port)| Port::new(index, port.width)).collect()
        };
        let inner = |(name, net): (&str, Port)| Some((name.strip_prefix(SCOPE)?.to_owned(), net));
        let signals = model.nets().filter_map(inner).collect();
        Self { model, inputs: of(Direction::Input), outputs: of(Direction::Output), signals }
    }
}

impl Guest for Replacement {
    fn set(&mut self, input: usize, words: &[u64]) {
        self.model.set_words(self.inputs[input], words);
    }

    fn get(&mut self, output: usize, words: &mut [u64]) {
        self.model.get_words(self.outputs[output], words);
    }

    fn edge(&mut self, reset: bool) -> Result<(), String> {
        if reset {
            self.model.reset();
            return Ok(());
        }
        self.model.step()
    }

    fn power_up(&mut self, seed: Option<u64>) {
        self.model.power_up(seed);
    }

    fn signals(&self) -> Vec<(String, usize)> {
        self.signals.iter().map(|(name, net)| (name.clone(), net.width())).collect()
    }

    fn read(&self, signal: usize, words: &mut Vec<u64>) {
        words.extend(self.model.read(self.signals[signal].1));
    }
}
