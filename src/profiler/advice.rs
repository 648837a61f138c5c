//! What holds a launch back, and what to try, in plain words.

use heddle_isa::{Instruction, Resource, WARP_SIZE, field};
use serde::Serialize;

use super::lines::Line;
use super::summary::Summary;
use super::text::percent;
use crate::profile::{Stall, Tally, Traffic};

/// The most lines that are named for one cause.
const MOST_LINES: usize = 3;
/// An access is blamed for so many times the passes that it needs.
const WASTEFUL: f64 = 1.5;
/// Lanes are blamed when fewer than this share of them are used.
const FULL_ENOUGH: f64 = 0.9;
/// A stall is blamed for this share of the cycles.
const LONG: f64 = 0.3;

#[derive(Serialize)]
pub struct Advice {
    pub cause: &'static str,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
}

impl Advice {
    fn new(cause: &'static str, line: Option<&Line>, message: String) -> Self {
        let line = line.filter(|it| it.line > 0);
        let place = line.map(|it| format!("{}: ", it.place())).unwrap_or_default();
        let (file, line) = line.map(|it| (it.file.clone(), it.line)).unzip();
        Self { cause, file, line, message: place + &message }
    }
}

/// Causes come before the waits that they explain.
pub fn advise(launch: &Summary) -> Vec<Advice> {
    let mut advice = divergence(launch);
    let memories = [Memory::Shared, Memory::Global, Memory::Constant];
    advice.extend(memories.into_iter().flat_map(|memory| replays(launch, memory)));
    advice.extend(local_memory(launch));
    advice.extend(partial_warps(launch));
    advice.extend(waits(launch));
    if advice.is_empty() {
        let busiest = launch.units.0.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        advice.extend(busiest.map(|&(unit, at_work)| {
            let at_work = percent(at_work);
            let message = format!("nothing stands out; the busiest unit is {unit}, at {at_work}");
            Advice::new("none", None, message)
        }));
    }
    advice
}

/// The lines of most `weight`, without those of none.
fn heaviest<'a>(launch: &'a Summary, weight: impl Fn(&Line) -> f64) -> Vec<&'a Line> {
    let mut lines: Vec<_> = launch.lines.iter().filter(|line| weight(line) > 0.0).collect();
    lines.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    lines.truncate(MOST_LINES);
    lines
}

fn instructions<'a>(
    launch: &'a Summary,
    line: &'a Line,
) -> impl Iterator<Item = (Instruction, &'a Tally)> {
    let (code, tallies) = (&launch.report.kernel.code, &launch.profile.instructions);
    line.pcs.iter().filter_map(|&pc| Some((code[pc as usize], tallies.get(pc as usize)?)))
}

/// The threads in an average warp of a block.
fn warp_threads(launch: &Summary) -> f64 {
    let threads = launch.report.shape.block_threads();
    f64::from(threads) / f64::from(threads.div_ceil(WARP_SIZE as u32))
}

fn divergence(launch: &Summary) -> Vec<Advice> {
    let lanes = launch.lanes_active.filter(|&lanes| lanes < FULL_ENOUGH * warp_threads(launch));
    let Some(lanes) = lanes else { return Vec::new() };
    let advice = |line: &Line| {
        let message = format!(
            "divergent branch: it splits a warp {} times, and {lanes:.1} of 32 lanes are active in \
             the kernel; give the threads of a warp the same path",
            line.tally.splits
        );
        Advice::new("divergence", Some(line), message)
    };
    heaviest(launch, |line| line.tally.splits as f64).into_iter().map(advice).collect()
}

/// A memory that may need several passes for one access.
#[derive(Clone, Copy)]
enum Memory {
    Shared,
    Global,
    Constant,
}

impl Memory {
    fn traffic(self, tally: &Tally) -> Traffic {
        match self {
            Self::Shared => tally.shared,
            Self::Global => tally.global,
            Self::Constant => tally.constant,
        }
    }

    /// The passes that a well laid out access takes.
    fn least_passes(self, launch: &Summary, word: Instruction) -> f64 {
        let (lanes, banks) = (launch.config.memory_lanes() as f64, launch.config.banks as f64);
        let sectors = || (word.get(field::SIZE).registers() as f64 * lanes / banks).min(lanes);
        let [width, height, _] = launch.report.shape.block.map(f64::from);
        match self {
            Self::Shared => sectors(),
            // A warp of a narrow block spans several rows, which usually lie apart.
            Self::Global => sectors().max((lanes / width).ceil().min(height)),
            Self::Constant => 1.0,
        }
    }

