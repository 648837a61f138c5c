//! The warp scheduler: picks one of a partition's ready warps each cycle.
//!
//! The grant is combinational. A policy's history moves on only when the grant is `taken`.
//! A new policy is a file here, a variant of [`SchedulerPolicy`] and an arm below.

mod greedy_then_oldest;
mod round_robin;

use heddle_isa::SchedulerPolicy;

use crate::common::*;

/// What a policy decides from. It returns a set of one ready warp, or of none if none is ready.
#[derive(Clone, Copy)]
pub struct Candidates {
    /// The warps whose next instruction can issue.
    pub ready: Bits,
    /// The warp, if any, that has just been placed in its slot, or has yielded.
    pub started: Bits,
    /// Whether the grant is used.
    pub taken: Bit,
}

pub fn warp_scheduler(parent: &Module, config: &Config, candidates: Candidates) -> Bits {
    let m = &parent.child("warp_scheduler", "scheduler");
    let ready = m.input("ready", candidates.ready);
    let started = m.input("started", candidates.started);
    let taken = m.input("taken", candidates.taken);

    let policy = match config.scheduler {
        SchedulerPolicy::RoundRobin => round_robin::pick,
        SchedulerPolicy::GreedyThenOldest => greedy_then_oldest::pick,
        other => unreachable!("the policy {other:?} needs an arm here"),
    };
    let grant = m.wire("picked", policy(m, Candidates { ready, started, taken }));

    m.assert("grants_only_ready_warps", (grant & !ready).none());
    m.assert("grants_at_most_one_warp", grant.eq(lowest_one(grant)));
    m.assert("never_idles_with_a_ready_warp", ready.any().implies(grant.any()));
    m.output("grant", grant)
}
