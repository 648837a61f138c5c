//! Write-back for loads: gathers each load's data in a buffer, and then writes it to the registers.
//!
//! ```text
//! load/store unit ─► 1. gather ─► queue ─► 2. read a beat ─► 3. write it
//! ```
//!
//! Say a warp on `fermi` loads consecutive `float4`s. Four passes return, each with the whole vectors of eight
//! threads. Once all are in the buffer, the four registers are written, in two beats each. A beat without a
//! thread is skipped. The buffer has room for every load in flight, so the load/store unit is never refused.
//! Stages 2 and 3 stall while [the port](super::second_port) refuses a write.

use heddle_hdl::Memory;

use super::load_slots::{LoadSlots, PendingLoad};
use super::register_file::{RegisterAddress, RegisterWrite, WarpWrite};
use super::second_port::LateWrite;
use crate::common::*;
use crate::pipeline::{Completion, LoadData, PredicateWrite, QUARTERS, VECTOR_BITS, skew};

/// One beat of one of a load's registers.
#[derive(Clone, Bundle)]
struct LoadBeat {
    instruction: Completion,
    address: RegisterAddress,
    /// A bit for each lane that is written.
    mask: Bits,
    /// Which word of a vector it is.
    word: Bits,
    /// The load's destination is `rz`.
    discarded: Bit,
    /// It is the load's last beat.
    last: Bit,
}

/// A RAM for each column, with a row for each word of each group of each load slot.
struct LoadBuffer {
    columns: Vec<Memory>,
    groups: usize,
}

#[hardware]
impl LoadBuffer {
    /// Stage 1: write each word that arrives into its column of the buffer.
    fn new(m: &Module, config: &Config, loaded: &Valid<LoadData>) -> Self {
        let depth = (config.loads_in_flight * config.groups()) << VECTOR_BITS;
        let column = |n| m.memory(&format!("column{n}"), depth, WORD_BITS, Collision::Unused);
        let columns: Vec<Memory> = (0..config.memory_lanes()).map(column).collect();
        let buffer = Self { columns, groups: config.groups() };

        let LoadData { slot, group, words, columns, data } = &loaded.value;
        let (rows, filled) =
            (words.map(|word| buffer.row(*slot, *group, word)), columns.gate(loaded.valid));
        for (n, column) in buffer.columns.iter().enumerate() {
            column.write(filled.bit(n), rows[n * QUARTERS / data.len()], data[n]);
        }
        buffer
    }

    fn row(&self, slot: Bits, group: Bits, word: Bits) -> Bits {
        join(slot, group, self.groups).append(word)
    }
}

/// Stage 2: go through the beats of the oldest complete load, and for each through its registers.
#[hardware]
fn next_beat(
    m: &Module,
    config: &Config,
    load: PendingLoad,
    complete: &Stream<Bits>,
) -> Stream<LoadBeat> {
    let masks = load.executed.bits.chunks(config.lanes);
    /// A bit for each beat of the load that has been read, in all its registers.
    let beats_read = m.register("beats_read", config.beats(), 0);
    /// Which word of a vector is read next.
    let word = m.register("word", VECTOR_BITS, 0);
    let remaining = those(&masks, |mask| mask.any()) & !beats_read.value();
    let (beat, ends_beat) = (first_member(remaining), word.value().eq(load.more_words));
    let last = ends_beat & remaining.eq(lowest_one(remaining));

    let register = load.register | word.value().extend(load.register.width());
    let next = LoadBeat {
        instruction: load.instruction,
        address: RegisterAddress { base: load.register_base, register, beat },
        mask: beat.choose(&masks),
        word: word.value(),
        discarded: is_rz(load.register),
        last,
    };
    let (beats, _) = m.stream("beat", complete.valid, next);
    word.load_when(beats.fires(), (word.value() + 1).gate(!ends_beat));
    let read_now = beats_read.value() | lowest_one(remaining);
    beats_read.load_when(beats.fires() & ends_beat, read_now.gate(!last));
    complete.accept(beats.fires() & last);
    beats
}

/// Gathers the data that the load/store unit returns, writes each complete load into the register file a
/// beat a cycle, and then tells the scoreboard. It gives also the slot that the next load takes.
#[hardware]
pub fn load_write_back(
    parent: &Module,
    config: &Config,
    loaded: Valid<LoadData>,
    new_load: Valid<PendingLoad>,
    sent: Bit,
) -> (Stream<LateWrite>, Valid<Bits>) {
    let m = &parent.child("load_write_back", "load_write_back");
    let loaded = m.input("loaded", loaded);
    let slots = LoadSlots::new(m, config, m.input("new_load", new_load));
    /// The memory collector has made all the accesses of `new_load`.
    let sent = m.input("sent", sent);
    let parts = config.memory_lanes() / config.lanes;

    let buffer = LoadBuffer::new(m, config, &loaded);
    let completing = Valid { valid: slots.count(m, &loaded), value: loaded.value.slot };
    let complete = completing.queue(m, "complete", config.loads_in_flight);
    let beats = next_beat(m, config, slots.load(complete.payload), &complete);
    let group = quotient(beats.payload.address.beat, parts);
    let row = buffer.row(complete.payload, group, beats.payload.word);
    let columns = Vec::from_iter(buffer.columns.iter().map(|it| it.read(beats.fires(), row)));

    let writing = beats.stage(m, "writing");
    let LoadBeat { instruction, address, mask, word, discarded, last } = writing.payload;
    let by_thread = Bits::pack(skew(config, &columns, [word; QUARTERS]));
    let data = remainder(address.beat, parts).choose(&by_thread.chunks(config.lanes * WORD_BITS));

    let next_slot = slots.next();
    slots.update(m, sent, Valid { valid: complete.fires(), value: complete.payload });
    let write = WarpWrite { warp: instruction.warp, write: RegisterWrite { address, mask, data } };
    let writes = writing.map(|_| LateWrite {
        register: Valid { valid: !discarded, value: write },
        predicate: Valid::never(PredicateWrite::shape(config)),
        completion: Valid { valid: last, value: instruction },
    });
    (m.output_stream("write", writes), m.output("next_slot", next_slot))
}
