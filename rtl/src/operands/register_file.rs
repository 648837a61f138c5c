//! A partition's register file: four banks, each with one read and one write port.
//!
//! A row holds one register for one beat of a warp. Crossbars give each bank to the first reader
//! and the first writer that want it, and refuse the others. Readers of one row share a turn. Data
//! comes in the cycle after the grant.

use heddle_isa::Register as Architectural;
use heddle_isa::control::FaultKind;

use crate::common::*;
use crate::crossbar::{Request, Sharing, crossbar, crossbar_return};
use crate::ecc::{self, Access, Arrays};

const BANKS: usize = Architectural::BANKS;

/// One beat of one register.
#[derive(Clone, Copy, Bundle)]
pub struct Place {
    /// Where the warp's registers begin: a multiple of [`Config::register_unit`].
    pub base: Bits,
    pub register: Bits,
    pub beat: Bits,
}

#[derive(Clone, Copy, Bundle)]
pub struct Reply {
    pub granted: Bit,
    /// For the read that was granted in the last cycle.
    pub data: Bits,
}

#[derive(Clone, Copy, Bundle)]
pub struct Write {
    pub place: Place,
    /// A bit for each lane.
    pub mask: Bits,
    pub data: Bits,
}

impl Reply {
    pub fn shape(config: &Config) -> Self {
        Self { granted: low(), data: Bits::zero(config.lanes * WORD_BITS) }
    }
}

fn rows(config: &Config) -> usize {
    config.register_rows() * config.beats() / BANKS
}

/// A place's bank and row.
///
/// Within a beat, registers collide just as `Register::bank` tells the compiler. Odd beats
/// use the other pair of banks, so that two registers already fill whole rows of all four.
fn locate(config: &Config, Place { base, register, beat }: Place) -> (Bits, Bits) {
    let bank = (register.bit(2) ^ beat.bit(0)).append(register.bit(0));
    let physical = base + register.resize(base.width());
    let row = match config.beats() {
        1 => quotient(physical, config.register_unit()).append(register.bit(1)),
        beats => join(quotient(physical, 2), quotient(beat, 2), beats / 2),
    };
    (bank, row.resize(index_width(rows(config))))
}

/// Returns a reply for each read, the set of the writes that are done, and what ECC has found.
pub fn register_file(
    parent: &Module,
    config: &Config,
    reads: Vec<Valid<Place>>,
    writes: Vec<Valid<Write>>,
) -> (Vec<Reply>, Bits, Events) {
    let m = &parent.child("register_file", "register_file");
    let reads = m.input("read", reads);
    let writes = m.input("write", writes);

    // Reads cross as places, so that no grant waits for the sum that makes a row.
    let place = reads[0].value;
    let reads = reads.iter().map(|read| Request {
        valid: read.valid,
        port: locate(config, read.value).0,
        payload: read.value.to_bits(),
    });
    let reads: Vec<_> = reads.collect();
    let writes = writes.iter().map(|&Valid { valid, value: Write { place, mask, data } }| {
        let (port, row) = locate(config, place);
        Request { valid, port, payload: (row, mask, data) }
    });
    let always = Bits::ones(BANKS);
    let reading = crossbar(m, "read_crossbar", Sharing::Broadcast, reads.clone(), always);
    let writing = crossbar(m, "write_crossbar", Sharing::Exclusive, writes.collect(), always);

    let mut arrays = Arrays::new(m, config, rows(config));
    let banks = reading.ports.iter().zip(&writing.ports).enumerate().map(|(n, (read, write))| {
        // The scoreboard keeps a read away from lanes that are being written.
        let write = write.clone().map(|(row, strobe, data)| ecc::Write { row, data, strobe });
        let read = read.clone().map(|bits| locate(config, place.with_bits(bits)).1);
        arrays.add(&format!("bank{n}"), Access { write, read, hold: low() })
    });
    let from = reads.iter().map(|read| m.capture("bank_read", read.valid, read.port)).collect();
    let data = crossbar_return(m, "operand_crossbar", from, banks.collect());

    let replies = reading.granted.bits().into_iter().zip(data);
    let replies = replies.map(|(granted, data)| Reply { granted, data }).collect();
    let events = arrays.events(&[(FaultKind::RegisterFileError, high())]);
    (m.output("reply", replies), m.output("written", writing.granted), m.output("event", events))
}
