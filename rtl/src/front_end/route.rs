//! The stage after issue: learns which threads execute the instruction, and hands it to its pipe.
//!
//! It takes one cycle, to read the predicates, and never stalls. It also keeps what is fixed about
//! each warp, from which it answers `s2r`.

use heddle_isa::Opcode;
use heddle_isa::control::FaultKind;
use heddle_isa::field::{self, Special};

use super::buffer::Buffered;
use super::decode::{Decoded, Pipe, reads_ps, steers_by_operand};
use super::predicate_file::{PredicateWrite, Predicates, predicate_file};
use crate::arithmetic::{self, Lanes, combine, lane_sources};
use crate::common::*;
use crate::divergence::{self, Action, BarrierRequest, Path};
use crate::operands::MemoryOperation;
use crate::sm::WarpContext;
use crate::sm::barrier::Release;

/// What special registers tell of the world outside the SM.
#[derive(Clone, Copy, Bundle)]
pub struct Surroundings {
    pub clock: Bits,
    pub clock_high: Bits,
    /// Which SM this is.
    pub number: Bits,
}

#[derive(Clone, Bundle)]
pub struct RouteInputs {
    pub instruction: Valid<Buffered>,
    /// A warp, and what is fixed about it.
    pub start: Valid<(Bits, WarpContext)>,
    /// A warp, and what it runs from now on.
    pub redirect: Valid<(Bits, Path)>,
    /// With `redirect`, the warp's threads that have not exited.
    pub live: Bits,
    pub released: Release,
    pub predicate_write: Valid<PredicateWrite>,
    pub surroundings: Surroundings,
    pub inspected_warp: Bits,
}

#[derive(Clone, Bundle)]
pub struct Issued {
    pub valid: Bit,
    pub warp: Bits,
    pub pc: Bits,
    pub active: Bits,
    pub executed: Bits,
}

#[derive(Clone, Bundle)]
pub struct Routed {
    pub arithmetic: Valid<arithmetic::Operation>,
    pub memory: Valid<MemoryOperation>,
    pub control: Valid<divergence::Operation>,
    pub issued: Issued,
    /// Its warp is the partition's.
    pub fault: Valid<Fault>,
    pub inspected_context: WarpContext,
    pub inspected_active: Bits,
}

/// The part of a special register that the whole warp shares. The lanes add their own numbers.
fn special_register(
    word: Word,
    context: &WarpContext,
    (live, tally): (Bits, Bits),
    surroundings: Surroundings,
) -> Bits {
    let values = Special::ALL.iter().map(|special| match special {
        Special::Thread => context.index.append(index_of(WARP_SIZE)),
        Special::Lane => low(),
        Special::BlockX => context.block.x,
        Special::BlockY => context.block.y,
        Special::BlockZ => context.block.z,
        Special::Clock => surroundings.clock,
        Special::ClockHigh => surroundings.clock_high,
        Special::Live => live,
        Special::Tally => tally,
        Special::Sm => surroundings.number,
        Special::BlockSlot => context.block_slot,
    });
    let values: Vec<_> = values.map(|value| value.extend(WORD_BITS)).collect();
    word.get(field::SPECIAL).low(index_width(values.len())).choose(&values)
}

/// The threads that the lanes must serve, and [`arithmetic::Operation::predicates`].
fn lane_predicates(word: Word, executed: Bits, read: Predicates) -> (Bits, Bits) {
    // `psetp` is done here, for the whole warp at once; the lanes only carry its result.
    let logic = word.is(Opcode::Psetp);
    let combined = combine(word.get(field::COMBINE), read.pq, read.ps, executed.zeroed());
    let new = logic.select(combined, read.ps.gate(reads_ps(word)));
    (executed.gate(!logic), executed & new | !executed & read.pd)
}

fn action(word: Word, rejoin: Bit) -> Enum<Action> {
    let actions = [
        (rejoin, Action::Rejoin),
        (word.is(Opcode::Exit), Action::Exit),
        (word.is_any(&[Opcode::Bar, Opcode::Barn]), Action::Barrier),
        (word.is(Opcode::Yield), Action::Yield),
    ];
    first_of(actions.map(|(when, action)| (when, Enum::of(action))), Enum::of(Action::Branch))
}

