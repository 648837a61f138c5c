//! The work that a process has submitted, and what each piece waits for.
//!
//! Of the pieces that are ready, the one that was submitted first is done first. Only a host function lets later
//! work pass, since it takes as long as the program likes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::work::Work;

/// Ready work that no call waits for begins after so long. Until then a query finds it unfinished, as it would on a
/// card, however short the work is here.
const DELAY: Duration = Duration::from_millis(20);
/// The most pieces that a program may submit before it has to let the GPU catch up.
const DEPTH: usize = 1024;

/// The number of a piece of work, in the order of submission.
pub type Ticket = u64;

struct Entry {
    /// None once it has begun.
    work: Option<Work>,
    /// How many pieces it still waits for.
    awaited: usize,
    followers: Vec<Ticket>,
}

#[derive(Default)]
pub struct Queue {
    unfinished: BTreeMap<Ticket, Entry>,
    /// Those that can begin: for the GPU, and for the thread of host functions.
    ready: [BTreeSet<Ticket>; 2],
    /// The host function that is running.
    invoked: Option<Ticket>,
    next: Ticket,
    /// When the ready work is to begin.
    due: Option<Instant>,
    /// The pieces since the program last waited.
    ahead: usize,
}

impl Queue {
    pub fn next_ticket(&self) -> Ticket {
        self.next
    }

    pub fn submit(&mut self, work: Work, after: impl IntoIterator<Item = Ticket>) -> Ticket {
        let (ticket, mut awaited) = (self.next, 0);
        for earlier in after {
            if let Some(entry) = self.unfinished.get_mut(&earlier) {
                entry.followers.push(ticket);
                awaited += 1;
            }
        }
        (self.next, self.ahead) = (ticket + 1, self.ahead + 1);
        self.unfinished.insert(ticket, Entry { work: Some(work), awaited, followers: Vec::new() });
        if awaited == 0 {
            self.make_ready(ticket);
        }
        self.due.get_or_insert_with(|| Instant::now() + DELAY);
        ticket
    }

    fn make_ready(&mut self, ticket: Ticket) {
        let is_function = matches!(self.unfinished[&ticket].work, Some(Work::Function(_)));
        self.ready[usize::from(is_function)].insert(ticket);
    }

    pub fn is_done(&self, ticket: Ticket) -> bool {
        !self.unfinished.contains_key(&ticket)
    }

    /// Tickets that are all done only when all the work so far is.
    pub fn unfinished(&self) -> Vec<Ticket> {
        let last = self.unfinished.iter().filter(|(_, entry)| entry.followers.is_empty());
        last.map(|(&ticket, _)| ticket).collect()
    }

    pub fn first_ready(&self) -> Option<Ticket> {
        let function = self.ready[1].first().filter(|_| self.invoked.is_none());
        self.ready[0].first().into_iter().chain(function).min().copied()
    }

    /// Takes the next piece. It is unfinished until [`Self::finish`], or for a host function, [`Self::take_return`].
    pub fn begin(&mut self) -> Option<(Ticket, Work)> {
        let ticket = self.first_ready()?;
        self.ready[0].remove(&ticket);
        if self.ready[1].remove(&ticket) {
            self.invoked = Some(ticket);
        }
        Some((ticket, self.unfinished.get_mut(&ticket)?.work.take()?))
    }

    pub fn finish(&mut self, ticket: Ticket) {
        for follower in self.unfinished.remove(&ticket).map_or(Vec::new(), |entry| entry.followers)
        {
            let entry = self.unfinished.get_mut(&follower).expect("it has waited");
            entry.awaited -= 1;
            if entry.awaited == 0 {
                self.make_ready(follower);
            }
        }
        self.due = self.due.filter(|_| !self.unfinished.is_empty());
    }

    /// The host function has returned.
    pub fn take_return(&mut self) {
        self.invoked.take().into_iter().for_each(|ticket| self.finish(ticket));
    }

    /// How long it is until some work begins of its own accord.
    pub fn patience(&self) -> Option<Duration> {
        self.first_ready().and(self.due).map(|due| due.saturating_duration_since(Instant::now()))
    }

    /// Has the work begin at once, since the program has asked after it.
    pub fn hurry(&mut self) {
        self.due = self.due.map(|_| Instant::now());
    }

    pub fn is_full(&self) -> bool {
        self.ahead >= DEPTH
    }

    pub fn catch_up(&mut self) {
        self.ahead = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::super::work::Function;
    use super::*;

    fn drain(queue: &mut Queue) -> Vec<Ticket> {
        let begun = std::iter::from_fn(|| {
            let (ticket, work) = queue.begin()?;
            if !matches!(work, Work::Function(_)) {
                queue.finish(ticket);
            }
            Some(ticket)
        });
        begun.collect()
    }

    #[test]
    fn work_is_done_in_order_and_only_a_host_function_is_passed() {
        let mut queue = Queue::default();
        let function = || Work::Function(Function { address: 1, data: 0, stream: None });
        let gate = queue.submit(function(), []);
        let gated = queue.submit(Work::Nothing, [gate, gate]);
        let second = queue.submit(function(), []);
        let free = queue.submit(Work::Nothing, []);
        let joined = queue.submit(Work::Nothing, [gated, free]);
        assert_eq!(drain(&mut queue), [gate, free]);
        assert_eq!(queue.unfinished(), [second, joined]);
        queue.take_return();
        assert_eq!(drain(&mut queue), [gated, second, joined]);
        assert!(!queue.is_done(second) && queue.patience().is_none());
    }
}
