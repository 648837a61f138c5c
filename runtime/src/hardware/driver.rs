//! The driver: a launch through the control port, as [`heddle_isa::control`] describes it.

use heddle_isa::control::{Control, Counter, FaultKind, IDENTITY, STATUS_FAULTED, WarpState};
use heddle_isa::{Config, WARP_SIZE, abi};

use super::dram::{Dram, DramOptions};
use super::pins::{Input, Output, Pins};
use crate::{Counters, End, EngineError, Fault, Launch, Memory, Outcome, Warp};

/// The cycles for which the control port may leave an access unanswered.
const CONTROL_PATIENCE: u64 = 10_000;
/// The cycles for which the memory port may stay busy after a launch.
const DRAIN_PATIENCE: u64 = 1_000_000;
const CYCLES_BETWEEN_PROGRESS: u64 = 4096;

/// The host and the memory around a simulated `heddle_gpu`. Every RTL engine uses it, so they all
/// count the same cycles.
pub struct Driver {
    config: Config,
    options: DramOptions,
    dram: Dram,
    /// Whether the GPU has yet to be reset, or was left in the middle of a launch.
    needs_reset: bool,
}

impl Driver {
    /// A driver for a GPU of this configuration, which it resets before the first launch.
    pub fn new(config: &Config, options: &DramOptions) -> Self {
        let dram = Dram::new(config, options);
        Self { config: config.clone(), options: options.clone(), dram, needs_reset: true }
    }

