//! What became of a launch, told in the terms of the user's source.

use std::cmp::Reverse;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use heddle_isa::control::FaultKind;
use heddle_isa::field::{SPACE, Space};
use heddle_isa::{Kernel, Occupancy, Opcode, abi};

use super::{Printed, RanOn, Sample, Shape};
use crate::error::counted;
use crate::{End, Fault, Launch, Outcome, Warp};

/// The most lines that say where warps are, so that a message fits a screen.
const MOST_PLACES: usize = 12;

/// What became of a launch. Its `Display` explains a fault or a cycle limit.
#[derive(Clone, Debug)]
pub struct Report {
    /// The machine code that ran.
    pub kernel: Arc<Kernel>,
    /// The launch's shape.
    pub shape: Shape,
    /// What a full SM holds of it.
    pub occupancy: Occupancy,
    /// The bytes that shared memory lent to each L1 for this launch, on top of `l1_bytes`.
    pub lent_bytes: usize,
    /// How it ended, and its counters.
    pub outcome: Outcome,
    /// What ran it. Unless that was the device's own engine alone, it has only the counters of a stand-in.
    pub ran_on: RanOn,
    /// Whether it was [chosen](super::Routing::chooses).
    pub is_chosen: bool,
    /// The job file that it was [captured](super::Routing::capture) as.
    pub job: Option<PathBuf>,
    /// What its threads printed.
    pub printed: Printed,
    /// The host's time in the engine.
    pub elapsed: Duration,
    pub(super) launch: Launch,
    pub(super) path: PathBuf,
    /// None if the device was told to stop.
    pub(super) max_cycles: Option<u64>,
}

impl Report {
    /// Its first blocks, if only those ran on the device's engine.
    pub fn sample(&self) -> Option<&Sample> {
        if let RanOn::Both(sample) = &self.ran_on { Some(sample) } else { None }
    }

    /// The same, if it has completed, so that the estimate is of the whole launch.
    pub fn estimate(&self) -> Option<&Sample> {
        self.sample().filter(|_| self.outcome.end == End::Completed)
    }

    /// How far it has moved the clock: by its estimate if it has one, or as [`crate::Counters::time`] says.
    pub fn time(&self) -> u64 {
        self.sample().map_or(self.outcome.counters.time(), |sample| sample.estimated_cycles)
    }

    /// The report on as much of it as the device's own engine ran.
    pub fn on_engine(&self) -> Option<Self> {
        let mut own = (self.ran_on != RanOn::StandIn).then(|| self.clone())?;
        self.sample().inspect(|sample| {
            own.outcome = Outcome { end: End::Completed, counters: sample.counters.clone() }
        });
        Some(own)
    }

    /// Adds the counts of another launch, which ran on the same engines.
    pub fn include(&mut self, other: &Self) {
        self.outcome.counters.include(&other.outcome.counters);
        if let (RanOn::Both(own), Some(other)) = (&mut self.ran_on, other.sample()) {
            own.counters.include(&other.counters);
            own.blocks += other.blocks;
            own.estimated_cycles += other.estimated_cycles;
            own.spread += other.spread;
        }
    }

    /// The file and line of PTX or assembly that an instruction came from, if that is known.
    pub fn module_line(&self, pc: u32) -> Option<(&Path, u32)> {
        Some((&self.path, module_line(&self.kernel, pc)?))
    }

    /// The file and line of CUDA that an instruction came from, if that is known.
    pub fn source_line(&self, pc: u32) -> Option<(&str, u32)> {
        source_line(&self.kernel, pc)
    }

    /// Whether a [`Stop`](crate::Stop) ended it, short of its cycle limit.
    pub fn was_interrupted(&self) -> bool {
        matches!(self.outcome.end, End::CycleLimit(_)) && self.max_cycles.is_none()
    }

    fn explain_fault(&self, f: &mut fmt::Formatter, fault: &Fault) -> fmt::Result {
        if self.printed.has_failed() {
            write!(f, "assertion failed in kernel `{}`", self.kernel.name)?;
            return self.printed.assertions.iter().take(1).try_for_each(|it| write!(f, "\n  {it}"));
        }
        write!(f, "{}", fault.kind.description())?;
        if matches!(fault.kind, FaultKind::IllegalAddress | FaultKind::MisalignedAddress) {
            write!(f, " {:#x}", fault.address)?;
        }
        write!(f, " in kernel `{}`", self.kernel.name)?;
        if !fault.has_thread() {
            return Ok(());
        }
        write!(
            f,
            ", block {}, thread {}{}",
            Index(fault.block),
            Index(self.shape.thread_index(fault.thread)),
            place(&self.kernel, &self.path, fault.pc)
        )?;
        match self.cause(fault) {
            Some(cause) => write!(f, "\n  {cause}"),
            None => Ok(()),
        }
    }

    fn cause(&self, fault: &Fault) -> Option<String> {
        Some(match fault.kind {
            FaultKind::IllegalAddress => self.why_illegal(fault)?,
            FaultKind::MisalignedAddress => {
                "an address must be a multiple of the size of the access".to_owned()
            }
            FaultKind::BarrierDeadlock => {
                "threads of this block wait at barriers with different numbers".to_owned()
            }
            FaultKind::StackOverflow => format!(
                "the thread has {} bytes of local memory; if the recursion does end, give it more \
                 with `stack = BYTES` in the job's launch, `heddle compile --stack BYTES` or \
                 `cudaLimitStackSize`",
                self.launch.local_bytes
            ),
            FaultKind::IllegalInstruction if fault.pc as usize >= self.kernel.code.len() => {
                "the thread ran past the last instruction without an `exit`".to_owned()
            }
            _ => return None,
        })
    }

