//! The warp scheduler: picks one of a partition's ready warps each cycle.
//!
//! The grant is combinational. A policy's history moves on only when the grant is `taken`.
//! A new policy is a file here, and a line in `custom_policies!`.

mod greedy_then_oldest;
mod round_robin;
mod two_level;

use heddle_hdl::Error;
use heddle_isa::SchedulerPolicy;

use crate::common::*;

type Pick = fn(&Module, Candidates) -> Bits;

macro_rules! custom_policies {
    ($($name:ident,)*) => {
        $(mod $name;)*
        const CUSTOM: &[(&str, Pick)] = &[$((stringify!($name), $name::pick)),*];
    };
}

// `--set scheduler=custom:NAME` chooses one.
custom_policies! {
    lowest_slot,
}

/// What a policy decides from. A policy is an arbiter, and works on plain bits, one for each warp. It
/// returns one ready warp, one-hot, or zero if no warp is ready.
#[derive(Clone, Copy)]
pub struct Candidates {
    /// The warps whose next instruction can issue.
    pub ready: Bits,
    /// The warp, if any, that has just started or yielded, and so is now the youngest.
    pub started: Bits,
    /// Whether the grant is used.
    pub taken: Bit,
}

pub fn policy(config: &Config) -> Result<Pick, Error> {
    let name = match config.scheduler {
        SchedulerPolicy::RoundRobin => return Ok(round_robin::pick),
        SchedulerPolicy::GreedyThenOldest => return Ok(greedy_then_oldest::pick),
        SchedulerPolicy::TwoLevel => return Ok(two_level::pick),
        SchedulerPolicy::Custom(name) => name,
        other => unreachable!("the policy {other:?} needs an arm here"),
    };
    let found = CUSTOM.iter().find(|(known, _)| *known == name).map(|&(_, pick)| pick);
    found.ok_or_else(|| Error::UnknownName {
        kind: "policy in `custom_policies!` of rtl/src/scheduler/mod.rs",
        name: name.to_owned(),
        nearest: heddle_isa::nearest(name, CUSTOM.iter().map(|it| it.0)).map(str::to_owned),
    })
}

/// Picks exactly one of the ready warps whenever there is one, within the cycle. The grant is one-hot.
#[hardware]
pub fn warp_scheduler(
    parent: &Module,
    config: &Config,
    ready: WarpSet,
    started: WarpSet,
    taken: Bit,
) -> WarpSet {
    let m = &parent.child("warp_scheduler", "scheduler");
    /// The warps whose next instruction can issue.
    let ready = m.input("ready", ready);
    /// The warp, if any, that has just started or yielded, and so is now the youngest.
    let started = m.input("started", started);
    /// The grant is used, so the policy's history moves on.
    let taken = m.input("taken", taken);

    let policy = policy(config).expect("the policy was looked up before elaboration");
    let candidates = Candidates { ready: ready.bits, started: started.bits, taken };
    let picked = WarpSet::of(policy(m, candidates));

    m.assert("grants_only_ready_warps", (picked & !ready).none());
    m.assert("grants_at_most_one_warp", picked.eq(WarpSet::of(lowest_one(picked.bits))));
    m.assert("never_idles_with_a_ready_warp", ready.any().implies(picked.any()));
    m.output("grant", picked)
}
