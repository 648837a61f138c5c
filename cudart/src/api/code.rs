//! CUDA's error codes.

use heddle_isa::control::FaultKind;

/// A line for each code: its number, its name, and CUDA's words for those that Heddle gives.
const TABLE: &str = include_str!("errors.txt");

/// A `cudaError_t`.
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
    pub const NO_KERNEL_IMAGE: Self = Self(209);
    pub const UNCORRECTABLE: Self = Self(214);
    pub const UNSUPPORTED_LIMIT: Self = Self(215);
    pub const INVALID_PTX: Self = Self(218);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const ILLEGAL_STATE: Self = Self(401);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const OUT_OF_RESOURCES: Self = Self(701);
    pub const TIMEOUT: Self = Self(702);
    pub const ASSERT: Self = Self(710);
    pub const ALREADY_REGISTERED: Self = Self(712);
    pub const NOT_REGISTERED: Self = Self(713);
    pub const STACK_ERROR: Self = Self(714);
    pub const ILLEGAL_INSTRUCTION: Self = Self(715);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const LAUNCH_FAILURE: Self = Self(719);
    pub const NOT_SUPPORTED: Self = Self(801);
    pub const UNKNOWN: Self = Self(999);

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

    /// What `cudaGetErrorName` and `cudaGetErrorString` give.
    pub fn name_and_description(self) -> (&'static str, &'static str) {
        let number = format!("{} ", self.0);
        match TABLE.lines().find_map(|line| line.strip_prefix(&number)) {
            Some(rest) => rest.split_once(' ').unwrap_or((rest, rest)),
            None => ("unrecognized error code", "unrecognized error code"),
        }
    }
}

/// Fails with `cudaErrorInvalidValue` unless something holds.
pub fn require(holds: bool) -> Called {
    if holds { Ok(()) } else { Err(Code::INVALID_VALUE) }
}
