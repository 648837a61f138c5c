//! Fetch: one instruction a cycle, from a different warp in each of its three stages.
//!
//! ```text
//! 1. pick a warp ─► 2. read the instruction ─► 3. decode, and advance the pc ─► buffers
//!        └► instruction cache ┘      └► constant cache ┘
//! ```
//!
//! Say warps 0 and 1 can fetch, and warp 1's next instruction is a branch:
//!
//! | Cycle | Stage 1 | Stage 2 | Stage 3 |
//! | --- | --- | --- | --- |
//! | 0 | warp 0, pc 8 | | |
//! | 1 | warp 1, pc 20 | warp 0 | |
//! | 2 | | warp 1 | warp 0, whose pc becomes 9 |
//! | 3 | warp 0, pc 9 | | warp 1, which stops |
//!
//! Warp 1 then fetches nothing until the branch has been executed, and `jump` or `resume` says where it
//! goes on. The latency is two cycles, and no stage ever stalls: an attempt that misses in a cache
//! is dropped, and repeated later.

use heddle_isa::{Instruction, Opcode};

use super::decode::{DecoderInputs, constant_operand, decoder};
use crate::cache::Fill;
use crate::cache::read_only::{
    Geometry, LineRead, ReadOnlyInputs, ReadOnlyOutputs, read_only_cache,
};
use crate::common::*;
use crate::pipeline::{Decoded, Fetched, Jump};

/// The divergence unit starts a new warp, or lets a stopped one go on.
#[derive(Clone, Copy, Bundle)]
pub struct Resume {
    /// The warp that starts, or that goes on after a control instruction.
    pub warp: WarpId,
    /// The pc that it fetches next.
    pub pc: Bits,
    /// The lowest pc at which other threads of the warp wait, or all ones if none waits.
    pub rejoin_pc: Bits,
}

#[derive(Clone, Bundle)]
pub struct FetchInputs {
    /// A launch begins, so both caches forget their contents.
    pub starting: Bit,
    /// How many registers each thread of the kernel has.
    pub registers: Bits,
    /// The warps whose instruction buffer has room for one more instruction.
    pub buffer_has_room: WarpSet,
    /// The warps that have a free scoreboard entry.
    pub scoreboard_has_room: WarpSet,
    /// The warps that wait at a barrier.
    pub at_barrier: WarpSet,
    pub resume: Valid<Resume>,
    /// A warp goes on after a branch that kept its threads together. It never comes with a `resume`.
    pub jump: Valid<Jump>,
    /// Data from memory for the instruction cache.
    pub instruction_fill: Valid<Fill>,
    /// Data from memory for the constant cache.
    pub constant_fill: Valid<Fill>,
    /// The warp whose pc the host wants to see.
    pub inspected_warp: WarpId,
}

pub struct Fetch {
    pub fetched: Valid<Fetched>,
    pub instruction_read: Stream<LineRead>,
    pub constant_read: Stream<LineRead>,
    pub inspected_pc: Bits,
    /// Neither cache is waiting for memory, or about to ask it.
    pub idle: Bit,
}

/// A warp in stage 2.
#[derive(Clone, Copy, Bundle)]
struct Picked {
    /// The warp whose instruction is being read.
    warp: WarpId,
    /// The pc of that instruction.
    pc: Bits,
    /// The lowest pc at which other threads of the warp wait, or all ones if none waits.
    rejoin_pc: Bits,
}

/// A warp in stage 3.
#[derive(Clone, Bundle)]
struct Attempt {
    /// The warp whose instruction is being decoded.
    warp: WarpId,
    /// The pc of that instruction.
    pc: Bits,
    /// The instruction was in the instruction cache.
    instruction_hit: Bit,
    /// The warp has reached its waiting threads, so `word` is an inserted branch.
    rejoin: Bit,
    /// The instruction.
    word: Word,
}

