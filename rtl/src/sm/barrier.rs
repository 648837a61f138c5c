//! Barriers, and the end of a block: counts each block's warps as they arrive and exit.
//!
//! ```text
//! 1. choose the barrier ─► 2. count ─► 3. release the warps, retire the block, or fault
//! ```
//!
//! Take a block of three warps and a `__syncthreads()`. Warps 0 and 1 arrive, and wait. Warp 2 exits
//! without reaching the barrier. The two that arrived and the one that exited make up the whole
//! block, so the barrier opens, and warps 0 and 1 are released.
//!
//! A barrier instruction may instead give a number of warps, and then the barrier opens when that
//! many have arrived. The unit takes an event every cycle, acts two cycles later, and never stalls.

use heddle_isa::abi::{BARRIERS, PC_BITS};
use heddle_isa::control::FaultKind;

use crate::common::*;
use crate::pipeline::{Release, TALLY_BITS, WarpEvent};

#[derive(Clone, Bundle)]
pub struct BarrierOutcome {
    pub released: Release,
    /// The slot of a block whose last warp has exited, one-hot, or zero.
    pub retired: Bits,
    /// Every live warp of a block is waiting, so none of its barriers can ever open.
    pub fault: Valid<Fault>,
}

/// The counts of one block.
#[derive(Clone, Copy, Bundle)]
struct BlockCounts {
    /// How many of its warps have exited.
    exited: Bits,
    /// How many of its warps wait, at any barrier.
    waiting: Bits,
    /// A bit for each barrier at which a warp has arrived. The other barriers' counts are stale.
    begun: Bits,
}

/// The counts of one barrier of one block.
#[derive(Clone, Copy, Bundle)]
struct BarrierCounts {
    /// How many warps have arrived.
    arrived: Bits,
    /// How many of those wait for the barrier to open.
    waiting: Bits,
    /// How many of their threads brought a true predicate.
    tally: Bits,
}

/// An event in stage 2.
#[derive(Clone, Bundle)]
struct Chosen {
    event: WarpEvent,
    /// The event may open the barrier that it names. An exit may only if that waits for the whole block.
    may_open: Bit,
}

/// An event in stage 3.
#[derive(Clone, Bundle)]
struct Counted {
    event: WarpEvent,
    /// The block's counts after the event.
    block: BlockCounts,
    /// The event opens its barrier.
    opens: Bit,
    tally: Bits,
    /// The block's first warp slot.
    first_warp: WarpId,
}

/// The thread that a deadlock is blamed on: one of the warp that began to wait last.
#[derive(Clone, Copy, Bundle)]
struct LastWaiter {
    warp: WarpId,
    lane: Bits,
    pc: Bits,
}

/// Stage 1: choose the barrier that an event concerns.
///
/// An arrival names its barrier, but an exit does not. An exit can open only a barrier that waits for
/// the whole block, so each block remembers the last such barrier, and an exit takes its number.
#[hardware]
fn choose_barrier(m: &Module, config: &Config, event: Valid<WarpEvent>) -> Valid<Chosen> {
    let Valid { valid, value: event } = event;
    let shape = Valid::never(event.barrier.number.zeroed());
    /// For each block, the last barrier at which a warp asked for the whole block.
    let whole_block_barriers: Vec<_> =
        (0..config.blocks).map(|n| m.register_of(&format!("whole{n}"), shape.clone())).collect();
    let remembered =
        event.block_slot.choose(&Vec::from_iter(whole_block_barriers.iter().map(Register::value)));

    let (number, wants_whole_block) = (event.barrier.number, event.barrier.warps.none());
    let changes = valid & !event.exited & (wants_whole_block | number.eq(remembered.value));
    let changed_block = only(changes, event.block_slot, config.blocks);
    for (register, chosen) in whole_block_barriers.iter().zip(changed_block.bits()) {
        register.load_when(chosen, Valid { valid: wants_whole_block, value: number });
    }
    let may_open = event.exited.implies(remembered.valid);
    let barrier =
        event.exited.select(event.barrier.zeroed().numbered(remembered.value), event.barrier);
    Valid { valid, value: Chosen { event: WarpEvent { barrier, ..event }, may_open } }
}

