//! The operand collector of the load/store unit.
//!
//! ```text
//! queue ─► 1. ask the banks ─► 2. assemble an access ─► the load/store unit
//! ```
//!
//! It gathers addresses and store data into accesses of `memory_lanes` threads. On `fermi` an access is
//! a whole warp, so `st [r0], r4` reads two beats of `r0` and `r4`, and makes one access. A 64-bit store
//! makes two, one for each word. A vector load makes only one, which the load/store unit repeats.
//!
//! It takes a cycle for each beat, and one more between accesses. It stalls while a bank is busy, while
//! the load/store unit refuses an access, and while a load finds no free load slot.

use heddle_isa::{Opcode, Register as Architectural, Slot, field};

use super::collector::{Collecting, collect};
use super::load_slots::{PendingLoad, WORD_COUNT_BITS};
use super::register_file::{ReadReply, RegisterAddress};
use crate::common::*;
use crate::pipeline::*;

#[derive(Clone, Bundle)]
pub struct MemoryCollected {
    pub reads: Vec<Valid<RegisterAddress>>,
    /// The load that is being collected, which takes the next load slot.
    pub new_load: Valid<PendingLoad>,
    /// That load has made all its accesses, so the next one needs another slot.
    pub load_sent: Bit,
    /// A load that no thread executes completes here, and takes no slot.
    pub completion: Valid<Completion>,
    /// The load/store unit has taken the oldest instruction's last access.
    pub finished: Bit,
}

/// What stage 1 does in a cycle.
struct BeatRequest {
    collecting: Collecting,
    /// It is working on an instruction.
    active: Bit,
    /// The address and the data, each valid if it is read from a register.
    wanted: [Valid<RegisterAddress>; 2],
    /// Which word of operand `c` it is collecting.
    element: Bits,
    /// Which group of the warp's threads it is collecting.
    group: Bits,
    /// Which beat of that group it is collecting.
    part: Bits,
    /// This beat is the last of an access.
    ends_access: Bit,
    /// This beat is the last of the instruction.
    ends_instruction: Bit,
}

/// What the load slots must remember about a load.
#[hardware]
fn pending_load(operation: &MemoryOperation) -> PendingLoad {
    let &MemoryOperation { word, warp, entry, register_base, executed, .. } = operation;
    let thread_count = executed.count().extend(WORD_COUNT_BITS);
    PendingLoad {
        instruction: Completion { warp, entry },
        register_base,
        register: word.get(field::D),
        size: access_size(word),
        words: thread_count << extra_words(word).count_ones(),
    }
}

/// Stage 1: ask the banks for one beat's addresses and data. It goes through every beat of the warp,
/// once for each word of the data.
#[hardware]
fn ask_banks(
    m: &Module,
    config: &Config,
    operation: &MemoryOperation,
    active: Bit,
    replies: &[ReadReply],
) -> BeatRequest {
    let &MemoryOperation { word, register_base: base, .. } = operation;
    let access_beats = config.memory_lanes() / config.lanes;
    let sends_data = word.uses(&[Slot::C]);

    let beat = m.register_of("beat", index_of(config.beats()));
    /// Which word of a vector is being collected.
    let element = m.register_of("element", extra_words(word).zeroed());
    let part = remainder(beat.value(), access_beats);
    let group = quotient(beat.value(), access_beats).resize(index_width(config.groups()));
    let ends_access = part.eq(access_beats as u64 - 1);
    let ends_element = beat.value().eq(config.beats() as u64 - 1);
    let ends_instruction =
        ends_element & sends_data.implies(element.value().eq(extra_operands(word)));

    let operand = |used: Bit, first: Bits, offset: Bits| Valid {
        valid: used & !encodes(first, Architectural::ZERO),
        value: RegisterAddress {
            base,
            register: first | offset.extend(first.width()),
            beat: beat.value(),
        },
    };
    let wanted = [
        operand(word.uses(&[Slot::Address]), word.get(field::A), low()),
        operand(sends_data, word.get(field::C), element.value()),
    ];
    let collecting = collect(m, active, &wanted, replies);
    beat.load_when(collecting.done, (beat.value() + 1).gate(!ends_element));
    element
        .load_when(collecting.done & ends_element, (element.value() + 1).gate(!ends_instruction));
    let element = element.value();
    BeatRequest { collecting, active, wanted, element, group, part, ends_access, ends_instruction }
}

