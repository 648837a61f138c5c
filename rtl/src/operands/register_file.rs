//! A partition's register file: four banks, each with one read and one write port.
//!
//! A row holds one register for one beat of a warp. Crossbars give each bank to the first reader and the
//! first writer that want it, and refuse the others. Readers of one row share a turn.
//!
//! In an even beat, `r0`, `r1` and `r4` lie in banks 0, 1 and 2, so all three can be read at once. `r0` and
//! `r2` both lie in bank 0. That is a *bank conflict*: the later reader is refused, and asks again in the
//! next cycle. Data comes in the cycle after the grant.

use heddle_hdl::{LeafPath, LeafVisitor};
use heddle_isa::Register as Architectural;
use heddle_isa::control::FaultKind;

use crate::common::*;
use crate::crossbar::{CrossbarRequest, Sharing, crossbar, crossbar_return};
use crate::ecc::{ArrayAccess, ArrayWrite, Arrays};

const BANKS: usize = Architectural::BANKS;

/// One beat of one register.
#[derive(Clone, Copy, Bundle)]
pub struct RegisterAddress {
    /// Where the warp's registers begin: a multiple of [`Config::register_unit`].
    pub base: Bits,
    /// The register's number in the warp.
    pub register: Bits,
    /// Which run of `lanes` threads.
    pub beat: Bits,
}

#[derive(Clone, Copy, Bundle)]
pub struct ReadReply {
    /// The read is served in this cycle.
    pub granted: Bit,
    /// The data of the read that was granted in the last cycle.
    pub data: Bits,
}

#[derive(Clone, Copy)]
pub struct RegisterWrite {
    pub address: RegisterAddress,
    /// A bit for each lane that is written.
    pub mask: Bits,
    /// A word for each lane.
    pub data: Bits,
}

/// A write into the register file, and the warp that it is for.
#[derive(Clone, Copy, Bundle)]
pub struct WarpWrite {
    /// The warp whose register it is.
    pub warp: WarpId,
    pub write: RegisterWrite,
}

/// The address is `place` in the ports' names, which are documented and stable.
impl Bundle for RegisterWrite {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        Self {
            address: self.address.map_leaves(&path.field("place"), visit),
            mask: self.mask.map_leaves(
                &path.documented_field("mask", "A bit for each lane that is written."),
                visit,
            ),
            data: self
                .data
                .map_leaves(&path.documented_field("data", "A word for each lane."), visit),
        }
    }
}

impl ReadReply {
    pub fn shape(config: &Config) -> Self {
        Self { granted: low(), data: Bits::zero(config.lanes * WORD_BITS) }
    }
}

fn rows(config: &Config) -> usize {
    config.register_rows() * config.beats() / BANKS
}

/// The bank and the row of an address.
///
/// Within a beat, registers collide just as `Register::bank` tells the compiler. Odd beats
/// use the other pair of banks, so that two registers already fill whole rows of all four.
#[hardware]
fn locate(
    config: &Config,
    RegisterAddress { base, register, beat }: RegisterAddress,
) -> (Bits, Bits) {
    let bank = (register.bit(2) ^ beat.bit(0)).append(register.bit(0));
    let physical = base + register.resize(base.width());
    let row = match config.beats() {
        1 => quotient(physical, config.register_unit()).append(register.bit(1)),
        beats => join(quotient(physical, 2), quotient(beat, 2), beats / 2),
    };
    (bank, row.resize(index_width(rows(config))))
}

/// A partition's registers, in four banks. Each bank serves the lowest-numbered reader and writer that
/// want it. A read is granted within the cycle, and its data comes in the next. `written` has a bit for
/// each writer that is served.
#[hardware]
pub fn register_file(
    parent: &Module,
    config: &Config,
    reads: Vec<Valid<RegisterAddress>>,
    writes: Vec<Valid<RegisterWrite>>,
) -> (Vec<ReadReply>, Bits, Events) {
    let m = &parent.child("register_file", "register_file");
    let reads = m.input("read", reads);
    let writes = m.input("write", writes);

    // A read crosses with its whole address, so that no grant waits for the sum that makes its row.
    let address = reads[0].value;
    let reads = reads.iter().map(|read| CrossbarRequest {
        valid: read.valid,
        port: locate(config, read.value).0,
        payload: read.value.to_bits(),
    });
    let reads: Vec<_> = reads.collect();
    // The positions in this tuple are in the names of the crossbar's ports, which are documented and stable.
    let writes =
        writes.iter().map(|&Valid { valid, value: RegisterWrite { address, mask, data } }| {
            let (port, row) = locate(config, address);
            CrossbarRequest { valid, port, payload: (row, mask, data) }
        });
    let always = Bits::ones(BANKS);
    let reading = crossbar(m, "read_crossbar", Sharing::Broadcast, reads.clone(), always);
    let writing = crossbar(m, "write_crossbar", Sharing::Exclusive, writes.collect(), always);

    let mut arrays = Arrays::new(m, config, rows(config));
    let banks = reading.ports.iter().zip(&writing.ports).enumerate().map(|(n, (read, write))| {
        // The scoreboard keeps a read away from lanes that are being written.
        let write = write.clone().map(|(row, strobe, data)| ArrayWrite { row, data, strobe });
        let read = read.clone().map(|bits| locate(config, address.with_bits(bits)).1);
        arrays.add(&format!("bank{n}"), ArrayAccess { write, read, hold: low() })
    });
    let from = reads.iter().map(|read| m.capture("bank_read", read.valid, read.port)).collect();
    let data = crossbar_return(m, "operand_crossbar", from, banks.collect());

    let replies = reading.granted.bits().into_iter().zip(data);
    let replies = replies.map(|(granted, data)| ReadReply { granted, data }).collect();
    let events = arrays.events(&[(FaultKind::RegisterFileError, high())]);
    (m.output("reply", replies), m.output("written", writing.granted), m.output("event", events))
}
