//! Runs a job or a program on a thread of its own, and passes on what its launches do.
//!
//! The thread waits until each piece of news is taken. So it is never far ahead of the user, and nothing that
//! follows a launch happens before the user has left that launch.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use heddle_isa::Config;
use heddle_runtime::profile::Waits;
use heddle_runtime::trace::{Event, Mismatch, Observer, Sampler};
use heddle_runtime::{
    Begun, ElementType, End, EngineError, Error, InputError, Launch, Memory, Outcome, Pointer,
    Report, Stop, Witness,
};
use heddle_verif::retrace::{Log, Scribe};

use super::{Conclusion, Setup};
use crate::EngineKind;
use crate::simulation::Watchers;

/// How many entries of a log are passed on together.
const BATCH: usize = 512;
/// How often a wait for news looks for Ctrl-C.
const TICK: Duration = Duration::from_millis(50);

pub enum News {
    Buffer(Buffer),
    Begun(Box<(Begun, Memory)>),
    Logged(Log),
    Ended(Option<Failure>),
    /// Says only that the thread may go on, by being taken.
    Leave,
    Concluded(Conclusion),
}

/// One of a job's.
pub struct Buffer {
    pub name: String,
    pub start: Pointer,
    pub elements: (ElementType, u64),
}

/// Why a launch did not complete.
#[derive(Clone)]
pub struct Failure {
    pub message: String,
    pub cycle: u64,
    pub culprit: Culprit,
}

#[derive(Clone, Copy)]
pub enum Culprit {
    Unknown,
    /// A block, and a thread's number in it.
    Thread([u32; 3], u32),
    /// A warp slot, and some of its lanes or none.
    Slot(u32, u32),
}

pub struct Feed {
    news: Option<Receiver<News>>,
    thread: Option<JoinHandle<()>>,
    stop: Stop,
}

impl Feed {
    pub fn start(setup: &Setup) -> Result<Self, InputError> {
        let (sender, news) = mpsc::sync_channel(0);
        let (config, is_rtl) =
            (setup.config.clone(), setup.simulation.engine != EngineKind::Golden);
        let waits = Waits::new(&config);
        let tap = Tap(Arc::new(Mutex::new(Tapped { config, is_rtl, sender, scribe: None, waits })));
        let watchers = Watchers {
            observer: Some(Box::new(tap.clone())),
            samplers: vec![Box::new(tap.clone())],
        };
        let mut device = setup.simulation.open_watched(&setup.config, watchers)?;
        device.set_max_cycles(setup.max_cycles);
        device.serve_debugger();
        device.call_witness(Box::new(tap.clone()));
        let (stop, target) = (device.stop().clone(), setup.target.clone());
        let thread = thread::spawn(move || {
            let conclusion = target(&mut device);
            tap.lock().send(News::Concluded(conclusion));
        });
        Ok(Self { news: Some(news), thread: Some(thread), stop })
    }

    /// None if `interrupt` is set first.
    pub fn next(&self, interrupt: &Stop) -> Option<News> {
        while !interrupt.is_set() {
            match self.news.as_ref()?.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => {}
                news => return Some(news.expect("the thread concludes before it ends")),
            }
        }
        None
    }

    /// Ends the job or the program. `abandon` must end whatever does not heed the device's [`Stop`].
    pub fn end(mut self, abandon: &dyn Fn(bool)) {
        abandon(true);
        self.stop.set(true);
        self.news = None;
        self.thread.take().map(JoinHandle::join);
        abandon(false);
    }
}

/// Hears all that the device and its engine tell.
#[derive(Clone)]
struct Tap(Arc<Mutex<Tapped>>);

struct Tapped {
    config: Config,
    is_rtl: bool,
    sender: SyncSender<News>,
    scribe: Option<Scribe>,
    waits: Waits,
}

impl Tap {
    fn lock(&self) -> MutexGuard<'_, Tapped> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tapped {
    /// If no one listens, the device has been told to stop.
    fn send(&self, news: News) {
        _ = self.sender.send(news);
    }

    fn pass_on(&mut self, least: usize) {
        if let Some(log) = self.scribe.as_mut().and_then(|scribe| scribe.take(least)) {
            self.send(News::Logged(log));
        }
    }
}

impl Witness for Tap {
    fn name(&mut self, name: &str, start: Pointer, elements: (ElementType, u64)) {
        self.lock().send(News::Buffer(Buffer { name: name.to_owned(), start, elements }));
    }

    fn begin(&mut self, begun: &Begun, memory: &Memory) {
        let tapped = &mut *self.lock();
        tapped.scribe = Some(Scribe::new(&tapped.config, &begun.launch, memory, tapped.is_rtl));
        tapped.waits = Waits::new(&tapped.config);
        tapped.send(News::Begun(Box::new((begun.clone(), memory.clone()))));
    }

    fn end(&mut self, result: &Result<Report, Error>) {
        let tapped = &mut *self.lock();
        let (log, fault) = tapped.scribe.take().map(Scribe::finish).unwrap_or_default();
        tapped.send(News::Logged(log));
        tapped.send(News::Ended(result.as_ref().err().map(|error| failure(error, fault))));
        tapped.send(News::Leave);
    }
}

/// Where several threads fault, the log ends at the first to issue, which the hardware need not report.
fn failure(error: &Error, first: Option<heddle_runtime::Fault>) -> Failure {
    match error {
        Error::Stopped(report) => {
            let mut report = Report::clone(report);
            let mut culprit = Culprit::Unknown;
            if let End::Fault(fault) = &mut report.outcome.end {
                *fault = first.unwrap_or(*fault);
                culprit = if fault.has_thread() {
                    Culprit::Thread(fault.block, fault.thread)
                } else {
                    culprit
                };
            }
            Failure { message: report.to_string(), cycle: report.outcome.counters.time(), culprit }
        }
        Error::Engine {
            error: EngineError::Mismatch { cycle, mismatch } | EngineError::Hang { cycle, mismatch },
            ..
        } => {
            let culprit =
                mismatch.warp.map_or(Culprit::Unknown, |slot| Culprit::Slot(slot, mismatch.lanes));
            Failure { message: error.to_string(), cycle: *cycle, culprit }
        }
        Error::Engine { error: EngineError::Hardware { cycle, .. }, .. } => {
            Failure { message: error.to_string(), cycle: *cycle, culprit: Culprit::Unknown }
        }
        _ => Failure { message: error.to_string(), cycle: 0, culprit: Culprit::Unknown },
    }
}

impl Observer for Tap {
    fn begin(&mut self, _: &Launch, _: &Memory) {}

    fn event(&mut self, cycle: u64, event: &Event) -> Result<(), Mismatch> {
        let tapped = &mut *self.lock();
        tapped.scribe.iter_mut().for_each(|scribe| scribe.event(cycle, event));
        tapped.pass_on(BATCH);
        Ok(())
    }

    fn idle(&mut self, _: u64) -> Result<(), Mismatch> {
        self.lock().pass_on(1);
        Ok(())
    }

    fn end(&mut self, _: &Outcome, _: &Memory) -> Result<(), Mismatch> {
        Ok(())
    }
}

impl Sampler for Tap {
    fn signals(&self) -> Vec<String> {
        self.lock().waits.signals()
    }

    fn is_optional(&self) -> bool {
        true
    }

    fn sample(&mut self, cycle: u64, values: &[u64]) {
        if let Tapped { scribe: Some(scribe), waits, .. } = &mut *self.lock() {
            waits.sample(values, |slot, stall| scribe.wait(cycle, slot, stall));
        }
    }
}
