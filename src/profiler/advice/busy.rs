//! The units that can run out of time: the lanes, the load/store unit, and the memory behind it.

use heddle_isa::{Opcode, Unit};
use indicatif::HumanCount;

use super::blame::{Blame, heaviest};
use super::waste::{self, Space};
use super::{Advice, BUSY, Cause, Limit};
use crate::Counter;
use crate::profile::Stall;
use crate::profiler::summary::Summary;
use crate::profiler::text::percent;
use crate::profiler::units::{self, Lanes, Memory};

/// DRAM that is this busy is the reason why requests queue up in the SMs.
const DRAM_HOLDS_UP: f64 = 0.5;

pub fn limits(launch: &Summary) -> Vec<Limit> {
    let (mut dram, mut limits) = (dram(launch), load_store(launch));
    if dram.busy >= DRAM_HOLDS_UP {
        for queue in limits.extract_if(.., |it| it.advice.cause == REQUESTS.0) {
            (dram.busy, dram.lost) = (dram.busy.max(queue.busy), queue.lost);
        }
    }
    let config = launch.config;
    let conflicts = launch.count(Counter::RegisterConflicts) as f64 / units::schedulers(config);
    // All arithmetic shares the collector, whose time is charged to the lanes that take more of it.
    let [narrow, wide] = [&Lanes::NARROW[..], &Lanes::WIDE].map(|kinds| {
        launch.share_of(|word, tally| {
            let is_theirs = kinds.iter().any(|it| it.cycles(config, word, tally) > 0.0);
            if is_theirs { units::collector_cycles(config, word, tally) } else { 0.0 }
        })
    });
    let collector = launch.share(conflicts) + narrow + wide;
    let lanes = [
        arithmetic(launch, &Lanes::NARROW, if narrow > wide { collector } else { 0.0 }),
        arithmetic(launch, &Lanes::WIDE, if narrow > wide { 0.0 } else { collector }),
        arithmetic(launch, &[Lanes::Tensor], 0.0),
    ];
    lanes.into_iter().flatten().chain([dram]).chain(limits).collect()
}

/// The cause, what the lanes spend their time on, and the remedy.
fn words_for(lanes: Lanes, blame: Option<Blame>) -> (Cause, &'static str, &'static str) {
    match lanes {
        Lanes::Integer => (
            ("integer", "the integer lanes"),
            "integer instructions",
            "only fewer instructions will help: unroll loops, compute indices outside them, and avoid \
             division and 64-bit integers",
        ),
        Lanes::Fp32 => (
            ("fp32", "the FP32 lanes"),
            "FP32 arithmetic",
            "only fewer operations will help: reuse results, and write sums of products, which fuse",
        ),
        Lanes::Fp64 => (
            ("fp64", "the FP64 lanes"),
            "FP64 arithmetic",
            "use float where it is precise enough, and write its constants as 1.0f",
        ),
        Lanes::Special => (
            ("special", "the special-function unit (SFU)"),
            "special functions in the SFU",
            "compute fewer reciprocals, roots, exponentials, logarithms and sines, by reusing results \
             or with a short polynomial",
        ),
        Lanes::Custom => (
            ("custom", "the custom lanes"),
            "custom instructions",
            "raise `custom_lanes`, or do more in each instruction",
        ),
        Lanes::Tensor => (
            ("tensor", "the tensor unit"),
            "matrix products",
            "only fewer products will help: use the shape with the larger k, and a narrower type where it is precise enough",
        ),
        Lanes::Convert if blame.is_some_and(|it| it.word.opcode() == Some(Opcode::Shfl)) => (
            ("convert", "shuffles"),
            "shuffles and conversions",
            "combine several values in each thread before exchanging them",
        ),
        Lanes::Convert => (
            ("convert", "the conversion lanes"),
            "conversions, bit counts and byte permutations",
            "keep each value in one type, and convert it outside the loop",
        ),
    }
}

/// These `kinds` of lane take turns, and are busy for `at_least` this share of the time. The kind that takes
/// the most is named, unless none is used.
fn arithmetic(launch: &Summary, kinds: &[Lanes], at_least: f64) -> Option<Limit> {
    let config = launch.config;
    let share = |&it: &Lanes| (it, launch.share_of(|word, tally| it.cycles(config, word, tally)));
    let shares = Vec::from_iter(kinds.iter().map(share).filter(|it| it.1 > 0.0));
    let (lanes, own) = shares.iter().copied().reduce(|a, b| if b.1 > a.1 { b } else { a })?;
    let busy = shares.iter().map(|it| it.1).sum::<f64>().max(at_least).min(1.0);

    let blame = heaviest(launch, |word, tally| lanes.cycles(config, word, tally));
    let (cause, what, remedy) = words_for(lanes, blame);
    let [all, own] = [busy, own.min(1.0)].map(percent);
    let others = if all == own {
        String::new()
    } else {
        format!(" ({all} with the arithmetic that takes turns with it)")
    };
    let finding = format!("the lanes spend {own} of the cycles on {what}{others}");
    let advice = Advice::mostly(cause, blame, &finding, remedy);
    Some(Limit { advice, busy, lost: 0.0, root: waste::in_instructions(launch) })
}

fn dram(launch: &Summary) -> Limit {
    let (read, written) = (launch.dram_read_bytes, launch.dram_written_bytes);
    let busy = launch.share(units::dram_cycles(launch.config, read, written)).min(1.0);
    // Every request but a load that finds its line in the L1, or on its way there, goes on to memory.
    let blame = heaviest(launch, |_, it| {
        (it.global.passes + it.local.passes).saturating_sub(it.l1_hits + it.l1_merges) as f64
    });
    let finding = format!("the kernel uses {} of DRAM's bandwidth", percent(busy));
    let remedy = "move fewer bytes: reuse data through shared memory, use smaller types, or join \
                  kernels that use the same data";
    let advice = Advice::mostly(("dram", "DRAM's bandwidth"), blame, &finding, remedy);
    Limit { advice, busy, lost: 0.0, root: waste::in_passes(launch, &[Space::Global]) }
}