/// What fetch remembers about each warp.
///
/// A pc has two writers, control instructions and stage 3, but a RAM has one write port. So each
/// writer has its own table, and `just_resumed` says which one holds the warp's pc.
struct WarpStates {
    resume_pcs: Table<Bits>,
    next_pcs: Table<Bits>,
    rejoin_pcs: Table<Bits>,
    just_resumed: Register<WarpSet>,
    running: Register<WarpSet>,
    in_flight: Register<WarpSet>,
    asleep: Register<WarpSet>,
}

#[hardware]
impl WarpStates {
    /// The state of each warp. In a set of warps, bit n stands for warp n.
    fn new(m: &Module, config: &Config, resume: &Valid<Resume>, going_on: &Valid<Jump>) -> Self {
        let warps = config.warps_per_partition();
        let resume_pcs = m.table("resume_pcs", warps, resume.value.pc);
        resume_pcs.write(going_on.valid, going_on.value.warp.bits, going_on.value.pc);
        let next_pcs = m.table("next_pcs", warps, resume.value.pc);
        let rejoin_pcs = m.table("rejoin_pcs", warps, resume.value.rejoin_pc);
        rejoin_pcs.write(resume.valid, resume.value.warp.bits, resume.value.rejoin_pc);

        /// The warps that have fetched nothing since they resumed. Their pc is in `resume_pcs`,
        /// and every other warp's is in `next_pcs`.
        let just_resumed = m.register_of("just_resumed", config.warp_set());
        /// The warps whose next pc is known: they have resumed, and have fetched no control
        /// instruction since.
        let running = m.register_of("running", config.warp_set());
        /// The warps that are in stage 2 or 3. Their next pc is not known until they leave stage 3.
        let in_flight = m.register_of("in_flight", config.warp_set());
        /// The warps that missed in a cache, and wait for a line to arrive.
        let asleep = m.register_of("asleep", config.warp_set());
        Self { resume_pcs, next_pcs, rejoin_pcs, just_resumed, running, in_flight, asleep }
    }

    /// A warp's pc, from whichever table was written last.
    fn pc(&self, warp: WarpId) -> Bits {
        let Self { just_resumed, resume_pcs, next_pcs, .. } = self;
        just_resumed
            .value()
            .contains(warp)
            .select(resume_pcs.read(warp.bits), next_pcs.read(warp.bits))
    }
}

/// Stage 1: pick the next eligible warp after the one picked last (round robin), and read its pc.
///
/// The pick is a number and not one-hot, because a number addresses the tables soonest.
#[hardware]
fn pick_warp(m: &Module, inputs: &FetchInputs, states: &WarpStates) -> Valid<Picked> {
    let has_room = inputs.buffer_has_room & inputs.scoreboard_has_room;
    let eligible = has_room
        & !inputs.at_barrier
        & states.running.value()
        & !states.in_flight.value()
        & !states.asleep.value();

    /// The warp that was picked last.
    let last_picked = m.register_of("last_picked", Bits::ones(index_width(eligible.size())));
    let after_last = WarpSet::of(Bits::ones(eligible.size()) << 1 << last_picked.value());
    let eligible_after_last = eligible & after_last;
    let picked_warp =
        eligible_after_last.any().select(eligible_after_last.first(), eligible.first());
    let picking = eligible.any();
    last_picked.load_when(picking, picked_warp.bits);

    let picked_pc = states.pc(picked_warp);
    let rejoin_pc = states.rejoin_pcs.read(picked_warp.bits);
    Valid { valid: picking, value: Picked { warp: picked_warp, pc: picked_pc, rejoin_pc } }
}

/// Stage 2: the instruction arrives from the cache.
///
/// If the warp has reached the pc at which some of its threads wait, a branch replaces the
/// instruction. That stops the warp, and lets the divergence unit bring the threads together.
#[hardware]
fn read_instruction(
    m: &Module,
    config: &Config,
    reading: Valid<Picked>,
    cache: &ReadOnlyOutputs,
) -> Valid<Attempt> {
    let Picked { warp, pc, rejoin_pc } = reading.value;
    let reached_waiting_threads = pc.extend(rejoin_pc.width()).ge(rejoin_pc);
    let branch = Word::of(config, Instruction::new(Opcode::Bra));
    /// The constant is the encoding of a `bra` with no guard.
    let instruction =
        reached_waiting_threads.select(branch, Word { bits: cache.item.low(branch.bits.width()) });

    m.cover(
        "jumped_past_waiting_threads",
        reading.valid & pc.extend(rejoin_pc.width()).gt(rejoin_pc),
    );
    reading.then(m, "attempt", |_| Attempt {
        warp,
        pc,
        instruction_hit: cache.hit,
        rejoin: reached_waiting_threads,
        word: instruction,
    })
}

