//! How long each unit of the chip was at work, and for which instructions.

use heddle_isa::{Instruction, Opcode, Unit, WARP_SIZE, tensor};

use crate::Config;
use crate::profile::Tally;

/// A kind of arithmetic lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    Integer,
    Fp32,
    Fp64,
    Special,
    Convert,
    Custom,
    Tensor,
}

impl Lanes {
    pub const ALL: [Self; 7] = [
        Self::Integer,
        Self::Fp32,
        Self::Fp64,
        Self::Special,
        Self::Convert,
        Self::Custom,
        Self::Tensor,
    ];
    /// Those that take a beat in each cycle, straight from the operand collector.
    pub const WIDE: [Self; 2] = [Self::Integer, Self::Fp32];
    /// Those that take turns at a queue of their own, and work beside the others.
    pub const NARROW: [Self; 4] = [Self::Fp64, Self::Special, Self::Convert, Self::Custom];

    /// Its key in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Fp32 => "fp32",
            Self::Fp64 => "fp64",
            Self::Special => "special",
            Self::Convert => "convert",
            Self::Custom => "custom",
            Self::Tensor => "tensor",
        }
    }

    /// Those that most machines lack are listed only where they are built.
    pub fn is_listed(self, config: &Config) -> bool {
        match self {
            Self::Custom => config.custom_lanes > 0,
            Self::Tensor => config.tensor_lanes > 0,
            _ => true,
        }
    }

    /// The cycles of the launch for which an instruction kept all such lanes of the chip at work.
    pub fn cycles(self, config: &Config, word: Instruction, tally: &Tally) -> f64 {
        let steps = |unit| WARP_SIZE / config.lanes_of(unit).max(1);
        let each = match (self, unit(word)) {
            (Self::Integer, _) if word.opcode() == Some(Opcode::Vote) => config.beats(),
            // A shuffle stores every thread's value before its own lanes start.
            (Self::Convert, _) if word.opcode() == Some(Opcode::Shfl) => {
                config.beats() + steps(Unit::Warp)
            }
            (Self::Integer, Some(unit @ Unit::Integer))
            | (Self::Fp32, Some(unit @ Unit::Float))
            | (Self::Fp64, Some(unit @ Unit::Double))
            | (Self::Special, Some(unit @ Unit::Special))
            | (Self::Custom, Some(unit @ Unit::Custom))
            | (Self::Convert, Some(unit @ Unit::Convert)) => steps(unit),
            (Self::Tensor, Some(unit @ Unit::Tensor)) => {
                tensor::SUMS / config.lanes_of(unit).max(1)
            }
            _ => 0,
        };
        (tally.issues * each as u64) as f64 / schedulers(config)
    }
}

/// The cycles of the launch for which an instruction kept all the chip's arithmetic collectors at work.
pub fn collector_cycles(config: &Config, word: Instruction, tally: &Tally) -> f64 {
    let visits = match unit(word) {
        _ if word.opcode() == Some(Opcode::Shfl) => 2,
        Some(Unit::Double) => 2,
        Some(
            Unit::Integer | Unit::Float | Unit::Special | Unit::Convert | Unit::Warp | Unit::Custom,
        ) => 1,
        _ => 0,
    };
    (tally.issues * visits * config.beats() as u64) as f64 / schedulers(config)
}

/// What the load/store unit's time goes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    /// Its own work on loads and stores.
    Accesses,
    /// Standing still while the L1 has no room for another miss or store.
    Requests,
    Atomics,
    Textures,
}

impl Memory {
    pub const ALL: [Self; 4] = [Self::Accesses, Self::Requests, Self::Atomics, Self::Textures];

    /// The cycles of the launch for which an instruction kept all load/store units busy in this way.
    pub fn cycles(self, config: &Config, word: Instruction, tally: &Tally) -> f64 {
        let (own, held) = match unit(word) {
            Some(Unit::Atomic) => (Self::Atomics, Self::Atomics),
            Some(Unit::Texture) => (Self::Textures, Self::Textures),
            _ if leaves_the_sm(tally) => (Self::Accesses, Self::Requests),
            _ => (Self::Accesses, Self::Accesses),
        };
        let cycles =
            u64::from(self == own) * tally.load_store + u64::from(self == held) * tally.held;
        cycles as f64 / config.sms as f64
    }
}

/// Whether a fair part of an instruction's passes are stores or misses of the L1. One that nearly
/// always hits is held up only by the writing back of its values.
fn leaves_the_sm(tally: &Tally) -> bool {
    let cached = tally.global.passes + tally.local.passes;
    cached > tally.shared.passes && (tally.l1_hits as f64) < 0.9 * cached as f64
}

pub fn unit(word: Instruction) -> Option<Unit> {
    word.opcode().map(|opcode| opcode.spec().unit)
}

pub fn schedulers(config: &Config) -> f64 {
    (config.sms * config.partitions) as f64
}

/// The least cycles in which DRAM moves so many bytes. The port has a channel for each direction.
pub fn dram_cycles(config: &Config, read: u64, written: u64) -> f64 {
    let port = read.max(written) as f64 / (4 * config.banks) as f64;
    port.max((read + written) as f64 / config.memory_bytes_per_cycle())
}