/// Stage 2: put each beat's operands into their part of the access as they arrive from the banks. An
/// operand that is not read is zero.
#[hardware]
fn assemble(
    m: &Module,
    config: &Config,
    operation: &MemoryOperation,
    slot: Bits,
    asking: &BeatRequest,
    replies: &[ReadReply],
) -> Access {
    let &MemoryOperation { word, pc, warp, shared_base, executed, .. } = operation;
    let &BeatRequest { ref collecting, active, element, group, ends_access, .. } = asking;
    let header = AccessHeader { word, pc, warp: warp.widened(), shared_base, slot, element, group };

    // A fence goes as an access of one thread. With one SM it has no thread, since the L1 is never stale.
    let group_threads = executed.part(group, config.memory_lanes());
    let fences = group.none() & executed.any() & Bits::from(config.sms > 1);
    let threads =
        word.is(Opcode::Fence).select(fences.extend(group_threads.width()), group_threads);

    let arriving_part = m.delay("part", asking.part);
    let unread =
        m.delay("unread", those(&asking.wanted, |operand| collecting.done & !operand.valid));
    let [addresses, data] = [0, 1].map(|n| {
        let arriving = collecting.arriving[n];
        let operand = arriving.select(replies[n].data.chunks(WORD_BITS), words(config.lanes));
        let parts = (0..(config.memory_lanes() / config.lanes) as u64).flat_map(|index| {
            let loading = (arriving | unread.bit(n)) & arriving_part.eq(index);
            m.capture(&format!("{}{index}", ["address", "data"][n]), loading, operand.clone())
        });
        parts.collect()
    });
    Access {
        header: m.capture("header", active & ends_access, header),
        threads: m.capture("threads", active & ends_access, threads),
        addresses,
        data,
    }
}

/// Queues the issued memory instructions, reads their addresses and data from the register banks, and
/// offers them to the load/store unit as accesses. Warps are numbered within the partition.
#[hardware]
pub fn memory_collector(
    parent: &Module,
    config: &Config,
    issued: Valid<MemoryOperation>,
    replies: Vec<ReadReply>,
    slot: Valid<Bits>,
) -> (MemoryCollected, Stream<Access>) {
    let m = &parent.child("memory_collector", "memory_collector");
    let issued = m.input("issued", issued);
    let replies = m.input("reply", replies);
    /// The load slot that the next load takes, if one is free.
    let slot = m.input("slot", slot);

    let oldest = issued.queue(m, "queue", MEMORY_QUEUE_DEPTH);
    let operation = oldest.payload.clone();
    let is_load = operation.word.uses(&[Slot::D]);
    /// The last beat of an access is arriving from the banks.
    let completing = m.register("completing", 1, 0);
    /// A whole access is on offer to the load/store unit.
    let full = m.register("full", 1, 0);
    let taken = m.forward("taken", low());
    let has_room = !completing.value() & full.value().implies(taken.value());
    let active = oldest.valid & has_room & is_load.implies(slot.valid);

    let asking = ask_banks(m, config, &operation, active, &replies);
    let collected = oldest.accept(asking.collecting.done & asking.ends_instruction);
    completing.load(asking.collecting.done & asking.ends_access);
    full.load(completing.value() | full.value() & !taken.value());

    let assembled = assemble(m, config, &operation, slot.value, &asking, &replies);
    let is_last_access =
        m.capture("is_last_access", active & asking.ends_access, asking.ends_instruction);
    let (access, ready) = m.stream("access", full.value(), assembled);
    taken.drive(ready);

    let load_without_threads = collected & is_load & operation.executed.none();
    m.cover("load_had_no_thread", load_without_threads);
    m.cover("vector_store_stalled_between_words", asking.element.any() & full.value() & !ready);
    let load = pending_load(&operation);
    let outputs = MemoryCollected {
        reads: asking.collecting.reads,
        new_load: Valid { valid: active & is_load, value: load },
        load_sent: collected & is_load & operation.executed.any(),
        completion: Valid {
            valid: m.delay("had_no_thread", load_without_threads),
            value: m.capture("last_load", active, load.instruction),
        },
        finished: access.fires() & is_last_access,
    };
    (m.output("", outputs), m.output_stream("access", access))
}
