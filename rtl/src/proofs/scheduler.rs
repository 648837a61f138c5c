//! The warp scheduler, whose own assertions say that it picks one ready warp whenever there is one.

use heddle_isa::SchedulerPolicy;

use super::Proof;
use super::ghost::{any_index, free_member};
use crate::common::*;
use crate::scheduler::{Candidates, warp_scheduler};

pub const ROUND_ROBIN: Proof = Proof {
    name: "round-robin",
    claim: "picks one ready warp, and none twice while another waits",
    small: |_| {},
    harness: round_robin,
};

pub const GREEDY_THEN_OLDEST: Proof = Proof {
    name: "greedy-then-oldest",
    claim: "picks one ready warp: the last one if it can, and else never past an older one",
    small: |_| {},
    harness: greedy_then_oldest,
};

/// The scheduler's free inputs, and the warp that it issues.
#[hardware]
fn schedule(m: &Module, config: &Config, policy: SchedulerPolicy) -> (Candidates, Bits) {
    let mut config = config.clone();
    config.scheduler = policy;
    let ready = m.input("ready", config.warp_set());
    let started = WarpSet::of(free_member(m, "started", Bits::ones(ready.size())));
    let taken = m.input("taken", low());
    let issued = warp_scheduler(m, &config, ready, started, taken).gate(taken);
    (Candidates { ready: ready.bits, started: started.bits, taken }, issued.bits)
}

#[hardware]
fn round_robin(m: &Module, config: &Config) -> String {
    let warps = config.warps_per_partition();
    let (Candidates { ready, .. }, issued) = schedule(m, config, SchedulerPolicy::RoundRobin);

    let watched = any_index(m, "watched_warp", warps);
    let waits = ready.bit_at(watched) & !issued.bit_at(watched);
    let ahead = m.register("issued_ahead_of_it", warps, 0);
    ahead.load((ahead.value() | issued).gate(waits));

    m.assert(
        "no_warp_issues_twice_while_one_waits",
        waits.implies((ahead.value() & issued).none()),
    );
    m.cover("waited_for_every_other_warp", issued.any() & (ahead.value() | issued).all());
    format!("warps {warps}")
}

#[hardware]
fn greedy_then_oldest(m: &Module, config: &Config) -> String {
    let warps = config.warps_per_partition();
    let (Candidates { ready, started, .. }, issued) =
        schedule(m, config, SchedulerPolicy::GreedyThenOldest);

    let last = m.register("last_issued", warps, 0);
    last.load_when(issued.any(), issued);
    let greedy = (last.value() & ready).any();
    let watched = any_index(m, "watched_warp", warps);
    let younger = m.register("started_after_it", warps, 0);
    younger.load((younger.value() | started).gate(!started.bit_at(watched)));
    let overtaken = ready.bit_at(watched) & (issued & younger.value()).any();

    m.assert("stays_with_its_last_warp", (greedy & issued.any()).implies(issued.eq(last.value())));
    m.assert("only_greed_passes_an_older_warp", overtaken.implies(greedy));
    m.cover("passed_an_older_warp", overtaken);
    format!("warps {warps}")
}
