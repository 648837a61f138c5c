//! The AXI4-Lite control port, as plain register reads and writes.
//!
//! It has one read and one write under way at a time, each answered two cycles after it is taken.
//! Only whole words can be written: a write with any strobe clear is refused with SLVERR.

use heddle_isa::control::ADDRESS_BITS;

use crate::common::*;

const OKAY: u64 = 0;
const SLVERR: u64 = 2;
const RESPONSE_BITS: usize = 2;

pub struct RegisterPort {
    /// An address, and its new value.
    pub write: Valid<(Bits, Bits)>,
    pub read_address: Bits,
    pub read_data: Forward<Bits>,
}

/// Takes one transfer on a channel, and holds it until `release`.
fn hold<T: Bundle>(m: &Module, channel: &str, payload: T, release: Bit) -> Valid<T> {
    let valid = m.input(&format!("s_axil_{channel}valid"), low());
    let full = m.register(&format!("{channel}_held"), 1, 0);
    m.output(&format!("s_axil_{channel}ready"), !full.value());
    full.load(full.value().select(!release, valid));
    Valid { valid: full.value(), value: m.capture(channel, valid & !full.value(), payload) }
}

/// Offers a response from the cycle after `answering`. Returns whether one is on offer.
fn respond(m: &Module, channel: &str, answering: Bit) -> Bit {
    let ready = m.input(&format!("s_axil_{channel}ready"), low());
    let offered = m.register(&format!("{channel}_offered"), 1, 0);
    offered.load(answering | offered.value() & !ready);
    m.output(&format!("s_axil_{channel}valid"), offered.value());
    offered.value()
}

/// Adds the ports to the top module.
pub fn register_port(m: &Module) -> RegisterPort {
    let input = |name, width| m.input(&format!("s_axil_{name}"), Bits::zero(width));
    let word_address = |name| input(name, ADDRESS_BITS) & !number(ADDRESS_BITS, WORD_BYTES - 1);

    let writing = m.forward("control_writing", low());
    let address = hold(m, "aw", word_address("awaddr"), writing.value());
    let data = hold(
        m,
        "w",
        (input("wdata", WORD_BITS), input("wstrb", WORD_BYTES).all()),
        writing.value(),
    );
    writing.drive(address.valid & data.valid & !respond(m, "b", writing.value()));
    let (value, whole) = data.value;
    let [okay, error] = [OKAY, SLVERR].map(|code| Bits::constant(RESPONSE_BITS, code));
    m.output(
        "s_axil_bresp",
        m.capture("write_response", writing.value(), whole.select(okay, error)),
    );

    let reading = m.forward("control_reading", low());
    let read = hold(m, "ar", word_address("araddr"), reading.value());
    reading.drive(read.valid & !respond(m, "r", reading.value()));
    let read_data = m.forward("control_read_data", value);
    m.output("s_axil_rdata", m.capture("read_response", reading.value(), read_data.value()));
    m.output("s_axil_rresp", okay);

    RegisterPort {
        write: Valid { valid: writing.value() & whole, value: (address.value, value) },
        read_address: read.value,
        read_data,
    }
}
