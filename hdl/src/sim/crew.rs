//! Threads that do one short job together, many thousand times a second.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

/// How often a waiting thread looks before it gives up its core, and before it sleeps.
const SPINS: u32 = 2_000;
const YIELDS: u32 = 2_000;

const DISMISSED: usize = usize::MAX;

/// A job's number plus one, or 0 when it is done. It has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct Mailbox(AtomicUsize);

/// The caller is member 0, and each helper another.
pub(super) struct Crew {
    work: Arc<dyn Fn(usize, usize) + Send + Sync>,
    helpers: Vec<(Arc<Mailbox>, JoinHandle<()>)>,
}

fn wait(mut is_over: impl FnMut() -> bool, at_last: fn()) {
    let mut looks = 0u32;
    while !is_over() {
        looks = looks.saturating_add(1);
        match looks {
            ..SPINS => std::hint::spin_loop(),
            _ if looks < SPINS + YIELDS => thread::yield_now(),
            _ => at_last(),
        }
    }
}

impl Crew {
    /// `work` takes a job and a member.
    pub fn new(members: usize, work: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        let work = Arc::new(work);
        let hire = |member| {
            let (mailbox, work) = (Arc::new(Mailbox::default()), work.clone());
            let own = mailbox.clone();
            let serve = move || loop {
                wait(|| own.0.load(Ordering::Acquire) != 0, thread::park);
                match own.0.load(Ordering::Acquire) {
                    DISMISSED => return,
                    job => work(job - 1, member),
                }
                own.0.store(0, Ordering::Release);
            };
            (mailbox, thread::spawn(serve))
        };
        Self { helpers: (1..members).map(hire).collect(), work }
    }

    fn post(&self, message: usize) {
        for (mailbox, helper) in &self.helpers {
            mailbox.0.store(message, Ordering::Release);
            helper.thread().unpark();
        }
    }

    /// Returns once every member has done the job.
    pub fn run(&mut self, job: usize) {
        self.post(job + 1);
        (self.work)(job, 0);
        for (mailbox, _) in &self.helpers {
            wait(|| mailbox.0.load(Ordering::Acquire) == 0, thread::yield_now);
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.post(DISMISSED);
        self.helpers.drain(..).for_each(|(_, helper)| drop(helper.join()));
    }
}