    /// The machine that it drives.
    pub fn config(&self) -> &Config {
        &self.config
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
        let mut bus = Bus { pins, dram: &mut self.dram, memory, started: None, edges: 0 };
        if fresh {
            bus.identify()?;
        }
        bus.start(launch)?;
        if !bus.wait(max_cycles, progress)? {
            let counters = bus.counters()?;
            return Ok(Outcome { end: End::CycleLimit(bus.warps(self.config.warps)?), counters });
        }
        let unfinished = bus.dram.is_writing();
        if bus.read(Control::Status as u32)? & STATUS_FAULTED != 0 {
            return Ok(Outcome { end: End::Fault(bus.fault()?), counters: bus.counters()? });
        }
        if unfinished {
            return Err(bus.error("the launch ended before memory had answered its writes"));
        }
        let counters = bus.counters()?;
        bus.write(Control::Acknowledge, 1)?;
        bus.drain()?;
        self.needs_reset = false;
        Ok(Outcome { end: End::Completed, counters })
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

    fn error(&self, message: impl Into<String>) -> EngineError {
        EngineError::Hardware { cycle: self.cycle(), message: message.into() }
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

    fn write(&mut self, register: Control, value: u32) -> Result<(), EngineError> {
        self.pins.set(Input::ControlWriteAddress, register as u32);
        self.pins.set(Input::ControlWriteData, value);
        let offers = [
            (Input::ControlWriteAddressValid, Output::ControlWriteAddressReady),
            (Input::ControlWriteDataValid, Output::ControlWriteDataReady),
        ];
        let answer = (Output::ControlResponseValid, Output::ControlResponseCode);
        self.transact(register as u32, offers, answer)
    }

    fn read(&mut self, address: u32) -> Result<u32, EngineError> {
        self.pins.set(Input::ControlReadAddress, address);
        let offers = [(Input::ControlReadAddressValid, Output::ControlReadAddressReady)];
        self.transact(
            address,
            offers,
            (Output::ControlReadDataValid, Output::ControlReadDataCode),
        )?;
        Ok(self.pins.get(Output::ControlReadData))
    }

    fn read_each<const N: usize>(&mut self, names: [Control; N]) -> Result<[u32; N], EngineError> {
        let mut values = [0; N];
        for (value, name) in values.iter_mut().zip(names) {
            *value = self.read(name as u32)?;
        }
        Ok(values)
    }

    fn identify(&mut self) -> Result<(), EngineError> {
        match self.read(Control::Identity as u32)? {
            IDENTITY => Ok(()),
            other => Err(self.error(format!("the identity reads {other:#x}, not {IDENTITY:#x}"))),
        }
    }

    fn start(&mut self, launch: &Launch) -> Result<(), EngineError> {
        let bank = |bank: u8| launch.banks[usize::from(bank)];
        for (register, value) in [
            (Control::GridX, launch.grid[0]),
            (Control::GridY, launch.grid[1]),
            (Control::GridZ, launch.grid[2]),
            (Control::BlockThreads, launch.block_threads),
            (Control::Registers, launch.registers),
            (Control::SharedBytes, launch.shared_bytes),
            (Control::LocalBytes, launch.local_bytes),
            (Control::LocalAddress, launch.local_address),
            (Control::CodeAddress, launch.code_address),
            (Control::GlobalEnd, launch.global_end),
            (Control::LaunchBank, bank(abi::LAUNCH_BANK)),
            (Control::UserBank, bank(abi::USER_BANK)),
            (Control::LiteralBank, bank(abi::LITERAL_BANK)),
            (Control::Start, 1),
        ] {
            self.write(register, value)?;
        }
        self.started = Some(self.edges);
        Ok(())
    }

    /// Whether the interrupt came within `max_cycles`.
    fn wait(
        &mut self,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<bool, EngineError> {
        while self.cycle() < max_cycles {
            for _ in 0..CYCLES_BETWEEN_PROGRESS.min(max_cycles - self.cycle()) {
                self.clock()?;
                if self.pins.is_high(Output::Interrupt) {
                    return Ok(true);
                }
            }
            progress(self.cycle());
        }
        Ok(false)
    }

    /// Lets prefetches finish, as they would while a real host prepared its next launch.
    fn drain(&mut self) -> Result<(), EngineError> {
        for _ in 0..DRAIN_PATIENCE {
            self.clock()?;
            if self.dram.is_idle() && !self.pins.is_high(Output::Interrupt) {
                return Ok(());
            }
        }
        Err(self.error("the memory port or the interrupt stays busy after the launch"))
    }

    fn counters(&mut self) -> Result<Counters, EngineError> {
        let read = |&counter: &Counter| {
            let (low, high) = (self.read(counter.address())?, self.read(counter.address() + 4)?);
            Ok((counter, u64::from(high) << 32 | u64::from(low)))
        };
        Counter::ALL.iter().map(read).collect()
    }

    fn warp(&mut self, slot: u32) -> Result<Warp, EngineError> {
        use Control::{WarpBlockX, WarpBlockYz, WarpIndex, WarpMask, WarpPc};
        self.write(Control::WarpSelect, slot)?;
        let [state, pc, mask, index, x, yz] = self.read_each([
            Control::WarpState,
            WarpPc,
            WarpMask,
            WarpIndex,
            WarpBlockX,
            WarpBlockYz,
        ])?;
        let state = WarpState::from_code(state)
            .ok_or_else(|| self.error(format!("warp slot {slot} is in unknown state {state}")))?;
        Ok(Warp { block: [x, yz & 0xffff, yz >> 16], index, state, pc, mask })
    }

    fn warps(&mut self, slots: usize) -> Result<Vec<Warp>, EngineError> {
        let mut warps =
            (0..slots as u32).map(|slot| self.warp(slot)).collect::<Result<Vec<_>, _>>()?;
        warps.retain(|warp| warp.state != WarpState::Free);
        warps.sort_by_key(|&Warp { block: [x, y, z], index, .. }| (z, y, x, index));
        Ok(warps)
    }

    fn fault(&mut self) -> Result<Fault, EngineError> {
        use Control::{FaultAddress, FaultLane, FaultPc, FaultWarp};
        let [kind, slot, lane, pc, address] =
            self.read_each([Control::FaultKind, FaultWarp, FaultLane, FaultPc, FaultAddress])?;
        let kind = FaultKind::from_code(kind)
            .ok_or_else(|| self.error(format!("the fault is of unknown kind {kind}")))?;
        let anonymous = Fault { kind, block: [0; 3], thread: 0, pc: 0, address: 0 };
        if !anonymous.has_thread() {
            return Ok(anonymous);
        }
        let warp = self.warp(slot)?;
        let addressed = matches!(kind, FaultKind::IllegalAddress | FaultKind::MisalignedAddress);
        Ok(Fault {
            kind,
            block: warp.block,
            thread: warp.index * WARP_SIZE as u32 + lane,
            pc,
            address: if addressed { address } else { 0 },
        })
    }
}
