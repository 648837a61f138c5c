//! Breakpoints and watchpoints: what they are, and whether an instruction sets one off.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_isa::{Kernel, WARP_SIZE, abi};
use heddle_verif::retrace::Next;

use super::choice::Choice;
use super::expression::{Data, Expression, Format, Ty, Value, World};
use super::history::History;
use super::location::{Location, arriving, is_named};
use super::thread::{Sight, Thread};

/// For each pc, the numbers of the breakpoints there.
type Sites = BTreeMap<u32, Vec<u32>>;

pub struct Breakpoint {
    pub location: Location,
    pub choice: Choice,
    pub condition: Option<Expression>,
    pub is_temporary: bool,
}

pub struct Watchpoint {
    pub expression: Expression,
    /// None until a launch gives its names a meaning.
    watched: Option<Watched>,
    /// What it held when it was last looked at, if it could be read.
    last: Option<Reading>,
}

enum Watched {
    Device(Ty, u32),
    /// In the shared memory of a thread's block, in one launch.
    Shared(Ty, u32, usize, Thread),
    /// Whatever the expression gives in one thread of a launch, while it has made so many calls.
    Private(usize, Thread, usize),
}

/// The bytes, and how they are shown.
type Reading = (Vec<u8>, String);

pub enum Kind {
    Break(Breakpoint),
    Watch(Watchpoint),
}

pub struct Point {
    /// As `info breakpoints` shows it.
    pub text: String,
    pub is_enabled: bool,
    pub kind: Kind,
}

/// Why the run stops at an instruction.
#[derive(Clone)]
pub struct Hit {
    /// None for `__brkpt()`.
    pub number: Option<u32>,
    pub thread: Thread,
    pub heading: String,
}

#[derive(Default)]
pub struct Points {
    all: BTreeMap<u32, Point>,
    last_number: u32,
    /// A kernel, and the numbers of the breakpoints at each of its pcs.
    sites: Option<(Arc<Kernel>, Sites)>,
}

impl Points {
    pub fn add(&mut self, text: String, kind: Kind) -> u32 {
        (self.last_number, self.sites) = (self.last_number + 1, None);
        self.all.insert(self.last_number, Point { text, is_enabled: true, kind });
        self.last_number
    }

    pub fn all(&self) -> &BTreeMap<u32, Point> {
        &self.all
    }

    pub fn edit(&mut self) -> &mut BTreeMap<u32, Point> {
        self.sites = None;
        &mut self.all
    }

    fn watchpoints(&mut self) -> impl Iterator<Item = (u32, &str, &mut Watchpoint)> {
        self.all.iter_mut().filter_map(|(&number, point)| match &mut point.kind {
            Kind::Watch(watchpoint) if point.is_enabled => Some((number, &*point.text, watchpoint)),
            _ => None,
        })
    }

    /// Gets ready to go on from this moment, which need not follow the last.
    pub fn prepare(&mut self, history: &History) {
        let kernel = &history.begun().kernel;
        if self.sites.as_ref().is_none_or(|(known, _)| !Arc::ptr_eq(known, kernel)) {
            let mut sites = BTreeMap::<_, Vec<_>>::new();
            for (&number, point) in self.all.iter().filter(|(_, point)| point.is_enabled) {
                if let Kind::Break(Breakpoint { location, .. }) = &point.kind {
                    location
                        .pcs(history.code())
                        .into_iter()
                        .for_each(|pc| sites.entry(pc).or_default().push(number));
                }
            }
            self.sites = Some((kernel.clone(), sites));
        }
        for (.., watchpoint) in self.watchpoints() {
            if watchpoint.watched.is_none() {
                _ = watchpoint.bind(&Sight::new(history, Thread::default(), 0));
            }
            watchpoint.last = watchpoint.read(history);
        }
    }

    /// The breakpoint that this instruction is at.
    pub fn before(&self, history: &History, next: &Next) -> Option<Hit> {
        let (kernel, sites) = self.sites.as_ref()?;
        if next.executed != 0
            && kernel.debug.as_ref().is_some_and(|it| it.breaks.contains(&next.pc))
        {
            let thread = Thread::among(next, next.executed);
            return Some(Hit { number: None, thread, heading: "__brkpt(), ".to_owned() });
        }
        sites.get(&next.pc)?.iter().find_map(|number| {
            let Kind::Break(breakpoint) = &self.all[number].kind else { return None };
            let (thread, trouble) = breakpoint.catch(history, next)?;
            let trouble = trouble.map(|why| format!("The condition cannot be tested: {why}\n"));
            let heading = format!("{}Breakpoint {number}, ", trouble.unwrap_or_default());
            Some(Hit { number: Some(*number), thread, heading })
        })
    }

    /// The same, as if only one thread were there.
    pub fn before_thread(&self, history: &History, next: &Next, thread: Thread) -> Option<Hit> {
        let lane = 1 << thread.lane();
        self.before(
            history,
            &Next { active: next.active & lane, executed: next.executed & lane, ..*next },
        )
    }

