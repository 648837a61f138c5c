//! A partition's registers, and the ways into and out of them.
//!
//! Arithmetic and memory instructions each have an operand collector and a write-back port, so
//! loads issue and return beside arithmetic. Arithmetic comes first at every bank.

mod arithmetic_collector;
mod arithmetic_write_back;
mod collector;
mod load_slots;
mod load_write_back;
mod memory_collector;
mod register_file;

pub use arithmetic_collector::arithmetic_queue_depth;
use heddle_isa::control::Counter;
pub use memory_collector::{MEMORY_QUEUE_DEPTH, MemoryOperation};
pub use register_file::Write;

use self::arithmetic_collector::arithmetic_collector;
use self::arithmetic_write_back::arithmetic_write_back;
use self::load_write_back::load_write_back;
use self::memory_collector::memory_collector;
use self::register_file::{Reply, register_file};
use crate::arithmetic::{self, arithmetic};
use crate::common::*;
use crate::divergence::Operand;
use crate::front_end::{Completion, PredicateWrite};
use crate::load_store::{Access, Piece};

/// Register-file readers: three for arithmetic, then a memory instruction's address and data.
const ARITHMETIC_READS: usize = 3;
const MEMORY_READS: usize = 2;

/// What has become of issued instructions.
#[derive(Clone, Bundle)]
pub struct Progress {
    /// Of arithmetic, of a load, and of a load that no thread executes.
    pub completions: Vec<Valid<Completion>>,
    pub predicate_write: Valid<PredicateWrite>,
    /// A collector is done with its oldest instruction.
    pub arithmetic_collected: Bit,
    pub memory_collected: Bit,
}

impl Progress {
    pub fn shape(config: &Config) -> Self {
        let completion = Valid::never(Completion { warp: config.warp(), entry: config.entry() });
        Self {
            completions: vec![completion; 3],
            predicate_write: Valid::never(PredicateWrite::shape(config)),
            arithmetic_collected: low(),
            memory_collected: low(),
        }
    }
}

pub struct DataPath {
    pub progress: Progress,
    pub access: Stream<Access>,
    pub control_operand: Valid<Operand>,
    /// What each port writes into the register file, and for which warp.
    pub arithmetic_write: (Bits, Valid<Write>),
    pub load_write: (Bits, Valid<Write>),
    pub events: Events,
}

/// Adds the register file, the lanes and the stages around them to their partition.
pub fn data_path(
    m: &Module,
    config: &Config,
    issued: (Valid<arithmetic::Operation>, Valid<MemoryOperation>),
    pieces: Stream<Piece>,
) -> DataPath {
    let replies = m.forward("reply", vec![Reply::shape(config); ARITHMETIC_READS + MEMORY_READS]);
    let next_slot = m.forward("next_load_slot", Valid::never(index_of(config.loads_in_flight)));
    let load_written = m.forward("load_written", low());
    let mut arithmetic_replies = replies.value();
    let memory_replies = arithmetic_replies.split_off(ARITHMETIC_READS);

    let collected = arithmetic_collector(m, config, issued.0, arithmetic_replies);
    let (results, control_operand) = arithmetic(m, config, collected.step);
    let written = arithmetic_write_back(m, config, collected.destination, results);

    let (gathered, access) =
        memory_collector(m, config, issued.1, memory_replies, next_slot.value());
    let described = (gathered.describing, gathered.sent);
    let returned = load_write_back(m, config, pieces, described, load_written.value());
    next_slot.drive(returned.next_slot);

    let reads = [collected.reads, gathered.reads].concat();
    let writes = vec![written.register.clone(), returned.write.clone()];
    let (answers, writes_done, mut events) = register_file(m, config, reads, writes);
    replies.drive(answers);
    load_written.drive(writes_done.top());
    events.count(Counter::RegisterConflicts, collected.conflict);

    DataPath {
        progress: Progress {
            completions: vec![written.completion, returned.completion, gathered.completion],
            predicate_write: written.predicate,
            arithmetic_collected: collected.finished,
            memory_collected: gathered.finished,
        },
        access,
        control_operand,
        arithmetic_write: (written.warp, written.register),
        load_write: (returned.warp, Valid { valid: load_written.value(), ..returned.write }),
        events,
    }
}
