//! The AXI4 memory port. A read is a burst of one line, and a write is one sector.
//!
//! Requests leave in order, one a cycle. AXI keeps the writes of one id in order, but lets a read pass a
//! write. So the port remembers the line of each write until memory has acknowledged it. After a write to line
//! 7, a read of line 8 goes at once, but a read of line 7 stalls until the acknowledgement. A write stalls
//! while `writes_in_flight` lines are being remembered. Read data is always taken, and comes out a cycle later.
//!
//! A sector is one beat, unless `port_bits` makes the port narrower. A write is then a burst too, and the beats of
//! a read are gathered into sectors.

use super::axi_lite::PROTECTION_BITS;
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;

const ID_BITS: usize = 6;
const INCREMENTING: usize = 1;
/// `AxPROT`: unprivileged, non-secure data.
const NON_SECURE: usize = 0b010;
/// `AxCACHE`: normal memory that is neither cached nor buffered, so a write is answered only once it is in memory.
const NORMAL_UNBUFFERED: usize = 0b0010;

/// How many beats make a sector.
fn sector_beats(config: &Config) -> usize {
    config.sector_bytes() / config.beat_bytes()
}

#[derive(Clone, Bundle)]
pub struct MemoryStatus {
    /// A sector that memory has read.
    pub fill: Valid<Fill>,
    /// Memory has answered with an error. Held until reset.
    pub failed: Bit,
    /// No read or write is under way.
    pub idle: Bit,
}

/// What memory drives, under AXI's names.
#[derive(Clone, Bundle)]
pub struct FromMemory {
    /// Memory takes a write's address.
    pub awready: Bit,
    /// Memory takes a beat of its data.
    pub wready: Bit,
    /// A write's response is offered.
    pub bvalid: Bit,
    /// That response. With its upper bit set, it is an error.
    pub bresp: Bits,
    /// The id of that write.
    pub bid: Bits,
    /// Memory takes a read's address.
    pub arready: Bit,
    /// A beat of a read's data is offered.
    pub rvalid: Bit,
    /// Its response. With its upper bit set, it is an error.
    pub rresp: Bits,
    /// The id of that read.
    pub rid: Bits,
    /// It is the read's last beat.
    pub rlast: Bit,
    /// The beat's data.
    pub rdata: Bits,
}

#[hardware]
impl FromMemory {
    pub fn shape(config: &Config) -> Self {
        let (id, response) = (Bits::zero(ID_BITS), Bits::zero(2));
        Self {
            awready: low(),
            wready: low(),
            bvalid: low(),
            bresp: response,
            bid: id,
            arready: low(),
            rvalid: low(),
            rresp: response,
            rid: id,
            rlast: low(),
            rdata: Bits::zero(8 * config.beat_bytes()),
        }
    }
}

/// What an address channel carries.
#[derive(Clone, Bundle)]
pub struct Burst {
    /// The id that its answer will have.
    pub id: Bits,
    /// The address of its first byte.
    pub address: Bits,
    /// How many beats follow the first.
    pub length: Bits,
}

#[hardware]
impl Burst {
    fn new(config: &Config, command: &Command, sectors: usize) -> Self {
        let bytes = sectors * config.sector_bytes();
        let address = quotient(command.sector, sectors).append(Bits::zero(log2(bytes)));
        Self {
            id: command.id.extend(ID_BITS),
            address,
            length: number(8, bytes / config.beat_bytes() - 1),
        }
    }
}

/// What the write data channel carries.
#[derive(Clone, Copy, Bundle)]
pub struct WriteBeat {
    /// One beat of a write's data.
    pub data: Bits,
    /// A bit for each byte that it writes.
    pub strobe: Bits,
    /// It is the write's last beat.
    pub last: Bit,
}

/// What the read data channel carries.
#[derive(Clone, Copy, Bundle)]
struct ReadBeat {
    id: Bits,
    last: Bit,
    data: Bits,
}

/// What is offered to memory. Each holds until its channel is ready.
#[derive(Clone, Bundle)]
pub struct ToMemory {
    pub write: Valid<Burst>,
    pub data: Valid<WriteBeat>,
    pub read: Valid<Burst>,
}