    fn why_illegal(&self, fault: &Fault) -> Option<String> {
        let instruction = *self.kernel.code.get(fault.pc as usize)?;
        if instruction.opcode()? == Opcode::Ldc {
            return Some("there is no such bank of constant memory".to_owned());
        }
        let Launch { shared_bytes, local_bytes, global_end, .. } = self.launch;
        let address = fault.address;
        let is_pointer = matches!(instruction.get(SPACE), Space::Generic | Space::Global);
        if is_pointer && address.abs_diff(abi::FOREIGN) < abi::GLOBAL_START {
            let why = "that stands for a pointer far outside device memory: one to the host's \
                       memory, or one with a huge index, such as an unsigned -1";
            return Some(why.to_owned());
        }
        let (space, offset) = match instruction.get(SPACE) {
            Space::Generic if address >= abi::LOCAL_WINDOW => {
                (Space::Local, address - abi::LOCAL_WINDOW)
            }
            Space::Generic if address >= abi::SHARED_WINDOW => {
                (Space::Shared, address - abi::SHARED_WINDOW)
            }
            space => (space, address),
        };
        // A negative index is more likely than one of billions.
        let offset = offset.cast_signed();
        Some(match space {
            Space::Shared => {
                format!("that is byte {offset} of the block's {shared_bytes} of shared memory")
            }
            Space::Local if instruction.opcode() == Some(Opcode::Atom) => {
                "an atomic operation needs global or shared memory, and that is local".to_owned()
            }
            Space::Local => {
                format!("that is byte {offset} of the thread's {local_bytes} of local memory")
            }
            _ if address < abi::GLOBAL_START => {
                "that is a null pointer, or lies before the first allocation".to_owned()
            }
            _ => format!(
                "the last allocation ends at {global_end:#x}, so the index is too large or the pointer is not the device's"
            ),
        })
    }

    fn explain_limit(&self, f: &mut fmt::Formatter, warps: &[Warp]) -> fmt::Result {
        write!(f, "kernel `{}` was still running ", self.kernel.name)?;
        match self.max_cycles {
            Some(limit) => write!(f, "at the cycle limit of {limit}")?,
            None => write!(f, "when it was stopped, at cycle {}", self.outcome.counters.time())?,
        }
        let groups = self.group(warps);
        for group in groups.iter().take(MOST_PLACES) {
            let Warp { block, index, state, pc, mask } = *group[0];
            write!(f, "\n  block {}, warp {index}", Index(block))?;
            match group.len() - 1 {
                0 => write!(f, ": {}, threads {mask:08x}", state.description())?,
                others => write!(f, " and {others} more: {}", state.description())?,
            }
            write!(f, ", near pc {pc}")?;
            if let Some((path, line)) = self.module_line(pc) {
                write!(f, ", {}:{line}", path.display())?;
            }
            if let Some((file, line)) = self.source_line(pc) {
                write!(f, ", {file}:{line}")?;
            }
        }
        match groups.get(MOST_PLACES..) {
            Some(rest) if !rest.is_empty() => {
                let warps = counted(rest.iter().map(Vec::len).sum(), "more warp");
                write!(f, "\n  and {warps} at {}", counted(rest.len(), "other place"))
            }
            _ => Ok(()),
        }
    }

    /// The warps that are in one state at one line, with the largest group first. A few stay apart.
    fn group<'a>(&self, warps: &'a [Warp]) -> Vec<Vec<&'a Warp>> {
        let place = |warp: &Warp| (warp.state, self.source_line(warp.pc).ok_or(warp.pc));
        let mut groups: Vec<Vec<&Warp>> = Vec::new();
        for warp in warps {
            match groups.iter_mut().find(|group| place(group[0]) == place(warp)) {
                Some(group) if warps.len() > MOST_PLACES => group.push(warp),
                _ => groups.push(vec![warp]),
            }
        }
        groups.sort_by_key(|group| Reverse(group.len()));
        groups
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.outcome.end {
            End::Completed => write!(f, "kernel `{}` completed", self.kernel.name),
            End::Fault(fault) => self.explain_fault(f, fault),
            End::CycleLimit(warps) => self.explain_limit(f, warps),
        }
    }
}

pub(crate) fn module_line(kernel: &Kernel, pc: u32) -> Option<u32> {
    Some(kernel.locations.get(pc as usize)?.line).filter(|&line| line > 0)
}

pub(crate) fn source_line(kernel: &Kernel, pc: u32) -> Option<(&str, u32)> {
    let (file, line) = kernel.locations.get(pc as usize)?.source?;
    Some((kernel.files.get(file as usize)?, line))
}

/// Indented lines, each after a line break, that show an instruction and where it came from.
pub(super) fn place(kernel: &Kernel, path: &Path, pc: u32) -> String {
    let source = source_line(kernel, pc).map(|(file, line)| format!("at {file}:{line}"));
    let module = module_line(kernel, pc).map(|line| format!("at {}:{line}", path.display()));
    let machine = match kernel.code.get(pc as usize) {
        Some(instruction) => format!("at pc {pc}: {instruction}"),
        None => format!("at pc {pc}"),
    };
    source.into_iter().chain(module).chain([machine]).map(|line| format!("\n  {line}")).collect()
}

/// A block's or a thread's x, y and z.
pub(crate) struct Index(pub [u32; 3]);

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "({x}, {y}, {z})")
    }
}
