//! The decoder, the scoreboard and the instruction buffers, on any instruction words, with results
//! that come back in any order after any time.
//!
//! One warp and one register or predicate are watched. What an instruction does to it is
//! noted as it is decoded, and rides through the buffers where its constant would.

use heddle_isa::{Opcode, field};

use super::Proof;
use super::ghost::{any_constant, any_index, free_index, free_member, tally};
use crate::common::*;
use crate::front_end::{DecoderInputs, buffers, decoder, scoreboard};
use crate::pipeline::{COMPLETION_PORTS, Completion, Decoded, Fetched, RegisterRange, footprint};

pub const PROOF: Proof = Proof {
    name: "scoreboard",
    claim: "no instruction issues before a result that it reads or overwrites, or waits for ever",
    small: |config| (config.warps, config.scoreboard_entries) = (2, 2),
    harness,
};

/// The watched register or predicate is one of the first few. Four registers are the widest vector.
const REGISTERS: usize = 4;
const PREDICATES: usize = 2;

#[derive(Clone, Copy, Bundle)]
struct Note {
    reads: Bit,
    writes: Bit,
    has_result: Bit,
    exits: Bit,
}

#[hardware]
fn note(m: &Module, config: &Config, decoded: &Decoded) -> Note {
    let Decoded { word, illegal, .. } = *decoded;
    let of_predicate = any_constant(m, "watches_a_predicate", low());
    let register = any_index(m, "watched_register", REGISTERS).extend(config.register_bits);
    let predicate = any_index(m, "watched_predicate", PREDICATES).extend(field::PD.span.width);

    let holds = |RegisterRange { used, first, more }| {
        used & (register - first).le(more.extend(first.width()))
    };
    let touched = footprint(config, word);
    let reads = of_predicate.select(
        any_of(touched.source_predicates.map(|source| source.eq(predicate))),
        any_of(touched.sources.map(holds)),
    );
    let writes = of_predicate
        .select(touched.destination_predicate.eq(predicate), holds(touched.destination));
    Note {
        reads: reads & !illegal,
        writes: writes & !illegal,
        has_result: decoded.has_result(),
        exits: word.is(Opcode::Exit),
    }
}

#[hardware]
fn harness(m: &Module, config: &Config) -> String {
    let (warps, entries) = (config.warps_per_partition(), config.scoreboard_entries);
    let watched = any_index(m, "watched_warp", warps);

    let word = Word { bits: m.input("word", config.word().bits) };
    let registers = Bits::ones(config.register_bits);
    let mut decoded = decoder(
        m,
        config,
        DecoderInputs { word, constant: Bits::zero(WORD_BITS), registers },
    )
    .of(word, low(), low());
    let noted = note(m, config, &decoded);
    decoded.uniform = noted.to_bits();
    let has_room = m.forward("has_room", config.warp_set());
    let warp = free_index(m, "fetching_warp", warps);
    let fetches = m.input("fetches", low()) & has_room.value().bits.bit_at(warp);

    // For each warp, the entries of instructions that have issued and not completed.
    let executing: Vec<_> =
        (0..warps).map(|n| m.register(&format!("executing_{n}"), entries, 0)).collect();
    let executing_in =
        |warp: Bits| warp.choose(&executing.iter().map(Register::value).collect::<Vec<_>>());
    let completions = (0..COMPLETION_PORTS).map(|n| {
        let m = &m.group(&format!("port{n}"));
        let (warp, entry) = (free_index(m, "warp", warps), free_index(m, "entry", entries));
        let valid = m.input("completes", low()) & executing_in(warp).bit_at(entry);
        Valid { valid, value: Completion { warp: WarpId::of(warp), entry } }
    });
    let completions: Vec<_> = completions.collect();

    let fetched = Valid { valid: fetches, value: Fetched { warp: WarpId::of(warp), decoded } };
    let dependencies = scoreboard(m, config, fetched.clone(), completions.clone());
    let taken = m.forward("taken", config.warp_set());
    let (heads, leaving) = buffers(m, config, fetched, dependencies.clone(), taken.value());
    let ready = heads.ready().bits;
    has_room.drive(heads.has_room & dependencies.has_room);
    taken.drive(WarpSet::of(free_member(m, "takes", ready)));

    let issued = noted.with_bits(leaving.value.decoded.uniform);
    let leaves = |warp: Bits| leaving.valid & leaving.value.warp.bits.eq(warp);
    let begun = |warp| only(leaves(warp) & issued.has_result, leaving.value.entry, entries);
    let ended = |warp: Bits| {
        let ports = completions.iter();
        union(ports.map(|it| only(it.valid & it.value.warp.bits.eq(warp), it.value.entry, entries)))
    };
    for (n, set) in executing.iter().enumerate() {
        let warp = number(watched.width(), n);
        set.load(set.value() & !ended(warp) | begun(warp));
    }

    // An instruction leaves the buffers a cycle after it issues, so look at that cycle.
    let new_writer = begun(watched).gate(issued.writes);
    let writers = set_register(m, "writers", new_writer, ended(watched));
    let was_unwritten = m.delay("was_unwritten", (writers | new_writer).any());
    let busy = (executing_in(watched) | begun(watched)).any();
    let was_busy = m.delay("was_busy", busy);
    let issues = leaves(watched);
    m.assert("no_read_passes_a_write", !(issues & issued.reads & was_unwritten));
    m.assert("no_write_passes_a_write", !(issues & issued.writes & was_unwritten));
    m.assert("exit_follows_every_result", !(issues & issued.exits & was_busy));
    m.assert("no_entry_is_given_twice", (begun(watched) & executing_in(watched)).none());

    let depth = config.instruction_buffer;
    let buffered =
        tally(m, "buffered", depth, fetches & warp.eq(watched), taken.value().bits.bit_at(watched));
    m.assert("only_fetched_instructions_issue", ready.bit_at(watched).implies(buffered.any()));
    m.assert("waits_only_for_results", (buffered.any() & !busy).implies(ready.bit_at(watched)));

    let just_written = m.delay("just_written", was_unwritten);
    m.cover("read_issued_right_after_the_write", issues & issued.reads & just_written);
    m.cover("write_issued_right_after_the_write", issues & issued.writes & just_written);
    m.cover("independent_instruction_passed_a_write", issues & was_unwritten);
    m.cover("exit_issued", issues & issued.exits);
    format!("warps {warps}, entries {entries}, buffer {depth}")
}
