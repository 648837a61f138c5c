//! What an engine or a bench asks of a simulator, be it Heddle's own or Verilator.

use heddle_hdl::{AssertionFailure, Cover, Error, Port, Simulator};

/// A running design. Each method does what [`Simulator`]'s of the same name does.
pub trait Simulate: Send {
    /// The top-level port called `name`.
    fn port(&self, name: &str) -> Result<Port, Error>;

    /// A signal that was asked for when the simulator was made.
    fn probe(&self, path: &str) -> Result<Port, Error>;

    /// Drives an input until it is set again.
    fn set(&mut self, port: Port, value: u64) {
        self.set_words(port, &[value]);
    }

    /// Drives an input from 64-bit words, the lowest first. Missing high words are zero.
    fn set_words(&mut self, port: Port, words: &[u64]);

    /// The value in this cycle of a port or probe of up to 64 bits.
    fn get(&mut self, port: Port) -> u64;

    /// The set of those of up to 64 one-bit signals that are high.
    fn get_bits(&mut self, ports: &[Port]) -> u64 {
        ports.iter().rfold(0, |set, &port| set << 1 | self.get(port))
    }

    /// Sets the members of `set` among `values` to those of their ports, of up to 32 bits each.
    fn get_each(&mut self, ports: &[Port], set: u32, values: &mut [u32]) {
        for (index, (&port, value)) in ports.iter().zip(values).enumerate() {
            if set >> index & 1 == 1 {
                *value = self.get(port) as u32;
            }
        }
    }

    /// Fills `words` with the value of a port or probe, the lowest word first.
    fn get_words(&mut self, port: Port, words: &mut [u64]);

    /// Overwrites a probed register, or says why it cannot.
    fn deposit(&mut self, _probe: Port, _value: u64) -> Result<(), String> {
        Err("only Heddle's own simulator can overwrite a register".to_owned())
    }

    /// Itself, if it is Heddle's own simulator.
    fn own(&mut self) -> Option<&mut Simulator> {
        None
    }

    /// Runs one clock edge. An error describes an assertion that failed.
    fn step(&mut self) -> Result<(), String>;

    /// Runs one clock edge with `reset` high.
    fn reset(&mut self);

    /// Starts afresh, with memories and unreset registers at random.
    fn randomise(&mut self, seed: u64);

    /// The cover points that it evaluates.
    fn covers(&self) -> Vec<Cover> {
        Vec::new()
    }

    /// Gives the next edge this number in the waveform.
    fn set_trace_cycle(&mut self, cycle: u64);

    /// Gives one of the waveform's captions its text.
    fn set_caption(&mut self, index: usize, text: &str);

    /// Closes the waveform.
    fn finish_trace(&mut self) -> Result<(), Error>;
}

impl Simulate for Simulator {
    fn port(&self, name: &str) -> Result<Port, Error> {
        self.port(name)
    }

    fn probe(&self, path: &str) -> Result<Port, Error> {
        self.probe(path)
    }

    fn set_words(&mut self, port: Port, words: &[u64]) {
        self.set_words(port, words);
    }

    #[inline(always)]
    fn get(&mut self, port: Port) -> u64 {
        self.get(port)
    }

    fn get_words(&mut self, port: Port, words: &mut [u64]) {
        self.get_words(port, words);
    }

    fn deposit(&mut self, probe: Port, value: u64) -> Result<(), String> {
        self.deposit(probe, value);
        Ok(())
    }

    fn own(&mut self) -> Option<&mut Simulator> {
        Some(self)
    }

    fn step(&mut self) -> Result<(), String> {
        let Err(AssertionFailure { name, path, line, .. }) = self.step() else {
            return self.guest_failure().map_or(Ok(()), Err);
        };
        let blame = self.guest_failure().map(|it| format!(": {it}")).unwrap_or_default();
        Err(format!(
            "assertion `{name}` failed in `{path}` ({}:{}){blame}",
            line.file(),
            line.line()
        ))
    }

    fn reset(&mut self) {
        self.reset();
    }

    fn randomise(&mut self, seed: u64) {
        self.randomise(seed);
    }

    fn covers(&self) -> Vec<Cover> {
        self.covers()
    }

    fn set_trace_cycle(&mut self, cycle: u64) {
        self.set_trace_cycle(cycle);
    }

    fn set_caption(&mut self, index: usize, text: &str) {
        self.set_caption(index, text);
    }

    fn finish_trace(&mut self) -> Result<(), Error> {
        self.finish_trace()
    }
}
