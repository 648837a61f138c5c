//! The engine that runs kernels on a board, over its serial line.

mod link;
mod mirror;
mod port;

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use heddle_isa::Config;
use heddle_isa::control::{Control, Counter, STATUS_DONE, STATUS_FAULTED, STATUS_RUNNING};
use heddle_runtime::hardware::ControlPort;
use heddle_runtime::{End, Engine, EngineError, Launch, Memory, Outcome, Stop};

pub(crate) use self::link::Link;
pub use self::link::Traffic;
use self::mirror::Mirror;
#[cfg(all(test, unix))]
pub(crate) use self::port::Port;
use crate::description::Description;
use crate::protocol::Space;

/// The wait between two looks at a running kernel.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The cycles after which a GPU that has been told to stop is taken to hang.
const STOP_PATIENCE: u64 = 1_000_000;

/// A board with a bitstream of `heddle bitstream`.
pub struct BoardEngine {
    link: Link,
    description: Description,
    mirror: Mirror,
    large_l1: Option<bool>,
    stop: Stop,
}

impl BoardEngine {
    /// Opens the serial port, stops whatever the board was running, and asks what it is.
    pub fn open(port: &Path) -> Result<Self, EngineError> {
        let mut link = Link::open(port)?;
        let description = Description::read(&mut link)?;
        Ok(Self {
            link,
            description,
            mirror: Mirror::default(),
            large_l1: None,
            stop: Stop::default(),
        })
    }

    /// What has crossed the line since it was opened.
    pub fn traffic(&self) -> Traffic {
        self.link.traffic()
    }

    /// The high word is read first, so that a carry between the two is too little.
    fn cycles(&mut self) -> Result<u64, EngineError> {
        let (address, mut low, mut high) = (Counter::Cycles.address(), [0], [0]);
        self.link.read(address + 4, &mut high)?;
        self.link.read(address, &mut low)?;
        Ok(u64::from(high[0]) << 32 | u64::from(low[0]))
    }

    /// Stops the launch, so that what it has stored, and printed, leaves the L2.
    fn write_back(&mut self) -> Result<(), EngineError> {
        self.link.stop()?;
        let last = self.cycles()? + STOP_PATIENCE;
        while self.link.status()? & STATUS_RUNNING != 0 && self.cycles()? < last {
            sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// The board cannot stop at a chosen cycle, so a kernel may run a little past its limit.
    fn wait(&mut self, max_cycles: u64, progress: &mut dyn FnMut(u64)) -> Result<End, EngineError> {
        loop {
            let cycles = self.cycles()?;
            let status = self.link.status()?;
            if status & STATUS_DONE != 0 {
                let faulted = status & STATUS_FAULTED != 0;
                return Ok(if faulted { End::Fault(self.link.fault()?) } else { End::Completed });
            }
            if status & STATUS_RUNNING == 0 {
                return Err(self.link.error("the GPU is neither running nor done".into()));
            }
            if cycles >= max_cycles || self.stop.is_set() {
                return Ok(End::CycleLimit(
                    self.link.warps(self.description.config.selectable_slots())?,
                ));
            }
            progress(cycles);
            sleep(POLL_INTERVAL);
        }
    }
}

impl Engine for BoardEngine {
    fn config(&self) -> &Config {
        &self.description.config
    }

    fn memory_bytes(&self) -> Option<u64> {
        Some(self.description.memory_bytes as u64)
    }

    fn split(&mut self, large_l1: bool) {
        self.large_l1 = Some(large_l1);
    }

    fn obey(&mut self, stop: Stop) {
        self.stop = stop;
    }

    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        // After an error nothing is known of the board's memory, so the mirror returns only at the end.
        let mut mirror = std::mem::take(&mut self.mirror);
        let memory_bytes = self.description.memory_bytes;
        mirror.send(&mut self.link, memory, memory_bytes)?;
        self.link.identify()?;
        if let Some(large_l1) = self.large_l1 {
            self.link.write(Control::LargeL1 as u32, &[large_l1.into()])?;
        }
        self.link.start(launch)?;
        let end = self.wait(max_cycles, progress)?;
        let counters = self.link.counters(&self.description.config)?;
        if matches!(end, End::CycleLimit(_)) {
            self.write_back()?;
        }
        // This also resets the GPU, as a fault or the cycle limit requires.
        mirror.fetch(&mut self.link, memory, memory_bytes, launch.global_end)?;
        self.mirror = mirror;
        Ok(Outcome { end, counters })
    }
}

impl ControlPort for Link {
    fn write(&mut self, first: u32, values: &[u32]) -> Result<(), EngineError> {
        self.store(Space::Control, first as usize / 4, values)
    }

    fn read(&mut self, first: u32, values: &mut [u32]) -> Result<(), EngineError> {
        values.copy_from_slice(&self.load(Space::Control, first as usize / 4, values.len())?);
        Ok(())
    }

    fn error(&self, message: String) -> EngineError {
        self.failure(message)
    }
}
