//! Barriers, and the end of a block: counts each block's warps as they arrive and exit.
//!
//! A barrier opens when as many warps have arrived as the last one asks for. One that names no
//! number waits until the arrived and the exited add up to the block's size, so a warp that has not
//! even started is waited for. The unit takes an event every cycle, and acts two cycles later.

use heddle_isa::abi::{BARRIERS, MAX_BLOCK_THREADS};
use heddle_isa::control::FaultKind;

use super::WarpEvent;
use crate::common::*;

pub const TALLY_BITS: usize = MAX_BLOCK_THREADS.ilog2() as usize + 1;

/// Warps that go on, and the votes at their barrier.
#[derive(Clone, Copy, Bundle)]
pub struct Release {
    pub warps: Bits,
    pub tally: Bits,
}

#[derive(Clone, Bundle)]
pub struct Outcome {
    pub released: Release,
    /// The slot of a block that has ended, as a set.
    pub retired: Bits,
    pub fault: Valid<Fault>,
}

#[derive(Clone, Copy, Bundle)]
struct Block {
    exited: Bits,
    waiting: Bits,
    /// The barriers at which a warp has arrived. The others' counts are stale.
    begun: Bits,
}

#[derive(Clone, Copy, Bundle)]
struct Barrier {
    arrived: Bits,
    waiting: Bits,
    tally: Bits,
}

/// An event that has been counted.
#[derive(Clone, Bundle)]
struct Counted {
    event: WarpEvent,
    block: Block,
    opens: Bit,
    tally: Bits,
    first_warp: Bits,
}

/// An exit can open only a barrier that waits for the whole block, so it takes the number of the
/// last such. Returns the event, and whether it concerns a barrier.
fn aim(m: &Module, config: &Config, event: Valid<WarpEvent>) -> Valid<(WarpEvent, Bit)> {
    let Valid { valid, value: mut event } = event;
    let shape = Valid::never(event.barrier.number.zeroed());
    let all = (0..config.blocks).map(|n| m.register_of(&format!("whole{n}"), shape.clone()));
    let all: Vec<_> = all.collect();
    let whole = event.block_slot.choose(&all.iter().map(Register::value).collect::<Vec<_>>());

    let (number, uncounted) = (event.barrier.number, event.barrier.warps.none());
    let changes = valid & !event.exited & (uncounted | number.eq(whole.value));
    for (register, chosen) in all.iter().zip(only(changes, event.block_slot, all.len()).bits()) {
        register.load_when(chosen, Valid { valid: uncounted, value: number });
    }
    let concerns_one = event.exited.implies(whole.valid);
    event.barrier =
        event.exited.select(event.barrier.zeroed().numbered(whole.value), event.barrier);
    Valid { valid, value: (event, concerns_one) }
}

