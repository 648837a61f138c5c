//! A partition's data path: its registers, and the ways into and out of them.
//!
//! ```text
//!            ┌─► arithmetic collector ─┬─► integer and FMA lanes ─► arithmetic write-back ───► first port
//! register ──┤                         └─► narrow lanes ──────────► narrow write-back ───┬─► second port
//! file       ├─► memory collector ───────► load/store unit ───────► load write-back ─────┤
//!            └─► tensor collector ───────► tensor unit ──────────────────────────────────┘
//! ```
//!
//! Each kind of instruction has its own operand collector, so loads and products issue beside arithmetic. The
//! register file has two write ports, and the first comes first at every bank. A compact machine
//! [shares ports](shared_ports).

mod arithmetic_collector;
mod arithmetic_write_back;
mod collector;
mod load_slots;
mod load_write_back;
mod memory_collector;
mod narrow_write_back;
mod register_file;
mod second_port;
mod shared_ports;
mod tensor_collector;

use heddle_isa::control::Counter;
pub use register_file::{RegisterWrite, WarpWrite};

use self::arithmetic_collector::arithmetic_collector;
use self::arithmetic_write_back::arithmetic_write_back;
use self::load_write_back::load_write_back;
use self::memory_collector::memory_collector;
use self::narrow_write_back::narrow_write_back;
use self::register_file::{ReadReply, register_file};
use self::second_port::second_port;
use self::shared_ports::with_shared_ports;
use self::tensor_collector::tensor_pipe;
use crate::arithmetic::arithmetic;
use crate::common::*;
use crate::pipeline::*;

/// Register-file readers: three for arithmetic, then a memory instruction's address and data, and then any tensor unit's.
const ARITHMETIC_READS: usize = 3;
const MEMORY_READS: usize = 2;
const TENSOR_READS: usize = 2;

pub struct DataPath {
    pub progress: Progress,
    pub to_load_store: ToLoadStore,
    pub control_operand: Valid<ControlOperand>,
    /// What the two write-back ports write, for the trace.
    pub first_write: Valid<WarpWrite>,
    pub second_write: Valid<WarpWrite>,
    pub events: Events,
}

/// The data path: the register file, the lanes, and the stages around them.
#[hardware]
pub fn data_path(
    m: &Module,
    config: &Config,
    to_arithmetic: Valid<ArithmeticOperation>,
    to_memory: Valid<MemoryOperation>,
    to_tensor: Option<Valid<TensorOperation>>,
    FromLoadStore { loaded, store_has_room }: FromLoadStore,
) -> DataPath {
    let readers = ARITHMETIC_READS + MEMORY_READS + to_tensor.as_ref().map_or(0, |_| TENSOR_READS);
    let replies = m.forward("reply", vec![ReadReply::shape(config); readers]);
    let next_slot = m.forward("next_load_slot", Valid::never(index_of(config.loads_in_flight)));
    let second_granted = m.forward("second_granted", low());
    let narrow_written = m.forward("narrow_written", low());
    let mut arithmetic_replies = replies.value();
    let tensor_replies = arithmetic_replies.split_off(ARITHMETIC_READS + MEMORY_READS);
    let memory_replies = arithmetic_replies.split_off(ARITHMETIC_READS);

    let collected =
        arithmetic_collector(m, config, to_arithmetic, arithmetic_replies, narrow_written.value());
    let computed = arithmetic(m, config, collected.step);
    let Valid { valid, value: destination } = collected.destination;
    let is_narrow = destination.lanes.is_any(&Lanes::NARROW);
    let [for_wide, for_narrow] =
        [!is_narrow, is_narrow].map(|it| Valid { valid: valid & it, value: destination.clone() });
    let first = arithmetic_write_back(m, config, for_wide, computed.result);
    let (narrow_writes, narrow) = narrow_write_back(m, config, for_narrow, computed.narrow);
    narrow_written.drive(narrow.written);

    let (gathered, access) =
        memory_collector(m, config, to_memory, memory_replies, next_slot.value(), store_has_room);
    let (load_writes, free_slot) =
        load_write_back(m, config, loaded, gathered.new_load, gathered.load_sent);
    next_slot.drive(free_slot);
    let mut reads = [collected.reads, gathered.reads].concat();
    let (mut late_writes, mut events) = (vec![load_writes, narrow_writes], Events::default());
    let tensor_collected = to_tensor.map(|issued| {
        let (multiplied, writes, counted) = tensor_pipe(m, config, issued, tensor_replies);
        reads.extend(multiplied.reads);
        late_writes.push(writes);
        events.include(counted);
        multiplied.finished
    });
    let (asked, second) =
        second_port(m, late_writes, first.predicate.valid, second_granted.value());

    let writes = [first.register.clone(), asked].map(|it| it.map(|it| it.write));
    let (answers, writes_done, damage) = match config.compact {
        true => with_shared_ports(m, config, reads, writes),
        false => register_file(m, config, reads, writes.to_vec()),
    };
    replies.drive(answers);
    second_granted.drive(writes_done.top());
    events.include(damage);
    events.count(Counter::RegisterConflicts, collected.conflict);

    DataPath {
        progress: Progress {
            completions: vec![
                first.register_ready,
                second.completion,
                first.predicate_ready,
                gathered.completion,
            ],
            predicate_write: first.predicate.valid.select(first.predicate, second.predicate),
            arithmetic_collected: collected.finished,
            narrow_finished: narrow.finished,
            memory_collected: gathered.finished,
            tensor_collected,
        },
        to_load_store: ToLoadStore { access, store_beat: gathered.store_beat },
        control_operand: computed.operand,
        first_write: first.register,
        second_write: second.register,
        events,
    }
}
