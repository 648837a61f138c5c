//! The engine that runs the RTL in a simulator, with its observers and its waveform.

use std::fmt::Display;

use heddle_hdl::{Cover, Design, Options, Port, Simulator};
use heddle_isa::Config;
use heddle_isa::control::Counter;

use super::inject::{Injection, Injector};
use super::pins::{self, Beat, Input, MAX_BEAT_BYTES, Output, Pins};
use super::probes::{Probe, Probes, has_signals, probes};
use super::wave::Filming;
use super::{DramOptions, Driver, Simulate, Wave, is_observable};
use crate::profile::{self, Profile, Recorder};
use crate::trace::{Observer, Sampler};
use crate::{Engine, EngineError, Launch, Memory, Outcome, Pace, Stop};

/// How often observers hear that nothing is happening.
const IDLE_INTERVAL: u64 = 1024;

/// The outputs that are read at every edge, each with those that matter only when it is high.
const HANDSHAKES: [(Output, &[Output]); 11] = {
    use Output::*;
    [
        (Interrupt, &[]),
        (ControlWriteAddressReady, &[]),
        (ControlWriteDataReady, &[]),
        (ControlResponseValid, &[ControlResponseCode]),
        (ControlReadAddressReady, &[]),
        (ControlReadDataValid, &[ControlReadData, ControlReadDataCode]),
        (WriteAddressValid, &[WriteId, WriteAddress, WriteLength, WriteSize, WriteBurst]),
        (WriteDataValid, &[WriteDataLast]),
        (ResponseReady, &[]),
        (ReadAddressValid, &[ReadId, ReadAddress, ReadLength, ReadSize, ReadBurst]),
        (ReadDataReady, &[]),
    ]
};

/// What an [`RtlEngine`] does beside running launches.
#[derive(Default)]
#[non_exhaustive]
pub struct RtlOptions {
    /// Each is told of everything that the SMs do.
    pub observers: Vec<Box<dyn Observer>>,
    /// Each is told the values of its signals.
    pub samplers: Vec<Box<dyn Sampler>>,
    /// The waveform to write.
    pub wave: Option<Wave>,
    /// Seeds random contents for memories and unreset registers, which otherwise start at zero. With a seed, a read
    /// that collides with a write gives garbage wherever the design has promised not to care.
    pub initial_state: Option<u64>,
    /// Whether to evaluate cover points, for [`RtlEngine::covers`].
    pub covers: bool,
    /// The paths of the registers that [`RtlEngine::deposit`] may name.
    pub deposits: Vec<String>,
    /// How the memory misbehaves.
    pub dram: DramOptions,
    /// The bits to flip. Only Heddle's own simulator can.
    pub injection: Option<Injection>,
    /// Whether to record [`RtlEngine::profiles`].
    pub profile: bool,
    /// Whether to note each launch's [pace](Engine::pace). That changes no cycle count.
    pub pace: bool,
    /// How many threads Heddle's own simulator may share the SMs among.
    pub threads: usize,
}

/// The RTL in Heddle's own simulator, or in another.
pub struct RtlEngine {
    driver: Driver,
    chip: Chip,
}

impl RtlEngine {
    /// Compiles `design`, which must be the GPU for `config`.
    pub fn new(design: &Design, config: &Config, options: RtlOptions) -> Result<Self, EngineError> {
        let own = |design: &Design, options| -> Result<Box<dyn Simulate>, heddle_hdl::Error> {
            Ok(Box::new(Simulator::new(design, options)?))
        };
        Self::on(own, design, config, options)
    }

