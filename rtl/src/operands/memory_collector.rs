//! The operand collector of the load/store unit.
//!
//! ```text
//! queue ─► 1. ask the banks ─┬─► 2. queue an access ─────► the load/store unit
//!                            └─► 2. send a store's data ─► its store buffer
//! ```
//!
//! It gathers addresses into accesses of `memory_lanes` threads. On `fermi` that is a whole warp, so
//! `st [r0], r4` reads two beats of `r0` and `r4`, and makes one access. `st.b64 [r0], r4` makes one too: it
//! reads two beats of `r4`, and then two of `r0` and `r5`.
//!
//! It takes a cycle for each beat. It stalls while a bank is busy, while its queue of accesses or the store
//! buffer is full, and while a load finds no free load slot.

use heddle_isa::{Opcode, Slot, field};

use super::collector::{Collecting, collect};
use super::load_slots::{PendingLoad, WORD_COUNT_BITS};
use super::register_file::{ReadReply, RegisterAddress};
use crate::common::*;
use crate::pipeline::*;

/// How many accesses can wait for the load/store unit: enough to make one in every cycle.
const ACCESS_QUEUE_DEPTH: usize = 4;

#[derive(Clone, Bundle)]
pub struct MemoryCollected {
    pub reads: Vec<Valid<RegisterAddress>>,
    pub store_beat: Valid<StoreBeat>,
    /// The load that is being collected, which takes the next load slot.
    pub new_load: Valid<PendingLoad>,
    /// That load has made all its accesses, so the next one needs another slot.
    pub load_sent: Bit,
    /// A load that no thread executes completes here, and takes no slot.
    pub completion: Valid<Completion>,
    /// The load/store unit has taken the oldest instruction's last access.
    pub finished: Bit,
}

/// An access that waits for the load/store unit, but for its addresses.
#[derive(Clone, Bundle)]
struct WaitingAccess {
    header: AccessHeader,
    threads: Bits,
    /// It is its instruction's last.
    last: Bit,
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
        more_words: extra_words(word),
        executed,
        words: thread_count << extra_words(word).count_ones(),
    }
}

/// Stage 1: ask the banks for one beat's data and addresses. For each group of threads it goes through each
/// word of the data, and reads the addresses along with the last.
#[hardware]
fn ask_banks(
    m: &Module,
    config: &Config,
    operation: &MemoryOperation,
    active: Bit,
    replies: &[ReadReply],
) -> BeatRequest {
    let &MemoryOperation { word, register_base: base, .. } = operation;
    let parts = config.memory_lanes() / config.lanes;
    let sends_data = word.uses(&[Slot::C]);

    /// Which beat of the group is being collected.
    let part = m.register_of("part", index_of(parts));
    /// Which word of a vector is being collected.
    let element = m.register("element", VECTOR_BITS, 0);
    /// Which group of the warp's threads is being collected.
    let group = m.register_of("group", index_of(config.groups()));
    let ends_element = part.value().eq(parts as u64 - 1);
    let is_last_element = sends_data.implies(element.value().eq(extra_operands(word)));
    let ends_access = ends_element & is_last_element;
    let ends_instruction = ends_access & group.value().eq(config.groups() as u64 - 1);

    let beat = join(group.value(), part.value(), parts).resize(index_width(config.beats()));
    let operand = |used: Bit, first: Bits, offset: Bits| Valid {
        valid: used & !is_rz(first),
        value: RegisterAddress { base, register: first | offset.extend(first.width()), beat },
    };
    let wanted = [
        operand(word.uses(&[Slot::A, Slot::Address]) & is_last_element, word.get(field::A), low()),
        operand(sends_data, word.get(field::C), element.value()),
    ];
    let collecting = collect(m, active, &wanted, replies);
    part.load_when(collecting.done, (part.value() + 1).gate(!ends_element));
    element.load_when(collecting.done & ends_element, (element.value() + 1).gate(!ends_access));
    group.load_when(collecting.done & ends_access, (group.value() + 1).gate(!ends_instruction));
    let [part, element, group] = [part, element, group].map(|it| it.value());
    BeatRequest { collecting, active, wanted, element, group, part, ends_access, ends_instruction }
}

/// An operand as it arrives from its bank. One that is not read from a register arrives too, as zeros.
#[hardware]
fn operand(
    m: &Module,
    asking: &BeatRequest,
    replies: &[ReadReply],
    index: usize,
) -> Valid<Vec<Bits>> {
    let unread = m.delay("unread", asking.collecting.done & !asking.wanted[index].valid);
    let from_bank = asking.collecting.arriving[index];
    Valid {
        valid: from_bank | unread,
        value: replies[index].data.gate(from_bank).chunks(WORD_BITS),
    }
}

