//! The warp scheduler against a model of its policy, with warps restarting and grants refused.
//!
//! A replacement has a policy of its own, and may grant any one ready warp.

use heddle_isa::{Config, SchedulerPolicy};
use rand::Rng;

use super::harness::{Bench, Checked, expect};

pub fn check(bench: &mut Bench, config: &Config) -> Checked {
    let warps = config.warps_per_partition();
    let mut oldest_first: Vec<usize> = (0..warps).collect();
    let mut last = None;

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
            SchedulerPolicy::RoundRobin => {
                (last.map_or(0, |last| last + 1)..warps).chain(0..warps).find(is_ready)
            }
            SchedulerPolicy::GreedyThenOldest => {
                last.into_iter().chain(oldest_first.clone()).find(is_ready)
            }
            _ => any_policy,
        };
        expect(
            format_args!("the grant, with {ready:x} ready,"),
            grant,
            expected.map_or(0, |warp| 1 << warp),
        )?;

        if taken {
            last = expected.or(last);
        }
        if let Some(youngest) = started {
            oldest_first.retain(|&warp| warp != youngest);
            oldest_first.push(youngest);
        }
        bench.step()?;
    }
    Ok(())
}
