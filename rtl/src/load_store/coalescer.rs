//! The coalescer: takes an access apart into passes, one a cycle, each of which one memory can
//! serve at once.
//!
//! - Shared memory serves a row of each bank. Threads that want the same word share it; those that
//!   want another row of a busy bank are replayed in a later pass.
//! - The L1 serves the sector of the first thread left, to all that want it. Local memory is
//!   interleaved by lane, so there it is the threads at one offset that share a sector.
//! - The constant cache serves one word.
//! - An atomic operation or a texture sample is a pass for each thread, once all the words of its
//!   operands are here.
//!
//! A vector load repeats each pass for each of its words, except in global memory: there the whole
//! vector lies in the sector, and one answer serves for all. Unless its last pass was such a repeat,
//! an access stays for one more cycle. A pass leaves a cycle after it is formed.

use heddle_isa::control::Counter;
use heddle_isa::{Opcode, field};

use super::address::Checked;
use super::trace::{AtomicTrace, PassTrace, StoreTrace};
use crate::atomic::{Atomic, OPERAND_WORDS};
use crate::common::*;
use crate::crossbar::{CrossbarRequest, Sharing, crossbar};
use crate::pipeline::{Access, extra_operands, extra_words};

#[derive(Clone, Copy, Encoded)]
pub enum Target {
    Shared,
    Cached,
    Constant,
    Fence,
    Texture,
}

/// What travels with a load, to bring each thread its word.
#[derive(Clone, Bundle)]
pub struct Tag {
    pub partition: Bits,
    pub slot: Bits,
    pub word: Bits,
    /// How many more words of the vector the same answer holds.
    pub more_words: Bits,
    pub group: Bits,
    pub threads: Bits,
    pub banks: Vec<Bits>,
    pub bytes: Vec<Bits>,
    /// Valid for a load from shared memory, and set if another of its passes is to come.
    pub joins: Option<Valid<Bit>>,
}

#[derive(Clone, Bundle)]
pub struct Pass {
    pub target: Enum<Target>,
    pub store: Bit,
    pub uncached: Bit,
    pub atomic: Option<Valid<Atomic>>,
    /// A texture sample's `Coordinates`.
    pub coordinates: Option<Bits>,
    /// The operands of an atomic operation or a texture sample, which travel where a store's data would.
    pub operands: Option<Valid<Bits>>,
    pub size: Bits,
    pub warp: WarpId,
    /// The generic address and the thread that lead a pass through a cache.
    pub address: Bits,
    pub leader: Bits,
    pub local: Bit,
    /// For each bank of shared memory.
    pub rows: Vec<Valid<Bits>>,
    pub data: Vec<Bits>,
    pub tag: Tag,
}

/// The words of the `leader`'s `c`. Each word is an access of its own, and all but
/// the last are kept as they go by.
#[hardware]
fn operands(m: &Module, config: &Config, access: &Access, keep: Bit, leader: Bits) -> Bits {
    let Access { header, data, .. } = access;
    let places = config.partitions * config.groups();
    let place = join(remainder(header.warp.bits, config.partitions), header.group, config.groups());
    let (place, newest) = (place.resize(index_width(places)), leader.choose(data));
    let earlier = (0..OPERAND_WORDS as u64 - 1).map(|n| {
        let kept = m.table(&format!("operands{n}"), places, data.clone());
        kept.write(keep & header.element.eq(n), place, data.clone());
        header.element.eq(n).select(newest, leader.choose(&kept.read(place)))
    });
    Bits::pack(earlier.chain([newest]))
}

/// Bytes that a store writes for each word of its vector.
#[hardware]
pub fn store_bytes(size: Bits) -> Bits {
    let bytes = field::Size::ALL.iter().map(|size| size.bytes().min(WORD_BYTES));
    size.choose(&bytes.map(|bytes| number(count_width(WORD_BYTES), bytes)).collect::<Vec<_>>())
}

/// The threads that a cache serves together with `leader`.
#[hardware]
fn companions(
    config: &Config,
    addresses: &[Bits],
    leader: Bits,
    local: Bit,
    constant: Bit,
) -> Bits {
    let led = leader.choose(addresses);
    let sector = |address| quotient(address, config.sector_bytes());
    let bank = |address| remainder(quotient(address, WORD_BYTES), config.banks);
    those(addresses.iter().enumerate(), |(n, &address)| {
        let same_word = bank(address).eq(bank(led));
        let same_local_sector = quotient(leader, config.banks).eq((n / config.banks) as u64);
        sector(address).eq(sector(led))
            & (local | constant).implies(same_word)
            & local.implies(same_local_sector)
    })
}