/// Stage 3: decode the instruction. If neither cache missed, it goes to the warp's buffer, and the
/// pc advances.
///
/// An inserted branch needs neither cache, but it waits for both all the same, because a cache keeps
/// a line that was asked for until that line has been hit.
#[hardware]
fn decode_instruction(
    m: &Module,
    config: &Config,
    registers: Bits,
    attempt: &Valid<Attempt>,
    constant: &ReadOnlyOutputs,
    reads_constant: Bit,
    states: &WarpStates,
) -> (Valid<Fetched>, Bit) {
    let Attempt { warp, pc, instruction_hit, rejoin, word } = attempt.value;
    /// The instruction in stage 3 has an operand in constant memory.
    let needs_constant = m.delay("needs_constant", reads_constant);
    let succeeded = attempt.valid & instruction_hit & needs_constant.implies(constant.hit);
    states.next_pcs.write(succeeded, warp.bits, pc + 1);

    let decoding = decoder(m, config, DecoderInputs { word, constant: constant.item, registers });
    let stops_warp = decoding.illegal | decoding.is_control;

    m.cover("missed_a_constant", attempt.valid & instruction_hit & !succeeded);
    m.cover("missed_an_instruction", attempt.valid & !instruction_hit);
    m.cover("rejoin_waited_for_a_cache", attempt.valid & rejoin & !succeeded);
    let decoded: Decoded = decoding.of(word, pc, rejoin);
    (Valid { valid: succeeded, value: Fetched { warp, decoded } }, stops_warp)
}

/// What happens to the warps in one cycle. Each set has at most one member.
struct Transitions {
    picked: WarpSet,
    leaving: WarpSet,
    resumed: WarpSet,
    succeeded: Bit,
    stops_warp: Bit,
    /// A cache is waiting for a line, and none has just arrived.
    awaiting_fill: Bit,
}

/// The warps' next state.
///
/// A warp that leaves stage 3 has either advanced or missed. One that advanced past a control or
/// illegal instruction stops running. One that missed falls asleep, and all sleepers wake together
/// as soon as neither cache is waiting for a line.
#[hardware]
fn update_warps(m: &Module, states: &WarpStates, transitions: Transitions) {
    let Transitions { picked, leaving, resumed, succeeded, stops_warp, awaiting_fill } =
        transitions;
    let WarpStates { just_resumed, running, in_flight, asleep, .. } = states;
    let advanced = leaving.gate(succeeded);
    let missed = leaving & !advanced;
    let stopped = succeeded.select(leaving.gate(stops_warp), leaving.zeroed());

    just_resumed.load(just_resumed.value() & !advanced | resumed);
    running.load(running.value() & !stopped | resumed);
    in_flight.load(in_flight.value() & !leaving | picked);
    asleep.load((asleep.value() | missed).gate(awaiting_fill));
    m.assert("redirects_only_stopped_warps", (resumed & running.value()).none());
}

