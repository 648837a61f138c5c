//! The copies of registered memory that a kernel uses.
//!
//! They are filled before each launch. Exactly the bytes that the kernel writes go back, so the host's threads lose
//! nothing. While a kernel runs that may be waiting for the host, both are done again and again.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::time::Instant;

use heddle_runtime::{Pointer, Writes};

use super::{Called, Code, Runtime, require};
use crate::host::Host;

/// The kernel runs at least so many times as long as its mirrors take to keep up.
const LEAST_SHARE: u32 = 4;

pub struct Mirrors {
    courier: Rc<Host>,
    /// The start, the mirror and the size of each.
    ranges: Vec<(u64, Pointer, usize)>,
    writes: Writes,
    due: Instant,
}

impl Mirrors {
    /// Gives the host what the kernel has written to `memory` since the last time.
    pub fn give_back(&self, memory: &File) -> Called {
        let span = |&(_, mirror, bytes): &(u64, Pointer, usize)| {
            mirror.address() as usize..mirror.address() as usize + bytes
        };
        let spans = Vec::from_iter(self.ranges.iter().map(span));
        for (number, run) in self.writes.take(&spans) {
            let mut written = vec![0; run.len()];
            memory.read_exact_at(&mut written, run.start as u64).map_err(|_| Code::UNKNOWN)?;
            let offset = run.start - spans[number].start;
            self.courier.write(self.ranges[number].0 + offset as u64, &written)?;
        }
        Ok(())
    }

    /// It can fail only if the process has gone, which stops the kernel anyway.
    pub fn keep_up(&mut self, memory: &File) {
        let started = Instant::now();
        if started < self.due || self.give_back(memory).is_err() {
            return;
        }
        for &(start, mirror, bytes) in &self.ranges {
            if let Ok(now) = self.courier.read(start, bytes) {
                _ = memory.write_all_at(&now.0, mirror.address().into());
            }
        }
        self.due = Instant::now() + LEAST_SHARE * started.elapsed();
    }
}

impl Runtime<'_, '_> {
    pub(super) fn fill_mirrors(&mut self) -> Called<Option<Mirrors>> {
        let ranges = Vec::from_iter(self.context.registered.mirrors());
        for &(start, mirror, bytes) in &ranges {
            let original = self.host.read(start, bytes)?;
            require(self.device()?.write(mirror, &original.0).is_ok())?;
        }
        let writes = self.device()?.note_writes(!ranges.is_empty());
        let mirrors = |(courier, writes)| Mirrors { courier, ranges, writes, due: Instant::now() };
        Ok(self.lasting.courier.clone().zip(writes).map(mirrors))
    }
}
