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

pub const TWO_LEVEL: Proof = Proof {
    name: "two-level",
    claim: "picks one ready warp: keeps to a group while it can, and gives warps and groups their turns",
    small: |config| config.warps = 12,
    harness: two_level,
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

#[hardware]
fn two_level(m: &Module, config: &Config) -> String {
    const GROUP_WARPS: usize = 4;
    let warps = config.warps_per_partition();
    let (Candidates { ready, started, .. }, issued) =
        schedule(m, config, SchedulerPolicy::TwoLevel);
    let groups = |set: Bits| {
        those(set.extend(warps.next_multiple_of(GROUP_WARPS)).chunks(GROUP_WARPS), Bits::any)
    };

    /// The group that has the turn. It loses that when one of its warps starts or yields.
    let turn = m.register_of("turn", groups(ready).zeroed());
    turn.load(issued.any().select(groups(issued), turn.value()) & !groups(started));
    let stays = (turn.value() & groups(ready)).any();
    let begun = groups(issued).gate(!stays);

    let watched = one_hot(any_index(m, "watched_warp", warps), warps);
    let waits = (ready & watched & !issued).any();
    let has_the_turn = (turn.value() & groups(watched)).any();
    let warps_ahead = m.register("warps_ahead", warps, 0);
    warps_ahead.load((warps_ahead.value() | issued).gate(waits & has_the_turn));
    let group_waits = (groups(ready) & groups(watched) & !groups(issued)).any();
    let groups_ahead = m.register_of("groups_ahead", begun.zeroed());
    groups_ahead.load((groups_ahead.value() | begun).gate(group_waits));

    m.assert("keeps_to_its_group", (stays & issued.any()).implies(groups(issued).eq(turn.value())));
    m.assert(
        "no_warp_issues_twice_while_one_of_its_group_waits",
        (waits & has_the_turn).implies((warps_ahead.value() & issued).none()),
    );
    m.assert(
        "no_group_has_two_turns_while_one_waits",
        group_waits.implies((groups_ahead.value() & begun).none()),
    );
    m.cover(
        "waited_for_every_other_group",
        begun.any() & groups_ahead.value().any() & (groups_ahead.value() | begun).all(),
    );
    format!("warps {warps}")
}
