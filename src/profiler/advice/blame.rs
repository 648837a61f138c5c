//! Finds the lines that have the most of something.

use heddle_isa::Instruction;

use crate::profile::Tally;
use crate::profiler::lines::{Inlined, Line};
use crate::profiler::summary::Summary;

/// A line, with the copy and the instruction that have the largest part of it.
#[derive(Clone, Copy)]
pub struct Blame<'a> {
    pub line: &'a Line,
    pub copy: Option<&'a Inlined>,
    pub word: Instruction,
    pub tally: &'a Tally,
}

impl Blame<'_> {
    pub fn has_line(&self) -> bool {
        self.line.place.line > 0
    }
}

/// The lines whose instructions have any `weight`, with the heaviest first.
pub fn ranked<'a>(
    launch: &'a Summary,
    weight: impl Fn(Instruction, &Tally) -> f64,
) -> Vec<Blame<'a>> {
    let (code, tallies) = (&launch.report.kernel.code, &launch.profile.instructions);
    let of_pc =
        |&pc: &u32| tallies.get(pc as usize).map_or(0.0, |it| weight(code[pc as usize], it));
    let of_all = |pcs: &[u32]| pcs.iter().map(of_pc).sum::<f64>();
    let blame = |line: &'a Line| {
        let total = Some(of_all(&line.pcs)).filter(|&it| it > 0.0)?;
        let pc = *line.pcs.iter().max_by(|a, b| of_pc(a).total_cmp(&of_pc(b)))? as usize;
        let copies =
            line.inlined.iter().map(|copy| (of_all(&copy.pcs), copy)).filter(|it| it.0 > 0.0);
        let copy = copies.max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1);
        Some((total, Blame { line, copy, word: code[pc], tally: tallies.get(pc)? }))
    };
    let mut lines = Vec::from_iter(launch.lines.iter().filter_map(blame));
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    lines.into_iter().map(|it| it.1).collect()
}

pub fn heaviest<'a>(
    launch: &'a Summary,
    weight: impl Fn(Instruction, &Tally) -> f64,
) -> Option<Blame<'a>> {
    ranked(launch, weight).first().copied()
}
