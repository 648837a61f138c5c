//! The driver: a launch through the control port, as [`heddle_isa::control`] describes it.

use std::ops::Range;

use heddle_isa::control::{Control, Counter, START_KEEPS_L2, STATUS_FAULTED};
use heddle_isa::{Config, abi};

use super::control_port::ControlPort;
use super::dram::{Dram, DramOptions};
use super::pins::{Input, Output, Pins};
use crate::{End, EngineError, Launch, Memory, Outcome, Pace, Stop};

/// The cycles for which the control port may leave an access unanswered.
const CONTROL_PATIENCE: u64 = 10_000;
/// The cycles that the slices may take to finish their requests once a launch is stopped.
const STOP_PATIENCE: u64 = 1000;
/// The cycles for which the memory port may stay busy after a launch.
const DRAIN_PATIENCE: u64 = 1_000_000;
const CYCLES_BETWEEN_PROGRESS: u64 = 1024;
const CYCLES_BETWEEN_PACES: u64 = 64;

/// The host and the memory around a simulated `heddle_gpu`. Every RTL engine uses it, so they all
/// count the same cycles.
pub struct Driver {
    config: Config,
    options: DramOptions,
    dram: Dram,
    /// Whether the GPU has yet to be reset, or was left in the middle of a launch.
    needs_reset: bool,
    /// Whether the next launch is to begin with an empty L2.
    empties_l2: bool,
    large_l1: Option<bool>,
    pub(super) stop: Stop,
    /// That of the last launch, if it is wanted.
    pub(super) pace: Option<Vec<Pace>>,
}

impl Driver {
    /// A driver for a GPU of this configuration, which it resets before the first launch.
    pub fn new(config: &Config, options: &DramOptions) -> Self {
        let dram = Dram::new(config, options);
        Self {
            config: config.clone(),
            options: options.clone(),
            dram,
            needs_reset: true,
            empties_l2: false,
            large_l1: None,
            stop: Stop::default(),
            pace: None,
        }
    }

    /// The machine that it drives.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Does the work of [`crate::Engine::split`].
    pub fn split(&mut self, large_l1: bool) {
        self.large_l1 = Some(large_l1);
    }

    /// Makes the next launch begin with an empty L2.
    pub fn empty_l2(&mut self) {
        self.empties_l2 = true;
    }

    /// Does the work of [`crate::Engine::launch`] on `pins`, which must be the same each time.
    pub fn launch(
        &mut self,
        pins: &mut impl Pins,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        let fresh = std::mem::replace(&mut self.needs_reset, true);
        if fresh {
            self.reset(pins);
        }
        let most = (!std::mem::take(&mut self.empties_l2)).then(|| l2_lines(&self.config));
        let changed = self.dram.shadow.as_mut().and_then(|it| it.take_changed(memory, most));
        let host_visible = self.host_visible(memory);
        let mut bus = Bus { pins, dram: &mut self.dram, memory, started: None, edges: 0 };
        if fresh {
            bus.identify()?;
            // The launch would wait for this anyway, but its cycles would not count from its start.
            (0..self.config.scrub_cycles()).try_for_each(|_| bus.clock())?;
        }
        if let Some(large_l1) = self.large_l1 {
            bus.write(Control::LargeL1 as u32, &[large_l1.into()])?;
        }
        bus.write(Control::HostStart as u32, &[host_visible.start, host_visible.end])?;
        for &line in changed.iter().flatten() {
            bus.write(Control::Purge as u32, &[line])?;
        }
        bus.start_with(launch, if changed.is_some() { 1 | START_KEEPS_L2 } else { 1 })?;
        bus.started = Some(bus.edges);
        if !bus.wait(max_cycles, &self.stop, self.pace.as_mut(), progress)? {
            let counters = bus.counters(&self.config)?;
            let end = End::CycleLimit(bus.warps(self.config.selectable_slots())?);
            bus.write_back(&self.config)?;
            return Ok(Outcome { end, counters });
        }
        let unfinished = bus.dram.is_writing();
        if bus.status()? & STATUS_FAULTED != 0 {
            return Ok(Outcome {
                end: End::Fault(bus.fault()?),
                counters: bus.counters(&self.config)?,
            });
        }
        if unfinished {
            return Err(bus.error("the launch ended before memory had answered its writes".into()));
        }
        let counters = bus.counters(&self.config)?;
        bus.write(Control::Acknowledge as u32, &[1])?;
        bus.drain()?;
        self.needs_reset = false;
        Ok(Outcome { end: End::Completed, counters })
    }

    /// The lines that the host may use during a launch. Every fourth seed of stress takes them to be all.
    fn host_visible(&self, memory: &Memory) -> Range<u32> {
        let all = self.options.stress.is_some_and(|seed| seed % 4 == 3);
        let Range { start, end } = if all { 0..memory.size() } else { memory.host_visible() };
        let line = abi::LINE_BYTES as u32;
        start - start % line..end.next_multiple_of(line)
    }

    fn reset(&mut self, pins: &mut impl Pins) {
        for &input in Input::ALL {
            pins.set(input, 0);
        }
        pins.reset();
        self.dram = Dram::new(&self.config, &self.options);
        self.dram.connect(pins);
        pins.set(Input::ControlWriteStrobes, 0xf);
        pins.set(Input::ControlResponseReady, 1);
        pins.set(Input::ControlReadDataReady, 1);
    }
}

/// The lines that the slices can hold.
fn l2_lines(config: &Config) -> usize {
    (config.l2_bytes + config.data_share_bytes) / abi::LINE_BYTES
}

