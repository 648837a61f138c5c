//! The stage after issue: learns which threads execute the instruction, and hands it to its pipe.
//!
//! Say a warp is running threads 0 to 15, and issues `@p1 fadd r2, r0, r1` with `p1` true in the even
//! threads. Then `active` is `0x0000ffff` and `executed` is `0x00005555`. The instruction goes to the
//! arithmetic collector with that mask, and with the base of the warp's registers.
//!
//! A *uniform* branch is one that all the active threads take, or none. It changes only the warp's pc, so
//! it goes straight back to fetch, three cycles sooner than it would through the divergence unit.
//!
//! It takes one cycle, to read the predicates, and never stalls. It also keeps what is fixed about
//! each warp, from which it answers `s2r`, the instruction that reads a special register.

use heddle_isa::Opcode;
use heddle_isa::control::FaultKind;
use heddle_isa::field::{self, Combine, Special};

use super::buffer::Buffered;
use super::predicate_file::{PredicateRead, Predicates, predicate_file};
use crate::common::*;
use crate::pipeline::*;

#[derive(Clone, Bundle)]
pub struct RouteInputs {
    /// The instruction that issued in the last cycle.
    pub instruction: Valid<Buffered>,
    /// A warp that starts.
    pub start: Valid<WarpStart>,
    /// A warp whose running threads have been chosen anew.
    pub redirect: Valid<Redirect>,
    pub released: Release,
    pub predicate_write: Valid<PredicateWrite>,
    pub surroundings: Surroundings,
    /// The warp that the host wants to see.
    pub inspected_warp: WarpId,
}

/// An instruction of the program has issued, as the counters and the trace see it.
#[derive(Clone, Bundle)]
pub struct Issued {
    /// An instruction issues.
    pub valid: Bit,
    /// The warp that it belongs to.
    pub warp: WarpId,
    /// Its address, counted in instructions.
    pub pc: Bits,
    /// The threads that the warp is running.
    pub active: ThreadMask,
    /// The active threads whose guard predicate is true.
    pub executed: ThreadMask,
}

#[derive(Clone, Bundle)]
pub struct RouteOutputs {
    pub arithmetic: Valid<ArithmeticOperation>,
    pub memory: Valid<MemoryOperation>,
    pub tensor: Option<Valid<TensorOperation>>,
    pub control: Valid<ControlOperation>,
    /// A uniform branch. It never comes in the same cycle as a `redirect`.
    pub jump: Valid<Jump>,
    pub issued: Issued,
    /// An illegal instruction or a trap. Its warp is numbered within the partition.
    pub fault: Valid<Fault>,
    pub inspected_context: WarpContext,
    /// The active threads of the warp that the host is looking at.
    pub inspected_active: ThreadMask,
}

/// An instruction whose predicates are being read.
#[derive(Clone, Bundle)]
struct Routing {
    instruction: Buffered,
    placement: Placement,
    active: ThreadMask,
}

/// Where a warp is in its block and in the SM.
#[derive(Clone, Copy, Bundle)]
struct Placement {
    block_slot: Bits,
    index: Bits,
    register_base: Bits,
    shared_base: Bits,
}

/// What this stage keeps for each warp.
struct WarpTables {
    placements: Table<Placement>,
    /// For each block slot.
    blocks: Table<BlockIndex>,
    active_masks: Table<ThreadMask>,
    live_masks: Table<ThreadMask>,
    tallies: Vec<Bits>,
}

#[hardware]
impl WarpTables {
    /// Records each warp's context as it starts, its masks as it is redirected, and the tally of
    /// the last barrier that released it.
    fn new(m: &Module, config: &Config, inputs: &RouteInputs) -> Self {
        let RouteInputs { start, redirect, released, .. } = inputs;
        let warps = config.warps_per_partition();
        let WarpContext { block, block_slot, index, register_base, shared_base } =
            start.value.context;
        let placement = Placement { block_slot, index, register_base, shared_base };
        let placements = m.table("placements", warps, placement);
        placements.write(start.valid, start.value.warp.bits, placement);
        let blocks = m.table("blocks", config.blocks, block);
        blocks.write(start.valid, block_slot, block);

        let Redirect { warp, path, live } = redirect.value;
        let active_masks = m.table("active_masks", warps, path.active);
        active_masks.write(redirect.valid, warp.bits, path.active);
        let live_masks = m.table("live_masks", warps, live);
        live_masks.write(redirect.valid, warp.bits, live);

        let tally = |is_released| m.capture("tally", is_released, released.tally);
        let tallies = released.warps.flags().into_iter().map(tally).collect();
        Self { placements, blocks, active_masks, live_masks, tallies }
    }

