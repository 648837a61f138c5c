//! Threads that work through a few short jobs together, many thousand times a second.
//!
//! Each member has jobs of its own, whose data stays in its core's cache. A member that has done those takes what the
//! others have not begun. A *stall* is a round for which the helpers had no core: they did nothing, or one lost its core
//! in the middle of a job. When stalls are frequent the cores are busy, and the caller works alone for a while.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// After a shorter round than this, handing jobs over would cost more than it saves.
const SHORTEST_ROUND: Duration = Duration::from_micros(4);
/// How long a thread waits for another before it sleeps.
const PATIENCE: Duration = Duration::from_micros(100);
/// No job takes this long on a thread that has a core.
const STALL: Duration = Duration::from_millis(1);
/// A stall is paid for by so many times its length without one. The caller works alone while it owes more than the
/// credit, so a rare stall costs nothing, and stalls never take much of the time.
const PENALTY: u32 = 16;
const CREDIT: Duration = Duration::from_millis(250);

/// Stands for the number of a round.
const DISMISSED: usize = usize::MAX;

/// The place of one job's data, with a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct Tray<T> {
    is_waiting: AtomicBool,
    item: Mutex<T>,
}

impl<T> Tray<T> {
    fn item(&self) -> MutexGuard<'_, T> {
        self.item.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Shared<T> {
    trays: Vec<Tray<T>>,
    work: fn(&mut T),
    members: usize,
    round: AtomicUsize,
    /// The jobs of this round that are not done.
    left: AtomicUsize,
}

impl<T> Shared<T> {
    /// Gives the number of jobs that it has done.
    fn take_part(&self, member: usize) -> usize {
        let mut done = 0;
        let own = self.trays.iter().skip(member).step_by(self.members);
        for tray in own.chain(self.trays.iter().rev()) {
            if tray.is_waiting.load(Ordering::Relaxed)
                && tray.is_waiting.swap(false, Ordering::Acquire)
            {
                (self.work)(&mut tray.item());
                self.left.fetch_sub(1, Ordering::Release);
                done += 1;
            }
        }
        done
    }

    fn help(&self, member: usize) {
        let (mut done, mut since) = (0, Instant::now());
        loop {
            match self.round.load(Ordering::Acquire) {
                DISMISSED => return,
                round if round != done => {
                    self.take_part(member);
                    (done, since) = (round, Instant::now());
                }
                _ if since.elapsed() > PATIENCE => thread::park(),
                _ => std::hint::spin_loop(),
            }
        }
    }
}

/// The caller is member 0, and each helper another.
pub(super) struct Crew<T> {
    shared: Arc<Shared<T>>,
    helpers: Vec<JoinHandle<()>>,
    last_round: Duration,
    paid_by: Instant,
}

impl<T: Default + Send + 'static> Crew<T> {
    /// A crew that does `work` on some of so many `items` at a time.
    pub fn new(members: usize, items: usize, work: fn(&mut T)) -> Self {
        let trays = (0..items).map(|_| Tray::default()).collect();
        let shared = Arc::new(Shared { trays, work, members, round: 0.into(), left: 0.into() });
        let hire = |member| {
            let shared = shared.clone();
            thread::spawn(move || shared.help(member))
        };
        Self {
            helpers: (1..members).map(hire).collect(),
            shared,
            last_round: Duration::MAX,
            paid_by: Instant::now(),
        }
    }

    /// Returns once the `chosen` items have been worked on.
    pub fn run(&mut self, items: &mut [T], chosen: &[usize]) {
        let started = Instant::now();
        if chosen.len() > 1 && self.last_round > SHORTEST_ROUND && started + CREDIT >= self.paid_by
        {
            self.share(items, chosen);
        } else {
            chosen.iter().for_each(|&number| (self.shared.work)(&mut items[number]));
        }
        self.last_round = started.elapsed();
    }

    fn share(&mut self, items: &mut [T], chosen: &[usize]) {
        let shared = &*self.shared;
        shared.left.store(chosen.len(), Ordering::Relaxed);
        for &number in chosen {
            std::mem::swap(&mut items[number], &mut shared.trays[number].item());
            shared.trays[number].is_waiting.store(true, Ordering::Release);
        }
        shared.round.fetch_add(1, Ordering::Release);
        self.helpers.iter().for_each(|helper| helper.thread().unpark());
        let was_alone = shared.take_part(0) == chosen.len();

        let (started, mut waited) = (Instant::now(), Duration::ZERO);
        while shared.left.load(Ordering::Acquire) != 0 {
            if waited > PATIENCE {
                thread::sleep(PATIENCE)
            } else {
                std::hint::spin_loop()
            }
            waited = started.elapsed();
        }
        let lost = if was_alone { self.last_round.min(STALL) } else { waited };
        if was_alone || waited > STALL {
            self.paid_by = self.paid_by.max(started) + PENALTY * lost;
        }
        for &number in chosen {
            std::mem::swap(&mut items[number], &mut shared.trays[number].item());
        }
    }
}

impl<T> Drop for Crew<T> {
    fn drop(&mut self) {
        self.shared.round.store(DISMISSED, Ordering::Release);
        for helper in self.helpers.drain(..) {
            helper.thread().unpark();
            drop(helper.join());
        }
    }
}
