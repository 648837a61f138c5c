//! The barrier unit, for blocks of any one size whose warps arrive and exit in any order.
//!
//! A warp that has not started is one that has not yet been heard from. A fault halts the SM, so
//! nothing is claimed after one.

use heddle_isa::field;

use super::Proof;
use super::ghost::{any_index, free_index};
use crate::common::*;
use crate::sm::WarpEvent;
use crate::sm::barrier::barrier_unit;

pub const PROOF: Proof = Proof {
    name: "barrier",
    claim: "opens exactly when a block's last warp is in, for that block alone",
    small: |config| (config.warps, config.blocks) = (4, 2),
    harness,
};

fn harness(m: &Module, config: &Config) -> String {
    let (warps, blocks) = (config.warps, config.blocks);
    let width = count_width(warps);
    let size = m.wire("block_warps", any_index(m, "last_warp", warps).extend(width) + 1);
    // A slot has no warps unless a whole block fits in it.
    let members = (0..blocks).map(|slot| {
        let of_size = |size: usize| {
            let fits = (slot + 1) * size <= warps;
            those(0..warps, |warp| Bits::from(fits && warp / size == slot))
        };
        (size - 1).choose(&(1..=warps).map(of_size).collect::<Vec<_>>())
    });
    let members: Vec<_> = members.collect();

    let [waiting, exited] = ["waiting", "exited"].map(|name| m.register(name, warps, 0));
    let stopped = waiting.value() | exited.value();
    let warp = free_index(m, "warp", warps);
    let home = those(&members, |members| members.bit_at(warp));
    let valid = m.input("stops", low()) & home.any() & !stopped.bit_at(warp);
    let event = WarpEvent {
        warp: warp.extend(SM_WARP_BITS),
        block_slot: first_member(home),
        exited: m.input("exits", low()),
        barrier: m.input("barrier", Bits::zero(field::BARRIER.span.width)),
        lane: index_of(WARP_SIZE),
        pc: Bits::zero(PC_BITS),
    };
    let outcome = barrier_unit(m, config, size, Valid { valid, value: event.clone() });

    let (arrives, stopping) = (valid & !event.exited, only(valid, warp, warps));
    let of_blocks = |set: Bits| union(members.iter().zip(set.bits()).map(|(it, on)| it.gate(on)));
    waiting.load(waiting.value() & !outcome.released | stopping.gate(arrives));
    exited.load(exited.value() & !of_blocks(outcome.retired) | stopping.gate(!arrives));

    let any_waits = those(&members, |&members| (members & waiting.value()).any());
    let all_in = those(&members, |&members| members.any() & (members & !stopped).none());
    let elsewhere = those(home.bits().into_iter().enumerate(), |(slot, here)| {
        m.capture(&format!("barrier_of_{slot}"), arrives & here, event.barrier).ne(event.barrier)
    });
    let deadlock = m.delay("deadlock", arrives & (home & any_waits & elsewhere).any());
    let healthy = !set_register(m, "halted", deadlock, low());
    // The unit acts in the second cycle in which a block's warps are all in.
    let complete = all_in & m.delay("were_all_in", all_in);
    let due = of_blocks(complete & any_waits);

    m.assert("releases_nobody_early", healthy.implies((outcome.released & !due).none()));
    m.assert("releases_everybody_on_time", healthy.implies((due & !outcome.released).none()));
    m.assert(
        "retires_when_all_have_exited",
        healthy.implies(outcome.retired.eq(complete & !any_waits)),
    );
    m.assert("faults_on_two_barrier_numbers", healthy.implies(outcome.fault.valid.eq(deadlock)));
    m.cover("released_the_largest_block", healthy & waiting.value().all() & outcome.released.all());
    m.cover("retired_a_block", healthy & outcome.retired.any());
    m.cover("faulted", deadlock);
    format!("warps {warps}, blocks {blocks}")
}