    /// All that is fixed about the warp which has this placement.
    fn context(&self, placement: Placement) -> WarpContext {
        let Placement { block_slot, index, register_base, shared_base } = placement;
        WarpContext {
            block: self.blocks.read(block_slot),
            block_slot,
            index,
            register_base,
            shared_base,
        }
    }

    /// The part of a special register that the whole warp shares. The lanes add their own numbers.
    fn special_register(
        &self,
        word: Word,
        warp: WarpId,
        context: &WarpContext,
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
            Special::Live => self.live_masks.read(warp.bits).bits,
            Special::Tally => warp.bits.choose(&self.tallies),
            Special::Sm => surroundings.number,
            Special::BlockSlot => context.block_slot,
        });
        let values: Vec<_> = values.map(|value| value.extend(WORD_BITS)).collect();
        word.get(field::SPECIAL).low(index_width(values.len())).choose(&values)
    }
}

/// The instruction as the arithmetic pipe takes it.
///
/// `psetp` only combines predicates, so it is computed here for the whole warp at once. The lanes
/// then execute it in no thread, and merely carry its result to write-back.
#[hardware]
fn for_arithmetic(
    instruction: &Buffered,
    context: &WarpContext,
    executed: ThreadMask,
    read: Predicates,
    special_register: Bits,
) -> ArithmeticOperation {
    let &Buffered { warp, entry, decoded: Decoded { word, uniform, .. } } = instruction;
    let is_psetp = word.is(Opcode::Psetp);
    // Any other instruction ANDs its `ps` with a `pq` that is true, which leaves that as it is.
    let and = number(field::COMBINE.span.width, Combine::And as usize);
    let how = is_psetp.select(word.get(field::COMBINE), and);
    let for_executing =
        ThreadMask::of(combine(how, read.pq.bits, read.ps.bits, executed.bits.zeroed()));
    ArithmeticOperation {
        word,
        lanes: Lanes::of(word),
        uniform: word.is(Opcode::S2r).select(special_register, uniform),
        sources: lane_sources(word),
        warp,
        entry,
        register_base: context.register_base,
        executed: executed.gate(!is_psetp),
        predicates: executed & for_executing | !executed & read.pd,
    }
}

/// The instruction as the divergence unit takes it.
#[hardware]
fn for_control(routing: &Routing, context: &WarpContext, executed: ThreadMask) -> ControlOperation {
    let Buffered { warp, decoded: Decoded { word, pc, rejoin, .. }, .. } = routing.instruction;
    let actions = [
        (rejoin, Action::Rejoin),
        (word.is(Opcode::Exit), Action::Exit),
        (word.is_any(&[Opcode::Bar, Opcode::Barn]), Action::Barrier),
        (word.is(Opcode::Yield), Action::Yield),
    ];
    ControlOperation {
        action: first_of(actions.map(|(when, it)| (when, Enum::of(it))), Enum::of(Action::Branch)),
        warp,
        block_slot: context.block_slot,
        pc,
        target: rejoin.select(pc, word.get(field::TARGET).low(pc.width())),
        barrier: BarrierRequest {
            waits: !word.flag(field::ARRIVE),
            ..BarrierRequest::plain().numbered(word.get(field::BARRIER))
        },
        needs_operand: steers_by_operand(word),
        active: routing.active,
        executed,
    }
}

/// Where a branch leads, valid if it leads all its threads there.
#[hardware]
fn resolve_uniform(branch: &ControlOperation) -> Valid<Jump> {
    let &ControlOperation { action, warp, pc, target, active, executed, .. } = branch;
    let taken = executed.any();
    let is_uniform = action.is(Action::Branch) & taken.implies(executed.eq(active));
    Valid { valid: is_uniform, value: Jump { warp, pc: taken.select(target, pc + 1) } }
}

