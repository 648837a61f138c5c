//! The scoreboard: finds the hazards between a warp's instructions.
//!
//! ```text
//! ld   r4, [r0]      takes entry 0, which now names r4
//! iadd r5, r4, r1    reads r4: a read-after-write (RAW) hazard on entry 0. It takes entry 1.
//! mov  r5, r2        writes r5 again: a write-after-write (WAW) hazard on entry 1
//! ```
//!
//! Each warp has a few entries. An entry names the destinations of one instruction, from its decode
//! until its results are ready. A new instruction is compared with its warp's entries once, as it is
//! decoded, and takes the set of entries that it conflicts with into its buffer. There it waits until
//! those have been freed. So one set of comparators serves all warps, and the entries live in RAM.
//! Write-after-read (WAR) hazards are prevented by [issue](super::issue).
//!
//! The answer is combinational. Nothing stalls here, because a warp without a free entry does not fetch.

use heddle_isa::{Opcode, Predicate};

use crate::common::*;
use crate::pipeline::{Completion, Decoded, Fetched, RegisterRange, footprint};

/// What the scoreboard tells the instruction buffers.
#[derive(Clone, Bundle)]
pub struct Dependencies {
    /// The entry that the new instruction takes.
    pub entry: Bits,
    /// The entries of its warp that must be freed before it may issue, a bit for each.
    pub hazards: Bits,
    /// For each entry, the warps that free it in this cycle.
    pub freed: Vec<WarpSet>,
    /// The warps that have a free entry.
    pub has_room: WarpSet,
}

/// What an entry remembers: the registers and the predicate that its instruction will write.
#[derive(Clone, Copy, Bundle)]
struct PendingWrite {
    registers: RegisterRange,
    predicate: Bits,
}

/// Compares the new instruction with each entry of its warp, and records it in the entry `offered`.
/// Gives a bit for each entry whose destination it reads (RAW) or writes (WAW).
#[hardware]
fn compare(m: &Module, config: &Config, fetched: &Fetched, offered: Bits) -> Bits {
    let (new, warps) = (footprint(config, fetched.decoded.word), config.warps_per_partition());
    let written = PendingWrite { registers: new.destination, predicate: new.destination_predicate };
    those(offered.bits().into_iter().enumerate(), |(n, is_offered)| {
        let table = m.table(&format!("destinations_{n}"), warps, written);
        table.write(is_offered, fetched.warp.bits, written);
        let pending = table.read(fetched.warp.bits);

        let registers = new.sources.into_iter().chain([new.destination]);
        let predicates = new.source_predicates.into_iter().chain([new.destination_predicate]);
        let register_conflict = any_of(registers.map(|range| range.overlap(pending.registers)));
        let predicate_conflict = any_of(predicates.map(|number| number.eq(pending.predicate)))
            & !encodes(pending.predicate, Predicate::TRUE);
        register_conflict | predicate_conflict
    })
}

/// Write-back: for each entry, the warps whose instruction in that entry completes in this cycle.
#[hardware]
fn free_entries(config: &Config, completions: &[Valid<Completion>]) -> Vec<WarpSet> {
    let warps = config.warps_per_partition();
    let frees = |done: &Valid<Completion>, entry: u64| {
        WarpSet::only(done.valid, done.value.warp, warps).gate(done.value.entry.eq(entry))
    };
    (0..config.scoreboard_entries as u64)
        .map(|entry| union(completions.iter().map(|done| frees(done, entry))))
        .collect()
}

/// Gives each decoded instruction an entry for its results, and finds the entries of earlier
/// instructions with which it has a RAW or WAW hazard. An entry is freed by its `completion`.
#[hardware]
pub fn scoreboard(
    parent: &Module,
    config: &Config,
    fetched: Valid<Fetched>,
    completions: Vec<Valid<Completion>>,
) -> Dependencies {
    let m = &parent.child("scoreboard", "scoreboard");
    let Valid { valid, value: fetched } = m.input("fetched", fetched);
    let completions = m.input("completion", completions);
    let (warps, entries) = (config.warps_per_partition(), config.scoreboard_entries);
    let Fetched { warp, decoded: Decoded { word, .. } } = fetched;

    /// For each entry, the warps that are using it.
    let busy: Vec<_> =
        (0..entries).map(|n| m.register_of(&format!("busy_{n}"), config.warp_set())).collect();
    let occupied = those(&busy, |busy| busy.value().contains(warp));
    let entry = first_member(!occupied);
    let has_result = fetched.decoded.has_result();
    let offered = only(valid, entry, entries);
    let claimed = offered.gate(valid.select(has_result, low()));

    // An exit waits for every result, so that none is written into the slot's next warp.
    let is_exit = word.is(Opcode::Exit);
    let conflicts = compare(m, config, &fetched, offered);
    let hazards = occupied & (conflicts | is_exit.repeat(entries));

    let freed = free_entries(config, &completions);
    for ((busy, &freed), claimed) in busy.iter().zip(&freed).zip(claimed.bits()) {
        busy.load(busy.value() & !freed | WarpSet::only(claimed, warp, warps));
    }
    let has_room = union(busy.iter().map(|busy| !busy.value()));

    let stray = union(busy.iter().zip(&freed).map(|(busy, &freed)| freed & !busy.value()));
    m.assert("frees_only_busy_entries", stray.none());
    m.assert("fetched_warp_has_room", valid.select(!occupied.all(), high()));
    m.cover("warp_out_of_entries", (!has_room).any());
    m.cover("exit_waited_for_a_result", valid & is_exit & occupied.any());
    let freeing = those(&freed, |freed| freed.contains(warp));
    m.cover("hazard_ended_as_it_was_found", valid & (hazards & freeing).any());
    let freed_twice = union((1..entries).map(|n| freed[n] & union(freed[..n].iter().copied())));
    m.cover("warp_freed_two_entries_at_once", freed_twice.any());
    m.output("", Dependencies { entry, hazards, freed, has_room })
}
