//! The design's assertions and cover points, each of which has a flag in its island.

use std::ops::Range;

use super::flatten::Flat;
use super::hierarchy::{Hierarchy, InstanceId, TOP};
use super::island::Island;
use crate::SourceLine;
use crate::netlist::CheckKind;

/// An assertion in the design that did not hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("assertion `{name}` failed in `{path}` at cycle {cycle} ({}:{})", line.file(), line.line())]
pub struct AssertionFailure {
    /// The dotted path of the instance, from the top module's name down.
    pub path: String,
    /// The assertion's name.
    pub name: String,
    /// The cycle at whose end it did not hold.
    pub cycle: u64,
    /// Where it is written.
    pub line: SourceLine,
}

/// A cover point of one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cover {
    /// The dotted path of the instance, from the top module's name down.
    pub path: String,
    /// The author's name for the instance's module.
    pub module: String,
    /// The cover's name.
    pub name: String,
    /// Whether its condition has held at some edge.
    pub hit: bool,
}

struct Check {
    /// Its instance, and its index there.
    origin: (InstanceId, usize),
    cover: Cover,
    line: SourceLine,
}

/// For each island, its checks in the order of their flags, and the flags of its assertions, which come first.
pub(super) struct Checks(Vec<(Vec<Check>, Range<usize>)>);

impl Checks {
    /// `islands` come with their netlists.
    pub fn new<'a>(
        hierarchy: &Hierarchy,
        islands: impl Iterator<Item = (&'a Island, &'a Flat)>,
    ) -> Self {
        let of_island = |(island, flat): (&Island, &Flat)| {
            let written = |&(instance, index): &(InstanceId, usize)| {
                &hierarchy.definition(instance).checks[index]
            };
            let describe = |origin @ &(instance, index): &(InstanceId, usize)| {
                let (instance, check) = (instance + island.further, written(origin));
                let path =
                    format!("{}.{}", hierarchy.definition(TOP).name, hierarchy.path(instance));
                let (path, module) = (
                    path.trim_end_matches('.').to_owned(),
                    hierarchy.definition(instance).name.clone(),
                );
                let cover = Cover { path, module, name: check.name.clone(), hit: false };
                Check { origin: (instance, index), cover, line: check.line }
            };
            let assertions = flat.flags.partition_point(|it| written(it).kind == CheckKind::Assert);
            let first = island.state.flags.start;
            (flat.flags.iter().map(describe).collect(), first..first + assertions)
        };
        Self(islands.map(of_island).collect())
    }

    /// The first of an island's assertions that failed at the last edge, and its origin. It forgets them all.
    #[inline]
    pub fn take_failure(
        &self,
        number: usize,
        island: &mut Island,
        cycle: u64,
    ) -> Option<(AssertionFailure, (InstanceId, usize))> {
        let (checks, assertions) = &self.0[number];
        let flags = &mut island.state.bytes[assertions.clone()];
        if flags.iter().fold(0, |any, flag| any | flag) == 0 {
            return None;
        }
        let Check { origin, cover, line } = &checks[flags.iter().position(|&flag| flag != 0)?];
        flags.fill(0);
        // It may fail again, with nothing changed.
        island.wake_all();
        Some((
            AssertionFailure { path: cover.path.clone(), name: cover.name.clone(), cycle, line },
            *origin,
        ))
    }

    pub fn covers(&self, islands: &[Island]) -> Vec<Cover> {
        let mut covers = Vec::new();
        for ((checks, assertions), Island { state, .. }) in self.0.iter().zip(islands) {
            let flagged =
                checks.iter().zip(&state.bytes[state.flags.clone()]).skip(assertions.len());
            covers.extend(
                flagged
                    .map(|(it, &flag)| (it.origin, Cover { hit: flag != 0, ..it.cover.clone() })),
            );
        }
        covers.sort_by_key(|&(origin, _)| origin);
        covers.into_iter().map(|(_, cover)| cover).collect()
    }
}