#[hardware]
pub fn coalesce(
    parent: &Module,
    config: &Config,
    checked: Stream<Checked>,
) -> (Stream<Pass>, Events) {
    let m = &parent.group("coalescer");
    let Checked { access, shared, local, rows } = checked.payload.clone();
    let Access { header, threads, addresses, data } = access.clone();
    let (store, constant) = (header.word.is(Opcode::St), header.word.is(Opcode::Ldc));
    let fence = header.word.is(Opcode::Fence) & Bits::from(config.sms > 1);
    let atomic = header.word.is(Opcode::Atom) & Bits::from(config.has_atomics());
    let samples = header.word.is(Opcode::Tex) & Bits::from(config.has_textures());
    let singly = atomic | samples;
    let incomplete = singly & header.element.ne(extra_operands(header.word));

    let served_before = m.register("served", config.memory_lanes(), 0);
    let repeats = m.register_of("repeats", header.element.zeroed());
    let word = header.element.gate(!singly) | repeats.value();
    let word_offset = word.append(index_of(WORD_BYTES)).extend(WORD_BITS);
    let addresses: Vec<_> = addresses.iter().map(|&address| address | word_offset).collect();
    let banks = addresses.iter().enumerate().map(|(n, &address)| {
        let own = remainder(quotient(address, WORD_BYTES), config.banks);
        local.bit(n).select(number(own.width(), n % config.banks), own).gate(!samples)
    });
    let banks: Vec<_> = banks.collect();

    let unserved = (threads & !served_before.value()).gate(checked.valid & !incomplete);
    let pending = singly.select(lowest_one(unserved), unserved);
    let requests = (0..config.memory_lanes()).map(|n| CrossbarRequest {
        valid: (pending & shared).bit(n),
        port: banks[n],
        payload: rows[n],
    });
    let every_bank = Bits::ones(config.banks);
    let crossed =
        crossbar(parent, "shared_crossbar", Sharing::Broadcast, requests.collect(), every_bank);
    let in_shared = (pending & shared).any();

    let leader = first_member(pending);
    let leads_local = local.bit_at(leader);
    let cached = pending & companions(config, &addresses, leader, leads_local, constant);
    let served =
        first_of([(in_shared, crossed.granted), (pending.any(), cached)], pending.zeroed());
    let left = unserved & !served;
    let whole_vector = singly | !store & !in_shared & !constant & !leads_local;

    let operands = (config.has_atomics() || config.has_textures())
        .then(|| operands(m, config, &access, checked.valid & incomplete, leader));
    // With one SM, nothing but an atomic changes memory behind the L1's back.
    let volatile = header.word.flag(field::VOLATILE) & !store & Bits::from(config.sms > 1);
    let targets = [
        (in_shared, Target::Shared),
        (constant, Target::Constant),
        (fence, Target::Fence),
        (samples, Target::Texture),
    ];
    let targets = targets.map(|(when, target)| (when, Enum::of(target)));
    let pass = Pass {
        target: first_of(targets, Enum::of(Target::Cached)),
        store: store | singly,
        uncached: atomic | volatile,
        atomic: config.has_atomics().then(|| Valid {
            valid: atomic,
            value: Atomic::new(header.word, leader.choose(&banks)),
        }),
        coordinates: config.has_textures().then(|| header.word.get(field::COORDINATES)),
        operands: operands.map(|value| Valid { valid: singly, value }),
        size: header.word.get(field::SIZE),
        warp: header.warp,
        address: leader.choose(&addresses),
        leader,
        local: leads_local,
        rows: atomic.select(
            vec![Valid { valid: high(), value: leader.choose(&rows) }; config.banks],
            crossed.ports,
        ),
        data: data.clone(),
        tag: Tag {
            partition: remainder(header.warp.bits, config.partitions),
            slot: header.slot,
            word,
            more_words: extra_words(header.word).gate(whole_vector),
            group: header.group,
            threads: served,
            banks,
            joins: (config.memory_lanes() > config.lanes)
                .then(|| Valid { valid: in_shared & !singly, value: (left & shared).any() }),
            bytes: addresses.iter().map(|&address| remainder(address, WORD_BYTES)).collect(),
        },
    };
    let (passes, _) = m.stream("pass", pending.any(), pass.clone());
    let passing = passes.fires();
    let word_done = passing & left.none();
    let last_word = store | fence | whole_vector | repeats.value().eq(extra_words(header.word));
    repeats.load_when(passing, (repeats.value() + 1).gate(!last_word));
    // Whether a pass leaves a thread is known too late in the cycle to take the next access in.
    let was_done = m.register("word_was_done", 1, 0);
    was_done.load_when(passing, left.none() & !last_word);
    let finished = checked.accept(pending.none() | passing & last_word & was_done.value());
    served_before.load_when(passing & last_word, served_before.value() | served);
    served_before.load_when(finished, served.zeroed());

    let trace = StoreTrace {
        valid: passing & store,
        warp: header.warp,
        group: header.group,
        mask: served,
        bytes: store_bytes(pass.size),
        address: addresses,
        data,
    };
    parent.wire("trace_store", trace);
    let mut events = Events::default();
    if let Some(operands) = operands.filter(|_| config.has_atomics()) {
        let thread = join(header.group, leader, config.memory_lanes()).resize(log2(WARP_SIZE));
        let (valid, operands) = (passing & atomic, operands.chunks(WORD_BITS));
        let trace =
            AtomicTrace { valid, warp: header.warp, thread, address: pass.address, operands };
        parent.wire("trace_atomic", trace);
        events.count(Counter::Atomics, valid);
    }

    m.assert("a_pass_serves_a_thread", pending.any().implies(served.any()));
    m.cover("mixed_spaces", in_shared & (pending & !shared).any());
    let (to_l1, to_shared) =
        (passing & !atomic & pass.target.is(Target::Cached), passing & !atomic & in_shared);
    let trace = PassTrace {
        valid: passing & !atomic,
        pc: header.pc,
        last: in_shared.select((left & shared).none(), left.none()),
        shared: in_shared,
        cached: to_l1,
        local: leads_local,
        constant,
        store,
    };
    parent.wire("trace_pass", trace);
    events.count(Counter::SharedPasses, to_shared);
    events.count(Counter::SharedAccesses, to_shared & (left & shared).none());
    events.count(Counter::LoadRequests, to_l1 & !store);
    events.count(Counter::LoadAccesses, to_l1 & !store & word_done);
    events.count(Counter::StoreRequests, to_l1 & store);
    events.count(Counter::StoreAccesses, to_l1 & store & word_done);
    (passes.stage(m, "pass"), events)
}
