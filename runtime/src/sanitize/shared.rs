//! Who last used each byte of a block's shared memory, and what has ordered the threads since.
//!
//! An earlier access is ordered before a later one if, in between, its thread has published its
//! work and the later thread has caught up. Who met whom is not kept, so a race between two groups
//! of threads that each have their own barrier is missed.

use heddle_isa::WARP_SIZE;

use super::{Access, Deed, Meeting, Mistake, Sanitizer};
use crate::error::counted;

/// Times count the block's meetings.
#[derive(Clone, Copy, Default)]
struct Thread {
    published: u32,
    caught_up: u32,
    met_warp: u32,
}

#[derive(Clone, Copy)]
struct Use {
    thread: u32,
    pc: u32,
    time: u32,
    is_strong: bool,
}

#[derive(Clone, Copy, Default)]
struct Byte {
    /// With the value, unless an atomic operation made it.
    write: Option<(Use, Option<u8>)>,
    /// Since then: the latest, the latest by another thread, and the latest by another warp.
    reads: [Option<Use>; 3],
}

pub(super) struct Shadow {
    time: u32,
    threads: Vec<Thread>,
    bytes: Vec<Byte>,
}

fn same_warp(a: Use, b: Use) -> bool {
    a.thread / WARP_SIZE as u32 == b.thread / WARP_SIZE as u32
}

impl Shadow {
    fn races(&self, earlier: Use, now: Use) -> bool {
        let [first, second] = [earlier, now].map(|it| self.threads[it.thread as usize]);
        let in_block = first.published.min(second.caught_up) > earlier.time;
        let in_warp = same_warp(earlier, now) && first.met_warp.min(second.met_warp) > earlier.time;
        !(earlier.thread == now.thread || earlier.is_strong && now.is_strong || in_block || in_warp)
    }

    /// Notes an access to one of its bytes, and gives an earlier one that it races with.
    fn visit(&mut self, access: &Access, index: usize) -> Option<(&'static str, Use)> {
        let Access { thread, pc, is_strong, deed, .. } = *access;
        let now = Use { thread, pc, time: self.time, is_strong };
        let value = match deed {
            Deed::Write(words) => Some(words[index / 4].to_le_bytes()[index % 4]),
            _ => None,
        };
        let address = access.address as usize + index;
        let Byte { write, mut reads } = self.bytes[address];
        // Threads that all store the same value agree on the outcome.
        let differing = write.filter(|&(_, earlier)| value.is_none() || earlier != value);
        let writes = differing.map(|(earlier, _)| ("write", earlier));
        let others = reads.into_iter().flatten().filter(|_| deed != Deed::Read);
        let mut earlier = writes.into_iter().chain(others.map(|earlier| ("read", earlier)));
        let race = earlier.find(|&(_, earlier)| self.races(earlier, now));

        if let Some(last) = reads[0].replace(now).filter(|last| last.thread != thread) {
            reads[if same_warp(last, now) { 1 } else { 2 }] = Some(last);
        }
        self.bytes[address] = match deed {
            Deed::Read => Byte { write, reads },
            _ => Byte { write: Some((now, value)), reads: [None; 3] },
        };
        race
    }
}

impl Sanitizer {
    fn block(&mut self, block: [u32; 3]) -> Option<&mut Shadow> {
        let running = self.running.as_ref()?;
        Some(self.blocks.entry(block).or_insert_with(|| {
            let threads = (running.shape.block_threads() as usize).next_multiple_of(WARP_SIZE);
            let bytes = (running.kernel.shared_bytes + running.shape.shared_bytes) as usize;
            let (threads, bytes) = (vec![Thread::default(); threads], vec![Byte::default(); bytes]);
            Shadow { time: 0, threads, bytes }
        }))
    }

    /// Forgets a block that has exited.
    #[doc(hidden)]
    pub fn retire(&mut self, block: [u32; 3]) {
        self.blocks.remove(&block);
    }

    /// Notes what the threads in a mask have done to order their accesses.
    #[doc(hidden)]
    pub fn meet(&mut self, block: [u32; 3], warp: u32, mask: u32, meeting: Meeting) {
        let Some(Shadow { time, threads, .. }) = self.block(block) else { return };
        *time = time.saturating_add(1);
        let lanes = threads[warp as usize * WARP_SIZE..][..WARP_SIZE].iter_mut().enumerate();
        for (_, thread) in lanes.filter(|(lane, _)| mask >> lane & 1 != 0) {
            match meeting {
                Meeting::Arrival => thread.published = *time,
                Meeting::Release => thread.caught_up = *time,
                Meeting::Fence => (thread.published, thread.caught_up) = (*time, *time),
                Meeting::Warp => thread.met_warp = *time,
            }
        }
    }

    /// Checks an access to shared memory.
    #[doc(hidden)]
    pub fn shared(&mut self, access: &Access) {
        let Some(shadow) = self.block(access.block) else { return };
        let (start, size) = (access.address as usize, shadow.bytes.len());
        let place = || format!("at byte {start} of shared memory");
        let Some(bytes) = shadow.bytes.get(start..start + access.bytes as usize) else {
            return self.blame(Mistake::OutOfBounds, access, |_, _| {
                format!("{access} {}, which has {}", place(), counted(size, "byte"))
            });
        };
        // Compilers widen a load to take in its neighbours, so one written byte is enough.
        let is_unwritten = bytes.iter().all(|byte| byte.write.is_none());
        let races = (0..bytes.len()).map(|index| shadow.visit(access, index));
        if let Some((deed, earlier)) = races.fold(None, Option::or) {
            self.blame(Mistake::Race, access, |_, running| {
                let line =
                    running.line(earlier.pc).map(|(file, line)| format!(" at {file}:{line}"));
                let (thread, line) = (running.thread(earlier.thread), line.unwrap_or_default());
                format!("{access} {} races with a {deed} by {thread}{line}", place())
            });
        } else if is_unwritten && !matches!(access.deed, Deed::Write(_)) {
            self.blame(Mistake::Uninitialised, access, |_, _| {
                format!("{access} of uninitialised memory, {}", place())
            });
        }
    }
}
