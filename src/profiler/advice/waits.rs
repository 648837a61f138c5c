//! What warps wait for while the units have time to spare.

use heddle_isa::abi::LINE_BYTES;
use heddle_isa::{Instruction, Opcode, Resource, Unit, WARP_SIZE};

use super::blame::heaviest;
use super::waste::{self, Space};
use super::{Advice, Cause, Limit, TOO_SHORT};
use crate::Counter;
use crate::profile::{Stall, Tally};
use crate::profiler::lines::l1_hit_rate;
use crate::profiler::summary::Summary;
use crate::profiler::text::percent;
use crate::profiler::units::{self, unit};

/// No more warps are asked for at this occupancy.
const ENOUGH_WARPS: f64 = 0.9;

fn wait(advice: Advice, lost: f64, root: Option<Cause>) -> Limit {
    Limit { advice, busy: 0.0, lost, root }
}

pub fn limits(launch: &Summary) -> [Limit; 5] {
    [loads, results, barriers, fetch, no_warp].map(|limit| limit(launch))
}

/// What a launch costs however little it does.
pub fn start_and_end(launch: &Summary) -> Limit {
    // While the first warps wait for cold caches, so in effect do the schedulers that have none.
    let Summary { total, profile, .. } = launch;
    let cold = total.cold / total.cycles().max(1.0) * (launch.cycles as f64 - profile.idle);
    let lost = launch.share(cold + profile.idle);
    let (title, remedy) = match lost >= TOO_SHORT {
        true => ("the launch is too short to tell", "give it more work, and profile it again"),
        false => ("the launch's start and end", "give each launch more work, to repay that"),
    };
    let message = format!(
        "{} of the cycles go to fetching code and constants for the first time, and to starting and \
         ending the launch; {remedy}",
        percent(lost)
    );
    wait(Advice::new(("short_launch", title), None, message), lost, None)
}

/// What would bring in more warps.
fn more_warps(launch: &Summary) -> &'static str {
    let (occupancy, sms) = (launch.report.occupancy, launch.config.sms as u64);
    match occupancy.limit {
        _ if launch.report.shape.blocks() < u64::from(occupancy.blocks) * sms => {
            "launch more blocks, or "
        }
        _ if launch.occupancy > ENOUGH_WARPS => "",
        Resource::Registers => "use fewer registers so that more warps fit, or ",
        Resource::SharedMemory => "use less shared memory so that more warps fit, or ",
        Resource::Blocks => "use larger blocks so that more warps fit, or ",
        Resource::Warps => "use a block size that fills the warp slots, or ",
    }
}

/// The load is blamed, and not the instruction that needs its value. Atomics are a limit of their own.
fn loads(launch: &Summary) -> Limit {
    let awaited =
        |word, it: &Tally| if unit(word) == Some(Unit::Atomic) { 0.0 } else { it.awaited };
    let for_atomics = launch.share(launch.total.awaited) - launch.share_of(awaited);
    let lost = (launch.share(launch.total.stalled(Stall::Load)) - for_atomics).max(0.0);
    let blame = heaviest(launch, awaited);
    const GLOBAL: &str = "global memory";
    let hit_rate = blame.and_then(|it| l1_hit_rate(&it.line.tally));
    let (memory, root) = match blame {
        Some(it) if unit(it.word) == Some(Unit::Texture) => ("textures", None),
        Some(it) if it.tally.shared.passes > 0 => {
            ("shared memory", waste::in_passes(launch, &[Space::Shared]))
        }
        Some(it) if it.tally.constant.passes > 0 => {
            ("constant memory", waste::in_passes(launch, &[Space::Constant]))
        }
        Some(it) if it.tally.local.passes > 0 => ("local memory", Some(waste::local_cause(launch))),
        _ => (GLOBAL, None),
    };
    let which = match (blame.filter(|it| it.has_line()), hit_rate) {
        (None, _) => String::new(),
        (_, None) => format!(", most of all for this line's from {memory}"),
        (_, Some(rate)) => {
            format!(", most of all for this line's from {memory} ({} hit the L1)", percent(rate))
        }
    };
    let (share, more) = (percent(lost), more_warps(launch));
    let reuse = if memory == GLOBAL && more.is_empty() {
        ", or reuse data through shared memory"
    } else {
        ""
    };
    let message = format!(
        "{share} of the cycles wait for loads{which}; {more}load several values before using any{reuse}"
    );
    wait(Advice::new(("latency", "the latency of memory"), blame, message), lost, root)
}

