//! The AXI4 memory port. A read is a burst of one line; a write is one beat.
//!
//! Requests leave in order, one a cycle. AXI keeps writes of one id in order, but lets a read pass
//! a write. So a read stalls while a write to its line is unanswered, and a write stalls when no
//! more lines can be remembered. Read data is always taken, and comes out a cycle later.

use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;

const ID_BITS: usize = 6;
const INCREMENTING: usize = 1;

pub struct Memory {
    pub fill: Valid<Fill>,
    /// Memory has answered with an error. Held until reset.
    pub failed: Bit,
    pub idle: Bit,
}

/// Drives an address channel, and returns whether it takes the address.
fn address_channel(
    m: &Module,
    config: &Config,
    channel: &str,
    valid: Bit,
    command: Command,
    beats: usize,
) -> Bit {
    let output = |name, value| m.output(&format!("m_axi_{channel}{name}"), value);
    let burst_bytes = beats * config.sector_bytes();
    output("id", command.id.extend(ID_BITS));
    output("addr", quotient(command.sector, beats).append(Bits::zero(log2(burst_bytes))));
    output("len", number(8, beats - 1));
    output("size", number(3, log2(config.sector_bytes())));
    output("burst", number(2, INCREMENTING));
    output("valid", valid);
    valid & m.input(&format!("m_axi_{channel}ready"), low())
}

/// Takes every response on a channel. Returns whether one comes, and whether it is an error.
fn response_channel(m: &Module, channel: &str) -> (Bit, Bit) {
    m.output(&format!("m_axi_{channel}ready"), high());
    let valid = m.input(&format!("m_axi_{channel}valid"), low());
    (valid, valid & m.input(&format!("m_axi_{channel}resp"), Bits::zero(2)).top())
}

/// Numbers the beats of each burst. Bursts of different ids may be interleaved.
fn count_beats(m: &Module, config: &Config, beat: &Valid<(Bits, Bit, Bits)>) -> Bits {
    let (id, last, _) = beat.value;
    let (ids, shape) = (crate::sm::ids(config), index_of(config.line_sectors()));
    if config.line_sectors() == 1 {
        return shape;
    }
    let this = only(beat.valid, id, ids);
    let begun = set_register(m, "burst_begun", this.gate(!last), this);
    let counts = m.table("beats_read", ids, shape);
    let count = counts.read(id).gate(begun.bit_at(id));
    counts.write(beat.valid, id, count + 1);
    count
}

/// Adds the ports to the top module. No request is taken once `stopped`.
pub fn axi_master(
    m: &Module,
    config: &Config,
    requests: Stream<MemoryRequest>,
    stopped: Bit,
) -> Memory {
    let request = fork(m, "allowed_request", requests, &[!stopped]).remove(0).stage(m, "request");
    let MemoryRequest { command, data, strobe } = request.payload.clone();
    let line = quotient(command.sector, config.line_sectors());

    let depth = config.writes_in_flight;
    let unanswered = m.register("unanswered", depth, 0);
    let writing = request.valid & command.write & !unanswered.value().all();
    let [address_sent, data_sent] =
        ["address_sent", "data_sent"].map(|name| m.register(name, 1, 0));
    let one_id = Command { id: command.id.zeroed(), ..command.clone() };
    let address_going =
        address_channel(m, config, "aw", writing & !address_sent.value(), one_id, 1);
    let offering = writing & !data_sent.value();
    m.output("m_axi_wdata", data);
    m.output("m_axi_wstrb", strobe);
    m.output("m_axi_wlast", high());
    m.output("m_axi_wvalid", offering);
    let data_going = offering & m.input("m_axi_wready", low());
    let sent = [(&address_sent, address_going), (&data_sent, data_going)];
    let written = all_of(sent.map(|(before, now)| before.value() | now));
    for (before, now) in sent {
        before.load((before.value() | now) & !written);
    }

    m.input("m_axi_bid", Bits::zero(ID_BITS));
    let (answered, write_failed) = response_channel(m, "b");
    let newest = ring_pointer(m, "newest_write", depth, written).gate(written);
    let oldest = ring_pointer(m, "oldest_write", depth, answered).gate(answered);
    unanswered.load(unanswered.value() & !oldest | newest);
    let same_line = those(newest.bits(), |newest| m.capture("written_line", newest, line).eq(line));

    let wants_read = request.valid & !command.write;
    let reading = wants_read.select((same_line & unanswered.value()).none(), low());
    let read = address_channel(m, config, "ar", reading, command.clone(), config.line_sectors());
    request.accept(read | written);

    let (valid, read_failed) = response_channel(m, "r");
    let id = m.input("m_axi_rid", Bits::zero(ID_BITS)).low(command.id.width());
    let value = (id, m.input("m_axi_rlast", low()), m.input("m_axi_rdata", data));
    let beat = Valid { valid, value }.then(m, "beat", |beat| beat);
    let sector = count_beats(m, config, &beat);
    let fill = beat.map(|(id, last, data)| Fill { id, sector, last, data });

    let reads = m.register("reads_in_flight", count_width(1 << ID_BITS), 0);
    let [more, fewer] =
        [read, fill.valid & fill.value.last].map(|it| it.extend(reads.value().width()));
    reads.load(reads.value() + more - fewer);

    m.assert("write_response_was_due", (oldest & !unanswered.value()).none());
    m.cover("read_waited_for_a_write", wants_read & !reading);
    m.cover("out_of_writes", request.valid & command.write & !writing);
    Memory {
        fill,
        failed: set_register(m, "bus_error", write_failed | read_failed, low()),
        idle: !request.valid & unanswered.value().none() & reads.value().none(),
    }
}
