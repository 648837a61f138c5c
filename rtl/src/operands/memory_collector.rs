//! The operand collector of the load/store unit.
//!
//! It gathers addresses and store data into accesses of `memory_lanes` threads: a beat a cycle,
//! and a cycle between accesses. An instruction with a `c` is an access for each word of that; a
//! vector load is one, which the load/store unit repeats. It stalls for a busy bank, for the
//! load/store unit, and when a load finds no free slot.

use heddle_isa::{Opcode, Register as Architectural, Slot, field};

use super::collector::collect;
use super::load_slots::{Load, WORD_COUNT_BITS};
use super::register_file::{Place, Reply};
use crate::common::*;
use crate::front_end::{Completion, access_size, extra_operands, extra_words};
use crate::load_store::{Access, Header};

pub const MEMORY_QUEUE_DEPTH: usize = 2;

/// An issued load or store.
#[derive(Clone, Bundle)]
pub struct MemoryOperation {
    pub word: Word,
    pub pc: Bits,
    pub warp: Bits,
    pub entry: Bits,
    pub register_base: Bits,
    pub shared_base: Bits,
    pub executed: Bits,
}

#[derive(Clone, Bundle)]
pub struct Collected {
    pub reads: Vec<Valid<Place>>,
    /// The load that is using the next slot, and whether it has now made all its accesses.
    pub describing: Valid<Load>,
    pub sent: Bit,
    /// A load that no thread executes is complete without a slot.
    pub completion: Valid<Completion>,
    /// The load/store unit has taken the oldest instruction's last access.
    pub finished: Bit,
}

fn describe(operation: &MemoryOperation) -> Load {
    let &MemoryOperation { word, warp, entry, register_base, executed, .. } = operation;
    let threads = executed.count_ones().extend(WORD_COUNT_BITS);
    Load {
        instruction: Completion { warp, entry },
        register_base,
        register: word.get(field::D),
        size: access_size(word),
        words: threads << extra_words(word).count_ones(),
    }
}

/// The accesses' warps are the partition's.
pub fn memory_collector(
    parent: &Module,
    config: &Config,
    issued: Valid<MemoryOperation>,
    replies: Vec<Reply>,
    slot: Valid<Bits>,
) -> (Collected, Stream<Access>) {
    let m = &parent.child("memory_collector", "memory_collector");
    let issued = m.input("issued", issued);
    let replies = m.input("reply", replies);
    let slot = m.input("slot", slot);
    let access_beats = config.memory_lanes() / config.lanes;

    let oldest = issued.queue(m, "queue", MEMORY_QUEUE_DEPTH);
    let MemoryOperation { word, pc, warp, register_base: base, shared_base, executed, .. } =
        oldest.payload.clone();
    let (loads, sends_data) = (word.uses(&[Slot::D]), word.uses(&[Slot::C]));
    let fence = word.is(Opcode::Fence);

    let beat = m.register_of("beat", index_of(config.beats()));
    let element = m.register_of("element", extra_words(word).zeroed());
    let part = remainder(beat.value(), access_beats);
    let group = quotient(beat.value(), access_beats).resize(index_width(config.groups()));
    let ends_access = part.eq(access_beats as u64 - 1);
    let ends_element = beat.value().eq(config.beats() as u64 - 1);
    let last = ends_element & sends_data.implies(element.value().eq(extra_operands(word)));

    let completing = m.register("completing", 1, 0);
    let full = m.register("full", 1, 0);
    let taken = m.forward("taken", low());
    let has_room = !completing.value() & full.value().implies(taken.value());
    let operand = |used: Bit, register: Bits, offset: Bits| Valid {
        valid: used & !encodes(register, Architectural::ZERO),
        value: Place {
            base,
            register: register | offset.extend(register.width()),
            beat: beat.value(),
        },
    };
    let wanted = [
        operand(word.uses(&[Slot::Address]), word.get(field::A), low()),
        operand(sends_data, word.get(field::C), element.value()),
    ];
    let active = oldest.valid & has_room & loads.implies(slot.valid);
    let collecting = collect(m, active, &wanted, &replies);
    let done = collecting.done;
    beat.load_when(done, (beat.value() + 1).gate(!ends_element));
    element.load_when(done & ends_element, (element.value() + 1).gate(!last));
    let collected = oldest.accept(done & last);
    completing.load(done & ends_access);
    full.load(completing.value() | full.value() & !taken.value());

    let header = Header {
        word,
        pc,
        warp: warp.extend(SM_WARP_BITS),
        shared_base,
        slot: slot.value,
        element: element.value(),
        group,
    };
    let threads = group.choose(&executed.chunks(config.memory_lanes()));
    // A fence is one pass. With one SM it is none, since the L1 is then never stale.
    let first =
        (group.none() & executed.any() & Bits::from(config.sms > 1)).extend(threads.width());
    let threads = fence.select(first, threads);
    let (header, threads, was_last) =
        m.capture("header", active & ends_access, (header, threads, last));
    let part = m.delay("part", part);
    let unread = m.delay("unread", those(&wanted, |operand| done & !operand.valid));
    let [addresses, data] = [0, 1].map(|n| {
        let arriving = collecting.arriving[n];
        let value = arriving.select(replies[n].data.chunks(WORD_BITS), words(config.lanes));
        let parts = (0..access_beats as u64).flat_map(|index| {
            let loading = (arriving | unread.bit(n)) & part.eq(index);
            m.capture(&format!("{}{index}", ["address", "data"][n]), loading, value.clone())
        });
        parts.collect()
    });
    let (access, ready) =
        m.stream("access", full.value(), Access { header, threads, addresses, data });
    taken.drive(ready);

    m.cover("load_had_no_thread", collected & loads & executed.none());
    m.cover("vector_store_stalled_between_words", element.value().any() & full.value() & !ready);
    let load = describe(&oldest.payload);
    let outputs = Collected {
        reads: collecting.reads,
        describing: Valid { valid: active & loads, value: load },
        sent: collected & loads & executed.any(),
        completion: Valid {
            valid: m.delay("had_no_thread", collected & loads & executed.none()),
            value: m.capture("last_load", active, load.instruction),
        },
        finished: access.fires() & was_last,
    };
    (m.output("", outputs), m.output_stream("access", access))
}
