//! The clusters' [bells](super::readers), and the routines that answer them.
//!
//! A signal that leaves an island, for another or for a waveform, has an *outlet*. That is one topic of a bell which
//! belongs to no cluster. So only the signals that have changed need be looked at.

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::readers::{ALWAYS, HAS_RUN, Interest, Interests, Topics};
use super::routine::{Address, Body, Instruction, Routines, Sequence, Use};
use super::state::{Batch, Slot, State, VECTOR};
use super::tasks::Test;
use crate::netlist::Op;

/// A bell is the topics that have changed, and above them those that are heeded.
const BELL_BYTES: usize = 2 * size_of::<Topics>();
const HEEDED: u32 = Topics::BITS;

pub(super) const OUTLETS_A_BELL: usize = Topics::BITS as usize;

/// Where each bell lies.
#[derive(Clone)]
pub(super) struct Bells {
    offsets: Vec<usize>,
    of_clusters: Range<usize>,
    /// Those of the clusters that only a waveform needs come after these.
    running: Range<usize>,
    of_outlets: Range<usize>,
}

impl Bells {
    /// They lie in the order of the clusters' `ranks`. So many clusters come first that run in any cycle.
    pub fn new(state: &mut State, ranks: &[usize], running: usize, outlets: usize) -> Self {
        let (clusters, all) = (ranks.len(), ranks.len() + outlets.div_ceil(OUTLETS_A_BELL));
        let start = state.allocate(all * BELL_BYTES, VECTOR);
        let offset = |rank: usize| start + rank * BELL_BYTES;
        Self {
            offsets: ranks.iter().copied().chain(clusters..all).map(offset).collect(),
            of_clusters: start..offset(clusters),
            running: start..offset(running),
            of_outlets: offset(clusters)..offset(all),
        }
    }

    /// The bell and the topic of an outlet, on an island of so many clusters.
    pub fn outlet(clusters: usize, outlet: usize) -> Interest {
        ((clusters + outlet / OUTLETS_A_BELL) as u32, 1 << (outlet % OUTLETS_A_BELL))
    }

    /// Appends those of a range of outlets whose signals have changed since the last call. The range has whole bells.
    #[inline]
    pub fn take_outlets(&self, state: &mut State, outlets: Range<usize>, changed: &mut Vec<usize>) {
        let bells = state.bytes[self.of_outlets.clone()].as_chunks_mut::<BELL_BYTES>().0;
        let own = &mut bells[outlets.start / OUTLETS_A_BELL..outlets.end / OUTLETS_A_BELL];
        for (first, bell) in outlets.step_by(OUTLETS_A_BELL).zip(own) {
            let mut topics = u32::from_le_bytes(std::mem::take(bell));
            while topics != 0 {
                changed.push(first + topics.trailing_zeros() as usize);
                topics &= topics - 1;
            }
        }
    }

    pub fn whole(&self, cluster: u32) -> Slot {
        Slot { offset: self.offsets[cluster as usize], width: 8 * BELL_BYTES }
    }

    /// Makes every cluster run again, and every outlet seem to have changed.
    pub fn ring_all(&self, state: &mut State) {
        let ringing = u32::from(ALWAYS) << HEEDED | u32::from(ALWAYS);
        state.bytes[self.of_clusters.clone()].as_chunks_mut().0.fill(ringing.to_le_bytes());
        state.bytes[self.of_outlets.clone()]
            .as_chunks_mut()
            .0
            .fill(u32::from(Topics::MAX).to_le_bytes());
    }

    /// Tells readers of a change, and says whether one of them must now run, or is an outlet.
    #[inline]
    pub fn ring(&self, state: &mut State, readers: &Interests) -> bool {
        readers.iter().fold(false, |is_heeded, &(cluster, topics)| {
            let offset = self.offsets[cluster as usize];
            let bytes = state.bytes[offset..].first_chunk_mut().expect("it is in the state");
            let bell = u32::from_le_bytes(*bytes) | u32::from(topics);
            *bytes = bell.to_le_bytes();
            is_heeded | (bell & bell >> HEEDED != 0) | (offset >= self.of_outlets.start)
        })
    }

