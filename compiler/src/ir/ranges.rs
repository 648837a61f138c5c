//! Where each value is live, along the blocks laid end to end.
//!
//! A block's parameters, each operation and its branch take two points each: sources are read at
//! the first and results are written at the second, so a result can take a dying source's place.

use std::collections::BTreeMap;

use heddle_isa::SourceError;

use super::{Function, Liveness, Value};

/// The points from `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
}

/// Each value's segments, in order.
pub struct Ranges(Vec<Vec<Segment>>);

impl Ranges {
    pub fn new(function: &Function) -> Result<Self, SourceError> {
        let liveness = Liveness::new(function)?;
        // Built from the last point to the first.
        let mut ranges = Self(vec![Vec::new(); function.values.count()]);
        let points = |block: &super::Block| 2 * (block.operations.len() as u32 + 2);
        let mut end: u32 = function.blocks.iter().map(points).sum();
        let mut live_until = vec![None; function.values.count()];
        for (index, block) in function.blocks.iter().enumerate().rev() {
            for value in liveness.on_exit(function, index) {
                live_until[value.index()] = Some(end);
            }
            let mut point = end - 2;
            for value in block.exit_uses() {
                live_until[value.index()].get_or_insert(point + 1);
            }
            for operation in block.operations.iter().rev() {
                point -= 2;
                for value in operation.definitions() {
                    let end = live_until[value.index()].take().unwrap_or(point + 2);
                    ranges.prepend(value, Segment { start: point + 1, end });
                }
                for value in operation.uses() {
                    live_until[value.index()].get_or_insert(point + 1);
                }
            }
            end = point - 2;
            for &value in block.parameters.iter().chain(&liveness.on_entry[index]) {
                let until = live_until[value.index()].take().unwrap_or(point);
                ranges.prepend(value, Segment { start: end, end: until });
            }
        }
        ranges.0.iter_mut().for_each(|segments| segments.reverse());
        Ok(ranges)
    }

    fn prepend(&mut self, value: Value, segment: Segment) {
        let segments = &mut self.0[value.index()];
        match segments.last_mut() {
            Some(next) if next.start <= segment.end => next.start = segment.start,
            _ => segments.push(segment),
        }
    }

    pub fn of(&self, value: Value) -> &[Segment] {
        &self.0[value.index()]
    }
}

/// Values that share one place, because none of their segments overlap.
#[derive(Clone, Debug, Default)]
pub struct Track(BTreeMap<u32, (u32, Value)>);

impl Track {
    /// The values in the way of these segments, each perhaps more than once.
    pub fn obstacles<'a>(&'a self, segments: &'a [Segment]) -> impl Iterator<Item = Value> + 'a {
        segments.iter().flat_map(|segment| {
            let earlier = self.0.range(..segment.end).rev().map(|(_, entry)| *entry);
            earlier.take_while(|&(end, _)| end > segment.start).map(|(_, value)| value)
        })
    }

    pub fn admits(&self, segments: &[Segment]) -> bool {
        self.obstacles(segments).next().is_none()
    }

    pub fn insert(&mut self, value: Value, segments: &[Segment]) {
        self.0.extend(segments.iter().map(|segment| (segment.start, (segment.end, value))));
    }

    pub fn remove(&mut self, segments: &[Segment]) {
        for segment in segments {
            self.0.remove(&segment.start);
        }
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn segments(&self) -> impl Iterator<Item = Segment> + '_ {
        self.0.iter().map(|(&start, &(end, _))| Segment { start, end })
    }
}