    /// The same, in the simulator that `start` makes.
    pub fn on<E: Display>(
        start: impl FnOnce(&Design, Options) -> Result<Box<dyn Simulate>, E>,
        design: &Design,
        config: &Config,
        mut options: RtlOptions,
    ) -> Result<Self, EngineError> {
        if !options.observers.is_empty() && !is_observable(design, config) {
            return Err(host_error(
                "lockstep reads signals inside the module that is replaced; run without it",
            ));
        }
        // A probed wire is computed in every cycle, so a run that nothing watches has no probes.
        let probes = if options.observers.is_empty() { Vec::new() } else { probes(config) };
        if options.profile && !config.counters {
            return Err(host_error(
                "a profile needs every counter; add `--set counters=true`, which changes no cycle count",
            ));
        }
        let profiled = if options.profile { profile::signals(config) } else { Vec::new() };
        if options.profile && !has_signals(design, &profiled) {
            return Err(host_error(
                "the profiler reads signals inside the module that is replaced",
            ));
        }
        options.samplers.retain(|it| !it.is_optional() || has_signals(design, &it.signals()));
        let mut filming = options.wave.take().map(|wave| Filming::new(wave, design, config));
        let sampled = options
            .samplers
            .iter()
            .map(|it| it.signals())
            .chain(filming.as_ref().map(Filming::paths));
        let paths = probes.iter().flat_map(Probe::paths).chain(&options.deposits).chain(&profiled);
        let wanted = Options {
            probes: paths.cloned().chain(sampled.flatten()).collect(),
            seed: options.initial_state,
            collisions_are_garbage: options.initial_state.is_some(),
            covers: options.covers,
            trace: filming.as_ref().map(|filming| filming.wave.trace.clone()),
        };
        let mut simulator = start(design, wanted).map_err(host_error)?;
        if let Some(own) = simulator.own() {
            own.set_threads(options.threads);
        }
        let injector = options.injection.map(|injection| match simulator.own() {
            Some(own) => Ok(Injector::new(injection, config, own)),
            None => Err(host_error("only the `rtl` engine can flip bits")),
        });
        filming.iter_mut().try_for_each(|it| it.attach(&*simulator)).map_err(host_error)?;
        let samplers = options.samplers.drain(..).map(|it| Sampling::attach(it, &*simulator));
        let samplers = samplers.collect::<Result<_, _>>()?;
        let mut driver = Driver::new(config, &options.dram);
        driver.pace = options.pace.then(Vec::new);
        let recorder = options.profile.then(|| Recorder::attach(&*simulator, config));
        let recorder = recorder.transpose().map_err(host_error)?;
        let chip = Chip::new(simulator, &probes, options).map_err(host_error)?;
        Ok(Self {
            driver,
            chip: Chip { injector: injector.transpose()?, recorder, samplers, filming, ..chip },
        })
    }

    /// Makes it as a new engine whose initial state and memory stress both come from `seed`, but
    /// compiles nothing. So `config` may differ only in its memory latency, and the `observers`,
    /// which replace its own, see events only if it was built with some.
    pub fn restart(&mut self, config: &Config, seed: u64, observers: Vec<Box<dyn Observer>>) {
        let dram = DramOptions { stress: Some(seed), ..DramOptions::default() };
        let stop = self.driver.stop.clone();
        self.driver = Driver::new(config, &dram);
        self.driver.stop = stop;
        self.chip.simulator.randomise(seed);
        self.chip.observers = observers;
        self.chip.deposits.clear();
    }

    /// The GPU's ports, for a test that drives them itself. Observers still hear of events.
    pub fn pins(&mut self) -> &mut impl Pins {
        &mut self.chip
    }

    /// Tells the observers and the waveform of a launch, as such a test must before it starts one.
    pub fn begin(&mut self, launch: &Launch, memory: &Memory) {
        for observer in &mut self.chip.observers {
            observer.begin(launch, memory);
        }
        self.chip.recorder.iter_mut().for_each(Recorder::begin);
        self.chip.filming.iter_mut().for_each(|filming| filming.begin(launch, memory));
    }

    /// Overwrites a register in the first cycle of the next launch, to reach a state that would
    /// take too many cycles. The value must fit.
    pub fn deposit(&mut self, path: &str, value: u64) -> Result<(), EngineError> {
        self.chip.deposits.push((self.chip.simulator.probe(path).map_err(host_error)?, value));
        Ok(())
    }

    /// How many words [`RtlOptions::injection`] has hit so far.
    pub fn injected(&self) -> Option<u64> {
        self.chip.injector.as_ref().map(|injector| injector.hits)
    }

    /// A profile of each launch so far, if [`RtlOptions::profile`] asked for them.
    pub fn profiles(&self) -> &[Profile] {
        self.chip.recorder.as_ref().map_or(&[], |recorder| &recorder.profiles)
    }

