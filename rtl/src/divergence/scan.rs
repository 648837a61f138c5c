//! Every thread's pc, and the search through them for a warp's next path.
//!
//! ```text
//! 1. read a row of pcs ─► 2. move its threads ─► 3. a tree finds its lowest ─► 4. keep the lowest so far
//! ```
//!
//! If four threads stand at 20, 11, 11 and 35, the result is the pc 11 with the mask `0110`. The next
//! lowest pc, 20, is where those threads will meet another.
//!
//! The pcs lie in RAM, `lanes` / 2 to a row or on a compact machine one, and a scan reads a row a cycle without
//! stalling. The pcs of the running threads are stale in the RAM until the next scan writes them.

use crate::common::*;
use crate::pipeline::{Path, beyond_every_pc};

/// What a control instruction does to the pcs of a warp's threads.
#[derive(Clone, Copy, Bundle)]
pub struct Moves {
    /// The threads that move.
    pub active: ThreadMask,
    /// The active threads that go to `target`. The others go to `next`.
    pub jumping: ThreadMask,
    pub target: Bits,
    pub next: Bits,
    /// The threads that may run afterwards.
    pub candidates: ThreadMask,
}

/// The result of the search among some consecutive threads.
#[derive(Clone, Copy, Bundle)]
struct Lowest {
    /// The lowest pc.
    pc: Bits,
    /// A bit for each of those threads, set if it stands at that pc.
    threads: Bits,
    /// The next lowest pc.
    runner_up: Bits,
}

/// Joins the results for two runs of threads, of which `upper` has the higher numbers.
#[hardware]
fn merge(lower: Lowest, upper: Lowest) -> Lowest {
    let (lower_loses, upper_loses) = (upper.pc.lt(lower.pc), lower.pc.lt(upper.pc));
    let from_lower = lower_loses.select(lower.pc, lower.runner_up);
    let from_upper = upper_loses.select(upper.pc, upper.runner_up);
    Lowest {
        pc: lower_loses.select(upper.pc, lower.pc),
        threads: upper.threads.gate(!upper_loses).append(lower.threads.gate(!lower_loses)),
        runner_up: from_lower.lt(from_upper).select(from_lower, from_upper),
    }
}

/// Counts up to `rows` while `step`, where its top bit is set, and starts again when `taken`.
#[hardware]
fn row_counter(m: &Module, name: &str, rows: usize, step: Bit, taken: Bit) -> Bits {
    let count = m.register(name, log2(rows) + 1, 0);
    count.load_when(step, count.value() + 1);
    count.load_when(taken, count.value().zeroed());
    count.value()
}

/// Scan, stage 1: the number of the row to read, from the first row to the last.
#[hardware]
fn next_row(m: &Module, rows: usize, requested: Bit, taken: Bit) -> Valid<Bits> {
    let reading = m.forward("reading", low());
    let rows_read = row_counter(m, "rows_read", rows, reading.value(), taken);
    reading.drive(requested & !rows_read.top());
    Valid { valid: reading.value(), value: remainder(rows_read, rows) }
}

/// Scan, stage 2: the new pcs of one row's threads.
#[hardware]
fn move_threads(moves: &Moves, row: Bits, stored: &[Bits]) -> Vec<Bits> {
    let [active, jumping] = [moves.active, moves.jumping].map(|mask| mask.part(row, stored.len()));
    let moved = |(n, &stored): (usize, &Bits)| {
        active.bit(n).select(jumping.bit(n).select(moves.target, moves.next), stored)
    };
    stored.iter().enumerate().map(moved).collect()
}

/// Scan, stage 3: a tree of comparators, with a register after each level, finds the lowest of a
/// row's pcs. A thread that may not run has the pc `none`, and so loses to every other.
#[hardware]
fn lowest_in_row(m: &Module, pcs: Valid<Vec<Bits>>, none: Bits) -> Valid<Lowest> {
    let alone = |pc| Lowest { pc, threads: high(), runner_up: none };
    let mut level = pcs.map(|pcs| pcs.into_iter().map(alone).collect::<Vec<_>>());
    while level.value.len() > 1 {
        level = level
            .then(m, "merged", |all| all.chunks(2).map(|pair| merge(pair[0], pair[1])).collect());
    }
    level.map(|root| root[0])
}

/// Scan, stage 4: merge each row's result with that of the rows before it. Each row enters at the top
/// of the mask, and has moved down to its own threads' bits by the end.
#[hardware]
fn lowest_so_far(
    m: &Module,
    row: &Valid<Lowest>,
    threads: usize,
    none: Bits,
    taken: Bit,
) -> Lowest {
    let nothing = Lowest { pc: none, threads: Bits::zero(threads), runner_up: none };
    let best = m.register_of("best", nothing);
    let earlier_threads = best.value().threads.high(threads - row.value.threads.width());
    best.load_when(
        row.valid,
        merge(Lowest { threads: earlier_threads, ..best.value() }, row.value),
    );
    best.load_when(taken, nothing);
    best.value()
}

/// The scan: moves a warp's threads, and finds its next path. The request holds until that is `taken`.
#[hardware]
pub fn scan(
    parent: &Module,
    config: &Config,
    warp: WarpId,
    request: Valid<Moves>,
    taken: Bit,
) -> Valid<Path> {
    let m = &parent.group("scan");
    let moves = request.value;
    let (threads, row_threads) =
        (moves.active.size(), if config.compact { 1 } else { config.lanes / 2 });
    let (rows, pc_bits) = (threads / row_threads, moves.target.width());
    let none = beyond_every_pc(moves.target);

    let depth = config.warps_per_partition() * rows;
    let pcs = m.memory("thread_pcs", depth, row_threads * pc_bits, Collision::Unused);
    let address = |row| warp.bits.append(row).resize(index_width(depth));
    let read_row = next_row(m, rows, request.valid, taken);
    let stored_pcs = pcs.read(read_row.valid, address(read_row.value)).chunks(pc_bits);

    let row = read_row.then(m, "row", |row| row);
    let moved_pcs = move_threads(&moves, row.value, &stored_pcs);
    pcs.write(row.valid, address(row.value), Bits::pack(moved_pcs.iter().copied()));
    let candidate_pcs = row.then(m, "threads", |row| {
        let may_run = moves.candidates.part(row, row_threads).bits();
        let competing = |(pc, may_run): (&Bits, Bit)| may_run.select(pc.extend(pc_bits + 1), none);
        moved_pcs.iter().zip(may_run).map(competing).collect::<Vec<_>>()
    });

    let in_row = lowest_in_row(m, candidate_pcs, none);
    let Lowest { pc, threads, runner_up } = lowest_so_far(m, &in_row, threads, none, taken);
    let path = Path { pc: pc.low(pc_bits), active: ThreadMask::of(threads), rejoin_pc: runner_up };
    Valid { valid: row_counter(m, "rows_merged", rows, in_row.valid, taken).top(), value: path }
}
