//! Fetch: one instruction a cycle, from a different warp in each of its three stages.
//!
//! 1. Pick a warp that has room, and look its pc up in the instruction cache.
//! 2. Look a constant operand up in the constant cache. Constants do not change during a launch,
//!    so from here on one is as good as an immediate.
//! 3. Decode, and move the pc on.
//!
//! Nothing stalls. After a miss in either cache the warp sleeps, then starts again at stage 1.

use heddle_isa::{Instruction, Opcode, Unit};

use super::decode::{Decoded, constant_operand, decode};
use crate::cache::Fill;
use crate::cache::read_only::{self, Geometry, LineRead, read_only_cache};
use crate::common::*;
use crate::divergence::Path;

#[derive(Clone, Bundle)]
pub struct FetchInputs {
    pub starting: Bit,
    pub registers: Bits,
    /// The warps that are not at a barrier, and have room for another instruction.
    pub allowed: Bits,
    pub redirect: Valid<(Bits, Path)>,
    pub instruction_fill: Valid<Fill>,
    pub constant_fill: Valid<Fill>,
    pub inspected_warp: Bits,
}

pub struct Fetch {
    /// A warp, and its next instruction.
    pub fetched: Valid<(Bits, Decoded)>,
    pub instruction_read: Stream<LineRead>,
    pub constant_read: Stream<LineRead>,
    pub inspected_pc: Bits,
    pub idle: Bit,
}

#[derive(Clone, Bundle)]
struct Attempt {
    warp: Bits,
    pc: Bits,
    found: Bit,
    rejoin: Bit,
    word: Word,
}

/// Round robin, with a number for its answer, which is what addresses a table soonest.
fn next_in_turn(m: &Module, warps: Bits) -> Bits {
    let last = m.register_of("last", Bits::ones(index_width(warps.width())));
    let later = warps & (Bits::ones(warps.width()) << 1 << last.value());
    let next = later.any().select(first_member(later), first_member(warps));
    last.load_when(warps.any(), next);
    next
}

pub fn fetch(parent: &Module, config: &Config, inputs: FetchInputs) -> Fetch {
    let m = &parent.child("fetch", "fetch");
    let inputs = m.input("", inputs);
    let warps = config.warps_per_partition();
    let Valid { valid: redirecting, value: (redirected_warp, path) } = inputs.redirect;

    // A pc has two writers, so it has two tables, and a bit that says which was written last.
    let paths = m.table("paths", warps, (path.pc, path.rejoin));
    paths.write(redirecting, redirected_warp, (path.pc, path.rejoin));
    let successors = m.table("successors", warps, path.pc);
    let [redirected, running, in_flight, asleep] =
        ["redirected", "running", "in_flight", "asleep"].map(|name| m.register(name, warps, 0));
    let pc_of =
        |warp| redirected.value().bit_at(warp).select(paths.read(warp).0, successors.read(warp));

    let eligible = inputs.allowed & running.value() & !in_flight.value() & !asleep.value();
    let warp = next_in_turn(m, eligible);
    let picked = only(eligible.any(), warp, warps);
    let lookup = Valid { valid: eligible.any(), value: pc_of(warp) };
    let looking = lookup.clone().then(m, "looking", |pc| (warp, pc, paths.read(warp).1));

    // The warp for which a line of constants is pinned needs its instruction too. If others could keep
    // taking that away, and they all wanted other constants, none would ever go on.
    let pinned_for = m.forward("pinned_for", Valid::never(warp));
    let Valid { valid: pinned, value: owner } = pinned_for.value();
    let (instructions, instruction_read) = read_only_cache(
        m,
        "instruction_cache",
        config,
        Geometry::instructions(config),
        read_only::Inputs {
            lookup,
            may_demand: pinned.implies(looking.value.0.eq(owner)),
            may_prefetch: !pinned,
            invalidate: inputs.starting,
            fill: inputs.instruction_fill,
        },
    );

    let word = Word { bits: instructions.item };
    let constant = constant_operand(word);
    let (constants, constant_read) = read_only_cache(
        m,
        "constant_cache",
        config,
        Geometry::constants(config),
        read_only::Inputs {
            lookup: Valid { valid: instructions.hit.select(constant.valid, low()), ..constant },
            may_demand: high(),
            may_prefetch: high(),
            invalidate: inputs.starting,
            fill: inputs.constant_fill,
        },
    );
    let (_, looked_up, waiting_pc) = looking.value;
    let overshot = looked_up.extend(waiting_pc.width()).gt(waiting_pc);
    m.cover("jumped_past_waiting_threads", looking.valid & overshot);
    let attempt = looking.then(m, "attempt", |(warp, pc, waiting_pc)| {
        let rejoin = pc.extend(waiting_pc.width()).ge(waiting_pc);
        let word = rejoin.select(Word::of(Instruction::new(Opcode::Bra)), word);
        Attempt { warp, pc, found: instructions.hit, rejoin, word }
    });

    // A rejoin needs neither cache, but waits for both: a line fetched on demand must be hit.
    let needs_constant = m.delay("needs_constant", instructions.hit.select(constant.valid, low()));
    let Attempt { warp, pc, found, rejoin, word } = attempt.value;
    let claimant = m.capture("claimant", !constants.claimed, warp);
    pinned_for.drive(Valid { valid: constants.pinned, value: claimant });
    let complete = attempt.valid & found & needs_constant.implies(constants.hit);
    let decoded = decode(config, word, pc, rejoin, constants.item, inputs.registers);
    successors.write(complete, warp, pc + 1);

    let leaving = only(attempt.valid, warp, warps);
    let advanced = leaving.gate(complete);
    let resumed = only(redirecting, redirected_warp, warps);
    let stops = decoded.illegal | word.runs_on(Unit::Control);
    let stopped = complete.select(leaving.gate(stops), leaving.zeroed());
    redirected.load(redirected.value() & !advanced | resumed);
    running.load(running.value() & !stopped | resumed);
    in_flight.load(in_flight.value() & !leaving | picked);
    let waiting = instructions.waiting | constants.waiting;
    asleep.load((asleep.value() | leaving & !advanced).gate(waiting));

    m.assert("redirects_only_stopped_warps", (resumed & running.value()).none());
    m.cover("missed_a_constant", attempt.valid & found & !complete);
    m.cover(
        "lost_its_instruction_to_a_constant_miss",
        attempt.valid & !found & pinned & warp.eq(owner),
    );
    m.cover("missed_an_instruction", attempt.valid & !found);
    m.cover("rejoin_waited_for_a_cache", attempt.valid & rejoin & !complete);
    Fetch {
        fetched: m.output("fetched", Valid { valid: complete, value: (warp, decoded) }),
        instruction_read: m.output_stream("instruction_read", instruction_read),
        constant_read: m.output_stream("constant_read", constant_read),
        inspected_pc: m.output("inspected_pc", pc_of(inputs.inspected_warp)),
        idle: m.output("idle", instructions.idle & constants.idle),
    }
}