/// Both ports, for the length of a launch.
struct Bus<'a, P> {
    pins: &'a mut P,
    dram: &'a mut Dram,
    memory: &'a mut Memory,
    edges: u64,
    /// The edge at which the launch started.
    started: Option<u64>,
}

impl<P: Pins> Bus<'_, P> {
    #[inline]
    fn cycle(&self) -> u64 {
        self.started.map_or(0, |started| self.edges - started)
    }

    #[inline]
    fn clock(&mut self) -> Result<(), EngineError> {
        self.edges += 1;
        self.pins.clock(self.cycle())?;
        let served = self.dram.cycle(self.pins, self.memory);
        served.map_err(|rule| self.error(format!("on the memory port, {rule}")))
    }

    /// Holds each valid until its ready, and clocks on until the edge that carries `answer`.
    fn transact<const N: usize>(
        &mut self,
        address: u32,
        offers: [(Input, Output); N],
        (answer, code): (Output, Output),
    ) -> Result<(), EngineError> {
        let mut waiting = offers.map(Some);
        for (valid, _) in offers {
            self.pins.set(valid, 1);
        }
        for _ in 0..CONTROL_PATIENCE {
            self.clock()?;
            if self.pins.is_high(answer) {
                let broken = match self.pins.get(code) {
                    _ if waiting.iter().any(Option::is_some) => "answered before it took",
                    0 => return Ok(()),
                    _ => "answered with an error to",
                };
                return Err(
                    self.error(format!("the control port {broken} an access at {address:#x}"))
                );
            }
            for offer in &mut waiting {
                if let Some((valid, _)) = offer.take_if(|(_, ready)| self.pins.is_high(*ready)) {
                    self.pins.set(valid, 0);
                }
            }
        }
        Err(self.error(format!("the control port does not answer an access at {address:#x}")))
    }

    /// Whether the interrupt came within `max_cycles`, and before any `stop`.
    fn wait(
        &mut self,
        max_cycles: u64,
        stop: &Stop,
        mut pace: Option<&mut Vec<Pace>>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<bool, EngineError> {
        let interval = if pace.is_some() { CYCLES_BETWEEN_PACES } else { CYCLES_BETWEEN_PROGRESS };
        pace.iter_mut().for_each(|pace| pace.clear());
        while self.cycle() < max_cycles && !stop.is_set() {
            for _ in 0..interval.min(max_cycles - self.cycle()) {
                self.clock()?;
                if self.pins.is_high(Output::Interrupt) {
                    return Ok(true);
                }
            }
            if let Some(pace) = &mut pace {
                // The lower word is enough to tell how much it has grown by.
                let (mut low, earlier) = ([0], pace.last().map_or(0, |it| it.instructions));
                self.read(Counter::WarpInstructions.address(), &mut low)?;
                let instructions = earlier + u64::from(low[0].wrapping_sub(earlier as u32));
                pace.push(Pace { cycle: self.cycle(), instructions });
            }
            progress(self.cycle());
        }
        Ok(false)
    }

    /// Stops the launch, so that what it has stored, and printed, leaves the L2. Hardware that hangs
    /// may never be done, and its launch has failed already, so that is no further error.
    fn write_back(&mut self, config: &Config) -> Result<(), EngineError> {
        self.stop()?;
        let lines = l2_lines(config) as u64;
        let (patience, mut idle) = (lines + config.link_latency as u64 + STOP_PATIENCE, 0);
        for _ in 0..DRAIN_PATIENCE + lines * config.memory_latency as u64 {
            if self.pins.is_high(Output::Interrupt) || idle > patience {
                break;
            }
            self.clock()?;
            idle = if self.dram.is_idle() { idle + 1 } else { 0 };
        }
        Ok(())
    }

    /// Lets prefetches finish, as they would while a real host prepared its next launch.
    fn drain(&mut self) -> Result<(), EngineError> {
        for _ in 0..DRAIN_PATIENCE {
            self.clock()?;
            if self.dram.is_idle() && !self.pins.is_high(Output::Interrupt) {
                return Ok(());
            }
        }
        Err(self.error("the memory port or the interrupt stays busy after the launch".into()))
    }
}

impl<P: Pins> ControlPort for Bus<'_, P> {
    fn write(&mut self, first: u32, values: &[u32]) -> Result<(), EngineError> {
        for (address, &value) in (first..).step_by(4).zip(values) {
            self.pins.set(Input::ControlWriteAddress, address);
            self.pins.set(Input::ControlWriteData, value);
            let offers = [
                (Input::ControlWriteAddressValid, Output::ControlWriteAddressReady),
                (Input::ControlWriteDataValid, Output::ControlWriteDataReady),
            ];
            let answer = (Output::ControlResponseValid, Output::ControlResponseCode);
            self.transact(address, offers, answer)?;
        }
        Ok(())
    }

    fn read(&mut self, first: u32, values: &mut [u32]) -> Result<(), EngineError> {
        for (address, value) in (first..).step_by(4).zip(values) {
            self.pins.set(Input::ControlReadAddress, address);
            let offers = [(Input::ControlReadAddressValid, Output::ControlReadAddressReady)];
            let answer = (Output::ControlReadDataValid, Output::ControlReadDataCode);
            self.transact(address, offers, answer)?;
            *value = self.pins.get(Output::ControlReadData);
        }
        Ok(())
    }

    fn error(&self, message: String) -> EngineError {
        EngineError::Hardware { cycle: self.cycle(), message }
    }
}
