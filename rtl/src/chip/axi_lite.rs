//! The AXI4-Lite control port, as plain register reads and writes.
//!
//! It has one read and one write under way at a time, each answered two cycles after it is taken.
//! Only whole words can be written: a write with any strobe clear is refused with SLVERR.
//!
//! AXI sends a write's address and its data on separate channels, in either order. If the data comes in cycle
//! 0 and the address in cycle 3, the data is held, the register is written in cycle 4, and the response is
//! offered from cycle 5. A channel stalls while it holds a transfer.
//!
//! Before the GPU resets itself, the port *closes*: it finishes the accesses that have begun, and takes no others.

use heddle_isa::control::ADDRESS_BITS;

use crate::common::*;

pub const OKAY: u64 = 0;
pub const SLVERR: u64 = 2;
const RESPONSE_BITS: usize = 2;
/// The width of `AxPROT`. This port serves every kind of access alike.
pub const PROTECTION_BITS: usize = 3;

/// A write to a control register.
#[derive(Clone, Copy, Bundle)]
pub struct ControlWrite {
    pub address: Bits,
    pub data: Bits,
}

/// What the write data channel has brought.
#[derive(Clone, Copy, Bundle)]
struct HostData {
    word: Bits,
    /// Every strobe was set.
    whole: Bit,
}

pub struct RegisterPort {
    pub write: Valid<ControlWrite>,
    /// The address that is read in this cycle.
    pub read: Valid<Bits>,
    pub read_data: Forward<Bits>,
    /// It is closing, and no access is under way.
    pub is_closed: Bit,
}

/// What the host drives, under AXI's names.
#[derive(Clone, Copy, Bundle)]
pub struct FromHost {
    /// A write's address is offered.
    pub awvalid: Bit,
    /// The register to write.
    pub awaddr: Bits,
    /// The write's privilege, which is ignored.
    pub awprot: Bits,
    /// A write's data is offered.
    pub wvalid: Bit,
    /// The word to write.
    pub wdata: Bits,
    /// A bit for each of its bytes. All must be set.
    pub wstrb: Bits,
    /// The host takes a write's response.
    pub bready: Bit,
    /// A read's address is offered.
    pub arvalid: Bit,
    /// The register to read.
    pub araddr: Bits,
    /// The read's privilege, which is ignored.
    pub arprot: Bits,
    /// The host takes a read's data.
    pub rready: Bit,
}

impl FromHost {
    pub fn shape() -> Self {
        Self {
            awvalid: low(),
            awaddr: Bits::zero(ADDRESS_BITS),
            awprot: Bits::zero(PROTECTION_BITS),
            wvalid: low(),
            wdata: Bits::zero(WORD_BITS),
            wstrb: Bits::zero(WORD_BYTES),
            bready: low(),
            arvalid: low(),
            araddr: Bits::zero(ADDRESS_BITS),
            arprot: Bits::zero(PROTECTION_BITS),
            rready: low(),
        }
    }
}

/// What the GPU drives.
#[derive(Clone, Copy, Bundle)]
pub struct ToHost {
    /// A write's address is taken.
    pub awready: Bit,
    /// A write's data is taken.
    pub wready: Bit,
    /// A write's response is offered.
    pub bvalid: Bit,
    /// That response: 0 for OKAY, or 2 for SLVERR.
    pub bresp: Bits,
    /// A read's address is taken.
    pub arready: Bit,
    /// A read's data is offered.
    pub rvalid: Bit,
    /// The word that was read.
    pub rdata: Bits,
    /// The read's response, which is always OKAY.
    pub rresp: Bits,
}

/// Takes one transfer on a channel, and holds it until `release`.
#[hardware]
fn hold<T: Bundle>(m: &Module, channel: &str, valid: Bit, payload: T, release: Bit) -> Valid<T> {
    let full = m.register(&format!("{channel}_held"), 1, 0);
    full.load(full.value().select(!release, valid));
    Valid { valid: full.value(), value: m.capture(channel, valid & !full.value(), payload) }
}

/// The AXI4-Lite handshakes: hold each channel's transfer, do the read or write, and offer the response.
#[hardware]
pub fn accesses(m: &Module, from: FromHost, closing: Bit) -> (RegisterPort, ToHost) {
    let word_address = |address| address & !number(ADDRESS_BITS, WORD_BYTES - 1);

    let writing = m.forward("control_writing", low());
    /// The write channels take transfers. Half of a write must be completed even while the port closes.
    let writes_are_open = m.forward("writes_are_open", low());
    let address = hold(
        m,
        "aw",
        from.awvalid & writes_are_open.value(),
        word_address(from.awaddr),
        writing.value(),
    );
    let data = hold(
        m,
        "w",
        from.wvalid & writes_are_open.value(),
        HostData { word: from.wdata, whole: from.wstrb.all() },
        writing.value(),
    );
    writes_are_open.drive(!closing | address.valid | data.valid);
    let bvalid = set_register(m, "b_offered", writing.value(), from.bready);
    writing.drive(address.valid & data.valid & !bvalid);
    let HostData { word: value, whole } = data.value;
    let [okay, error] = [OKAY, SLVERR].map(|code| Bits::constant(RESPONSE_BITS, code));

    let reading = m.forward("control_reading", low());
    let read = hold(m, "ar", from.arvalid & !closing, word_address(from.araddr), reading.value());
    let rvalid = set_register(m, "r_offered", reading.value(), from.rready);
    reading.drive(read.valid & !rvalid);
    let read_data = m.forward("control_read_data", value);

    let to = ToHost {
        awready: !address.valid & writes_are_open.value(),
        wready: !data.valid & writes_are_open.value(),
        bvalid,
        bresp: m.capture("write_response", writing.value(), whole.select(okay, error)),
        arready: !read.valid & !closing,
        rvalid,
        rdata: m.capture("read_response", reading.value(), read_data.value()),
        rresp: okay,
    };
    let port = RegisterPort {
        write: Valid {
            valid: writing.value() & whole,
            value: ControlWrite { address: address.value, data: value },
        },
        read: Valid { valid: reading.value(), value: read.value },
        read_data,
        is_closed: !writes_are_open.value() & !bvalid & !read.valid & !rvalid,
    };
    (port, to)
}