const STORE_LESS: &str =
    "store less: keep results in registers until they are final, or use smaller types";
const REQUESTS: Cause = ("memory_requests", "requests in flight to memory");

/// The share of the SMs' room for misses, or for loads, that was taken.
fn in_flight(launch: &Summary) -> f64 {
    // By Little's law, each miss that goes to DRAM holds its place for the whole latency.
    let (config, misses) =
        (launch.config, launch.total.l1_misses.min(launch.count(Counter::MemoryReads)));
    let held =
        misses as f64 * config.miss_latency() as f64 / (config.l1_misses * config.sms) as f64;
    launch.share(held.max(launch.profile.out_of_load_slots)).min(1.0)
}

/// A limit for each use of the load/store unit's time. They hold each other up, so the largest counts
/// as busy, and as waited for, as long as all of them together.
fn load_store(launch: &Summary) -> Vec<Limit> {
    let config = launch.config;
    let mut shares =
        Memory::ALL.map(|it| (it, launch.share_of(|word, tally| it.cycles(config, word, tally))));
    let held_in_all: f64 = shares.iter().map(|it| it.1).sum();
    let taken = in_flight(launch);
    for (_, share) in shares.iter_mut().filter(|it| it.0 == Memory::Requests && taken >= BUSY) {
        *share = share.max(taken);
    }
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let all: f64 = shares.iter().map(|it| it.1).sum();
    let queued = launch.share(launch.total.stalled(Stall::MemoryBusy));
    let limit = |(rank, (memory, share))| {
        let busy = if rank == 0 { held_in_all.max(share).min(1.0) } else { share };
        let mut lost = queued * share / all;
        let (advice, root) = match memory {
            Memory::Accesses => {
                (accesses(launch, share, lost), waste::in_passes(launch, &Space::ALL))
            }
            Memory::Requests => {
                (requests(launch, share), waste::in_passes(launch, &[Space::Global]))
            }
            Memory::Textures => (textures(launch, share), None),
            Memory::Atomics => {
                let is_atomic = |word| units::unit(word) == Some(Unit::Atomic);
                lost += launch.share_of(|word, it| if is_atomic(word) { it.awaited } else { 0.0 });
                (atomics(launch, share, lost), None)
            }
        };
        let for_the_others = if rank == 0 { queued * (1.0 - share / all) } else { 0.0 };
        Limit { advice, busy, lost: lost + for_the_others, root }
    };
    shares.into_iter().filter(|it| it.1 > 0.0).enumerate().map(limit).collect()
}

fn user_of<'a>(launch: &'a Summary, memory: Memory) -> Option<Blame<'a>> {
    heaviest(launch, |word, tally| memory.cycles(launch.config, word, tally))
}

fn accesses(launch: &Summary, busy: f64, lost: f64) -> Advice {
    let [busy, lost] = [busy, lost].map(percent);
    let finding = format!(
        "loads and stores keep the load/store unit busy for {busy} of the cycles, and warps wait \
         for it in {lost}"
    );
    let blame = user_of(launch, Memory::Accesses);
    let remedy = match blame {
        Some(it) if it.tally.constant.passes > 0 => {
            "make fewer accesses: a constant whose index is known needs none, so unroll the loop"
        }
        Some(it) if it.tally.global.passes > 0 && it.word.opcode() == Some(Opcode::St) => {
            STORE_LESS
        }
        _ => {
            "make fewer accesses: keep values in registers, and let each thread compute several \
             results from them"
        }
    };
    Advice::mostly(("memory_busy", "the load/store unit"), blame, &finding, remedy)
}

fn requests(launch: &Summary, busy: f64) -> Advice {
    let blame =
        user_of(launch, Memory::Requests).or_else(|| heaviest(launch, |_, it| it.l1_misses as f64));
    let blame = blame.or_else(|| heaviest(launch, |_, it| it.awaited));
    let finding =
        format!("the kernel uses {} of the SM's capacity for requests to memory", percent(busy));
    let remedy = match blame.and_then(|it| it.word.opcode()) {
        Some(Opcode::St) => STORE_LESS,
        _ => "fetch fewer lines: reuse data through shared memory, or use smaller types",
    };
    Advice::mostly(REQUESTS, blame, &finding, remedy)
}

fn textures(launch: &Summary, busy: f64) -> Advice {
    let finding = format!("the texture unit is busy for {} of the cycles", percent(busy));
    let remedy = "take fewer samples, or use ordinary loads where no filtering is needed";
    Advice::mostly(
        ("texture", "the texture unit"),
        user_of(launch, Memory::Textures),
        &finding,
        remedy,
    )
}

fn atomics(launch: &Summary, busy: f64, lost: f64) -> Advice {
    let blame = user_of(launch, Memory::Atomics);
    let ([busy, lost], count) = ([busy, lost].map(percent), HumanCount(launch.atomics));
    let finding = format!(
        "{count} atomic operations keep the load/store unit busy for {busy} of the cycles, and warps \
         wait for them in {lost}"
    );
    let group = if blame.is_some_and(|it| it.tally.shared_atomics > 0) { "warp" } else { "block" };
    let remedy = format!(
        "make fewer: combine values in a register or across the {group} first, and let one thread \
         apply the result"
    );
    Advice::mostly(("atomics", "atomic operations"), blame, &finding, &remedy)
}
