//! Write-back for loads: writes each returning piece into the register file, a beat a cycle.
//!
//! Beats without a thread are skipped. It stalls when arithmetic is writing the same bank.

use heddle_isa::Register as Architectural;
use heddle_isa::field::Size;

use super::load_slots::{Load, LoadSlots};
use super::register_file::{Place, Write};
use crate::common::*;
use crate::front_end::Completion;
use crate::load_store::Piece;

/// With several beats to a piece, the load/store unit is quicker than this port. A queue lets it
/// serve the other partitions meanwhile; this holds two of the widest loads.
const QUEUE_DEPTH: usize = 8;

#[derive(Clone, Bundle)]
pub struct Returned {
    pub warp: Bits,
    pub write: Valid<Write>,
    pub completion: Valid<Completion>,
    pub next_slot: Valid<Bits>,
}

/// Takes a narrow value out of its word, and extends it.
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

/// `describing` and `sent` come from the memory collector, and `granted` from the register file.
pub fn load_write_back(
    parent: &Module,
    config: &Config,
    pieces: Stream<Piece>,
    (describing, sent): (Valid<Load>, Bit),
    granted: Bit,
) -> Returned {
    let m = &parent.child("load_write_back", "load_write_back");
    let pieces = m.input_stream("piece", pieces);
    let slots = LoadSlots::new(m, config, m.input("describing", describing));
    let (sent, granted) = (m.input("sent", sent), m.input("granted", granted));
    let beats = config.memory_lanes() / config.lanes;

    // Whether the bank is free is known late in the cycle, and leaving a queue moves only a pointer.
    let pieces = pieces.queue(m, "queue", if beats > 1 { QUEUE_DEPTH } else { 2 });
    let Piece { slot, word, group, threads, bytes, data } = pieces.payload.clone();
    let masks = threads.chunks(config.lanes);
    let written = m.register("beats_written", beats, 0);
    let remaining = those(&masks, |mask| mask.any()) & !written.value();
    let (beat, last) = (first_member(remaining), remaining.eq(lowest_one(remaining)));
    let of_beat = |all: &[Bits]| {
        beat.choose(&all.chunks(config.lanes).map(<[_]>::to_vec).collect::<Vec<_>>())
    };

    let load = slots.load(slot);
    let lanes = of_beat(&bytes).into_iter().zip(of_beat(&data));
    let write = Write {
        place: Place {
            base: load.register_base,
            register: load.register | word.extend(load.register.width()),
            beat: join(group, beat, beats).resize(index_width(config.beats())),
        },
        mask: beat.choose(&masks),
        data: Bits::pack(lanes.map(|(byte, word)| extract(load.size, byte, word))),
    };
    let discarded = encodes(load.register, Architectural::ZERO);
    let done = pieces.valid & (granted | discarded);
    written.load_when(done, (written.value() | lowest_one(remaining)).gate(!last));
    pieces.accept(done & last);

    m.cover("bank_was_busy", pieces.valid & !done);
    let next_slot = slots.next();
    let complete = slots.update(m, sent, Valid { valid: done, value: (slot, write.mask) });
    let returned = Returned {
        warp: load.instruction.warp,
        write: Valid { valid: pieces.valid & !discarded, value: write },
        completion: Valid { valid: complete, value: load.instruction },
        next_slot,
    };
    m.output("", returned)
}