    /// Every cover point, and whether a launch so far has hit it.
    pub fn covers(&self) -> Vec<Cover> {
        self.chip.simulator.covers()
    }
}

fn host_error(error: impl Display) -> EngineError {
    EngineError::Host(error.to_string())
}

impl Engine for RtlEngine {
    fn config(&self) -> &Config {
        self.driver.config()
    }

    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        self.begin(launch, memory);
        let outcome = self.driver.launch(&mut self.chip, launch, memory, max_cycles, progress)?;
        let cycle = outcome.counters.get(Counter::Cycles).unwrap_or(0);
        for observer in &mut self.chip.observers {
            let ended = observer.end(&outcome, memory);
            ended.map_err(|mismatch| EngineError::Mismatch { cycle, mismatch })?;
        }
        Ok(outcome)
    }

    fn pace(&self) -> &[Pace] {
        self.driver.pace.as_deref().unwrap_or_default()
    }

    fn pass_over(&mut self) {
        self.chip.filming.iter_mut().for_each(|filming| filming.launches += 1);
    }

    fn split(&mut self, large_l1: bool) {
        self.driver.split(large_l1);
    }

    fn obey(&mut self, stop: Stop) {
        self.driver.stop = stop;
    }

    fn finish(&mut self) -> Result<(), EngineError> {
        self.chip.simulator.finish_trace().map_err(host_error)?;
        self.chip.filming.take().iter().try_for_each(Filming::write_layouts).map_err(host_error)
    }
}

/// A sampler, with its signals and room for their values.
struct Sampling(Box<dyn Sampler>, Vec<Port>, Vec<u64>);

impl Sampling {
    fn attach(sampler: Box<dyn Sampler>, simulator: &dyn Simulate) -> Result<Self, EngineError> {
        let attach = |path: &String| match simulator.probe(path).map_err(host_error)? {
            port if port.width() <= 64 => Ok(port),
            port => Err(host_error(format!(
                "`{path}` has {} bits, and at most 64 can be tested",
                port.width()
            ))),
        };
        let ports = sampler.signals().iter().map(attach).collect::<Result<_, _>>()?;
        Ok(Self(sampler, ports, Vec::new()))
    }

    fn sample(&mut self, cycle: u64, simulator: &mut dyn Simulate) {
        let Self(sampler, ports, values) = self;
        values.clear();
        values.extend(ports.iter().map(|&port| simulator.get(port)));
        sampler.sample(cycle, values);
    }
}

/// The simulator, with its ports found and its observers attached.
struct Chip {
    simulator: Box<dyn Simulate>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    handshakes: Vec<Port>,
    read_data: Port,
    write_data: Port,
    write_strobes: Port,
    sampled: [u32; Output::ALL.len()],
    sampled_data: [u64; MAX_BEAT_BYTES / 8],
    sampled_strobes: [u64; 2],
    probes: Probes,
    observers: Vec<Box<dyn Observer>>,
    /// Edges since the launch began or a probe last showed an event.
    quiet: u64,
    samplers: Vec<Sampling>,
    filming: Option<Filming>,
    deposits: Vec<(Port, u64)>,
    injector: Option<Injector>,
    recorder: Option<Recorder>,
}

impl Chip {
    fn new(
        simulator: Box<dyn Simulate>,
        probes: &[Probe<String>],
        options: RtlOptions,
    ) -> Result<Self, heddle_hdl::Error> {
        let port = |name| simulator.port(name);
        Ok(Self {
            inputs: Input::ALL.iter().map(|each| port(each.name())).collect::<Result<_, _>>()?,
            outputs: Output::ALL.iter().map(|each| port(each.name())).collect::<Result<_, _>>()?,
            handshakes: HANDSHAKES
                .iter()
                .map(|each| port(each.0.name()))
                .collect::<Result<_, _>>()?,
            read_data: port(pins::READ_DATA)?,
            write_data: port(pins::WRITE_DATA)?,
            write_strobes: port(pins::WRITE_STROBES)?,
            sampled: [0; _],
            sampled_data: [0; _],
            sampled_strobes: [0; _],
            probes: Probes::attach(probes, &*simulator)?,
            observers: options.observers,
            quiet: 0,
            deposits: Vec::new(),
            injector: None,
            recorder: None,
            samplers: Vec::new(),
            filming: None,
            simulator,
        })
    }
}