    fn advice(self, line: &Line, passes: f64, least: f64) -> Advice {
        let (cause, finding, remedy) = match self {
            Self::Shared => (
                "bank_conflict",
                format!("{}-way bank conflict", passes.round()),
                "pad the row by one element, or change the stride",
            ),
            Self::Global => (
                "uncoalesced",
                format!("uncoalesced access: {passes:.1} requests where {least} would do"),
                "give neighbouring threads neighbouring addresses",
            ),
            Self::Constant => (
                "scattered_constant",
                format!("threads read {passes:.1} different constants, one after another"),
                "keep this table in shared memory",
            ),
        };
        Advice::new(cause, Some(line), format!("{finding}; {remedy}"))
    }
}

/// Accesses that take more passes than their size calls for.
fn replays(launch: &Summary, memory: Memory) -> Vec<Advice> {
    // The line's worst instruction: the passes that it wastes, makes each time, and needs.
    let worst = |line: &Line| {
        let wasteful = instructions(launch, line).filter_map(|(word, tally)| {
            let traffic = memory.traffic(tally);
            let (passes, least) = (traffic.ratio()?, memory.least_passes(launch, word));
            let wasted = (passes - least) * traffic.accesses as f64;
            (passes >= WASTEFUL * least).then_some((wasted, passes, least))
        });
        wasteful.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    };
    let advice = |line| {
        let (_, passes, least) = worst(line);
        memory.advice(line, passes, least)
    };
    heaviest(launch, |line| worst(line).0).into_iter().map(advice).collect()
}

fn local_memory(launch: &Summary) -> Option<Advice> {
    let line = *heaviest(launch, |line| line.tally.local.accesses as f64).first()?;
    let (kernel, accesses) = (&launch.report.kernel, line.tally.local.accesses);
    let (cause, message) = match kernel.spill_bytes {
        0 => (
            "local_memory",
            format!(
                "{accesses} accesses to local memory; an array stays in registers only if every \
                 index is a constant, so unroll the loop or use shared memory"
            ),
        ),
        bytes => (
            "spill",
            format!(
                "registers spill: {bytes} bytes a thread do not fit in {}, which costs this line \
                 {accesses} accesses to local memory; keep fewer values live, or use smaller blocks",
                kernel.registers
            ),
        ),
    };
    Some(Advice::new(cause, Some(line), message))
}

fn partial_warps(launch: &Summary) -> Option<Advice> {
    let (used, threads) = (warp_threads(launch) / 32.0, launch.report.shape.block_threads());
    let idle = percent(1.0 - used);
    let message = format!(
        "a block of {threads} threads leaves {idle} of the lanes idle; use a multiple of 32"
    );
    (used < FULL_ENOUGH).then(|| Advice::new("partial_warp", None, message))
}

/// What would bring in more warps.
fn more_warps(launch: &Summary) -> &'static str {
    let (occupancy, sms) = (launch.report.occupancy, launch.config.sms as u64);
    match occupancy.limit {
        _ if launch.report.shape.blocks() < u64::from(occupancy.blocks) * sms => {
            "launch more blocks, or "
        }
        _ if launch.occupancy > FULL_ENOUGH => "",
        Resource::Registers => "use fewer registers so that more warps fit, or ",
        Resource::SharedMemory => "use less shared memory so that more warps fit, or ",
        Resource::Blocks => "use larger blocks so that more warps fit, or ",
        Resource::Warps => "use a block size that fills the warp slots, or ",
    }
}

fn waits(launch: &Summary) -> Vec<Advice> {
    let more = more_warps(launch);
    let waits = [
        ("latency", Stall::Load, "loads", format!("{more}load several values before using any")),
        ("dependency", Stall::Result, "results", format!("{more}interleave independent work")),
        (
            "barrier",
            Stall::Barrier,
            "barriers",
            "balance the warps' work, or use smaller blocks".into(),
        ),
        (
            "fetch",
            Stall::Fetch,
            "instructions",
            "unroll short loops, or give a short launch more work to repay its cold caches".into(),
        ),
        ("memory_busy", Stall::MemoryBusy, "the load/store unit", "make fewer accesses".into()),
    ];
    let advice = waits.into_iter().filter_map(|(cause, stall, what, remedy)| {
        let share = Some(launch.share(launch.total.stalled(stall))).filter(|&it| it >= LONG)?;
        let line = heaviest(launch, |line| line.tally.stalled(stall)).first().copied();
        let share = percent(share);
        let message = format!("{share} of the cycles wait for {what}, most of all here; {remedy}");
        Some(Advice::new(cause, line, message))
    });
    let empty = launch.share(launch.profile.empty);
    let message =
        format!("schedulers have no warp for {} of the time; launch more threads", percent(empty));
    advice.chain((empty >= LONG).then(|| Advice::new("small_grid", None, message))).collect()
}
