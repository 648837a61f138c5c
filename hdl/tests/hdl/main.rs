//! Tests of the builder, the simulator and the Verilog writer.

mod builder;
mod foreign;
mod misuse;
mod mutation;
mod naming;
mod random;
mod readable;
mod simulator;
mod streams;
mod tools;
mod units;
mod verilog;
mod waveform;

use heddle_hdl::{Design, Options, Simulator};

/// A simulator whose ports are reached by name.
struct Bench(Simulator);

impl Bench {
    fn new(design: &Design) -> Self {
        Bench::with(design, Options::default())
    }

    fn with(design: &Design, options: Options) -> Self {
        Bench(Simulator::new(design, options).unwrap())
    }

    fn set(&mut self, name: &str, value: impl Into<u64>) {
        self.0.set(self.0.port(name).unwrap(), value.into());
    }

    fn get(&mut self, name: &str) -> u64 {
        self.0.get(self.0.port(name).unwrap())
    }

    fn step(&mut self) {
        self.0.step().unwrap();
    }
}
