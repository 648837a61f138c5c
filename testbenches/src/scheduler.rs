//! The warp scheduler against a model of its policy, with warps restarting and grants refused.

use heddle_isa::{Config, SchedulerPolicy};
use rand::Rng;

use crate::bench::{Bench, Checked, expect};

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
        let expected = match config.scheduler {
            SchedulerPolicy::RoundRobin => {
                (last.map_or(0, |last| last + 1)..warps).chain(0..warps).find(is_ready)
            }
            SchedulerPolicy::GreedyThenOldest => {
                last.into_iter().chain(oldest_first.clone()).find(is_ready)
            }
            // Of a policy without a model, only the scheduler's own assertions are checked.
            _ => (grant != 0).then(|| grant.trailing_zeros() as usize),
        };
        expect("the grant", grant, expected.map_or(0, |warp| 1 << warp))?;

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
