//! A job as the writes that a host makes and the results that it expects, for a host that is not
//! Heddle. Nothing is run to find them.

use heddle_isa::Config;
use heddle_isa::control::{Control, Counter};

use super::{Buffer, BufferReport, Expectation, Job};
use crate::array::Tolerance;
use crate::hardware::ControlPort;
use crate::{
    Array, Counters, Device, End, Engine, EngineError, InputError, Launch, Memory, Outcome,
};

/// All that a host does to run a job.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The first address that no launch needs.
    pub memory_bytes: u32,
    /// The launches, in order.
    pub launches: Vec<PlannedLaunch>,
    /// What memory should hold after the last.
    pub expected: Vec<Expected>,
}

/// The steps of one launch, in order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlannedLaunch {
    /// The kernel's name.
    pub kernel: String,
    /// Fill memory with zeros from this address on.
    pub clear_from: u32,
    /// Store each word at its address. They are in order of address.
    pub words: Vec<(u32, u32)>,
    /// Write these registers. The last starts the launch.
    pub registers: Vec<(Control, u32)>,
}

/// A buffer that has an `expect` file. Any NaN stands for any other.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expected {
    /// Its name in the job.
    pub name: String,
    /// Where it lies.
    pub address: u32,
    /// What it should hold.
    pub array: Array,
    /// The job's `rtol` and `atol`, unless the bits must be equal.
    pub tolerance: Option<[f64; 2]>,
}

impl Job {
    /// What a host must do to run it on this machine.
    pub fn plan(&self, config: &Config) -> Result<Plan, InputError> {
        let planner = Planner {
            config: config.clone(),
            kept: Memory::new(0),
            plan: Plan::default(),
            large_l1: None,
        };
        let mut device = Device::new(Box::new(planner));
        let report = self.run(&mut device, &mut |_| {})?;
        match report.failure {
            Some(crate::Error::Input(error)) => return Err(error),
            Some(error) => return Err(InputError::in_file(&self.path, error.to_string())),
            None => {}
        }
        let planner: &mut Planner = device.engine_mut().expect("it is the device's engine");
        let mut plan = std::mem::take(&mut planner.plan);
        for (planned, launch) in plan.launches.iter_mut().zip(&self.launches) {
            planned.kernel.clone_from(&launch.kernel);
        }
        plan.expected = self.buffers.iter().zip(report.buffers).filter_map(expected).collect();
        Ok(plan)
    }
}

fn expected((buffer, report): (&Buffer, BufferReport)) -> Option<Expected> {
    let Expectation { array, tolerance } = buffer.expectation.as_ref()?;
    let tolerance = match *tolerance {
        Tolerance::Exact => None,
        Tolerance::Within { relative, absolute } => Some([relative, absolute]),
    };
    let address = report.pointer.address();
    Some(Expected { name: report.name, address, array: array.clone(), tolerance })
}

/// An engine that only takes notes. So whatever changes in its memory, the host has changed.
struct Planner {
    config: Config,
    /// The memory of the last launch, without the code and local memory that end with it.
    kept: Memory,
    plan: Plan,
    large_l1: Option<bool>,
}

impl Engine for Planner {
    fn config(&self) -> &Config {
        &self.config
    }

    fn split(&mut self, large_l1: bool) {
        self.large_l1 = Some(large_l1);
    }

    fn launch(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        max_cycles: u64,
        _: &mut dyn FnMut(u64),
    ) -> Result<Outcome, EngineError> {
        let words = (0..memory.size()).step_by(4).map(|at| (at, memory.read_u32(at)));
        let words = words.filter(|&(at, word)| word != self.kept.read_u32(at)).collect();
        let mut registers =
            Writes(Vec::from_iter(self.large_l1.map(|large| (Control::LargeL1, large.into()))));
        registers.start(launch)?;
        let (clear_from, registers) = (self.kept.size(), registers.0);
        self.plan.launches.push(PlannedLaunch {
            kernel: String::new(),
            clear_from,
            words,
            registers,
        });
        self.plan.memory_bytes = self.plan.memory_bytes.max(memory.size());
        self.kept.clone_from(memory);
        self.kept.resize(launch.global_end);
        // The next launch's clock must not start before this one ends, however long it takes.
        let counters = Counters::from_iter([(Counter::Cycles, max_cycles)]);
        Ok(Outcome { end: End::Completed, counters })
    }
}

/// A control port that lists what the driver writes to it.
struct Writes(Vec<(Control, u32)>);

impl ControlPort for Writes {
    fn write(&mut self, first: u32, values: &[u32]) -> Result<(), EngineError> {
        for (address, &value) in (first..).step_by(4).zip(values) {
            let unknown = || self.error(format!("there is no register at {address:#x}"));
            let register = Control::from_code(address).ok_or_else(unknown)?;
            self.0.push((register, value));
        }
        Ok(())
    }

    fn read(&mut self, first: u32, _: &mut [u32]) -> Result<(), EngineError> {
        Err(self.error(format!("a plan cannot depend on the register at {first:#x}")))
    }

    fn error(&self, message: String) -> EngineError {
        EngineError::Host(message)
    }
}
