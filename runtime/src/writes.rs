//! Which bytes of memory a launch has written, and in what order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bitvec::vec::BitVec;

/// The order of so many of the latest writes is kept.
const REMEMBERED: usize = 1 << 14;

struct Noted {
    bytes: BitVec,
    latest: VecDeque<Range<usize>>,
}

/// The bytes that have been written. Its clones are the same set, so it can be read during a launch.
#[doc(hidden)]
#[derive(Clone)]
pub struct Writes(Arc<Mutex<Noted>>);

impl Writes {
    /// None, in a memory of this size.
    pub(crate) fn new(size: usize) -> Self {
        let bytes = BitVec::from_vec(vec![0; size.div_ceil(usize::BITS as usize)]);
        Self(Arc::new(Noted { bytes, latest: VecDeque::new() }.into()))
    }

    fn noted(&self) -> MutexGuard<'_, Noted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note(&self, written: Range<usize>) {
        let Noted { bytes, latest } = &mut *self.noted();
        if let Some(bytes) = bytes.get_mut(written.clone()) {
            bytes.fill(true);
            latest.drain(..usize::from(latest.len() == REMEMBERED));
            latest.push_back(written);
        }
    }

    /// Forgets those in some ranges, and gives their runs, each with the number of its range. A run comes where
    /// it was last written, so a flag follows the data that it announces.
    pub fn take(&self, ranges: &[Range<usize>]) -> Vec<(usize, Range<usize>)> {
        let (Noted { bytes, latest }, mut runs) = (&mut *self.noted(), Vec::new());
        for written in latest.drain(..).rev().chain(std::iter::once(0..usize::MAX)) {
            for (number, range) in ranges.iter().enumerate() {
                let (mut next, last) = (range.start.max(written.start), range.end.min(written.end));
                while let Some(gap) = bytes.get(next..last).and_then(|rest| rest.first_one()) {
                    let start = next + gap;
                    next = bytes[start..last].first_zero().map_or(last, |length| start + length);
                    bytes[start..next].fill(false);
                    runs.push((number, start..next));
                }
            }
        }
        runs.reverse();
        runs
    }
}
