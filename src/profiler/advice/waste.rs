//! Work that need not have been done: idle lanes, repeated passes, and local memory.

use heddle_isa::{Instruction, WARP_SIZE, field};

use super::blame::{Blame, heaviest, ranked};
use super::{Advice, Cause};
use crate::profile::{Tally, Traffic};
use crate::profiler::summary::Summary;
use crate::profiler::text::percent;

/// The most lines that are named for one cause.
const MOST_LINES: usize = 3;
/// An access is blamed for so many times the passes that it needs.
const WASTEFUL: f64 = 1.5;
/// Lanes are blamed when fewer than this share of them are used.
const FULL_ENOUGH: f64 = 0.9;
/// Waste is the bottleneck if it is this share of the work that limits the launch.
const DECISIVE: f64 = 1.0 / 3.0;

const DIVERGENCE: Cause = ("divergence", "divergence");
const PARTIAL_WARP: Cause = ("partial_warp", "partly filled warps");

pub fn all(launch: &Summary) -> Vec<Advice> {
    let mut advice = divergence(launch);
    advice.extend(Space::ALL.into_iter().flat_map(|memory| replays(launch, memory)));
    advice.extend(local_memory(launch));
    advice.extend(partial_warps(launch));
    advice
}

/// The largest of these shares of some work, if it is decisive.
fn decisive(shares: impl IntoIterator<Item = (Cause, f64)>) -> Option<Cause> {
    let decisive = shares.into_iter().filter(|it| it.1 >= DECISIVE);
    decisive.max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)
}

/// The waste, if any, that accounts for many of the launch's instructions.
pub fn in_instructions(launch: &Summary) -> Option<Cause> {
    decisive([
        (DIVERGENCE, 1.0 - launch.lanes_active? / warp_threads(launch)),
        (PARTIAL_WARP, 1.0 - warp_threads(launch) / WARP_SIZE as f64),
    ])
}

/// The waste, if any, that accounts for many of the passes to these memories and to local memory.
pub fn in_passes(launch: &Summary, memories: &[Space]) -> Option<Cause> {
    let local = launch.total.local.passes as f64;
    let all = memories.iter().fold(local, |sum, it| sum + it.traffic(&launch.total).passes as f64);
    let wasted = |it: &Space| launch.sum(|word, tally| it.wasted_passes(launch, word, tally));
    let shares = memories.iter().map(|it| (it.cause(), wasted(it) / all));
    decisive(shares.chain([(local_cause(launch), local / all)]))
}

/// The threads in an average warp of a block.
fn warp_threads(launch: &Summary) -> f64 {
    let threads = launch.report.shape.block_threads();
    f64::from(threads) / f64::from(threads.div_ceil(WARP_SIZE as u32))
}

fn divergence(launch: &Summary) -> Vec<Advice> {
    let lanes = launch.lanes_active.filter(|&lanes| lanes < FULL_ENOUGH * warp_threads(launch));
    let Some(lanes) = lanes else { return Vec::new() };
    let advice = |blame: Blame| {
        let times = match blame.line.tally.splits {
            1 => "once".to_owned(),
            splits => format!("{splits} times"),
        };
        let message = format!(
            "divergent branch: it splits a warp {times}, and {lanes:.1} of 32 lanes are active in \
             the kernel; give the threads of a warp the same path"
        );
        Advice::new(DIVERGENCE, Some(blame), message)
    };
    ranked(launch, |_, it| it.splits as f64).into_iter().take(MOST_LINES).map(advice).collect()
}

/// A memory that may need several passes for one access.
#[derive(Clone, Copy)]
pub enum Space {
    Shared,
    Global,
    Constant,
}

impl Space {
    pub const ALL: [Self; 3] = [Self::Shared, Self::Global, Self::Constant];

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
        let (sectors, threads) = (lanes / banks, lanes / word.get(field::SIZE).registers() as f64);
        let [width, height, _] = launch.report.shape.block.map(f64::from);
        match self {
            Self::Shared => sectors,
            // A warp of a narrow block spans several rows, which usually lie apart.
            Self::Global => sectors.max((threads / width).ceil().min(height)),
            Self::Constant => 1.0,
        }
    }

    /// None, unless the instruction makes enough of them to be blamed.
    fn wasted_passes(self, launch: &Summary, word: Instruction, tally: &Tally) -> f64 {
        let Traffic { accesses, passes, .. } = self.traffic(tally);
        if accesses == 0 {
            return 0.0;
        }
        let least = self.least_passes(launch, word) * accesses as f64;
        if passes as f64 >= WASTEFUL * least { passes as f64 - least } else { 0.0 }
    }

    fn cause(self) -> Cause {
        match self {
            Self::Shared => ("bank_conflict", "bank conflicts"),
            Self::Global => ("uncoalesced", "uncoalesced accesses"),
            Self::Constant => ("scattered_constant", "scattered reads of constant memory"),
        }
    }

    fn message(self, passes: f64, least: f64) -> String {
        match self {
            Self::Shared => format!(
                "{}-way bank conflict; pad the row by one element, or change the stride",
                passes.round()
            ),
            Self::Global => format!(
                "uncoalesced access: {passes:.1} requests where {least} would do; give neighbouring \
                 threads neighbouring addresses"
            ),
            Self::Constant => format!(
                "threads read {passes:.1} different constants, one after another; keep this table in \
                 shared memory"
            ),
        }
    }
}

/// Accesses that take more passes than their size calls for.
fn replays(launch: &Summary, memory: Space) -> Vec<Advice> {
    let advice = |blame: Blame| {
        let passes = memory.traffic(blame.tally).ratio()?;
        let message = memory.message(passes, memory.least_passes(launch, blame.word));
        Some(Advice::new(memory.cause(), Some(blame), message))
    };
    let lines = ranked(launch, |word, tally| memory.wasted_passes(launch, word, tally));
    lines.into_iter().take(MOST_LINES).filter_map(advice).collect()
}

pub fn local_cause(launch: &Summary) -> Cause {
    match launch.report.kernel.spill_bytes {
        0 => ("local_memory", "local memory"),
        _ => ("spill", "spilled registers"),
    }
}

fn local_memory(launch: &Summary) -> Option<Advice> {
    let blame = heaviest(launch, |_, it| it.local.accesses as f64)?;
    let (kernel, accesses) = (&launch.report.kernel, blame.line.tally.local.accesses);
    let message = match kernel.spill_bytes {
        0 => format!(
            "{accesses} accesses to local memory; an array stays in registers only if every index is a \
             constant, so unroll the loop or use shared memory"
        ),
        bytes => format!(
            "registers spill: {bytes} bytes a thread do not fit in {}, which costs this line \
             {accesses} accesses to local memory; keep fewer values live, or use smaller blocks",
            kernel.registers
        ),
    };
    Some(Advice::new(local_cause(launch), Some(blame), message))
}

fn partial_warps(launch: &Summary) -> Option<Advice> {
    let (used, threads) = (warp_threads(launch) / 32.0, launch.report.shape.block_threads());
    let idle = percent(1.0 - used);
    let threads = if threads == 1 { "one thread".to_owned() } else { format!("{threads} threads") };
    let message =
        format!("a block of {threads} leaves {idle} of the lanes idle; use a multiple of 32");
    (used < FULL_ENOUGH).then(|| Advice::new(PARTIAL_WARP, None, message))
}