/// The AXI4 memory port: its pins on the top module. Reads use `ids` different ids.
#[hardware]
pub fn memory_pins(
    m: &Module,
    config: &Config,
    requests: Stream<MemoryRequest>,
    ids: usize,
) -> MemoryStatus {
    let from = m.input("m_axi", FromMemory::shape(config));
    let (memory, ToMemory { write, data, read }) = axi_master(m, config, requests, ids, from);
    let output = |channel: &str, signals: &[(&str, Bits)]| {
        for &(name, value) in signals {
            m.output(&format!("m_axi_{channel}{name}"), value);
        }
    };
    let address_channel = |channel, Valid { valid, value: Burst { id, address, length } }| {
        let (size, burst) = (number(3, log2(config.beat_bytes())), number(2, INCREMENTING));
        output(channel, &[("id", id), ("addr", address.extend(WORD_BITS)), ("len", length)]);
        output(channel, &[("size", size), ("burst", burst), ("lock", low())]);
        let (cache, protection) =
            (number(4, NORMAL_UNBUFFERED), number(PROTECTION_BITS, NON_SECURE));
        output(channel, &[("cache", cache), ("prot", protection), ("valid", valid)]);
    };
    let Valid { valid, value: WriteBeat { data: beat, strobe, last } } = data;
    address_channel("aw", write);
    output("w", &[("data", beat), ("strb", strobe), ("last", last), ("valid", valid)]);
    output("b", &[("ready", high())]);
    address_channel("ar", read);
    output("r", &[("ready", high())]);
    memory
}

/// Turns the GPU's reads and writes into AXI4 transfers, in order. A read waits while a write to its line
/// has not been acknowledged.
#[hardware]
pub fn axi_master(
    parent: &Module,
    config: &Config,
    requests: Stream<MemoryRequest>,
    ids: usize,
    from: FromMemory,
) -> (MemoryStatus, ToMemory) {
    let m = &parent.child("axi_master", "axi_master");
    let request = m.input_stream("offered", requests).stage(m, "request");
    let from = m.input("from_memory", from);
    let MemoryRequest { command, data, strobe, .. } = request.payload.clone();
    let line = quotient(command.sector, config.line_sectors());

    let writes = send_write(m, config, request.valid & command.write, line, &from);
    let reading =
        send_read(m, config, request.valid & !command.write, writes.line_is_pending, &from);
    let read_sent = reading & from.arready;
    request.accept(read_sent | writes.sent);
    let fill = receive(m, config, ids, command.id.width(), &from);

    let reads = m.register("reads_in_flight", count_width(ids * (config.l2_misses + 1)), 0);
    let [more, fewer] =
        [read_sent, fill.valid & fill.value.last].map(|it| it.extend(reads.value().width()));
    reads.load(reads.value() + more - fewer);

    let failing = from.bvalid & from.bresp.top() | from.rvalid & from.rresp.top();
    let status = MemoryStatus {
        fill,
        failed: set_register(m, "bus_error", failing, low()),
        idle: !request.valid & writes.idle & reads.value().none(),
    };
    let one_id = Command { id: command.id.zeroed(), ..command.clone() };
    let part =
        |whole: Bits| writes.beat.choose(&whole.chunks(whole.width() / sector_beats(config)));
    let beat = WriteBeat { data: part(data), strobe: part(strobe), last: writes.is_last_beat };
    let to = ToMemory {
        write: Valid { valid: writes.offers_address, value: Burst::new(config, &one_id, 1) },
        data: Valid { valid: writes.offers_data, value: beat },
        read: Valid { valid: reading, value: Burst::new(config, &command, config.line_sectors()) },
    };
    (m.output("", status), m.output("to_memory", to))
}

/// The state of the write channels.
struct Writes {
    offers_address: Bit,
    offers_data: Bit,
    /// Which beat of the sector that is.
    beat: Bits,
    is_last_beat: Bit,
    /// Memory has now taken both the address and the data.
    sent: Bit,
    /// A write to the current request's line has not been acknowledged yet.
    line_is_pending: Bit,
    idle: Bit,
}