fn count(
    m: &Module,
    config: &Config,
    block_warps: Bits,
    Valid { valid, value: (event, concerns_one) }: Valid<(WarpEvent, Bit)>,
) -> Valid<Counted> {
    let (none, request) = (block_warps.zeroed(), event.barrier);
    let one_if = |bit: Bit| bit.extend(none.width());
    let empty = Block { exited: none, waiting: none, begun: Bits::zero(BARRIERS) };
    let blocks: Vec<_> =
        (0..config.blocks).map(|n| m.register_of(&format!("block{n}"), empty)).collect();
    let block = event.block_slot.choose(&blocks.iter().map(Register::value).collect::<Vec<_>>());

    let unused = Barrier { arrived: none, waiting: none, tally: Bits::zero(TALLY_BITS) };
    let barriers = DeepTable::new(m, "barriers", config.blocks * BARRIERS, unused);
    let index = join(event.block_slot, request.number, BARRIERS);
    let before = block.begun.bit_at(request.number).select(barriers.read(index), unused);
    let barrier = Barrier {
        arrived: before.arrived + one_if(!event.exited),
        waiting: before.waiting + one_if(request.waits),
        tally: before.tally + request.votes.extend(TALLY_BITS),
    };
    barriers.write(valid, index, barrier);

    let exited = block.exited + one_if(event.exited);
    let width = none.width().max(request.warps.width());
    let [size, count] = [block_warps, request.warps].map(|warps| warps.extend(width));
    let wanted = count.any().select(count, size);
    let others = before.arrived + block.exited.gate(count.none());
    let opens = concerns_one & count.le(size) & others.extend(width).ge(wanted - 1);
    let this = one_hot(request.number, BARRIERS);
    let after = opens.select(
        Block { exited, waiting: block.waiting - before.waiting, begun: block.begun & !this },
        Block {
            exited,
            waiting: block.waiting + one_if(request.waits),
            begun: block.begun | this.gate(!event.exited),
        },
    );
    let slot = only(valid, event.block_slot, config.blocks);
    for (register, chosen) in blocks.iter().zip(slot.bits()) {
        register.load_when(chosen, exited.eq(block_warps).select(empty, after));
    }

    let releases = valid & opens & barrier.waiting.any();
    m.cover("an_exit_opened_a_barrier", releases & event.exited);
    m.cover("opened_while_its_block_waited_elsewhere", releases & after.waiting.any());
    m.cover("opened_for_a_warp_that_did_not_wait", releases & !event.exited & !request.waits);
    let waiting = those(&blocks, |block| block.value().waiting.any());
    m.cover("opened_while_another_block_waited", releases & (waiting & !slot).any());
    let first_warp = event.block_slot.multiply(block_warps).resize(SM_WARP_BITS);
    Valid { valid, value: Counted { event, block: after, opens, tally: barrier.tally, first_warp } }
}

/// The warps that an event lets go.
fn release(m: &Module, config: &Config, block_warps: Bits, counted: &Valid<Counted>) -> Bits {
    let Counted { event, opens, first_warp, .. } = &counted.value;
    let number = event.barrier.number;
    let joining = only(counted.valid & event.barrier.waits, event.warp, config.warps);
    let here = those(joining.bits(), |joins| m.capture("waits_at", joins, number).eq(number));
    let waiting = m.register("waiting", config.warps, 0);

    let members = !(Bits::ones(config.warps) << block_warps) << *first_warp;
    let released = (counted.valid & *opens)
        .select(waiting.value() & here & members | joining, joining.zeroed());
    waiting.load((waiting.value() | joining) & !released);
    m.assert("counts_no_warp_twice", (joining & waiting.value()).none());
    released
}

/// `block_warps` needs a spare bit: a warp that arrives and then exits counts twice.
pub fn barrier_unit(
    parent: &Module,
    config: &Config,
    block_warps: Bits,
    event: Valid<WarpEvent>,
) -> Outcome {
    let m = &parent.child("barrier_unit", "barrier_unit");
    let block_warps = m.input("block_warps", block_warps);
    let current = aim(m, config, m.input("event", event)).then(m, "current", |aimed| aimed);

    let (WarpEvent { warp, lane, pc, block_slot, barrier, .. }, _) = current.value.clone();
    let last_waiters = m.table("last_waiters", config.blocks, (warp, lane, pc));
    last_waiters.write(current.valid & barrier.waits, block_slot, (warp, lane, pc));
    let counted = count(m, config, block_warps, current).then(m, "counted", |counted| counted);

    let Counted { event, block, tally, .. } = counted.value.clone();
    let stuck = block.waiting.any() & (block.waiting + block.exited).eq(block_warps);
    let (warp, lane, pc) = last_waiters.read(event.block_slot);
    let fault = Fault { warp, lane, pc, ..Fault::of_launch(FaultKind::BarrierDeadlock) };
    let ended = counted.valid & block.exited.eq(block_warps);
    let outcome = Outcome {
        released: Release { warps: release(m, config, block_warps, &counted), tally },
        retired: only(ended, event.block_slot, config.blocks),
        fault: Valid { valid: counted.valid & stuck, value: fault },
    };
    m.output("", outcome)
}