    /// Whether a cluster must run, other than for a waveform.
    pub fn is_any_heeded(&self, state: &State) -> bool {
        let heeded = |bytes: &[u8; BELL_BYTES]| {
            u32::from_le_bytes(*bytes) & u32::from_le_bytes(*bytes) >> HEEDED
        };
        let bells = state.bytes[self.running.clone()].as_chunks().0;
        bells
            .chunks(4 * VECTOR)
            .any(|some| some.iter().fold(0, |all, bell| all | heeded(bell)) != 0)
    }

    /// Notes that a cluster has taken the branch of this topic.
    pub fn heed(&self, body: &mut Body, cluster: u32, topic: Topics) {
        let bell = self.whole(cluster);
        let topic = body.constant(u64::from(topic) << HEEDED, bell.width);
        body.update(bell, Op::Or, topic);
    }

    fn begin_if_heeded(&self, body: &mut Body, cluster: u32, topics: Topics) {
        let bell = self.whole(cluster);
        let operands = [body.load(bell), body.constant(u64::from(topics) << HEEDED, bell.width)];
        let is_heeded = body.compute(Op::And, bell.width, &operands);
        body.begin(is_heeded, Test::AtLeast(1));
    }

    /// Starts the two branches within which a cluster runs, if it has heard of a change that it heeds.
    pub fn begin(&self, body: &mut Body, cluster: u32) {
        let (bell, width) = (self.whole(cluster), HEEDED as usize);
        let changed = body.load(Slot { width, ..bell });
        body.begin(changed, Test::AtLeast(1));
        let (whole, access) = (body.load(bell), body.access(Slot { width, ..bell }, None));
        let heeded = body.compute(Op::Slice(width), width, &[whole]);
        let must_run = body.compute(Op::And, bell.width, &[whole, heeded]);
        let value = body.constant(0, width);
        body.push(Instruction::Store { access, value });
        body.begin(must_run, Test::AtLeast(1));
        let access = body.access(bell, None);
        let value = body.constant(u64::from(ALWAYS | HAS_RUN) << HEEDED, bell.width);
        body.push(Instruction::Store { access, value });
    }

    /// The routine that ends an edge. It makes the next copies current, of the cells that may have been loaded.
    pub fn commit(&self, routines: &mut Routines, batches: &[Batch], cell_bytes: usize) -> Use {
        let mut sequence = Sequence::new(self);
        for batches in batches.chunk_by(|a, b| a.writer.0 == b.writer.0) {
            let (cluster, body) = (batches[0].writer.0, sequence.body(routines));
            self.begin_if_heeded(body, cluster, HAS_RUN);
            let others = body.constant((!(u32::from(HAS_RUN) << HEEDED)).into(), 8 * BELL_BYTES);
            body.update(self.whole(cluster), Op::And, others);
            for batch in batches {
                let topic = Some(batch.writer.1).filter(|&it| it != ALWAYS);
                topic.inspect(|&topic| self.begin_if_heeded(body, cluster, topic));
                copy(body, batch, cell_bytes);
                topic.inspect(|_| body.end());
            }
            body.end();
        }
        sequence.finish(routines)
    }
}

/// Copies a batch, and tells the readers of each byte that changes.
fn copy(body: &mut Body, Batch { bytes, runs, .. }: &Batch, cell_bytes: usize) {
    let mut start = bytes.start;
    while start < bytes.end {
        let runs = &runs[runs.partition_point(|(run, _)| run.end <= start)..];
        let [to, from] =
            [start, start + cell_bytes].map(|offset| body.refer(Address::State(offset)));
        let vectors = ((runs[0].0.end - start) / VECTOR).max(1);
        let changed = body.push(Instruction::Copy { to, from, vectors });
        let end = start + vectors * VECTOR;
        let mut sets = IndexMap::<Interest, u64, FxBuildHasher>::default();
        for (run, readers) in runs.iter().take_while(|(run, _)| run.start < end) {
            let own = (run.start.max(start)..run.end.min(start + VECTOR))
                .fold(0, |set, at| set | 1 << (at - start));
            readers.iter().for_each(|&reader| *sets.entry(reader).or_default() |= own);
        }
        let mut readers = IndexMap::<u64, Interests, FxBuildHasher>::default();
        sets.into_iter().for_each(|(reader, set)| readers.entry(set).or_default().push(reader));
        for (set, readers) in readers {
            let set = body.constant(set, VECTOR);
            let change = body.compute(Op::And, VECTOR, &[changed, set]);
            body.announce(&readers, (change, VECTOR));
        }
        start = end;
    }
}
