//! The scoreboard: which results each warp still awaits.
//!
//! A warp has a few entries, each naming the destinations of one instruction from decode until
//! write-back. A new instruction is compared with them once, as it is decoded, and then only
//! remembers the entries that it must outwait. So one set of comparators serves all warps, and
//! the entries live in RAM. Combinational; a warp without a free entry does not fetch.

use heddle_isa::{Opcode, Predicate};

use super::decode::{Decoded, Pipe, footprint};
use crate::common::*;

/// An instruction has written all its results.
#[derive(Clone, Copy, Bundle)]
pub struct Completion {
    pub warp: Bits,
    pub entry: Bits,
}

#[derive(Clone, Bundle)]
pub struct Verdict {
    /// The new instruction's own entry.
    pub entry: Bits,
    /// The entries that it must outwait.
    pub hazards: Bits,
    /// For each entry, the warps that free it in this cycle.
    pub freed: Vec<Bits>,
    /// The warps that have a free entry.
    pub has_room: Bits,
}

pub fn scoreboard(
    parent: &Module,
    config: &Config,
    fetched: Valid<(Bits, Decoded)>,
    completions: Vec<Valid<Completion>>,
) -> Verdict {
    let m = &parent.child("scoreboard", "scoreboard");
    let Valid { valid, value: (warp, decoded) } = m.input("fetched", fetched);
    let completions = m.input("completion", completions);
    let (warps, entries) = (config.warps_per_partition(), config.scoreboard_entries);

    let busy: Vec<_> = (0..entries).map(|n| m.register(&format!("busy_{n}"), warps, 0)).collect();
    let occupied = those(&busy, |busy| busy.value().bit_at(warp));
    let entry = first_member(!occupied);
    let has_result =
        !decoded.pipe.is(Pipe::Control) & !decoded.word.is_any(&[Opcode::St, Opcode::Fence]);
    let offered = only(valid, entry, entries);
    let claimed = offered.gate(valid.select(has_result, low()));

    let new = footprint(decoded.word);
    let destinations = (new.destination, new.destination_predicate);
    let touches = those(offered.bits().into_iter().enumerate(), |(n, offered)| {
        let table = m.table(&format!("destinations_{n}"), warps, destinations);
        table.write(offered, warp, destinations);
        let (registers, predicate) = table.read(warp);
        let all_registers = new.sources.into_iter().chain([new.destination]);
        let all_predicates = new.source_predicates.into_iter().chain([new.destination_predicate]);
        any_of(all_registers.map(|touched| touched.overlap(registers)))
            | any_of(all_predicates.map(|touched| touched.eq(predicate)))
                & !encodes(predicate, Predicate::TRUE)
    });
    // An exit outwaits everything, so that nothing is written into the slot's next warp.
    let hazards = occupied & (touches | decoded.word.is(Opcode::Exit).repeat(entries));

    let completing: Vec<_> = completions
        .iter()
        .map(|done| (only(done.valid, done.value.warp, warps), done.value.entry))
        .collect();
    let freed: Vec<_> = (0..entries as u64)
        .map(|n| union(completing.iter().map(|&(warp, entry)| warp.gate(entry.eq(n)))))
        .collect();
    for ((busy, &freed), claimed) in busy.iter().zip(&freed).zip(claimed.bits()) {
        busy.load(busy.value() & !freed | only(claimed, warp, warps));
    }

    let stray = union(busy.iter().zip(&freed).map(|(busy, &freed)| freed & !busy.value()));
    m.assert("frees_only_busy_entries", stray.none());
    m.assert("fetched_warp_has_room", valid.select(!occupied.all(), high()));
    let has_room = union(busy.iter().map(|busy| !busy.value()));
    m.cover("warp_out_of_entries", !has_room.all());
    m.cover("exit_waited_for_a_result", valid & decoded.word.is(Opcode::Exit) & occupied.any());
    let freeing = those(&freed, |freed| freed.bit_at(warp));
    m.cover("hazard_ended_as_it_was_found", valid & (hazards & freeing).any());
    let freed_twice = union((1..entries).map(|n| freed[n] & union(freed[..n].iter().copied())));
    m.cover("warp_freed_two_entries_at_once", freed_twice.any());
    m.output("verdict", Verdict { entry, hazards, freed, has_room })
}
