//! Write-back for the narrow lanes: gathers their results into whole beats, which wait for the register file.
//!
//! With two lanes for special functions and 16 threads in a beat, eight results fill one entry of a queue, which
//! is then written in one cycle. An FP64 entry takes two, one for each word. The queue has room for every
//! instruction that can have issued, so the lanes are never refused. It stalls while the port refuses a write.

use super::arithmetic_collector::ResultDestination;
use super::arithmetic_write_back::gather_predicate;
use super::register_file::{RegisterAddress, RegisterWrite, WarpWrite};
use super::second_port::LateWrite;
use crate::common::*;
use crate::pipeline::{NarrowResult, NarrowResults, PredicateWrite, narrow_beats};

/// Stage 1: write each result into its lane of the next entry. The entry counts once its last lane is in.
#[hardware]
fn gather(m: &Module, depth: usize, results: Valid<NarrowResults>) -> Stream<Vec<NarrowResult>> {
    let NarrowResults { served, values } = results.value;
    let is_whole = results.valid.select(served.top(), low());
    let whole_beats = Valid { valid: is_whole, value: () }.queue(m, "beats", depth);
    let [tail, head] = [("tail", is_whole), ("head", whole_beats.fires())]
        .map(|(name, moves)| wrapping_counter(m, name, depth, moves));
    let entries = m.memory("entries", depth, values.bit_count(), Collision::Old);
    entries.write_masked(results.valid, tail, values.to_bits(), served);
    whole_beats.map(|()| values.with_bits(entries.read_async(head)))
}

#[derive(Clone, Copy, Bundle)]
pub struct NarrowProgress {
    /// A beat has been written.
    pub written: Bit,
    /// That was its instruction's last, which returns its credit.
    pub finished: Bit,
}

/// Gathers the narrow lanes' results into beats, and offers each to the register file's second port. An
/// instruction completes with its last write.
#[hardware]
pub fn narrow_write_back(
    parent: &Module,
    config: &Config,
    destination: Valid<ResultDestination>,
    results: Valid<NarrowResults>,
) -> (Stream<LateWrite>, NarrowProgress) {
    let m = &parent.child("narrow_write_back", "narrow_write_back");
    let depth = narrow_beats(config);
    let destinations = m.input("destination", destination).queue(m, "destinations", depth);
    let beats = gather(m, depth, m.input("result", results));
    let ResultDestination { instruction, last, register, pair, predicate, executed, .. } =
        destinations.payload.clone();

    /// The lower words of the oldest beat have been written, and its upper words are next.
    let upper = m.register("upper", 1, 0);
    let ends_beat = (pair & Bits::from(config.fp64_lanes > 0)).implies(upper.value());
    let word = |it: &NarrowResult| upper.value().select(it.upper.unwrap_or(it.lower), it.lower);
    let number = register.value.register | upper.value().extend(register.value.register.width());
    let write = RegisterWrite {
        address: RegisterAddress { register: number, ..register.value },
        mask: executed,
        data: those(&beats.payload, word),
    };

    let leaving = Valid { valid: beats.fires(), value: destinations.payload.clone() };
    let value = gather_predicate(m, &leaving, those(&beats.payload, |it| it.predicate));
    let (warp, completes) = (instruction.warp, last & ends_beat);
    let wanted = LateWrite {
        register: Valid {
            valid: register.valid & executed.any(),
            value: WarpWrite { warp, write },
        },
        predicate: Valid {
            valid: completes & predicate.valid,
            value: PredicateWrite { warp, predicate: predicate.value, value },
        },
        completion: Valid { valid: completes, value: instruction },
    };
    let (writes, _) = m.stream("write", beats.valid, wanted);
    upper.load_when(writes.fires(), !ends_beat);
    destinations.accept(beats.accept(writes.fires().select(ends_beat, low())));
    let (written, finished) = (beats.fires(), beats.fires().select(last, low()));
    (m.output_stream("write", writes), m.output("", NarrowProgress { written, finished }))
}
