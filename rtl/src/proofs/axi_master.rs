//! The memory port, between caches that ask for anything and any legal AXI4 slave.

use super::Proof;
use super::ghost::{any_constant, finishes, free_index, holds_until_taken, same, tally};
use crate::cache::{Command, MemoryRequest};
use crate::chip::axi_master::{Burst, FromMemory, ToMemory, axi_master};
use crate::common::*;

pub const PROOF: Proof = Proof {
    name: "axi-master",
    claim: "keeps AXI4's handshakes, sends each request once, lets no read pass a write, and finishes",
    small: |config| {
        (config.l1_misses, config.l2_misses, config.writes_in_flight, config.banks) = (2, 2, 2, 8)
    },
    harness,
};

/// The port takes these widths from its requests.
const LINES: usize = 4;
const DATA_BITS: usize = 2;

/// Asserts that each request makes its own transfers, once, before the next is taken.
#[hardware]
fn check_transfers(
    m: &Module,
    config: &Config,
    request: Valid<MemoryRequest>,
    to: &ToMemory,
    from: &FromMemory,
) -> Bit {
    let MemoryRequest { command, data, strobe, .. } =
        m.capture("sent", request.valid, request.value.clone());
    let write = request.value.command.write;
    let address = command.sector.append(Bits::zero(log2(config.sector_bytes())));
    let read = Burst {
        id: command.id.extend(from.rid.width()),
        address: join(quotient(address, LINE_BYTES), low(), LINE_BYTES),
        length: number(8, config.line_sectors() - 1),
    };
    let one_beat = Burst { address, ..read.zeroed() };
    let channels = [
        ("aw", write, to.write.clone().map(|it| it.to_bits()), from.awready, one_beat.to_bits()),
        (
            "w",
            write,
            to.data.clone().map(|it| it.to_bits()),
            from.wready,
            (data, strobe, high()).to_bits(),
        ),
        ("ar", !write, to.read.clone().map(|it| it.to_bits()), from.arready, read.to_bits()),
    ];
    let due = channels.map(|(name, needed, offer, ready, expected)| {
        let m = &m.group(name);
        let goes = offer.valid & ready;
        let due = set_register(m, "due", request.valid & needed, goes);
        holds_until_taken(m, &offer, ready);
        m.assert(
            "offers_only_the_request",
            offer.valid.implies(due & same(&offer.value, &expected)),
        );
        m.assert("goes_before_the_next_request", (request.valid & due).implies(goes));
        due
    });
    // A slave may wait for both halves of a write before it takes either.
    let [address_due, data_due, _] = due;
    let together = to.write.valid.eq(to.data.valid);
    m.assert("neither_half_waits_for_the_other", (address_due & data_due).implies(together));
    any_of(due)
}

#[hardware]
fn harness(m: &Module, config: &Config) -> String {
    let (ids, depth) = (config.l1_misses, config.writes_in_flight);
    let id = free_index(m, "id", ids);
    let sector = m.input("sector", index_of(LINES * config.line_sectors()));
    let write = m.input("write", low());
    let request = MemoryRequest {
        command: Command { write, id, sector },
        data: m.input("data", Bits::zero(DATA_BITS)),
        strobe: m.input("strobe", Bits::zero(DATA_BITS)),
        atomic: None,
        volatile: None,
    };
    let in_use = m.register("ids_in_use", ids, 0);
    let asks = m.input("asks", low()) & (write | !in_use.value().bit_at(id));
    let (requests, _) = m.stream("asked", asks, request.clone());
    let taken = Valid { valid: requests.fires(), value: request };

    // The slave answers only what it has taken, and ends a burst at its last beat.
    let free =
        m.input("slave", FromMemory { rdata: Bits::zero(DATA_BITS), ..FromMemory::shape(config) });
    let may_answer = m.forward("may_answer", low());
    let reading = m.register("reading", ids, 0);
    let beats: Vec<_> = (0..ids)
        .map(|n| m.register_of(&format!("beat_{n}"), index_of(config.line_sectors())))
        .collect();
    let beat = free.rid.choose(&beats.iter().map(Register::value).collect::<Vec<_>>());
    let from = FromMemory {
        bvalid: free.bvalid & may_answer.value(),
        rvalid: free.rvalid & (one_hot(free.rid, ids) & reading.value()).any(),
        rlast: beat.eq(config.line_sectors() as u64 - 1),
        ..free
    };
    let from = m.wire("m_axi", from);
    let (memory, to) = axi_master(m, config, requests, ids, from.clone());

    let addressed = to.write.valid & from.awready;
    let addresses = tally(m, "addresses", depth, addressed, from.bvalid);
    let data = tally(m, "data_beats", depth, to.data.valid & from.wready, from.bvalid);
    may_answer.drive(addresses.any() & data.any());
    let answering = only(from.rvalid, from.rid, ids);
    for (register, answered) in beats.iter().zip(answering.bits()) {
        register.load_when(answered, (beat + 1).gate(!from.rlast));
    }
    let begun = only(to.read.valid & from.arready, to.read.value.id, ids);
    reading.load(reading.value() & !answering.gate(from.rlast) | begun);
    let fill = memory.fill;
    let filled = only(fill.valid & fill.value.last, fill.value.id, ids);
    in_use.load(in_use.value() & !filled | only(taken.valid & !write, id, ids));

    // Writes are answered in order: count those up to the last one of the watched line.
    let line = any_constant(m, "watched_line", index_of(LINES));
    let of_line = |burst: &Burst| quotient(burst.address, LINE_BYTES).eq(line);
    let owed = m.register_of("answers_owed", addresses.zeroed());
    owed.load_when(from.bvalid & owed.value().any(), owed.value() - 1);
    let after_this = addresses + 1 - from.bvalid.extend(addresses.width());
    owed.load_when(addressed & of_line(&to.write.value), after_this);
    let reads_line = to.read.valid & of_line(&to.read.value);
    m.assert("no_read_passes_a_write", reads_line.implies(owed.value().none()));
    m.cover("read_another_line_meanwhile", to.read.valid & owed.value().any());

    let unsent = check_transfers(m, config, taken.clone(), &to, &from);
    let quiet = !unsent & addresses.none() & data.none() & in_use.value().none();
    m.assert("idle_exactly_when_nothing_is_owed", memory.idle.eq(quiet));

    let takes_all = from.awready & from.wready & from.arready;
    let answers_all =
        may_answer.value().implies(from.bvalid) & reading.value().any().implies(from.rvalid);
    let longest = depth + (ids + 1) * config.line_sectors() + 8;
    finishes(m, longest, (asks | !memory.idle) & !taken.valid, takes_all & answers_all);

    let arriving = (from.rid.low(id.width()), beat, from.rlast);
    let (arrived, expected) = m.delay("arrived", (from.rvalid, (arriving, from.rdata)));
    let given = ((fill.value.id, fill.value.sector, fill.value.last), fill.value.data);
    let right = fill.valid.eq(arrived) & arrived.implies(same(&given, &expected));
    m.assert("each_beat_is_the_next_sector_of_its_line", right);
    m.cover(
        "bursts_were_interleaved",
        filled.any() & any_of(beats.iter().map(|it| it.value().any())),
    );
    format!("reads {ids}, writes {depth}, beats {}, lines {LINES}", config.line_sectors())
}