/// Nothing is predicted. A warp fetches unless one of these holds:
///
/// - It is not `running`. A warp stops when it fetches a control instruction (a branch, a barrier or
///   an exit, for example) or an illegal one, or reaches the pc at which its other threads wait. It
///   runs again when it is named in `jump`, or in `resume`, which is also how a new warp starts.
/// - It is `in_flight`: its last instruction is still in stage 2 or 3. So one warp alone fetches
///   every third cycle.
/// - It is `asleep`: its last attempt missed in the instruction cache or the constant cache. It tries
///   the same pc again once neither cache is waiting for a line.
/// - Its instruction buffer is full, or it has no free scoreboard entry.
/// - It waits at a barrier.
#[hardware]
pub fn fetch(parent: &Module, config: &Config, inputs: FetchInputs) -> Fetch {
    let m = &parent.child("fetch", "fetch");
    let inputs = m.input("", inputs);
    let warps = config.warps_per_partition();
    let resuming = inputs.resume.clone().map(|Resume { warp, pc, .. }| Jump { warp, pc });
    let going_on = resuming.valid.select(resuming, inputs.jump.clone());
    m.assert("one_warp_goes_on_at_a_time", !(inputs.resume.valid & inputs.jump.valid));
    let states = WarpStates::new(m, config, &inputs.resume, &going_on);

    let pick = pick_warp(m, &inputs, &states);
    let reading = pick.clone().then(m, "reading", |picked| picked);

    // While the constant cache keeps a line for a warp, only that warp may replace an instruction
    // line. Otherwise others could keep evicting its instruction, and it would never use its constant.
    let constant_owner = m.forward("constant_owner", Valid::never(config.warp()));
    let Valid { valid: constant_is_pinned, value: owner } = constant_owner.value();
    let (instruction_cache, instruction_read) = read_only_cache(
        m,
        "instruction_cache",
        config,
        Geometry::instructions(config),
        ReadOnlyInputs {
            lookup: pick.clone().map(|picked| picked.pc),
            may_look: pick.valid,
            may_demand: constant_is_pinned.implies(reading.value.warp.eq(owner)),
            may_prefetch: !constant_is_pinned,
            invalidate: inputs.starting,
            fill: inputs.instruction_fill.clone(),
        },
    );
    let may_look = reading.valid;
    let attempt = read_instruction(m, config, reading, &instruction_cache);

    // Constants do not change during a launch, so one that is read now is as good as an immediate.
    let constant_address = constant_operand(Word { bits: instruction_cache.item });
    let reads_constant = instruction_cache.hit.select(constant_address.valid, low());
    let (constant_cache, constant_read) = read_only_cache(
        m,
        "constant_cache",
        config,
        Geometry::constants(config),
        ReadOnlyInputs {
            lookup: Valid { valid: reads_constant, ..constant_address },
            may_look,
            may_demand: high(),
            may_prefetch: high(),
            invalidate: inputs.starting,
            fill: inputs.constant_fill.clone(),
        },
    );
    /// The warp whose miss made the constant cache ask for a line.
    let constant_asker = m.capture("constant_asker", !constant_cache.claimed, attempt.value.warp);
    constant_owner.drive(Valid { valid: constant_cache.pinned, value: constant_asker });
    m.cover(
        "lost_its_instruction_to_a_constant_miss",
        attempt.valid
            & !attempt.value.instruction_hit
            & constant_is_pinned
            & attempt.value.warp.eq(owner),
    );

    let registers = inputs.registers;
    let (fetched, stops_warp) = decode_instruction(
        m,
        config,
        registers,
        &attempt,
        &constant_cache,
        reads_constant,
        &states,
    );
    let transitions = Transitions {
        picked: WarpSet::only(pick.valid, pick.value.warp, warps),
        leaving: WarpSet::only(attempt.valid, attempt.value.warp, warps),
        resumed: WarpSet::only(going_on.valid, going_on.value.warp, warps),
        succeeded: fetched.valid,
        stops_warp,
        awaiting_fill: instruction_cache.waiting | constant_cache.waiting,
    };
    update_warps(m, &states, transitions);

    /// A decoded instruction, for the scoreboard and the warp's buffer.
    let fetched = m.output("fetched", fetched);
    /// The instruction cache asks memory for a line.
    let instruction_read = m.output_stream("instruction_read", instruction_read);
    /// The constant cache asks memory for a line.
    let constant_read = m.output_stream("constant_read", constant_read);
    /// The pc that `inspected_warp` fetches next.
    let inspected_pc = m.output("inspected_pc", states.pc(inputs.inspected_warp));
    /// Neither cache is waiting for memory, or about to ask it.
    let idle = m.output("idle", instruction_cache.idle & constant_cache.idle);
    Fetch { fetched, instruction_read, constant_read, inspected_pc, idle }
}