/// The fault of an illegal instruction, or of a trap that some thread executes.
#[hardware]
fn check_for_fault(routing: &Routing, executed: ThreadMask) -> Valid<Fault> {
    let Buffered { warp, decoded: Decoded { word, pc, illegal, .. }, .. } = routing.instruction;
    let traps = word.is_any(&[Opcode::Trap, Opcode::Overflow]) & executed.any();
    let kinds = [
        (illegal, fault_kind(FaultKind::IllegalInstruction)),
        (word.is(Opcode::Overflow), fault_kind(FaultKind::StackOverflow)),
    ];
    let kind = first_of(kinds, fault_kind(FaultKind::Trap));
    let faulting_threads = illegal.select(routing.active, executed);
    Valid { valid: illegal | traps, value: Fault::of_threads(kind, warp, faulting_threads, pc) }
}

/// Reads an issued instruction's predicates, and a cycle later sends it, with the mask of the threads
/// that execute it, to an operand collector or the divergence unit.
#[hardware]
pub fn route(parent: &Module, config: &Config, inputs: RouteInputs) -> RouteOutputs {
    let m = &parent.child("route", "route");
    let inputs = m.input("", inputs);
    let warps = config.warps_per_partition();
    let tables = WarpTables::new(m, config, &inputs);
    let RouteInputs {
        instruction, redirect, predicate_write, surroundings, inspected_warp, ..
    } = inputs;

    let read = instruction.clone().map(|it| PredicateRead { warp: it.warp, word: it.decoded.word });
    let predicates = predicate_file(m, config, read, predicate_write);
    let Valid { valid, value: routing } = instruction.then(m, "routing", |instruction| Routing {
        placement: tables.placements.read(instruction.warp.bits),
        active: tables.active_masks.read(instruction.warp.bits),
        instruction,
    });
    let Routing { ref instruction, placement, active } = routing;
    let Buffered { warp, entry, decoded: Decoded { word, pc, pipe, illegal, rejoin, .. } } =
        *instruction;
    let context = tables.context(placement);
    let executed = active & predicates.guard;

    let special_register = tables.special_register(word, warp, &context, surroundings);
    let arithmetic = for_arithmetic(instruction, &context, executed, predicates, special_register);
    let WarpContext { register_base, shared_base, .. } = context;
    let memory = MemoryOperation { word, pc, warp, entry, register_base, shared_base, executed };
    let product = TensorOperation { word, warp, entry, register_base, executed };
    let control = for_control(&routing, &context, executed);
    let Valid { valid: faulting, value: fault } = check_for_fault(&routing, executed);
    let goes_to = |which| valid & pipe.is(which);

    // Fetch takes one new pc in a cycle. If the divergence unit has one, the branch goes the long way.
    let Valid { valid: is_uniform, value: jump } = resolve_uniform(&control);
    let jumping = goes_to(Pipe::Branch) & is_uniform & !redirect.valid;
    let steering = goes_to(Pipe::Control) | valid & control.needs_operand;
    let to_divergence_unit = steering & !faulting | goes_to(Pipe::Branch) & !jumping;
    m.cover("uniform_branch_met_a_redirect", goes_to(Pipe::Branch) & is_uniform & !jumping);

    m.assert("some_thread_is_active", valid.implies(active.any()));
    let redirected = WarpSet::only(redirect.valid, redirect.value.warp, warps);
    let leaves_threads_waiting = !redirect.value.path.rejoin_pc.all();
    let diverged = set_register(m, "diverged", redirected.gate(leaves_threads_waiting), redirected);
    let untaken_trap = valid & word.is(Opcode::Trap) & !faulting;
    m.cover("untaken_trap_in_a_diverged_warp", untaken_trap & diverged.contains(warp));
    m.output(
        "",
        RouteOutputs {
            arithmetic: Valid {
                valid: goes_to(Pipe::Arithmetic) | goes_to(Pipe::Narrow),
                value: arithmetic,
            },
            memory: Valid { valid: goes_to(Pipe::Memory), value: memory },
            tensor: config
                .has_tensor_unit()
                .then(|| Valid { valid: goes_to(Pipe::Tensor), value: product }),
            control: Valid { valid: to_divergence_unit, value: control },
            jump: Valid { valid: jumping, value: jump },
            issued: Issued { valid: valid & !rejoin & !illegal, warp, pc, active, executed },
            fault: Valid { valid: goes_to(Pipe::Control) & faulting, value: fault },
            inspected_context: tables.context(tables.placements.read(inspected_warp.bits)),
            inspected_active: tables.active_masks.read(inspected_warp.bits),
        },
    )
}
