//! All that a run has done so far, and the moment of it that the user is at.

use heddle_isa::Config;
use heddle_runtime::{Begun, Recording, Stop};
use heddle_verif::retrace::{Log, Machine, Next};

use super::Conclusion;
use super::code::Code;
use super::feed::{Buffer, Failure, Feed, News};

/// What is known beside the moment.
pub struct Past {
    pub feed: Feed,
    pub recording: Recording,
    pub buffers: Vec<Buffer>,
    /// None until the job or the program has ended.
    pub conclusion: Option<Conclusion>,
    launches: Vec<Logged>,
}

#[derive(Default)]
struct Logged {
    log: Log,
    has_ended: bool,
    failure: Option<Failure>,
}

/// The user has pressed Ctrl-C.
pub struct Interrupted;

impl Past {
    pub fn new(feed: Feed) -> Self {
        let (recording, buffers, conclusion, launches) = Default::default();
        Self { feed, recording, buffers, conclusion, launches }
    }

    fn hear(&mut self, interrupt: &Stop) -> Result<(), Interrupted> {
        match (self.feed.next(interrupt).ok_or(Interrupted)?, self.launches.last_mut()) {
            (News::Buffer(buffer), _) => self.buffers.push(buffer),
            (News::Begun(begun), _) => {
                self.recording.add(&begun.0, &begun.1);
                self.launches.push(Logged::default());
            }
            (News::Logged(log), Some(last)) => last.log.append(log),
            (News::Ended(failure), Some(last)) => (last.has_ended, last.failure) = (true, failure),
            (News::Concluded(conclusion), _) => self.conclusion = Some(conclusion),
            _ => {}
        }
        Ok(())
    }

    /// Waits until a launch has begun, and says whether there is such a one.
    pub fn reaches(&mut self, launch: usize, interrupt: &Stop) -> Result<bool, Interrupted> {
        while launch >= self.launches.len() && self.conclusion.is_none() {
            self.hear(interrupt)?;
        }
        Ok(launch < self.launches.len())
    }
}

/// A run that has made a launch.
pub struct History {
    pub past: Past,
    config: Config,
    /// The launch that the user is in, from 0.
    pub launch: usize,
    pub machine: Machine,
    /// What the machine does next, as far as is known.
    pub next: Option<Next>,
}

impl History {
    /// At the start of the first launch, which `past` must have reached.
    pub fn new(past: Past, config: &Config) -> Self {
        let machine =
            Machine::new(config, &past.recording.launch(0).launch, past.recording.memory(0));
        Self { past, config: config.clone(), launch: 0, machine, next: None }
    }

    pub fn begun(&self) -> &Begun {
        self.past.recording.launch(self.launch)
    }

    pub fn code(&self) -> Code<'_> {
        Code { kernel: &self.begun().kernel, path: &self.begun().path }
    }

    pub fn log(&self) -> &Log {
        &self.past.launches[self.launch].log
    }

    /// Why the launch failed, if the moment is its end and it did.
    pub fn failure(&self) -> Option<&Failure> {
        self.past.launches[self.launch].failure.as_ref().filter(|_| self.next.is_none())
    }

    /// The moment's cycle; on the golden model, the instructions before it.
    pub fn time(&self) -> u64 {
        self.failure().map_or(self.machine.time(), |failure| failure.cycle)
    }

    /// The next instruction, unless the launch ends here. The engine may have to run for that.
    pub fn wait_for_next(&mut self, interrupt: &Stop) -> Result<Option<Next>, Interrupted> {
        while self.look().is_none() && !self.past.launches[self.launch].has_ended {
            self.past.hear(interrupt)?;
        }
        if interrupt.is_set() { Err(Interrupted) } else { Ok(self.next) }
    }

    fn look(&mut self) -> Option<Next> {
        self.next = self.next.or_else(|| self.machine.peek(&self.past.launches[self.launch].log));
        self.next
    }

    /// Carries out the next instruction.
    pub fn step(&mut self) {
        self.machine.step(&self.past.launches[self.launch].log);
        self.next = None;
        self.look();
    }

    /// Goes to where so many instructions of a launch are done, or as many as are known.
    pub fn seek(&mut self, launch: usize, steps: u64) {
        if launch != self.launch || steps < self.machine.steps() {
            let recording = &self.past.recording;
            self.machine = Machine::new(
                &self.config,
                &recording.launch(launch).launch,
                recording.memory(launch),
            );
            (self.launch, self.next) = (launch, None);
        }
        while self.look().is_some() && self.machine.steps() < steps {
            self.step();
        }
    }
}