/// Writes: offer the address and the data, each until it is taken, and remember the line until memory
/// acknowledges the write.
#[hardware]
fn send_write(
    m: &Module,
    config: &Config,
    wants_write: Bit,
    line: Bits,
    from: &FromMemory,
) -> Writes {
    let depth = config.writes_in_flight;
    /// A ring with a bit for each write that memory has not acknowledged yet.
    let unanswered = m.register("unanswered", depth, 0);
    let writing = wants_write & !unanswered.value().all();
    let [address_sent, data_sent] =
        ["address_sent", "data_sent"].map(|name| m.register(name, 1, 0));
    let offers_address = writing & !address_sent.value();
    let offers_data = writing & !data_sent.value();
    let address_done = address_sent.value() | offers_address & from.awready;
    let beat = wrapping_counter(m, "written_beat", sector_beats(config), offers_data & from.wready);
    let is_last_beat = beat.eq(sector_beats(config) as u64 - 1);
    let data_done = data_sent.value() | offers_data & from.wready & is_last_beat;
    let sent = address_done & data_done;
    address_sent.load(address_done & !sent);
    data_sent.load(data_done & !sent);

    let newest = ring_pointer(m, "newest_write", depth, sent).gate(sent);
    let oldest = ring_pointer(m, "oldest_write", depth, from.bvalid).gate(from.bvalid);
    unanswered.load(unanswered.value() & !oldest | newest);
    let same_line = those(newest.bits(), |newest| m.capture("written_line", newest, line).eq(line));
    let line_is_pending = (same_line & unanswered.value()).any();

    m.assert("write_response_was_due", (oldest & !unanswered.value()).none());
    m.cover("out_of_writes", wants_write & !writing);
    Writes {
        offers_address,
        offers_data,
        beat,
        is_last_beat,
        sent,
        line_is_pending,
        idle: unanswered.value().none(),
    }
}

/// Reads: offer the address once no write to the same line is pending.
#[hardware]
fn send_read(
    m: &Module,
    config: &Config,
    wants_read: Bit,
    line_is_pending: Bit,
    from: &FromMemory,
) -> Bit {
    let may_read = wants_read.select(!line_is_pending, low());
    m.cover("read_waited_for_a_write", wants_read & !may_read);
    if config.line_sectors() == 1 {
        return may_read;
    }
    // The comparison of the lines is slow, and a read of several beats can spare a cycle for it.
    let cleared = m.register("read_cleared", 1, 0);
    cleared.load(may_read & !(cleared.value() & from.arready));
    cleared.value()
}

/// Read data: number the beats of each burst, and make the sectors of a line from them. The bursts of
/// different ids may be interleaved.
#[hardware]
fn receive(
    m: &Module,
    config: &Config,
    ids: usize,
    id_bits: usize,
    from: &FromMemory,
) -> Valid<Fill> {
    let arriving = ReadBeat { id: from.rid.low(id_bits), last: from.rlast, data: from.rdata };
    let beat = Valid { valid: from.rvalid, value: arriving }.then(m, "beat", |beat| beat);
    let ReadBeat { id, last, data } = beat.value;
    let (beats, parts) = (LINE_BYTES / config.beat_bytes(), sector_beats(config));
    if beats == 1 {
        return beat.map(|_| Fill { id, sector: low(), last, data });
    }
    let this_burst = only(beat.valid, id, ids);
    let begun = set_register(m, "burst_begun", this_burst.gate(!last), this_burst);
    let beats_read = m.table("beats_read", ids, index_of(beats));
    let position = beats_read.read(id).gate(begun.bit_at(id));
    beats_read.write(beat.valid, id, position + 1);

    let earlier_parts = (0..parts as u64 - 1).map(|part| {
        let table = m.table("earlier_part", ids, data);
        table.write(beat.valid & remainder(position, parts).eq(part), id, data);
        table.read(id)
    });
    let data = Bits::pack(earlier_parts.chain([data]));
    let valid = beat.valid & remainder(position, parts).eq(parts as u64 - 1);
    Valid { valid, value: Fill { id, sector: quotient(position, parts), last, data } }
}