pub fn route(parent: &Module, config: &Config, inputs: RouteInputs) -> Routed {
    let m = &parent.child("route", "route");
    let RouteInputs {
        instruction,
        start,
        redirect,
        live,
        released,
        predicate_write,
        surroundings,
        inspected_warp,
    } = m.input("", inputs);
    let warps = config.warps_per_partition();

    let contexts = m.table("contexts", warps, start.value.1.clone());
    contexts.write(start.valid, start.value.0, start.value.1);
    let (redirected_warp, path) = redirect.value;
    let active_masks = m.table("active_masks", warps, path.active);
    active_masks.write(redirect.valid, redirected_warp, path.active);
    let live_masks = m.table("live_masks", warps, live);
    live_masks.write(redirect.valid, redirected_warp, live);
    let tallies =
        released.warps.bits().into_iter().map(|it| m.capture("tally", it, released.tally));
    let tallies: Vec<_> = tallies.collect();

    let value = (instruction.value.warp, instruction.value.decoded.word);
    let read =
        predicate_file(m, config, Valid { valid: instruction.valid, value }, predicate_write);
    let Valid { valid, value: (instruction, active) } =
        instruction.then(m, "routing", |it| (it.clone(), active_masks.read(it.warp)));
    let Buffered { warp, entry, decoded: Decoded { word, pc, uniform, pipe, illegal, rejoin } } =
        instruction;
    let context = contexts.read(warp);
    let register_base = context.register_base;
    let executed = m.wire("executed", active & read.guard);

    let (lanes, predicates) = lane_predicates(word, executed, read);
    let changing = (live_masks.read(warp), warp.choose(&tallies));
    let special = special_register(word, &context, changing, surroundings);
    let arithmetic = arithmetic::Operation {
        word,
        lanes: Lanes::of(word),
        uniform: word.is(Opcode::S2r).select(special, uniform),
        sources: lane_sources(word),
        warp,
        entry,
        register_base,
        executed: lanes,
        predicates,
    };
    let shared_base = context.shared_base;
    let memory = MemoryOperation { word, pc, warp, entry, register_base, shared_base, executed };
    let control = divergence::Operation {
        action: action(word, rejoin),
        warp,
        block_slot: context.block_slot,
        pc,
        target: rejoin.select(pc, word.get(field::TARGET)),
        barrier: BarrierRequest {
            waits: !word.flag(field::ARRIVE),
            ..BarrierRequest::plain().numbered(word.get(field::BARRIER))
        },
        needs_operand: steers_by_operand(word),
        active,
        executed,
    };

    let faulting = illegal | word.is_any(&[Opcode::Trap, Opcode::Overflow]) & executed.any();
    let kinds = [
        (illegal, fault_kind(FaultKind::IllegalInstruction)),
        (word.is(Opcode::Overflow), fault_kind(FaultKind::StackOverflow)),
    ];
    let kind = first_of(kinds, fault_kind(FaultKind::Trap));
    let threads = illegal.select(active, executed);
    let fault = Fault::of_threads(kind, warp.extend(SM_WARP_BITS), threads, pc);
    let to = |which| valid & pipe.is(which);

    m.assert("some_thread_is_active", valid.implies(active.any()));
    let redirected = only(redirect.valid, redirected_warp, warps);
    let diverged = set_register(m, "diverged", redirected.gate(!path.rejoin.all()), redirected);
    let untaken_trap = valid & word.is(Opcode::Trap) & !faulting;
    m.cover("untaken_trap_in_a_diverged_warp", untaken_trap & diverged.bit_at(warp));
    let routed = Routed {
        arithmetic: Valid { valid: to(Pipe::Arithmetic), value: arithmetic },
        memory: Valid { valid: to(Pipe::Memory), value: memory },
        control: Valid {
            valid: (to(Pipe::Control) | valid & control.needs_operand) & !faulting,
            value: control,
        },
        issued: Issued { valid: valid & !rejoin & !illegal, warp, pc, active, executed },
        fault: Valid { valid: to(Pipe::Control) & faulting, value: fault },
        inspected_context: contexts.read(inspected_warp),
        inspected_active: active_masks.read(inspected_warp),
    };
    m.output("", routed)
}
