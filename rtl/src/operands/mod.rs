//! A partition's data path: its registers, and the ways into and out of them.
//!
//! ```text
//! arithmetic collector ─► lanes ─► arithmetic write-back
//!         ▲                              ▼
//!         └──────── register file ◄──────┤
//!         ▼                              ▲
//! memory collector ─► load/store unit ─► load write-back
//! ```
//!
//! Arithmetic and memory instructions each have an operand collector and a write-back port, so loads
//! issue and return beside arithmetic. Arithmetic comes first at every bank.

mod arithmetic_collector;
mod arithmetic_write_back;
mod collector;
mod load_slots;
mod load_write_back;
mod memory_collector;
mod register_file;

use heddle_isa::control::Counter;
pub use register_file::{RegisterWrite, WarpWrite};

use self::arithmetic_collector::arithmetic_collector;
use self::arithmetic_write_back::arithmetic_write_back;
use self::load_write_back::load_write_back;
use self::memory_collector::memory_collector;
use self::register_file::{ReadReply, register_file};
use crate::arithmetic::arithmetic;
use crate::common::*;
use crate::pipeline::*;

/// Register-file readers: three for arithmetic, then a memory instruction's address and data.
const ARITHMETIC_READS: usize = 3;
const MEMORY_READS: usize = 2;

pub struct DataPath {
    pub progress: Progress,
    pub to_load_store: ToLoadStore,
    pub control_operand: Valid<ControlOperand>,
    /// What the two write-back ports write, for the trace.
    pub arithmetic_write: Valid<WarpWrite>,
    pub load_write: Valid<WarpWrite>,
    pub events: Events,
}

/// The data path: the register file, the lanes, and the stages around them.
#[hardware]
pub fn data_path(
    m: &Module,
    config: &Config,
    to_arithmetic: Valid<ArithmeticOperation>,
    to_memory: Valid<MemoryOperation>,
    FromLoadStore { loaded, store_has_room }: FromLoadStore,
) -> DataPath {
    let replies =
        m.forward("reply", vec![ReadReply::shape(config); ARITHMETIC_READS + MEMORY_READS]);
    let next_slot = m.forward("next_load_slot", Valid::never(index_of(config.loads_in_flight)));
    let load_written = m.forward("load_written", low());
    let mut arithmetic_replies = replies.value();
    let memory_replies = arithmetic_replies.split_off(ARITHMETIC_READS);

    let collected = arithmetic_collector(m, config, to_arithmetic, arithmetic_replies);
    let (results, control_operand) = arithmetic(m, config, collected.step);
    let written = arithmetic_write_back(m, config, collected.destination, results);

    let (gathered, access) =
        memory_collector(m, config, to_memory, memory_replies, next_slot.value(), store_has_room);
    let returned = load_write_back(
        m,
        config,
        loaded,
        gathered.new_load,
        gathered.load_sent,
        load_written.value(),
    );
    next_slot.drive(returned.next_slot);

    let reads = [collected.reads, gathered.reads].concat();
    let writes =
        [&written.register, &returned.write].map(|it| it.clone().map(|it| it.write)).to_vec();
    let (answers, writes_done, mut events) = register_file(m, config, reads, writes);
    replies.drive(answers);
    load_written.drive(writes_done.top());
    events.count(Counter::RegisterConflicts, collected.conflict);

    DataPath {
        progress: Progress {
            completions: vec![
                written.register_ready,
                returned.completion,
                written.predicate_ready,
                gathered.completion,
            ],
            predicate_write: written.predicate,
            arithmetic_collected: collected.finished,
            memory_collected: gathered.finished,
        },
        to_load_store: ToLoadStore { access, store_beat: gathered.store_beat },
        control_operand,
        arithmetic_write: written.register,
        load_write: Valid { valid: load_written.value(), ..returned.write },
        events,
    }
}
