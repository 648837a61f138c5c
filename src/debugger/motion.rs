//! Moving through a run, forwards and backwards.
//!
//! Warps always go in the order in which the engine ran them. So a step of one thread lets the others run too,
//! and their breakpoints are passed over meanwhile. To go back, the debugger goes over the launch from its
//! start, and notes the last place at which it would have stopped.

use heddle_runtime::Stop;

use super::history::{History, Interrupted};
use super::points::{Hit, Points};
use super::thread::Thread;

/// How far a thread is to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stride {
    Instruction,
    /// To another line, in any function.
    Step,
    /// To another line, and not into a call.
    Next,
    /// Out of a function, so many frames up.
    Finish(usize),
}

/// Why a motion ended.
pub enum Halt {
    Hit(Hit),
    /// The thread has gone as far as it was to.
    Arrived,
    Exited,
    /// The launch ends here, in a failure.
    Failed,
    /// The job or the program has ended.
    Concluded,
    /// Nothing comes before this.
    AtStart,
    Interrupted,
}

impl From<Interrupted> for Halt {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

/// A thread's line, if it is one that the user wrote, and how many functions it is in.
#[derive(Clone, PartialEq, Eq)]
struct Whereabouts {
    line: Option<(String, u32)>,
    depth: usize,
}

impl Whereabouts {
    fn of(thread: Thread, history: &History) -> Self {
        let frames = history.frames(thread);
        // An inlined function of the toolkit's counts as the line that calls it.
        let inlined = frames.iter().take_while(|frame| frame.pc == frames[0].pc);
        let (skipped, line) =
            inlined.enumerate().find(|(_, it)| it.is_users()).map(|(n, it)| (n, it.line)).unzip();
        let line = line.flatten().map(|line| (line.file.to_owned(), line.number));
        Self { line, depth: frames.len() - skipped.unwrap_or(0) }
    }

    /// Whether a stride that began at `start` can end here.
    fn suits(&self, stride: Stride, start: &Self) -> bool {
        match stride {
            Stride::Instruction => true,
            Stride::Step => self.line.is_some(),
            Stride::Next => self.line.is_some() && self.depth <= start.depth,
            Stride::Finish(frame) => self.depth + frame < start.depth,
        }
    }
}

pub struct Mover<'a> {
    pub history: &'a mut History,
    pub points: &'a mut Points,
    pub interrupt: &'a Stop,
}

impl Mover<'_> {
    /// Runs to a breakpoint, a watchpoint, a failure or the end. `is_told` says that the user knows of any
    /// breakpoint or failure at this very moment.
    pub fn go_on(&mut self, mut is_told: bool) -> Result<Halt, Interrupted> {
        let Self { history, points, interrupt } = self;
        loop {
            history.wait_for_next(interrupt)?;
            points.prepare(history);
            while let Some(next) = history.wait_for_next(interrupt)? {
                if !std::mem::take(&mut is_told)
                    && let Some(hit) = points.before(history, &next)
                {
                    return Ok(Halt::Hit(hit));
                }
                history.step();
                if let Some(hit) = points.after(history, &next) {
                    return Ok(Halt::Hit(hit));
                }
            }
            if !std::mem::take(&mut is_told) && history.failure().is_some() {
                return Ok(Halt::Failed);
            }
            if !history.past.reaches(history.launch + 1, interrupt)? {
                return Ok(Halt::Concluded);
            }
            history.seek(history.launch + 1, 0);
        }
    }

    /// Moves one thread on, until it is about to issue again.
    pub fn stride(&mut self, thread: Thread, stride: Stride) -> Result<Halt, Interrupted> {
        let Self { history, points, interrupt } = self;
        points.prepare(history);
        let (start, mut has_moved) = (Whereabouts::of(thread, history), false);
        // Code with no lines is stepped by the instruction.
        let has_lines = (0..history.code().kernel.code.len())
            .any(|pc| history.code().lines(pc as u32).next().is_some());
        let stride = if has_lines || matches!(stride, Stride::Finish(_)) {
            stride
        } else {
            Stride::Instruction
        };
        while let Some(next) = history.wait_for_next(interrupt)? {
            if thread.is_at(&next) && std::mem::replace(&mut has_moved, true) {
                if let Some(hit) = points.before_thread(history, &next, thread) {
                    return Ok(Halt::Hit(hit));
                }
                let now = Whereabouts::of(thread, history);
                if now.suits(stride, &start) && (stride == Stride::Instruction || now != start) {
                    return Ok(Halt::Arrived);
                }
            }
            history.step();
            if let Some(hit) = points.after(history, &next) {
                return Ok(Halt::Hit(hit));
            }
            if history.warp_of(thread).is_none() {
                history.wait_for_next(interrupt)?;
                return Ok(Halt::Exited);
            }
        }
        Ok(Halt::Failed)
    }

    /// Goes back to the last breakpoint, or to before the last change that a watchpoint saw.
    pub fn go_back(&mut self) -> Halt {
        let (now, steps) = (self.history.launch, self.history.machine.steps());
        for launch in (0..=now).rev() {
            let (Self { history, points, interrupt }, mut last) = (&mut *self, None);
            history.seek(launch, 0);
            points.prepare(history);
            while let Some(next) =
                history.next.filter(|_| launch < now || history.machine.steps() < steps)
            {
                if interrupt.is_set() {
                    return Halt::Interrupted;
                }
                let (at, before) = (history.machine.steps(), points.before(history, &next));
                history.step();
                last = points.after(history, &next).or(before).map(|hit| (at, hit)).or(last);
            }
            if let Some((at, hit)) = last {
                history.seek(launch, at);
                return Halt::Hit(hit);
            }
        }
        self.history.seek(0, 0);
        Halt::AtStart
    }

    /// Takes one thread back by so many strides: each to its last instruction, or to the start of its last line.
    pub fn stride_back(&mut self, thread: Thread, stride: Stride, count: usize) -> Halt {
        let history = &mut *self.history;
        let (steps, mut start) = (history.machine.steps(), Whereabouts::of(thread, history));
        // A thread that has exited was last in its kernel.
        start.depth = start.depth.max(1);
        let (mut stops, mut previous) = (Vec::new(), None);
        history.seek(history.launch, 0);
        while let Some(next) = history.next.filter(|_| history.machine.steps() < steps) {
            if self.interrupt.is_set() {
                return Halt::Interrupted;
            }
            if thread.is_at(&next) {
                let now = (stride != Stride::Instruction).then(|| Whereabouts::of(thread, history));
                if now
                    .as_ref()
                    .is_none_or(|now| now.suits(stride, &start) && previous.as_ref() != Some(now))
                {
                    stops.push(history.machine.steps());
                    previous = now;
                }
            }
            history.step();
        }
        let found = stops.len().checked_sub(count).and_then(|index| stops.get(index));
        history.seek(history.launch, *found.or(stops.first()).unwrap_or(&steps));
        if found.is_some() { Halt::Arrived } else { Halt::AtStart }
    }
}
