//! Issue, with ghosts of the queues of the two collectors and of the narrow lanes. The scoreboard does not see reads, so this is
//! what keeps a write from passing an earlier read.

use super::Proof;
use super::ghost::{any_index, free_member, tally};
use crate::common::*;
use crate::front_end::{Heads, IssueInputs, issue};
use crate::pipeline::{
    arithmetic_queue_depth, memory_queue_depth, narrow_queue_depth, tensor_queue_depth,
};

pub const PROOF: Proof = Proof {
    name: "issue",
    claim: "issues only ready warps, overfills no collector, and lets no write pass a read",
    small: |config| config.warps = 3,
    harness,
};

/// Takes any time over each instruction. Returns whether it finishes one, and whether it has one
/// of the watched warp.
#[hardware]
fn collector(m: &Module, depth: usize, issued: WarpSet, watched: WarpId) -> (Bit, Bit) {
    let (entering, has_room) = m.stream("entering", issued.any(), issued.contains(watched));
    let oldest = entering.queue(m, "queue", depth);
    let collected = oldest.accept(m.input("finishes", low()));
    let of_watched =
        tally(m, "of_watched", depth, issued.contains(watched), collected & oldest.payload);

    m.assert("has_room", issued.any().implies(has_room));
    m.cover("filled_by_one_warp", of_watched.eq(depth as u64));
    (collected, of_watched.any())
}

#[hardware]
fn harness(m: &Module, config: &Config) -> String {
    let warps = config.warps_per_partition();
    let [ready, memory, control, branch, narrow] =
        ["ready", "is_memory", "is_control", "is_branch", "is_narrow"]
            .map(|name| m.input(name, config.warp_set()));
    let computing = ready & !memory & !control;
    let tensor = config.has_tensor_unit().then(|| computing & m.input("is_tensor", ready));
    let arithmetic = tensor.map_or(computing, |tensor| computing & !tensor);
    let heads = Heads {
        arithmetic,
        narrow: arithmetic & narrow,
        tensor,
        memory: ready & memory,
        control: ready & !memory & control & !branch,
        branch: ready & !memory & control & branch,
        has_room: !ready,
    };
    let watched = WarpId::of(any_index(m, "watched_warp", warps));
    let issued = m.forward("issued", config.warp_set());
    let collector = |name, depth, heads: WarpSet| {
        collector(&m.group(name), depth, issued.value() & heads, watched)
    };
    let (arithmetic_collected, in_arithmetic) =
        collector("arithmetic", arithmetic_queue_depth(config), heads.arithmetic);
    let (memory_collected, in_memory) =
        collector("memory", memory_queue_depth(config), heads.memory);

    let (narrow_finished, _) = collector("narrow", narrow_queue_depth(config), heads.narrow);
    let tensor_collected = tensor.map(|it| collector("tensor", tensor_queue_depth(config), it).0);
    let branches = heads.branch;
    let halted = m.input("halted", low());
    let started = WarpSet::of(free_member(m, "started", Bits::ones(warps)));
    let yielded = started.gate(m.input("yields", low()));
    let inputs = IssueInputs {
        heads,
        started,
        yielded,
        halted,
        arithmetic_collected,
        narrow_finished,
        memory_collected,
        tensor_collected,
    };
    issued.drive(issue(m, config, inputs));

    let (issued, accesses) = (issued.value(), memory.contains(watched));
    let passes = (issued & !branches).contains(watched) & accesses.select(in_arithmetic, in_memory);
    m.assert("issues_only_ready_warps", (issued & !ready).none());
    m.assert("issues_nothing_once_halted", halted.implies(issued.none()));
    m.assert("only_a_branch_passes_its_warp_in_the_other_collector", !passes);
    format!("warps {warps}")
}
