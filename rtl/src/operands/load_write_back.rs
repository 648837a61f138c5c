//! Write-back for loads: writes returning data into the register file, a beat a cycle.
//!
//! On `fermi` the load/store unit returns a word for each of 32 threads at once, and a beat is 16 threads.
//! Data for the whole warp therefore takes two cycles here, and data for threads 0 to 7 alone takes one,
//! because a beat without a thread is skipped. It stalls while arithmetic is writing the same bank.

use heddle_isa::Register as Architectural;
use heddle_isa::field::Size;

use super::load_slots::{LoadSlots, PendingLoad};
use super::register_file::{RegisterAddress, RegisterWrite};
use crate::common::*;
use crate::pipeline::{Completion, LoadData};

/// Where its data takes several beats to write, the load/store unit is quicker than this port. A queue
/// lets it serve the other partitions meanwhile. This depth holds two of the widest loads.
const QUEUE_DEPTH: usize = 8;

#[derive(Clone, Bundle)]
pub struct LoadWrites {
    pub warp: WarpId,
    pub write: Valid<RegisterWrite>,
    pub completion: Valid<Completion>,
    /// The load slot that the next load takes, if one is free.
    pub next_slot: Valid<Bits>,
}

/// Takes an 8- or 16-bit value out of its word, and extends it to 32 bits. A whole word passes unchanged.
#[hardware]
fn extract(size: Bits, byte: Bits, word: Bits) -> Bits {
    let is = |which| encodes(size, which);
    let half = byte.top().choose(&word.chunks(16));
    let byte = byte.bit(0).choose(&half.chunks(8));
    let one_byte = is(Size::U8) | is(Size::S8);
    let narrow = one_byte | is(Size::U16) | is(Size::S16);
    let sign = is(Size::S8) & byte.top() | is(Size::S16) & half.top();
    let second = one_byte.select(sign.repeat(8), half.high(8));
    Bits::pack([byte, second, narrow.select(sign.repeat(16), word.high(16))])
}

/// Writes the data that the load/store unit returns into the register file, a beat a cycle, and tells the
/// scoreboard when all of a load's words are in. It stalls while arithmetic writes the same bank.
#[hardware]
pub fn load_write_back(
    parent: &Module,
    config: &Config,
    loaded: Stream<LoadData>,
    new_load: Valid<PendingLoad>,
    sent: Bit,
    granted: Bit,
) -> LoadWrites {
    let m = &parent.child("load_write_back", "load_write_back");
    let loaded = m.input_stream("loaded", loaded);
    let slots = LoadSlots::new(m, config, m.input("new_load", new_load));
    /// The memory collector has made all the accesses of `new_load`.
    let sent = m.input("sent", sent);
    /// The register file takes the write that is offered.
    let granted = m.input("granted", granted);
    let beats = config.memory_lanes() / config.lanes;

    // Whether the bank is free is known late in the cycle. So the data always waits in a queue, where
    // taking it out only moves a pointer.
    let loaded = loaded.queue(m, "queue", if beats > 1 { QUEUE_DEPTH } else { 2 });
    let LoadData { slot, word, group, threads, bytes, data } = loaded.payload.clone();
    let masks = threads.chunks(config.lanes);
    /// A bit for each beat of the oldest data that has been written.
    let written = m.register("beats_written", beats, 0);
    let remaining = those(&masks, |mask| mask.any()) & !written.value();
    let (beat, last) = (first_member(remaining), remaining.eq(lowest_one(remaining)));
    let of_beat = |all: &[Bits]| {
        beat.choose(&all.chunks(config.lanes).map(<[_]>::to_vec).collect::<Vec<_>>())
    };

    let load = slots.load(slot);
    let lanes = of_beat(&bytes).into_iter().zip(of_beat(&data));
    let write = RegisterWrite {
        address: RegisterAddress {
            base: load.register_base,
            register: load.register | word.extend(load.register.width()),
            beat: join(group, beat, beats).resize(index_width(config.beats())),
        },
        mask: beat.choose(&masks),
        data: Bits::pack(lanes.map(|(byte, word)| extract(load.size, byte, word))),
    };
    let discarded = encodes(load.register, Architectural::ZERO);
    let done = loaded.valid & (granted | discarded);
    written.load_when(done, (written.value() | lowest_one(remaining)).gate(!last));
    loaded.accept(done & last);

    m.cover("bank_was_busy", loaded.valid & !done);
    let next_slot = slots.next();
    let complete = slots.update(m, sent, Valid { valid: done, value: (slot, write.mask) });
    let returned = LoadWrites {
        warp: load.instruction.warp,
        write: Valid { valid: loaded.valid & !discarded, value: write },
        completion: Valid { valid: complete, value: load.instruction },
        next_slot,
    };
    m.output("", returned)
}
