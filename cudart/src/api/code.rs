//! CUDA's error codes.

use heddle_isa::control::FaultKind;

/// A line for each code: its number, and the name and the words that an H100's runtime gives for it.
const TABLE: &str = include_str!("errors.txt");
/// The same from its driver.
const DRIVER_TABLE: &str = include_str!("driver/errors.txt");

/// A `cudaError_t`, or a `CUresult`. Where both have a code, it is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u32);

pub type Called<T = ()> = Result<T, Code>;

impl Code {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const MEMORY_ALLOCATION: Self = Self(2);
    pub const INITIALIZATION: Self = Self(3);
    pub const INVALID_CONFIGURATION: Self = Self(9);
    pub const INVALID_PITCH: Self = Self(12);
    pub const INVALID_SYMBOL: Self = Self(13);
    pub const INVALID_CHANNELS: Self = Self(20);
    pub const INVALID_DIRECTION: Self = Self(21);
    pub const INVALID_FILTER: Self = Self(26);
    pub const INVALID_NORM: Self = Self(27);
    pub const INVALID_DEVICE: Self = Self(101);
    pub const INVALID_IMAGE: Self = Self(200);
    pub const INVALID_CONTEXT: Self = Self(201);
    pub const NO_KERNEL_IMAGE: Self = Self(209);
    pub const UNCORRECTABLE: Self = Self(214);
    pub const UNSUPPORTED_LIMIT: Self = Self(215);
    pub const INVALID_PTX: Self = Self(218);
    pub const FILE_NOT_FOUND: Self = Self(301);
    pub const OPERATING_SYSTEM: Self = Self(304);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const ILLEGAL_STATE: Self = Self(401);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const OUT_OF_RESOURCES: Self = Self(701);
    pub const TIMEOUT: Self = Self(702);
    pub const PEER_NOT_ENABLED: Self = Self(705);
    pub const ASSERT: Self = Self(710);
    pub const ALREADY_REGISTERED: Self = Self(712);
    pub const NOT_REGISTERED: Self = Self(713);
    pub const STACK_ERROR: Self = Self(714);
    pub const ILLEGAL_INSTRUCTION: Self = Self(715);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const LAUNCH_FAILURE: Self = Self(719);
    pub const COOPERATIVE_TOO_LARGE: Self = Self(720);
    pub const NOT_PERMITTED: Self = Self(800);
    pub const NOT_SUPPORTED: Self = Self(801);
    pub const CAPTURE_UNSUPPORTED: Self = Self(900);
    pub const CAPTURE_INVALIDATED: Self = Self(901);
    pub const CAPTURE_MERGE: Self = Self(902);
    pub const CAPTURE_UNMATCHED: Self = Self(903);
    pub const CAPTURE_UNJOINED: Self = Self(904);
    pub const CAPTURE_ISOLATION: Self = Self(905);
    pub const CAPTURE_IMPLICIT: Self = Self(906);
    pub const CAPTURED_EVENT: Self = Self(907);
    pub const CAPTURE_WRONG_THREAD: Self = Self(908);
    pub const UPDATE_FAILURE: Self = Self(910);
    pub const UNKNOWN: Self = Self(999);
    /// No program sees this. The call has to wait, and is then made again from its start, so it must not have
    /// changed anything yet.
    pub const LATER: Self = Self(u32::MAX);
    /// Nor this, which becomes a refusal that names the call.
    pub const NO_SUCH_CALL: Self = Self(u32::MAX - 1);

    pub fn of_fault(fault: &heddle_runtime::Fault) -> Self {
        match fault.kind {
            FaultKind::IllegalAddress => Self::ILLEGAL_ADDRESS,
            FaultKind::MisalignedAddress => Self::MISALIGNED_ADDRESS,
            FaultKind::IllegalInstruction => Self::ILLEGAL_INSTRUCTION,
            FaultKind::StackOverflow => Self::STACK_ERROR,
            _ if fault.is_damage() => Self::UNCORRECTABLE,
            _ => Self::LAUNCH_FAILURE,
        }
    }

    fn look_up(self, table: &'static str) -> Option<(&'static str, &'static str)> {
        let number = format!("{} ", self.0);
        table.lines().find_map(|line| line.strip_prefix(&number))?.split_once(' ')
    }

    /// What `cudaGetErrorName` and `cudaGetErrorString` give.
    pub fn name_and_description(self) -> (&'static str, &'static str) {
        self.look_up(TABLE).unwrap_or(("unrecognized error code", "unrecognized error code"))
    }

    /// What `cuGetErrorName` and `cuGetErrorString` give, if the driver has this code.
    pub fn in_the_drivers_words(self) -> Option<(&'static str, &'static str)> {
        self.look_up(DRIVER_TABLE)
    }
}

/// Fails with `cudaErrorInvalidValue` unless something holds.
pub fn require(holds: bool) -> Called {
    if holds { Ok(()) } else { Err(Code::INVALID_VALUE) }
}
