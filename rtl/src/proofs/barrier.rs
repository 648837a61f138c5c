//! The barrier unit, for blocks of any one size whose warps arrive at two barriers, with any counts,
//! and exit, in any order. A ghost works out at once, from sets of warps, what is due.
//!
//! A warp that has not started is one that has not yet been heard from, and none is heard from in two
//! cycles running. A fault halts the SM, so nothing is claimed after one.

use super::Proof;
use super::ghost::{any_index, free_index};
use crate::common::*;
use crate::pipeline::{BarrierRequest, WarpEvent};
use crate::sm::barrier::barrier_unit;

pub const PROOF: Proof = Proof {
    name: "barrier",
    claim: "opens exactly when its last warp is in, for those that wait there alone",
    small: |config| (config.warps, config.blocks) = (3, 2),
    harness,
};

const NUMBERS: usize = 2;

#[hardware]
fn harness(m: &Module, config: &Config) -> String {
    let (warps, blocks) = (config.warps, config.blocks);
    let width = count_width(warps);
    let size = any_index(m, "last_warp", warps).extend(width) + 1;
    // A slot has no warps unless a whole block fits in it.
    let members = (0..blocks).map(|slot| {
        let of_size = |size: usize| {
            let fits = (slot + 1) * size <= warps;
            those(0..warps, |warp| Bits::from(fits && warp / size == slot))
        };
        (size - 1).choose(&(1..=warps).map(of_size).collect::<Vec<_>>())
    });
    let members: Vec<_> = members.collect();

    let [stopped, exited] = ["stopped", "exited"].map(|name| m.register(name, warps, 0));
    let warp = free_index(m, "warp", warps);
    let home = those(&members, |members| members.bit_at(warp));
    let (exits, number) = (m.input("exits", low()), free_index(m, "number", NUMBERS));
    let plain = BarrierRequest::plain();
    let asked_for = m.input("count", size.low(width.min(plain.warps.width())));
    let count = asked_for.extend(width);
    let barrier = BarrierRequest {
        number: number.extend(plain.number.width()),
        warps: asked_for.extend(plain.warps.width()),
        waits: m.input("waits", low()) | count.none(),
        ..plain
    };

    // For each barrier: the warps that have arrived, those that wait, and all the warps of each block
    // whose last arrival there asked for the whole block.
    let sets = |name: &str| [0, 1].map(|n| m.register(&format!("{name}{n}"), warps, 0));
    let [arrived, waiting, whole] = ["arrived", "waiting", "whole"].map(sets);
    let again = !exits & number.choose(&arrived.each_ref().map(Register::value)).bit_at(warp);
    let recent = m.register("recent", warps, 0);
    let free = !(stopped.value() | recent.value()).bit_at(warp);
    let valid = m.input("stops", low()) & home.any() & free & !again;
    recent.load(only(valid, warp, warps));
    let stopping = only(valid & (exits | barrier.waits), warp, warps);
    let event = WarpEvent {
        warp: WarpId::of(warp).widened(),
        block_slot: first_member(home),
        exited: exits,
        barrier,
        lane: index_of(WARP_SIZE),
        pc: config.pc(),
    };
    let outcome = barrier_unit(m, config, size.extend(width + 1), Valid { valid, value: event });

    // The ghost counts in the same cycle as the unit, which keeps the invariants between them small.
    let (this, valid) = (recent.value(), recent.value().any());
    let (exits, number, (count, waits)) =
        m.delay("current", (exits, number, (count, barrier.waits)));
    let block = union(members.iter().map(|&members| members.gate((members & this).any())));
    let gone = (exited.value() | this.gate(exits)) & block;
    let ended = block.gate(valid & gone.eq(block));

    let (mut due, mut still_waiting) = (this.zeroed(), this.zeroed());
    for n in 0..NUMBERS {
        let here = valid & !exits & number.eq(n as u64);
        let all_in = arrived[n].value() | this.gate(here);
        let [arrivals, exits_so_far] =
            [all_in & block, gone].map(|it| it.count_ones().extend(width + 1));
        let block_is_in = (arrivals + exits_so_far).ge(size.extend(width + 1));
        let opens = here
            & count
                .any()
                .select(arrivals.ge(count.extend(width + 1)) & count.le(size), block_is_in)
            | valid & exits & (whole[n].value() & this).any() & block_is_in;
        let waiters = waiting[n].value() | this.gate(here & waits);
        arrived[n].load(all_in & !block.gate(opens) & !ended);
        waiting[n].load(waiters & !block.gate(opens));
        let uncounted = valid & !exits & count.none();
        whole[n]
            .load(whole[n].value() & !block.gate(here | uncounted) | block.gate(here & uncounted));
        due |= waiters & block.gate(opens);
        still_waiting |= waiters & !block.gate(opens);
    }
    let stuck = valid & (block & still_waiting).any() & (block & !still_waiting & !gone).none();

    let released = outcome.released.warps.bits;
    let retired = union(members.iter().zip(outcome.retired.bits()).map(|(it, on)| it.gate(on)));
    stopped.load(stopped.value() & !released & !retired | stopping);
    exited.load((exited.value() | this.gate(exits)) & !ended);

    let (due, ended, stuck) = m.delay("expected", (due, ended, stuck));
    let healthy = !set_register(m, "halted", stuck, low());
    m.assert("releases_nobody_early", healthy.implies((released & !due).none()));
    m.assert("releases_everybody_on_time", healthy.implies((due & !released).none()));
    m.assert("retires_when_all_have_exited", healthy.implies(retired.eq(ended)));
    m.assert("faults_when_all_wait_in_vain", healthy.implies(outcome.fault.valid.eq(stuck)));
    m.cover("released_the_largest_block", healthy & released.all());
    m.cover("retired_a_block", healthy & retired.any());
    m.cover("faulted", stuck);
    format!("warps {warps}, blocks {blocks}, barriers {NUMBERS}")
}
