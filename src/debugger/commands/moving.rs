//! The commands that run, step and go back, and what they say when they stop.

use std::path::Path;

use heddle_runtime::hardware::WaveEvent;

use super::{Done, number};
use crate::debugger::feed::{Culprit, Feed};
use crate::debugger::history::{History, Past};
use crate::debugger::motion::{Halt, Mover, Stride};
use crate::debugger::points::{Hit, Kind};
use crate::debugger::thread::Thread;
use crate::debugger::{Conclusion, Debugger, Run};
use crate::{EngineKind, files};

const DEFAULT_WAVE_CYCLES: u64 = 200;

impl Debugger {
    fn mover(&mut self) -> Result<Mover<'_>, String> {
        self.history()?;
        let Run::Launched(history) = &mut self.run else { unreachable!("that was an error above") };
        self.answer.repeats = true;
        Ok(Mover { history, points: &mut self.points, interrupt: &self.setup.interrupt })
    }

    pub(super) fn start(&mut self, text: &str, pauses: bool) -> Done {
        if !text.is_empty() {
            return Err(
                "a program's arguments go after `--` on the command line of `heddle debug`".into(),
            );
        }
        self.end_run();
        let feed = Feed::start(&self.setup).map_err(|error| error.to_string())?;
        (self.run, self.is_told, self.focus) =
            (Run::Starting(Box::new(Past::new(feed))), false, Thread::default());
        match (self.await_launch(), pauses) {
            (Some(halt), _) => self.report(halt, false),
            (None, false) => self.go_on("")?,
            (None, true) => {
                let name = self.history()?.begun().kernel.name.clone();
                self.add_breakpoint(&name, true)?;
                self.answer.text.clear();
                self.go_on("")?;
            }
        }
        self.answer.repeats = false;
        Ok(())
    }

    /// Waits for the first launch, unless that has come. Says why, if it does not come.
    fn await_launch(&mut self) -> Option<Halt> {
        let Run::Starting(past) = &mut self.run else { return None };
        match past.reaches(0, &self.setup.interrupt) {
            Ok(true) => {}
            Ok(false) => return Some(Halt::Concluded),
            Err(interrupted) => return Some(interrupted.into()),
        }
        if let Run::Starting(past) = std::mem::take(&mut self.run) {
            self.run = Run::Launched(Box::new(History::new(*past, &self.setup.config)));
        }
        None
    }

    /// Moves so many times, or until something else than the motion's usual end stops it.
    fn repeat(
        &mut self,
        text: &str,
        motion: impl Fn(&mut Self) -> Result<(Halt, bool), String>,
    ) -> Result<Halt, String> {
        for _ in 1..number::<u64>(text, 1)? {
            match motion(self)? {
                (halt, false) => return Ok(halt),
                (halt, true) => {
                    self.is_told = !matches!(&halt, Halt::Hit(hit) if self.is_watchpoint(hit))
                }
            }
        }
        Ok(motion(self)?.0)
    }

    pub(super) fn go_on(&mut self, text: &str) -> Done {
        let halt = self.repeat(text, |it| {
            let is_told = it.is_told;
            let halt = match it.await_launch() {
                Some(halt) => halt,
                None => it.mover()?.go_on(is_told).unwrap_or_else(Halt::from),
            };
            let is_usual = matches!(halt, Halt::Hit(_));
            Ok((halt, is_usual))
        })?;
        self.report(halt, false);
        Ok(())
    }

    pub(super) fn go_back(&mut self, text: &str) -> Done {
        let halt = self.repeat(text, |it| {
            let halt = it.mover()?.go_back();
            let is_usual = matches!(halt, Halt::Hit(_));
            Ok((halt, is_usual))
        })?;
        self.report(halt, false);
        Ok(())
    }

    pub(super) fn stride(&mut self, stride: Stride, text: &str) -> Done {
        let (history, thread) = (self.history()?, self.focus);
        if history.warp_of(thread).is_none() {
            return Err(format!(
                "{} is not running; `continue`, or go back",
                history.name_of(thread)
            ));
        }
        let halt = self.repeat(text, |it| {
            let halt = it.mover()?.stride(thread, stride).unwrap_or_else(Halt::from);
            let is_usual = matches!(halt, Halt::Arrived);
            Ok((halt, is_usual))
        })?;
        self.report(halt, stride == Stride::Instruction);
        Ok(())
    }

    pub(super) fn finish(&mut self, _: &str) -> Done {
        if self.history()?.frames(self.focus).len() == self.frame + 1 {
            return Err(
                "this is the kernel, which returns to nothing; `continue` runs on".to_owned()
            );
        }
        self.stride(Stride::Finish(self.frame), "")
    }

    pub(super) fn stride_back(&mut self, stride: Stride, text: &str) -> Done {
        let (thread, count) = (self.focus, number(text, 1)?.max(1));
        let halt = self.mover()?.stride_back(thread, stride, count);
        self.report(halt, stride == Stride::Instruction);
        Ok(())
    }

    fn is_watchpoint(&self, hit: &Hit) -> bool {
        let point = hit.number.and_then(|number| self.points.all().get(&number));
        point.is_some_and(|point| matches!(point.kind, Kind::Watch(_)))
    }

    /// The thread to choose when the user's own is gone: one that issues next, or else any.
    fn any_thread(&self) -> Option<Thread> {
        let history = self.history().ok()?;
        let any = || {
            history
                .machine
                .warps()
                .next()
                .map(|it| Thread::new(it.block, it.index, it.position().1.trailing_zeros()))
        };
        history.next.map(|next| Thread::among(&next, next.active)).or_else(any)
    }

    fn report(&mut self, halt: Halt, shows_instruction: bool) {
        self.is_told = true;
        let (heading, thread) = match halt {
            Halt::Arrived => (String::new(), Some(self.focus)),
            Halt::Hit(hit) => {
                self.is_told = !self.is_watchpoint(&hit);
                let is_temporary = |kind: &Kind| matches!(kind, Kind::Break(it) if it.is_temporary);
                if hit.number.is_some_and(|number| is_temporary(&self.points.all()[&number].kind)) {
                    self.points.edit().retain(|&number, _| Some(number) != hit.number);
                }
                (hit.heading, Some(hit.thread))
            }
            Halt::Exited => {
                self.is_told = false;
                ("The thread has exited.\n".to_owned(), None)
            }
            Halt::AtStart => ("Nothing comes before this.\n".to_owned(), Some(self.focus)),
            Halt::Interrupted => {
                self.is_told = false;
                ("Interrupted.\n".to_owned(), Some(self.focus))
            }
            Halt::Failed => self.failure(),
            Halt::Concluded => return self.conclude(),
        };
        let is_running =
            |thread: &Thread| self.history().is_ok_and(|it| it.warp_of(*thread).is_some());
        self.focus = thread.filter(is_running).or(self.any_thread()).unwrap_or(self.focus);
        let frames = self.history().map(|history| history.frames(self.focus)).unwrap_or_default();
        self.frame = frames.iter().position(|it| it.is_users() && !shows_instruction).unwrap_or(0);
        self.show_place(&heading, shows_instruction);
    }

    fn failure(&mut self) -> (String, Option<Thread>) {
        self.has_failed = true;
        let Some((history, failure)) = self.history().ok().and_then(|it| Some((it, it.failure()?)))
        else {
            return ("The launch has ended.\n".to_owned(), None);
        };
        let thread = match failure.culprit {
            Culprit::Unknown => None,
            Culprit::Thread(block, number) => Some(Thread { block, number }),
            Culprit::Slot(slot, lanes) => history.machine.occupant(slot).map(|(block, index)| {
                Thread::new(block, index, if lanes == 0 { 0 } else { lanes.trailing_zeros() })
            }),
        };
        (format!("The launch has failed: {}\n", failure.message), thread)
    }

    fn conclude(&mut self) {
        let past = match &self.run {
            Run::None => return,
            Run::Starting(past) => past,
            Run::Launched(history) => &history.past,
        };
        if let Some(Conclusion { text, has_failed }) = past.conclusion.clone() {
            (self.has_failed, self.frame) = (self.has_failed || has_failed, 0);
            self.say(text);
        }
    }

    pub(super) fn wave(&mut self, text: &str) -> Done {
        let (history, setup) = (self.history()?, &self.setup);
        if setup.simulation.engine == EngineKind::Golden {
            return Err("the golden model has no signals; debug with `--engine rtl`".to_owned());
        }
        let words = shlex::split(text).ok_or("a quote is not closed")?;
        let (path, cycles) = match &*words {
            [path] => (path, DEFAULT_WAVE_CYCLES),
            [path, cycles] => (path, number(cycles, 0)?.max(1)),
            _ => {
                return Err(
                    "write `wave FILE [CYCLES]`, with quotes around a name that has spaces".into(),
                );
            }
        };
        let inputs = Vec::from_iter(setup.inputs.iter().map(|it| it.as_path()));
        let mut wave =
            files::prepare_wave(Path::new(path), &inputs).map_err(|error| error.to_string())?;
        let (cycle, slot) =
            (history.time(), history.warp_of(self.focus).map_or(0, |warp| warp.slot));
        wave.trace.cycles = (cycle + 1).saturating_sub(cycles)..cycle + 1;
        wave.launch = Some(history.launch);
        wave.event = Some(WaveEvent { cycle, sm: slot as usize / setup.config.warps });
        let (first, advice) = (wave.trace.cycles.start, files::wave_advice(&wave));
        let replayed =
            setup.simulation.replay(&setup.config, &history.past.recording, wave, &setup.interrupt);
        replayed.map_err(|error| error.to_string())?;
        if setup.interrupt.is_set() {
            return Err(format!("interrupted, so {path} is not whole"));
        }
        self.say(format!("Wrote cycles {first} to {cycle}; {advice}"));
        Ok(())
    }
}
