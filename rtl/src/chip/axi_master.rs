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

/// What memory drives, under AXI's names.
#[derive(Clone, Bundle)]
pub struct FromMemory {
    pub awready: Bit,
    pub wready: Bit,
    pub bvalid: Bit,
    pub bresp: Bits,
    pub bid: Bits,
    pub arready: Bit,
    pub rvalid: Bit,
    pub rresp: Bits,
    pub rid: Bits,
    pub rlast: Bit,
    pub rdata: Bits,
}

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
            rdata: Bits::zero(config.sector_bits()),
        }
    }
}

/// What an address channel carries.
#[derive(Clone, Bundle)]
pub struct Burst {
    pub id: Bits,
    pub address: Bits,
    /// One less than its beats.
    pub length: Bits,
}

impl Burst {
    fn new(config: &Config, command: &Command, beats: usize) -> Self {
        let bytes = beats * config.sector_bytes();
        Self {
            id: command.id.extend(ID_BITS),
            address: quotient(command.sector, beats).append(Bits::zero(log2(bytes))),
            length: number(8, beats - 1),
        }
    }
}

/// What is offered to memory. Each holds until its channel is ready.
pub struct ToMemory {
    pub write: Valid<Burst>,
    /// A beat, and its strobes.
    pub data: Valid<(Bits, Bits)>,
    pub read: Valid<Burst>,
}

/// Adds the ports to the top module. Reads use so many `ids`.
pub fn axi_master(
    m: &Module,
    config: &Config,
    requests: Stream<MemoryRequest>,
    ids: usize,
) -> Memory {
    let from = m.input("m_axi", FromMemory::shape(config));
    let (memory, ToMemory { write, data, read }) = transfers(m, config, requests, ids, from);
    let output = |channel: &str, signals: &[(&str, Bits)]| {
        for &(name, value) in signals {
            m.output(&format!("m_axi_{channel}{name}"), value);
        }
    };
    let address_channel = |channel, Valid { valid, value: Burst { id, address, length } }| {
        let (size, burst) = (number(3, log2(config.sector_bytes())), number(2, INCREMENTING));
        output(channel, &[("id", id), ("addr", address), ("len", length)]);
        output(channel, &[("size", size), ("burst", burst), ("valid", valid)]);
    };
    let Valid { valid, value: (beat, strobe) } = data;
    address_channel("aw", write);
    output("w", &[("data", beat), ("strb", strobe), ("last", high()), ("valid", valid)]);
    output("b", &[("ready", high())]);
    address_channel("ar", read);
    output("r", &[("ready", high())]);
    memory
}

/// Numbers the beats of each burst. Bursts of different ids may be interleaved.
fn count_beats(m: &Module, config: &Config, ids: usize, beat: &Valid<(Bits, Bit, Bits)>) -> Bits {
    let (id, last, _) = beat.value;
    let shape = index_of(config.line_sectors());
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

/// The logic behind the ports.
pub fn transfers(
    m: &Module,
    config: &Config,
    requests: Stream<MemoryRequest>,
    ids: usize,
    from: FromMemory,
) -> (Memory, ToMemory) {
    let request = requests.stage(m, "request");
    let MemoryRequest { command, data, strobe, .. } = request.payload.clone();
    let line = quotient(command.sector, config.line_sectors());

    let depth = config.writes_in_flight;
    let unanswered = m.register("unanswered", depth, 0);
    let writing = request.valid & command.write & !unanswered.value().all();
    let [address_sent, data_sent] =
        ["address_sent", "data_sent"].map(|name| m.register(name, 1, 0));
    let [addressing, offering] = [&address_sent, &data_sent].map(|sent| writing & !sent.value());
    let sent = [(&address_sent, addressing & from.awready), (&data_sent, offering & from.wready)];
    let written = all_of(sent.map(|(before, now)| before.value() | now));
    for (before, now) in sent {
        before.load((before.value() | now) & !written);
    }

    let newest = ring_pointer(m, "newest_write", depth, written).gate(written);
    let oldest = ring_pointer(m, "oldest_write", depth, from.bvalid).gate(from.bvalid);
    unanswered.load(unanswered.value() & !oldest | newest);
    let same_line = those(newest.bits(), |newest| m.capture("written_line", newest, line).eq(line));

    let wants_read = request.valid & !command.write;
    let clear = wants_read.select((same_line & unanswered.value()).none(), low());
    // A read of several beats can spare a cycle for that comparison, which is slow.
    let reading = if config.line_sectors() == 1 {
        clear
    } else {
        let cleared = m.register("read_cleared", 1, 0);
        cleared.load(clear & !(cleared.value() & from.arready));
        cleared.value()
    };
    let read = reading & from.arready;
    request.accept(read | written);

    let value = (from.rid.low(command.id.width()), from.rlast, from.rdata);
    let beat = Valid { valid: from.rvalid, value }.then(m, "beat", |beat| beat);
    let sector = count_beats(m, config, ids, &beat);
    let fill = beat.map(|(id, last, data)| Fill { id, sector, last, data });

    let reads = m.register("reads_in_flight", count_width(ids * (config.l2_misses + 1)), 0);
    let [more, fewer] =
        [read, fill.valid & fill.value.last].map(|it| it.extend(reads.value().width()));
    reads.load(reads.value() + more - fewer);

    m.assert("write_response_was_due", (oldest & !unanswered.value()).none());
    m.cover("read_waited_for_a_write", wants_read & !clear);
    m.cover("out_of_writes", request.valid & command.write & !writing);
    let failing = from.bvalid & from.bresp.top() | from.rvalid & from.rresp.top();
    let memory = Memory {
        fill,
        failed: set_register(m, "bus_error", failing, low()),
        idle: !request.valid & unanswered.value().none() & reads.value().none(),
    };
    let one_id = Command { id: command.id.zeroed(), ..command.clone() };
    let to = ToMemory {
        write: Valid { valid: addressing, value: Burst::new(config, &one_id, 1) },
        data: Valid { valid: offering, value: (data, strobe) },
        read: Valid { valid: reading, value: Burst::new(config, &command, config.line_sectors()) },
    };
    (memory, to)
}
