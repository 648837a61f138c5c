//! Who has used each byte of a block's shared memory, and whether [`Order`] puts them before the next.

use heddle_isa::WARP_SIZE;

use super::order::{Flags, Order, threads};
use super::{Access, Deed, Meeting, Mistake, Running, Sanitizer, barriers};
use crate::device::report::Index;
use crate::error::counted;

/// Like accesses by some threads of a warp.
#[derive(Clone, Copy, PartialEq)]
struct Use {
    warp: u32,
    lanes: u32,
    pc: u32,
    time: u32,
    is_strong: bool,
    /// What a store wrote.
    value: Option<u8>,
}

/// The uses since the last ordinary write, which is the first of them, oldest first.
#[derive(Clone, Default)]
struct Byte {
    writes: Vec<Use>,
    reads: Vec<Use>,
}

/// What is known of a block.
pub(super) struct Shadow {
    pub order: Order,
    pub warps: Vec<barriers::Shadow>,
    flags: Flags,
    bytes: Vec<Byte>,
}

/// An earlier access that a later one races with.
pub(super) struct Rival {
    pub deed: &'static str,
    pub block: [u32; 3],
    pub thread: u32,
    pub pc: u32,
}

/// Adds a use, and drops those that no later access could race with alone.
fn note(uses: &mut Vec<Use>, now: Use, settled: u32) {
    if let Some((last, earlier)) = uses.split_last_mut() {
        if (Use { lanes: now.lanes, ..*last }) == now {
            last.lanes |= now.lanes;
            return;
        }
        let outdated = |it: &&mut Use| it.warp == last.warp && it.is_strong >= last.is_strong;
        earlier.iter_mut().filter(outdated).for_each(|it| it.lanes &= !last.lanes);
        uses.retain(|it| it.lanes != 0 && it.time >= settled);
    }
    uses.push(now);
}

impl Shadow {
    /// Notes an access to one of its bytes, and gives an earlier one that it races with.
    fn visit(&mut self, access: &Access, index: usize) -> Option<Rival> {
        let Access { thread, pc, is_strong, deed, .. } = *access;
        let value = match deed {
            Deed::Write(words) => Some(words[index / 4].to_le_bytes()[index % 4]),
            _ => None,
        };
        let (order, warp_size) = (&self.order, WARP_SIZE as u32);
        let (warp, lanes) = (thread / warp_size, 1 << (thread % warp_size));
        let now = Use { warp, lanes, pc, time: order.time, is_strong, value };
        let Byte { writes, reads } = &mut self.bytes[access.address as usize + index];

        let rival = |deed, it: &Use| {
            if it.time < order.settled || it.is_strong && is_strong {
                return None;
            }
            let is_unordered = |&other: &usize| !order.precedes(other, it.time, thread as usize);
            let other = threads(it.warp, it.lanes).find(is_unordered)?;
            Some(Rival { deed, block: access.block, thread: other as u32, pc: it.pc })
        };
        // The thread's own atomic operation came after every strong write that it found.
        let is_own_update =
            |it: &Use| it.warp == warp && it.lanes & lanes != 0 && it.value.is_none();
        let found = writes.iter().rposition(is_own_update);
        let unseen =
            writes.iter().enumerate().filter(|(at, it)| !it.is_strong || found < Some(*at));
        // Threads that all store the same value agree on the outcome.
        let mut differing = unseen.filter(|(_, it)| value.is_none() || it.value != value);
        let mut race = differing.find_map(|(_, it)| rival("write", it));

        if deed == Deed::Read {
            note(reads, now, order.settled);
            return race;
        }
        race = race.or_else(|| reads.iter().find_map(|it| rival("read", it)));
        if !is_strong {
            writes.clear();
            reads.clear();
        }
        note(writes, now, order.settled);
        race
    }
}

impl Running {
    fn shared_bytes(&self) -> usize {
        (self.kernel.shared_bytes + self.shape.shared_bytes) as usize
    }

    pub(super) fn block(&mut self, block: [u32; 3]) -> &mut Shadow {
        let (threads, bytes) = (self.shape.block_threads(), self.shared_bytes());
        let shadow = self.blocks.entry(block).or_insert_with(|| Shadow {
            order: Order::new(block, threads),
            warps: vec![Default::default(); (threads as usize).div_ceil(WARP_SIZE)],
            flags: Flags::default(),
            bytes: vec![Byte::default(); bytes],
        });
        shadow.order.time = self.time;
        shadow
    }

    /// The end of a sentence about an access that races.
    pub(super) fn race(
        &self,
        access: &Access,
        &Rival { deed, block, thread, pc }: &Rival,
    ) -> String {
        let block = if block == access.block {
            String::new()
        } else {
            format!(" of block {}", Index(block))
        };
        format!("races with a {deed} by {}{block}{}", self.thread(thread), self.at(pc))
    }
}

impl Sanitizer {
    /// Forgets a block that has exited.
    #[doc(hidden)]
    pub fn retire(&mut self, block: [u32; 3]) {
        self.running.as_mut().map(|running| running.blocks.remove(&block));
    }

    /// Notes what a warp has done to order accesses.
    #[doc(hidden)]
    pub fn meet(&mut self, block: [u32; 3], warp: u32, meeting: Meeting) {
        let Some(running) = &mut self.running else { return };
        running.time = running.time.saturating_add(1);
        let shadow = running.block(block);
        shadow.order.meet(warp, meeting);
        if let Meeting::Arrival(_) = meeting {
            shadow.warps[warp as usize].arrive();
        }
    }

    /// Notes a volatile or atomic access to global memory, where a flag may lie too.
    pub(super) fn signal(&mut self, access: &Access) {
        let Some(running) = &mut self.running else { return };
        let mut flags = std::mem::take(&mut running.flags);
        let order = &mut running.block(access.block).order;
        order.signal(access, &mut flags);
        let published = order.published(access.thread);
        if access.deed != Deed::Read && !published.is_empty() {
            let own = published.of(access.block);
            running.published.entry(access.block).or_default().join(&own);
        }
        if let Some(clock) = flags.at(access.address) {
            clock.keep(|block| running.blocks.contains_key(block));
        }
        running.flags = flags;
    }

    /// Checks an access to shared memory.
    #[doc(hidden)]
    pub fn shared(&mut self, access: &Access) {
        self.follow_barriers(access);
        let Some(running) = &mut self.running else { return };
        let shadow = running.block(access.block);
        let (start, size) = (access.address as usize, shadow.bytes.len());
        let place = || format!("at byte {start} of shared memory");
        let Some(bytes) = shadow.bytes.get(start..start + access.bytes as usize) else {
            return self.blame(Mistake::OutOfBounds, access, |_, _| {
                format!("{access} {}, which has {}", place(), counted(size, "byte"))
            });
        };
        // Compilers widen a load to take in its neighbours, so one written byte is enough.
        let is_unwritten = bytes.iter().all(|byte| byte.writes.is_empty());
        let races = (0..bytes.len()).map(|index| shadow.visit(access, index));
        let race = races.fold(None, Option::or);
        if access.is_strong {
            shadow.order.signal(access, &mut shadow.flags);
        }
        if let Some(rival) = race {
            self.blame(Mistake::Race, access, |_, running| {
                format!("{access} {} {}", place(), running.race(access, &rival))
            });
        } else if is_unwritten && !matches!(access.deed, Deed::Write(_)) {
            self.blame(Mistake::Uninitialised, access, |_, _| {
                format!("{access} of uninitialised memory, {}", place())
            });
        }
    }
}
