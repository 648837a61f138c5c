//! How soon an instruction's result can be used. The compiler schedules by these figures, and a test
//! holds them to the RTL's.

use crate::{Config, Opcode, Unit, WARP_SIZE, tensor};

/// The cycles from an instruction's issue to its first read of the register file.
const ISSUE_TO_READ: usize = 3;
/// The cycles from a read of the register file until its data enters the lanes.
const READ_TO_LANES: usize = 2;
/// The cycles that an instruction of the narrow lanes spends on its way to them and back.
const NARROW: usize = 7;
/// The same for the tensor unit.
const TENSOR: usize = 18;
/// The cycles that a load from shared memory takes, besides reading its beats and writing them.
const SHARED_LOAD: usize = 12;
/// About the cycles that a compact machine takes to convert one value.
const SERIAL_CONVERSION: usize = 40;
/// The cycles between two instructions that one warp fetches.
const FETCH: usize = 3;

impl Config {
    /// The most that [`Config::issue_lead`] can be.
    pub const MAX_ISSUE_LEAD: usize = 6;

    /// How many cycles before the last beat of an arithmetic result is written its reader may issue.
    /// The reader then follows one cycle behind the writes, a beat at a time.
    pub fn issue_lead(&self) -> usize {
        (ISSUE_TO_READ - 2 + self.beats()).min(Self::MAX_ISSUE_LEAD)
    }

    /// The fewest cycles between two independent instructions of one warp.
    pub fn issue_interval(&self) -> usize {
        self.beats().max(FETCH)
    }

    /// About the cycles from the issue of a load from shared memory to that of an instruction which needs it.
    pub fn shared_load_latency(&self) -> usize {
        SHARED_LOAD + 2 * self.beats() + self.shared_latency
    }

    /// The cycles that keys add to a load which goes all the way to an idle memory.
    pub fn miss_latency(&self) -> usize {
        self.l1_latency + self.link_latency + self.memory_latency + self.memory_row_cycles
    }

    /// The cycles from the issue of an arithmetic instruction to that of one which needs its result,
    /// if the partition does nothing else and no banks conflict. None for any other instruction. For the
    /// narrow lanes of a compact machine it is only an estimate, and so it is for a custom lane that has been replaced.
    pub fn latency(&self, opcode: Opcode, writes_predicate: bool) -> Option<usize> {
        let unit = opcode.spec().unit;
        let narrow = |in_lanes: usize| NARROW + WARP_SIZE / self.lanes_of(unit).max(1) + in_lanes;
        let wide = |in_lanes: usize| {
            let lead = if writes_predicate { 0 } else { self.issue_lead().min(in_lanes) };
            ISSUE_TO_READ + self.beats() - 1 + READ_TO_LANES + in_lanes - lead
        };
        let cycles = match unit {
            Unit::Convert if self.compact => WARP_SIZE * SERIAL_CONVERSION,
            Unit::Warp if opcode == Opcode::Shfl => self.beats() + narrow(6),
            Unit::Integer | Unit::Warp => wide(2),
            Unit::Float => wide(self.fma_stages),
            Unit::Custom => narrow(3),
            Unit::Convert => narrow(6),
            Unit::Special => narrow(8),
            Unit::Double => 1 + narrow(6) + usize::from(opcode.writes_pair()),
            Unit::Tensor => {
                let computing = tensor::SUMS / self.lanes_of(unit).max(1);
                return Some(TENSOR + tensor::ROUNDS * self.beats() + computing);
            }
            Unit::Memory | Unit::Atomic | Unit::Texture | Unit::Control => return None,
        };
        Some(cycles + self.lane_latency)
    }
}
