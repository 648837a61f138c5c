//! The load/store pipeline, from the accesses to the queues of the memories, which take their passes at any pace.
//!
//! The accesses are loads of words through generic addresses. One thread of any one of them is watched, and that
//! access is marked by its slot.

use heddle_isa::abi::{GLOBAL_START, SHARED_WINDOW};
use heddle_isa::{Instruction, Opcode};

use super::Proof;
use super::ghost::{any_index, finishes};
use crate::common::*;
use crate::load_store::{Pipeline, Tag, pipeline};
use crate::pipeline::{Access, AccessHeader, QUARTERS, StoreBeat};

pub const PROOF: Proof = Proof {
    name: "load-store",
    claim: "serves each thread in exactly one pass, at its own address, and overfills no queue",
    small: |config| {
        (config.lanes, config.banks, config.compact) = (2, 2, true);
        (config.atomics_in_flight, config.texture_cache_bytes) = (0, 0);
    },
    harness,
};

/// What each load subtracts from its register.
const OFFSET: i32 = 128;

/// A word in one of the first two sectors of shared or global memory.
#[derive(Clone, Copy, Bundle)]
struct Place {
    is_shared: Bit,
    sector: Bit,
    bank: Bits,
}

#[hardware]
impl Place {
    fn address(self, config: &Config) -> Bits {
        let [shared, global] =
            [SHARED_WINDOW, GLOBAL_START].map(|it| number(WORD_BITS, it as usize));
        let offset = join(join(self.sector, self.bank, config.banks), low(), WORD_BYTES);
        self.is_shared.select(shared, global) | offset.extend(WORD_BITS)
    }
}

/// A launch for which every [`Place`] is legal.
fn launch(config: &Config) -> Launch {
    let line =
        |address: usize| number(config.address_bits - log2(LINE_BYTES), address / LINE_BYTES);
    Launch {
        block_threads: low(),
        registers: low(),
        shared_lines: line(2 * LINE_BYTES),
        local_words: low(),
        large_l1: None,
        local_line: line(0),
        code_line: line(0),
        global_end_line: line(GLOBAL_START as usize + 2 * LINE_BYTES),
        bank_lines: [line(0); _],
    }
}

#[hardware]
fn harness(m: &Module, config: &Config) -> String {
    let threads = config.memory_lanes();
    let any_place = Place { is_shared: low(), sector: low(), bank: index_of(config.banks) };
    let (places, taking_part) =
        (m.input("places", vec![any_place; threads]), m.input("threads", Bits::zero(threads)));
    let watched = any_index(m, "watched_thread", threads);
    let awaited = m.register("awaited", 1, 0);
    let marked = m.input("mark", low()) & !awaited.value();
    let tag = Tag::shape(config);
    let header = AccessHeader {
        word: Word::of(
            config,
            Instruction::new(Opcode::Ld).with_offset(-OFFSET).expect("it is small"),
        ),
        pc: Bits::zero(config.pc_bits),
        warp: WarpId::of(index_of(config.warps)),
        shared_base: index_of(config.shared_bytes / LINE_BYTES),
        slot: marked.extend(tag.slot.width()),
        group: tag.group,
    };
    let addresses = places.iter().map(|place| place.address(config) + OFFSET as u64).collect();
    let asks = m.input("asks", low());
    let (access, _) = m.stream("access", asks, Access { header, threads: taking_part, addresses });
    let entering = access.fires();

    let launch = launch(config);
    let beat = StoreBeat {
        word: index_of(QUARTERS),
        part: index_of(threads / config.lanes),
        data: words(config.lanes),
    };
    let no_stores = vec![Valid::never(beat); config.partitions];
    let Pipeline { queues, fault, is_busy, .. } =
        pipeline(m, config, &launch, vec![access], no_stores);
    let [takes_shared, takes_cached] =
        ["takes_shared", "takes_cached"].map(|name| m.input(name, low()));
    queues.constant.accept(high());
    queues.texture.iter().for_each(|texture| _ = texture.accept(high()));

    let begins = entering & marked & taking_part.bit_at(watched);
    let place = m.capture("place", begins, watched.choose(&places));
    let serves = |leaves: Bit, bits: Bits| {
        let Tag { slot, columns, banks, .. } = tag.with_bits(bits);
        (leaves & slot.bit(0) & columns.bit_at(watched), watched.choose(&banks).eq(place.bank))
    };
    let (shared, cached) = (queues.shared.payload.clone(), queues.cached.payload.clone());
    let (in_shared, shared_bank_is_right) = serves(queues.shared.accept(takes_shared), shared.tag);
    let (in_cached, cached_bank_is_right) = serves(queues.cached.accept(takes_cached), cached.tag);
    awaited.load(begins | awaited.value() & !in_shared & !in_cached);

    let row = place.bank.choose(&shared.rows);
    let sectors = [cached.address, place.address(config)]
        .map(|it| quotient(it.extend(WORD_BITS), config.sector_bytes()));
    let is_idle = !is_busy & queues.idle;
    m.assert(
        "a_thread_is_served_only_once",
        (in_shared | in_cached).implies(awaited.value() & !(in_shared & in_cached)),
    );
    m.assert(
        "its_bank_reads_its_row",
        in_shared.implies(
            place.is_shared
                & shared_bank_is_right
                & row.valid
                & row.value.eq(place.sector.extend(row.value.width())),
        ),
    );
    m.assert(
        "the_l1_is_asked_for_its_sector",
        in_cached.implies(!place.is_shared & cached_bank_is_right & sectors[0].eq(sectors[1])),
    );
    m.assert("idle_only_when_every_thread_is_served", is_idle.implies(!awaited.value()));
    m.assert("a_legal_access_does_not_fault", !fault.valid);
    let most_passes = threads * config.queue_depth(8) + config.queue_depth(16);
    finishes(m, 4 * most_passes + 4, (asks | !is_idle) & !entering, takes_shared & takes_cached);
    m.cover(
        "served_after_a_conflict",
        in_shared & watched.any() & m.delay("passed_before", queues.shared.fires())
            | in_cached & !queues.idle,
    );
    format!(
        "threads {threads}, banks {}, queues of {}",
        config.banks,
        if config.compact { "one entry" } else { "full depth" }
    )
}
