//! Finds the mistakes that a GPU lets pass: an access outside its allocation, a read of what was
//! never written, a race, a barrier that part of a warp goes round, and a shuffle from outside its mask.
//!
//! The golden engine tells a [`Sanitizer`] what each thread does, and its [`Device`](crate::Device)
//! what the host does.

mod barriers;
mod clock;
mod global;
mod order;
mod races;
mod shared;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_isa::Kernel;

use crate::device::report::{Index, module_line, source_line};
use crate::error::counted;
use crate::{Launch, Shape};

/// A kind of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mistake {
    /// An access to no allocation, to a freed one, or past the block's shared memory.
    OutOfBounds,
    /// A read of what nothing has written.
    Uninitialised,
    /// Two threads use a byte of memory with nothing to order them, and one writes.
    Race,
    /// An allocation that the program never frees.
    Leak,
    /// A barrier that some threads of a warp wait at, and others go round.
    DivergentBarrier,
    /// A shuffle from a lane that is outside its mask or not running, whose result is then used.
    ShuffleOutsideMask,
}

impl Mistake {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out_of_bounds",
            Self::Uninitialised => "uninitialised",
            Self::Race => "race",
            Self::Leak => "leak",
            Self::DivergentBarrier => "divergent_barrier",
            Self::ShuffleOutsideMask => "shuffle_outside_mask",
        }
    }
}

/// A file, and a line in it.
pub type Line = (String, u32);

/// The mistakes of one kind at one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Their kind.
    pub mistake: Mistake,
    /// The line of CUDA; or of PTX or assembly, for a kernel that names none.
    pub line: Option<Line>,
    /// What the first of them was.
    pub message: String,
    /// How many there were.
    pub count: u64,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.line.iter().try_for_each(|(file, line)| write!(f, "{file}:{line}: "))?;
        write!(f, "{}", self.message)?;
        if self.count > 1 { write!(f, "\n  and {} more like it", self.count - 1) } else { Ok(()) }
    }
}

/// What an access does.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Read,
    /// With the words that it stores.
    Write([u32; 4]),
    /// An atomic operation.
    Update,
}

/// One thread's load, store or atomic operation.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub block: [u32; 3],
    pub thread: u32,
    pub pc: u32,
    pub address: u32,
    pub bytes: u32,
    pub deed: Deed,
    /// Whether it is atomic or volatile. Two such accesses do not race.
    pub is_strong: bool,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let deed = match self.deed {
            Deed::Read => "read of",
            Deed::Write(_) => "write of",
            Deed::Update => "atomic operation on",
        };
        write!(f, "{deed} {}", counted(self.bytes as usize, "byte"))
    }
}

/// Something that orders the accesses of threads.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meeting {
    /// A warp arrives at the barrier with this number.
    Arrival(usize),
    /// Its last thread exits.
    Exit,
    /// A barrier lets a set of the block's warps go on. It may have waited for others to exit.
    Opening { number: usize, released: u32, counts_exits: bool },
    /// Each thread of this mask fences.
    Fence(u32),
    /// The threads of this mask meet at `__syncwarp`.
    Warp(u32),
}

/// The launch that is being watched.
struct Running {
    kernel: Arc<Kernel>,
    path: PathBuf,
    shape: Shape,
    global_end: u32,
    /// The finding that each instruction has already added to.
    known: HashMap<(Mistake, u32), usize>,
    /// Those that are resident.
    blocks: HashMap<[u32; 3], shared::Shadow>,
    /// Those in global memory.
    flags: order::Flags,
    words: races::Shadow,
    /// What each block has published through those flags, even if it has exited.
    published: HashMap<[u32; 3], clock::Clock>,
    /// It moves on whenever a thread tells others what it has done.
    time: u32,
}

impl Running {
    fn line(&self, pc: u32) -> Option<Line> {
        let source = source_line(&self.kernel, pc).map(|(file, line)| (file.to_owned(), line));
        source.or_else(|| Some((self.path.display().to_string(), module_line(&self.kernel, pc)?)))
    }

    /// ` at kernel.cu:7`, if that is known.
    fn at(&self, pc: u32) -> String {
        self.line(pc).map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default()
    }

    fn thread(&self, thread: u32) -> String {
        format!("thread {}", Index(self.shape.thread_index(thread)))
    }
}

/// What is known of each byte, and the mistakes so far.
#[derive(Default)]
pub struct Sanitizer {
    global: global::Shadow,
    running: Option<Running>,
    findings: Vec<Finding>,
}

impl Sanitizer {
    /// The mistakes, in the order in which each first happened.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Counts a mistake, and gives its place among the findings.
    #[doc(hidden)]
    pub fn add(&mut self, mistake: Mistake, line: Option<Line>, message: String) -> usize {
        let is_same = |it: &Finding| {
            (it.mistake, &it.line) == (mistake, &line) && (line.is_some() || it.message == message)
        };
        let index = self.findings.iter().position(is_same).unwrap_or_else(|| {
            self.findings.push(Finding { mistake, line, message, count: 0 });
            self.findings.len() - 1
        });
        self.findings[index].count += 1;
        index
    }

    pub(crate) fn start(
        &mut self,
        kernel: &Arc<Kernel>,
        path: &Path,
        shape: Shape,
        launch: &Launch,
    ) {
        let (kernel, path, global_end) = (kernel.clone(), path.to_owned(), launch.global_end);
        let (known, blocks, flags, words, published) = Default::default();
        self.running = Some(Running {
            kernel,
            path,
            shape,
            global_end,
            known,
            blocks,
            flags,
            words,
            published,
            time: 0,
        });
    }

    /// An access uses the result of the shuffle at `pc`, which read a `source` that took no part.
    #[doc(hidden)]
    pub fn use_shuffled(&mut self, access: &Access, pc: u32, source: usize) {
        self.blame_thread(Mistake::ShuffleOutsideMask, (access.block, access.thread, pc), |_, running| {
            let place = running.at(access.pc);
            format!("a shuffle reads lane {source}, which is outside its mask or not running; the {access}{place} uses the result")
        });
    }

    fn blame(
        &mut self,
        mistake: Mistake,
        access: &Access,
        explain: impl FnOnce(&Self, &Running) -> String,
    ) {
        self.blame_thread(mistake, (access.block, access.thread, access.pc), explain);
    }

    /// Counts a thread's mistake. Only the first at each instruction is put into words.
    fn blame_thread(
        &mut self,
        mistake: Mistake,
        (block, thread, pc): ([u32; 3], u32, u32),
        explain: impl FnOnce(&Self, &Running) -> String,
    ) {
        let Some(running) = &self.running else { return };
        if let Some(&index) = running.known.get(&(mistake, pc)) {
            self.findings[index].count += 1;
            return;
        }
        let message = format!(
            "{}\n  in kernel `{}`, block {}, {}",
            explain(self, running),
            running.kernel.name,
            Index(block),
            running.thread(thread)
        );
        let index = self.add(mistake, running.line(pc), message);
        if let Some(running) = &mut self.running {
            running.known.insert((mistake, pc), index);
        }
    }
}
