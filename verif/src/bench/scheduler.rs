//! The warp scheduler against a model of its policy, with warps restarting and grants refused.
//!
//! A replacement has a policy of its own, and may grant any one ready warp.

use heddle_isa::{Config, SchedulerPolicy};
use rand::Rng;

use super::harness::{Bench, Checked, expect};

const GROUP_WARPS: usize = 4;

pub fn check(bench: &mut Bench, config: &Config) -> Checked {
    let warps = config.warps_per_partition();
    let mut oldest_first: Vec<usize> = (0..warps).collect();
    let mut last = None;
    // For the two-level policy: the group whose turn it is, and the last that had one.
    let (mut current, mut last_group) = (None, None);
    let after =
        |last: Option<usize>, count| (last.map_or(0, |last| last + 1)..count).chain(0..count);

    while bench.stimulating() {
        let ready =
            (0..warps).fold(0, |set, warp| set | u64::from(bench.sometimes("ready")) << warp);
        let started = bench.sometimes("start").then(|| bench.random.random_range(0..warps));
        let taken = bench.sometimes("taken");
        bench.set("ready", ready);
        bench.set("started", started.map_or(0u64, |warp| 1 << warp));
        bench.set("taken", taken);

        let is_ready = |warp: &usize| ready >> warp & 1 == 1;
        let grant = bench.get("grant");
        let any_policy = [grant.trailing_zeros() as usize].into_iter().filter(|&warp| warp < warps);
        let any_policy = any_policy.chain(0..warps).find(is_ready);
        let expected = match config.scheduler {
            _ if bench.is_replaced => any_policy,
            SchedulerPolicy::RoundRobin => after(last, warps).find(is_ready),
            SchedulerPolicy::TwoLevel => {
                let mut groups =
                    current.into_iter().chain(after(last_group, warps.div_ceil(GROUP_WARPS)));
                groups.find_map(|group| {
                    after(last, warps).filter(is_ready).find(|warp| warp / GROUP_WARPS == group)
                })
            }
            SchedulerPolicy::GreedyThenOldest => {
                last.into_iter().chain(oldest_first.clone()).find(is_ready)
            }
            _ => any_policy,
        };
        expect(
            format_args!("the grant, with {ready:#x} ready,"),
            grant,
            expected.map_or(0, |warp| 1 << warp),
        )?;

        if let Some(warp) = expected.filter(|_| taken) {
            (last, current, last_group) =
                (Some(warp), Some(warp / GROUP_WARPS), Some(warp / GROUP_WARPS));
        }
        current = current.filter(|&group| started.is_none_or(|warp| warp / GROUP_WARPS != group));
        if let Some(youngest) = started {
            oldest_first.retain(|&warp| warp != youngest);
            oldest_first.push(youngest);
        }
        bench.step()?;
    }
    Ok(())
}