fn results(launch: &Summary) -> Limit {
    let lost = launch.share(launch.total.stalled(Stall::Result));
    let blame = heaviest(launch, |_, it| it.stalled(Stall::Result));
    let finding =
        format!("{} of the cycles wait for the results of earlier arithmetic", percent(lost));
    let remedy = format!("{}interleave independent work", more_warps(launch));
    let advice = Advice::mostly(("dependency", "dependent instructions"), blame, &finding, &remedy);
    wait(advice, lost, waste::in_instructions(launch))
}

fn is_barrier(word: Instruction) -> bool {
    matches!(word.opcode(), Some(Opcode::Bar | Opcode::Barn))
}

/// The wait for an instruction that had been fetched before.
fn warm_fetch(tally: &Tally) -> f64 {
    (tally.stalled(Stall::Fetch) - tally.cold).max(0.0)
}

/// A warp fetches nothing at a barrier, so the wait for its next instruction counts here too.
fn barriers(launch: &Summary) -> Limit {
    let cost = |word, it: &Tally| {
        it.stalled(Stall::Barrier) + if is_barrier(word) { warm_fetch(it) } else { 0.0 }
    };
    let lost = launch.share_of(cost);
    let finding = format!("{} of the cycles wait at barriers", percent(lost));
    let resident = u64::from(launch.report.occupancy.blocks) * launch.config.sms as u64;
    let remedy = match resident.min(launch.report.shape.blocks()) > launch.config.sms as u64 {
        true => "give a block's warps equal work, and do more of it between barriers",
        false => {
            "give a block's warps equal work, or use several smaller blocks, which wait in turn"
        }
    };
    let advice = Advice::mostly(("barrier", "barriers"), heaviest(launch, cost), &finding, remedy);
    wait(advice, lost, None)
}

fn fetch(launch: &Summary) -> Limit {
    let cost = |word, it: &Tally| if is_barrier(word) { 0.0 } else { warm_fetch(it) };
    let lost = launch.share_of(cost);
    let is_branch = |word| unit(word) == Some(Unit::Control);
    let after_branches =
        launch.share_of(|word, it| if is_branch(word) { cost(word, it) } else { 0.0 });
    // A cache is blamed if most waits follow no branch, and it has fetched its own size twice over.
    let overflows = |counter, cache_bytes: usize| {
        let fetched = launch.count(counter) as f64 * LINE_BYTES as f64;
        after_branches < lost / 2.0
            && fetched > 2.0 * cache_bytes as f64 * units::schedulers(launch.config)
    };
    let (title, what, remedy) = match () {
        () if overflows(Counter::InstructionMisses, launch.config.instruction_cache_bytes) => (
            "the instruction cache",
            "for code that does not stay in the instruction cache",
            "unroll and inline less, so that the loop fits".to_owned(),
        ),
        () if overflows(Counter::ConstantMisses, launch.config.constant_cache_bytes) => (
            "the constant cache",
            "for constants that do not stay in the constant cache",
            "use fewer constants in the loop, and keep a large table in shared memory".to_owned(),
        ),
        () => (
            "fetching after branches",
            "for the next instruction, as after a branch",
            format!("{}unroll short loops", more_warps(launch)),
        ),
    };
    let finding = format!("{} of the cycles wait {what}", percent(lost));
    let advice = Advice::mostly(("fetch", title), heaviest(launch, cost), &finding, &remedy);
    wait(advice, lost, waste::in_instructions(launch))
}

/// Schedulers that have no warp while others do.
fn no_warp(launch: &Summary) -> Limit {
    let lost = launch.share(launch.profile.empty - launch.profile.idle).max(0.0);
    let (config, shape) = (launch.config, launch.report.shape);
    let block_warps = u64::from(shape.block_threads().div_ceil(WARP_SIZE as u32));
    let (blocks, partitions) = (shape.blocks(), config.partitions as u64);
    let too_few = ("small_grid", "too few warps");
    let (cause, why) = match () {
        () if blocks < config.sms as u64 => (
            ("small_grid", "too few blocks"),
            format!(
                "the grid has blocks for only {blocks} of the {} SMs, so launch more",
                config.sms
            ),
        ),
        () if blocks.saturating_mul(block_warps) < config.sms as u64 * partitions => {
            (too_few, "the grid has fewer warps than schedulers, so launch more threads".to_owned())
        }
        () if u64::from(launch.report.occupancy.warps) < partitions => {
            (too_few, format!("{}use larger blocks", more_warps(launch)))
        }
        () => (
            ("imbalance", "uneven work"),
            "some warps end long before others, so divide the work into more and equal parts"
                .to_owned(),
        ),
    };
    let message = format!("schedulers have no warp for {} of the time; {why}", percent(lost));
    wait(Advice::new(cause, None, message), lost, None)
}