    /// The watchpoint that this instruction has just set off.
    pub fn after(&mut self, history: &History, done: &Next) -> Option<Hit> {
        let mut hit = None;
        for (number, text, watchpoint) in self.watchpoints() {
            let Some(thread) = watchpoint.writer(history, done) else { continue };
            let Some(new) = watchpoint.read(history) else { continue };
            match watchpoint.last.replace(new.clone()) {
                Some(old) if old.0 == new.0 => {}
                old => {
                    let old = old.map_or("none".to_owned(), |old| old.1);
                    let by = history.code().lines(done.pc).next().map(|line| format!("{line}, "));
                    let heading = format!(
                        "Watchpoint {number}: {text}\nOld value = {old}\nNew value = {}\nChanged at {}pc {}: {}\n",
                        new.1,
                        by.unwrap_or_default(),
                        done.pc,
                        done.word
                    );
                    hit.get_or_insert(Hit { number: Some(number), thread, heading });
                }
            }
        }
        hit
    }
}

impl Breakpoint {
    /// The first thread for which it stops, and why the condition could not be tested there.
    fn catch(&self, history: &History, next: &Next) -> Option<(Thread, Option<String>)> {
        let lanes = match self.location {
            Location::Pc(_) => next.active,
            _ => arriving(next.word, next.active, next.executed),
        };
        // A kernel's name alone stops once in each launch.
        let is_once = self.choice.is_empty()
            && self.condition.is_none()
            && matches!(&self.location, Location::Function(name) if is_named(&history.begun().kernel.name, name));
        let threads = (0..WARP_SIZE as u32).filter(|lane| lanes >> lane & 1 != 0);
        let mut threads =
            threads.map(|lane| Thread::new(next.block, next.index, lane)).filter(|&it| {
                self.choice.admits(it, &history.begun().shape)
                    && (!is_once || it == Thread::default())
            });
        threads.find_map(|thread| {
            let holds =
                self.condition.as_ref().map(|it| Sight::new(history, thread, 0).world().holds(it));
            (holds != Some(Ok(false))).then(|| (thread, holds.and_then(Result::err)))
        })
    }
}

impl Watchpoint {
    /// The most bytes that one watches.
    const MOST_BYTES: u32 = 1 << 16;

    pub fn new(expression: Expression) -> Self {
        Self { expression, watched: None, last: None }
    }

    /// Whether no launch has given its names a meaning yet.
    pub fn is_pending(&self) -> bool {
        self.watched.is_none()
    }

    /// Decides what is watched. A number alone is the address of a word.
    pub fn bind(&mut self, sight: &Sight) -> Result<(), String> {
        let (history, mut value) = (sight.history, sight.world().evaluate(&self.expression)?);
        if let Expression::Integer(_) = self.expression {
            value = sight.world().follow(&value)?;
        }
        if value.ty.bytes() > Self::MOST_BYTES {
            return Err(format!(
                "a watchpoint covers at most {} bytes; choose an element",
                Self::MOST_BYTES
            ));
        }
        sight.world().show(&value, Format::Natural)?;
        self.watched = Some(match value.data {
            Data::At(address @ ..abi::SHARED_WINDOW) => Watched::Device(value.ty, address),
            Data::At(address @ ..abi::LOCAL_WINDOW) => {
                Watched::Shared(value.ty, address, history.launch, sight.thread)
            }
            _ => {
                let warp = history.warp_of(sight.thread).ok_or("no thread is running")?;
                let (pc, calls) =
                    (sight.frame.as_ref().map(|it| it.pc), warp.calls(sight.thread.lane()));
                let depth =
                    calls.iter().rposition(|call| Some(call.pc) == pc).unwrap_or(calls.len());
                Watched::Private(history.launch, sight.thread, depth)
            }
        });
        Ok(())
    }

    /// The thread in which this instruction may have changed it.
    fn writer(&self, history: &History, done: &Next) -> Option<Thread> {
        match *self.watched.as_ref()? {
            Watched::Shared(_, _, _, thread) if thread.block != done.block => None,
            Watched::Device(ref ty, address) | Watched::Shared(ref ty, address, ..) => {
                let lane = history.machine.writer(address..address.saturating_add(ty.bytes()))?;
                Some(Thread::new(done.block, done.index, lane as u32))
            }
            Watched::Private(_, thread, _) => thread.is_at(done).then_some(thread),
        }
    }

    fn read(&self, history: &History) -> Option<Reading> {
        let at = |ty: &Ty, address| Value { ty: ty.clone(), data: Data::At(address) };
        let (sight, value) = match *self.watched.as_ref()? {
            Watched::Device(ref ty, address) => {
                (Sight { history, thread: Thread::default(), frame: None }, at(ty, address))
            }
            Watched::Shared(ref ty, address, launch, Thread { block, .. })
                if launch == history.launch =>
            {
                let warp = history.machine.warps().find(|warp| warp.block == block)?;
                let thread = Thread::new(block, warp.index, warp.live().trailing_zeros());
                (Sight { history, thread, frame: None }, at(ty, address))
            }
            Watched::Private(launch, thread, depth) if launch == history.launch => {
                (history.warp_of(thread)?.calls(thread.lane()).len() == depth).then_some(())?;
                let sight = Sight::new(history, thread, 0);
                let value = sight.world().evaluate(&self.expression).ok()?;
                (sight, value)
            }
            _ => return None,
        };
        let bytes = match value.data {
            Data::At(address) => sight.read(address, value.ty.bytes() as usize).ok()?,
            Data::Bits(bits) => bits.to_le_bytes()[..value.ty.bytes().min(16) as usize].to_vec(),
        };
        Some((bytes, sight.world().show(&value, Format::Natural).ok()?))
    }
}