/// Stage 2, for data: keep a beat until its address has been granted too, and then send it.
#[hardware]
fn send_data(
    m: &Module,
    word: Word,
    asking: &BeatRequest,
    data: Valid<Vec<Bits>>,
) -> Valid<StoreBeat> {
    let sending = asking.collecting.done & word.uses(&[Slot::C]);
    let position = m.capture("position", asking.active, [asking.element, asking.part]);
    let Valid { valid, value: [word, part] } =
        Valid { valid: m.delay("sending", sending), value: position }.then(m, "sent", |it| it);
    Valid {
        valid,
        value: StoreBeat { word, part, data: m.capture("data", data.valid, data.value) },
    }
}

/// Stage 2, for addresses: write each beat straight into the next entry of the queue. The entry counts once
/// its last beat is in.
#[hardware]
fn queue_accesses(
    m: &Module,
    config: &Config,
    operation: &MemoryOperation,
    slot: Bits,
    asking: &BeatRequest,
    addresses: Valid<Vec<Bits>>,
) -> (Stream<Access>, Bit) {
    let &MemoryOperation { word, pc, warp, shared_base, executed, .. } = operation;
    let &BeatRequest { ref collecting, active, group, ends_access, ends_instruction, .. } = asking;
    let header = AccessHeader { word, pc, warp: warp.widened(), shared_base, slot, group };

    // A fence goes as an access of one thread. With one SM it has no thread, since the L1 is never stale.
    let group_threads = executed.part(group, config.memory_lanes());
    let fences = group.none() & executed.any() & Bits::from(config.sms > 1);
    let threads =
        word.is(Opcode::Fence).select(fences.extend(group_threads.width()), group_threads);
    let waiting = WaitingAccess { header, threads, last: ends_instruction };
    let complete = Valid {
        valid: m.delay("complete_valid", collecting.done & ends_access),
        value: m.capture("complete", active & ends_access, waiting),
    };
    let depth = config.queue_depth(ACCESS_QUEUE_DEPTH);
    let queue = complete.clone().queue(m, "accesses", depth);

    let [tail, head] = [("tail", complete.valid), ("head", queue.fires())]
        .map(|(name, moves)| wrapping_counter(m, name, depth, moves));
    let arriving_part = m.delay("arriving_part", asking.part);
    let parts = (0..config.memory_lanes() / config.lanes).flat_map(|part| {
        let table = m.table(&format!("addresses{part}"), depth, words(config.lanes));
        table.write(addresses.valid & arriving_part.eq(part as u64), tail, addresses.value.clone());
        table.read(head)
    });
    let addresses: Vec<_> = parts.collect();
    let last = queue.payload.last;
    (queue.map(|WaitingAccess { header, threads, .. }| Access { header, threads, addresses }), last)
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
    store_has_room: Bit,
) -> (MemoryCollected, Stream<Access>) {
    let m = &parent.child("memory_collector", "memory_collector");
    let issued = m.input("issued", issued);
    let replies = m.input("reply", replies);
    /// The load slot that the next load takes, if one is free.
    let slot = m.input("slot", slot);
    /// The load/store unit can take another beat of a store's data.
    let store_has_room = m.input("store_has_room", store_has_room);

    let oldest = issued.queue(m, "queue", memory_queue_depth(config));
    let operation = oldest.payload.clone();
    let (is_load, sends_data) = (operation.word.uses(&[Slot::D]), operation.word.uses(&[Slot::C]));
    let credits = Credits::new(m, "accesses", config.queue_depth(ACCESS_QUEUE_DEPTH));
    let has_room = credits.any() & is_load.implies(slot.valid) & sends_data.implies(store_has_room);
    let active = oldest.valid & has_room;

    let asking = ask_banks(m, config, &operation, active, &replies);
    let collected = oldest.accept(asking.collecting.done & asking.ends_instruction);
    let addresses = operand(&m.group("address"), &asking, &replies, 0);
    let data = operand(&m.group("store"), &asking, &replies, 1);
    let store_beat = send_data(m, operation.word, &asking, data);
    let (access, is_last_access) =
        queue_accesses(m, config, &operation, slot.value, &asking, addresses);
    credits.update(asking.collecting.done & asking.ends_access, access.fires());

    let load_without_threads = collected & is_load & operation.executed.none();
    m.cover("load_had_no_thread", load_without_threads);
    m.cover("access_queue_was_full", oldest.valid & !credits.any());
    m.cover("store_waited_for_room", oldest.valid & sends_data & !store_has_room);
    let load = pending_load(&operation);
    let outputs = MemoryCollected {
        reads: asking.collecting.reads,
        store_beat,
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