impl Pins for Chip {
    #[inline]
    fn set(&mut self, input: Input, value: u32) {
        self.simulator.set(self.inputs[input as usize], value.into());
    }

    fn set_read_data(&mut self, beat: &Beat) {
        let (chunks, _) = beat.as_chunks();
        let words: [u64; MAX_BEAT_BYTES / 8] =
            std::array::from_fn(|at| u64::from_le_bytes(chunks[at]));
        self.simulator.set_words(self.read_data, &words[..self.read_data.width().div_ceil(64)]);
    }

    #[inline]
    fn get(&self, output: Output) -> u32 {
        self.sampled[output as usize]
    }

    fn write_data(&self) -> (Beat, u128) {
        let mut beat = [0; MAX_BEAT_BYTES];
        beat.copy_from_slice(self.sampled_data.map(u64::to_le_bytes).as_flattened());
        let [low, high] = self.sampled_strobes.map(u128::from);
        (beat, high << 64 | low)
    }

    #[inline]
    fn clock(&mut self, cycle: u64) -> Result<(), EngineError> {
        if cycle == 1 {
            for (probe, value) in self.deposits.drain(..) {
                self.simulator.deposit(probe, value).map_err(host_error)?;
            }
        }
        if let Some(injector) = self.injector.as_mut().filter(|_| cycle > 0) {
            injector.cycle(self.simulator.own().expect("no other has an injector"));
        }
        let high = self.simulator.get_bits(&self.handshakes);
        for (index, &(handshake, payload)) in HANDSHAKES.iter().enumerate() {
            self.sampled[handshake as usize] = (high >> index & 1) as u32;
            for &output in if high >> index & 1 == 1 { payload } else { &[] } {
                self.sampled[output as usize] =
                    self.simulator.get(self.outputs[output as usize]) as u32;
            }
        }
        if self.is_high(Output::WriteDataValid) {
            self.simulator.get_words(self.write_data, &mut self.sampled_data);
            self.simulator.get_words(self.write_strobes, &mut self.sampled_strobes);
        }
        if let Some(recorder) = self.recorder.as_mut().filter(|_| cycle > 0) {
            recorder.sample(&mut *self.simulator);
        }
        self.quiet = if cycle == 0 { 0 } else { self.quiet + 1 };
        let observed = self.probes.sample(&mut *self.simulator, |event| {
            self.quiet = 0;
            self.observers.iter_mut().try_for_each(|each| each.event(cycle, event))
        });
        for sampling in self.samplers.iter_mut().filter(|_| cycle > 0) {
            sampling.sample(cycle, &mut *self.simulator);
        }
        self.filming.iter_mut().for_each(|filming| filming.cycle(cycle, &mut *self.simulator));
        // The edge runs even after a mismatch, so that the waveform holds the cycle at fault.
        let stepped = self.simulator.step();
        if stepped.is_err() || observed.is_err() {
            self.filming.iter_mut().for_each(Filming::mark);
        }
        stepped.map_err(|message| EngineError::Hardware { cycle, message })?;
        if self.quiet % IDLE_INTERVAL == IDLE_INTERVAL - 1 {
            let waited = self.observers.iter_mut().try_for_each(|each| each.idle(self.quiet));
            waited.map_err(|mismatch| EngineError::Hang { cycle: cycle - self.quiet, mismatch })?;
        }
        observed.map_err(|mismatch| EngineError::Mismatch { cycle, mismatch })
    }

    fn reset(&mut self) {
        self.simulator.reset();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_output_is_sampled_under_one_handshake() {
        let mut sampled: Vec<Output> = HANDSHAKES
            .iter()
            .flat_map(|(handshake, payload)| [handshake].into_iter().chain(*payload).copied())
            .collect();
        sampled.sort_by_key(|&output| output as usize);
        assert_eq!(sampled, Output::ALL);
    }
}
