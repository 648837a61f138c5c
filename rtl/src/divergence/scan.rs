//! Every thread's pc, and the search through them for a warp's next path.
//!
//! The pcs lie in RAM, a few threads to a row; those of the running threads are stale until the
//! next scan writes them. A scan reads a row a cycle, and reduces the rows through a pipelined tree.

use super::{Path, nobody};
use crate::common::*;

/// What a control instruction does to a warp's threads.
#[derive(Clone, Copy, Bundle)]
pub struct Moves {
    pub active: Bits,
    /// The active threads that go to `target`. The others go to `next`.
    pub jumping: Bits,
    pub target: Bits,
    pub next: Bits,
    /// The threads that may run afterwards.
    pub candidates: Bits,
}

/// Among some threads: the lowest pc, who is at it, and the next lowest.
#[derive(Clone, Copy, Bundle)]
struct Lowest {
    pc: Bits,
    threads: Bits,
    runner_up: Bits,
}

/// The threads of `upper` lie above those of `lower`.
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

/// `request` is a warp and its moves, held until the path is `taken`.
pub fn scan(
    parent: &Module,
    config: &Config,
    request: Valid<(Bits, Moves)>,
    taken: Bit,
) -> Valid<Path> {
    let m = &parent.group("scan");
    let (warp, moves) = request.value;
    let width = config.lanes / 2;
    let (threads, pc_bits) = (moves.active.width(), moves.target.width());
    let (rows, nobody) = (threads / width, nobody(moves.target));

    let depth = config.warps_per_partition() * rows;
    let pcs = m.memory("thread_pcs", depth, width * pc_bits, Collision::Unused);
    let address = |row| warp.append(row).resize(index_width(depth));
    let counter = |name, step: Bit| {
        let count = m.register(name, log2(rows) + 1, 0);
        count.load_when(step, count.value() + 1);
        count.load_when(taken, count.value().zeroed());
        count.value()
    };

    let reading = m.forward("reading", low());
    let rows_read = counter("rows_read", reading.value());
    reading.drive(request.valid & !rows_read.top());
    let row = Valid { valid: reading.value(), value: remainder(rows_read, rows) };
    let stored = pcs.read(row.valid, address(row.value)).chunks(pc_bits);

    let row = row.then(m, "row", |row| row);
    let [active, jumping, candidates] = [moves.active, moves.jumping, moves.candidates]
        .map(|set| row.value.choose(&set.chunks(width)));
    let moved = stored.iter().enumerate().map(|(n, &stored)| {
        active.bit(n).select(jumping.bit(n).select(moves.target, moves.next), stored)
    });
    let moved: Vec<_> = moved.collect();
    pcs.write(row.valid, address(row.value), Bits::pack(moved.iter().copied()));

    let mut level = row
        .then(m, "threads", |_| {
            let alone =
                |(&pc, candidate): (&Bits, Bit)| candidate.select(pc.extend(pc_bits + 1), nobody);
            moved.iter().zip(candidates.bits()).map(alone).collect::<Vec<_>>()
        })
        .map(|pcs| {
            pcs.into_iter()
                .map(|pc| Lowest { pc, threads: high(), runner_up: nobody })
                .collect::<Vec<_>>()
        });
    while level.value.len() > 1 {
        level = level
            .then(m, "merged", |all| all.chunks(2).map(|pair| merge(pair[0], pair[1])).collect());
    }

    // Each row enters at the top of the mask, and has moved down to its place by the end.
    let nothing = Lowest { pc: nobody, threads: Bits::zero(threads), runner_up: nobody };
    let best = m.register_of("best", nothing);
    let earlier = Lowest { threads: best.value().threads.high(threads - width), ..best.value() };
    best.load_when(level.valid, merge(earlier, level.value[0]));
    best.load_when(taken, nothing);

    let Lowest { pc, threads, runner_up } = best.value();
    let path = Path { pc: pc.low(pc_bits), active: threads, rejoin: runner_up };
    Valid { valid: counter("rows_merged", level.valid).top(), value: path }
}