/// Stage 2: add the event to the counts of its barrier and its block, and decide whether the barrier
/// opens.
#[hardware]
fn count(m: &Module, config: &Config, block_warps: Bits, chosen: Valid<Chosen>) -> Valid<Counted> {
    let Valid { valid, value: Chosen { event, may_open } } = chosen;
    let (zero, request) = (block_warps.zeroed(), event.barrier);
    let one_if = |bit: Bit| bit.extend(zero.width());
    let empty = BlockCounts { exited: zero, waiting: zero, begun: Bits::zero(BARRIERS) };
    let blocks: Vec<_> =
        (0..config.blocks).map(|n| m.register_of(&format!("block{n}"), empty)).collect();
    let block = event.block_slot.choose(&blocks.iter().map(Register::value).collect::<Vec<_>>());

    let unused = BarrierCounts { arrived: zero, waiting: zero, tally: Bits::zero(TALLY_BITS) };
    let barriers = DeepTable::new(m, "barriers", config.blocks * BARRIERS, unused);
    let index = join(event.block_slot, request.number, BARRIERS);
    let before = block.begun.bit_at(request.number).select(barriers.read(index), unused);
    let barrier = BarrierCounts {
        arrived: before.arrived + one_if(!event.exited),
        waiting: before.waiting + one_if(request.waits),
        tally: before.tally + request.votes.extend(TALLY_BITS),
    };
    barriers.write(valid, index, barrier);

    let width = zero.width().max(request.warps.width());
    let [block_size, asked_for] = [block_warps, request.warps].map(|warps| warps.extend(width));
    let warps_needed = asked_for.any().select(asked_for, block_size);
    let other_warps = before.arrived + block.exited.gate(asked_for.none());
    let opens =
        may_open & asked_for.le(block_size) & other_warps.extend(width).ge(warps_needed - 1);

    let exited = block.exited + one_if(event.exited);
    let this_barrier = one_hot(request.number, BARRIERS);
    let after = opens.select(
        BlockCounts {
            exited,
            waiting: block.waiting - before.waiting,
            begun: block.begun & !this_barrier,
        },
        BlockCounts {
            exited,
            waiting: block.waiting + one_if(request.waits),
            begun: block.begun | this_barrier.gate(!event.exited),
        },
    );
    let this_block = only(valid, event.block_slot, config.blocks);
    for (register, chosen) in blocks.iter().zip(this_block.bits()) {
        register.load_when(chosen, exited.eq(block_warps).select(empty, after));
    }

    let releases = valid & opens & barrier.waiting.any();
    m.cover("an_exit_opened_a_barrier", releases & event.exited);
    m.cover("opened_while_its_block_waited_elsewhere", releases & after.waiting.any());
    m.cover("opened_for_a_warp_that_did_not_wait", releases & !event.exited & !request.waits);
    let waiting_blocks = those(&blocks, |block| block.value().waiting.any());
    m.cover("opened_while_another_block_waited", releases & (waiting_blocks & !this_block).any());
    let first_warp = WarpId::of(event.block_slot.multiply(block_warps).resize(SM_WARP_BITS));
    Valid { valid, value: Counted { event, block: after, opens, tally: barrier.tally, first_warp } }
}

/// Stage 3: if the barrier opens, release the block's warps that wait at it.
#[hardware]
fn release(m: &Module, config: &Config, block_warps: Bits, counted: &Valid<Counted>) -> WarpSet {
    let Counted { event, opens, first_warp, .. } = &counted.value;
    let number = event.barrier.number;
    let joining = WarpSet::only(counted.valid & event.barrier.waits, event.warp, config.warps);
    let at_this_number = WarpSet::of(those(joining.flags(), |joins| {
        m.capture("waits_at", joins, number).eq(number)
    }));
    /// The warps that wait at any barrier.
    let waiting = m.register_of("waiting", joining.zeroed());

    let in_this_block = WarpSet::of(!(Bits::ones(config.warps) << block_warps) << first_warp.bits);
    let waiters = waiting.value() & at_this_number & in_this_block | joining;
    let released = (counted.valid & *opens).select(waiters, joining.zeroed());
    waiting.load((waiting.value() | joining) & !released);
    m.assert("counts_no_warp_twice", (joining & waiting.value()).none());
    released
}

/// Stage 3 also finds a deadlock: some warps of the block wait, and all its others have exited.
#[hardware]
fn find_deadlock(
    m: &Module,
    config: &Config,
    block_warps: Bits,
    current: &Valid<Chosen>,
    counted: &Valid<Counted>,
) -> Valid<Fault> {
    let WarpEvent { warp, lane, pc, block_slot, barrier, .. } = current.value.event;
    let last_waiters = m.table("last_waiters", config.blocks, LastWaiter { warp, lane, pc });
    last_waiters.write(current.valid & barrier.waits, block_slot, LastWaiter { warp, lane, pc });

    let Counted { event, block, .. } = &counted.value;
    let deadlocked = block.waiting.any() & (block.waiting + block.exited).eq(block_warps);
    let LastWaiter { warp, lane, pc } = last_waiters.read(event.block_slot);
    let fault = Fault {
        warp,
        lane,
        pc: pc.extend(PC_BITS),
        ..Fault::of_launch(FaultKind::BarrierDeadlock)
    };
    Valid { valid: counted.valid & deadlocked, value: fault }
}

/// Counts each block's warps as they arrive at barriers and exit. Two cycles after an event it releases
/// the warps of a barrier that opens, or retires a block whose last warp has exited.
#[hardware]
pub fn barrier_unit(
    parent: &Module,
    config: &Config,
    block_warps: Bits,
    event: Valid<WarpEvent>,
) -> BarrierOutcome {
    let m = &parent.child("barrier_unit", "barrier_unit");
    /// How many warps a block has. It needs a spare bit, because a warp that arrives and then exits
    /// counts twice.
    let block_warps = m.input("block_warps", block_warps);
    let current = choose_barrier(m, config, m.input("event", event)).then(m, "current", |it| it);
    let counted = count(m, config, block_warps, current.clone()).then(m, "counted", |it| it);

    let Counted { event, block, tally, .. } = counted.value.clone();
    let block_ended = counted.valid & block.exited.eq(block_warps);
    m.output(
        "",
        BarrierOutcome {
            released: Release { warps: release(m, config, block_warps, &counted), tally },
            retired: only(block_ended, event.block_slot, config.blocks),
            fault: find_deadlock(m, config, block_warps, &current, &counted),
        },
    )
}
