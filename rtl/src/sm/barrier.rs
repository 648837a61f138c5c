//! Barriers, and the end of a block: counts each block's warps as they arrive and exit.
//!
//! A barrier opens when those two counts add up to the block's size, so a warp that has not even
//! started is waited for. It takes an event every cycle, and acts two cycles later.

use heddle_isa::control::FaultKind;

use super::WarpEvent;
use crate::common::*;

#[derive(Clone, Bundle)]
pub struct Outcome {
    /// The warp slots of a block whose barrier opens.
    pub released: Bits,
    /// The slot of a block that has ended, as a set.
    pub retired: Bits,
    pub fault: Valid<Fault>,
}

#[derive(Clone, Copy, Bundle)]
struct Block {
    exited: Bits,
    arrived: Bits,
    /// Where those that have arrived wait.
    barrier: Bits,
}

pub fn barrier_unit(
    parent: &Module,
    config: &Config,
    block_warps: Bits,
    event: Valid<WarpEvent>,
) -> Outcome {
    let m = &parent.child("barrier_unit", "barrier_unit");
    let block_warps = m.input("block_warps", block_warps);
    let Valid { valid, value: event } = m.input("event", event).then(m, "current", |event| event);

    let empty =
        Block { exited: block_warps, arrived: block_warps, barrier: event.barrier }.zeroed();
    let blocks: Vec<_> =
        (0..config.blocks).map(|n| m.register_of(&format!("block{n}"), empty)).collect();
    let before = event.block_slot.choose(&blocks.iter().map(Register::value).collect::<Vec<_>>());
    let exited = before.exited + event.exited.extend(block_warps.width());
    let arrived = before.arrived + (!event.exited).extend(block_warps.width());
    let all_in = (exited + arrived).eq(block_warps);
    let ended = all_in & arrived.none();
    let after = Block {
        exited: exited.gate(!ended),
        arrived: arrived.gate(!all_in),
        barrier: event.exited.select(before.barrier, event.barrier),
    };
    let slot = only(valid, event.block_slot, config.blocks);
    for (block, chosen) in blocks.iter().zip(slot.bits()) {
        block.load_when(chosen, after);
    }

    // Each of two barriers would wait for the warps at the other.
    let deadlock = valid & !event.exited & before.arrived.any() & before.barrier.ne(event.barrier);
    let fault = Fault {
        warp: event.warp,
        lane: event.lane,
        pc: event.pc,
        ..Fault::of_launch(FaultKind::BarrierDeadlock)
    };
    let opens = valid & all_in & !ended & !deadlock;
    let first_warp = Valid { valid: opens, value: event.block_slot }
        .then(m, "opening", |slot| slot.multiply(block_warps).resize(SM_WARP_BITS));
    let members = !(Bits::ones(config.warps) << block_warps) << first_warp.value;

    m.assert("counts_no_warp_twice", valid.implies((exited + arrived).le(block_warps)));
    m.cover("an_exit_opened_a_barrier", opens & event.exited);
    let waiting = those(&blocks, |block| block.value().arrived.any());
    m.cover("opened_while_another_block_waited", opens & (waiting & !slot).any());
    let outcome = Outcome {
        released: first_warp.valid.select(members, members.zeroed()),
        retired: m.delay("retired", slot.gate(valid & ended)),
        fault: Valid { valid: deadlock, value: fault },
    };
    m.output("", outcome)
}
