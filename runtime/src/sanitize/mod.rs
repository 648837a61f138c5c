//! Finds the mistakes that a GPU lets pass: an access outside its allocation, a read of what was
//! never written, and a race in shared memory.
//!
//! The golden engine tells a [`Sanitizer`] what each thread does, and its [`Device`](crate::Device)
//! what the host does.

mod clock;
mod global;
mod order;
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
    /// Two threads use a byte of shared memory with nothing to order them, and one writes.
    Race,
    /// An allocation that the program never frees.
    Leak,
}

impl Mistake {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out_of_bounds",
            Self::Uninitialised => "uninitialised",
            Self::Race => "race",
            Self::Leak => "leak",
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
}

impl Running {
    fn line(&self, pc: u32) -> Option<Line> {
        let source = source_line(&self.kernel, pc).map(|(file, line)| (file.to_owned(), line));
        source.or_else(|| Some((self.path.display().to_string(), module_line(&self.kernel, pc)?)))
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
        let (known, blocks, flags) = Default::default();
        self.running = Some(Running { kernel, path, shape, global_end, known, blocks, flags });
    }

    /// Counts a thread's mistake. Only the first at each instruction is put into words.
    fn blame(
        &mut self,
        mistake: Mistake,
        access: &Access,
        explain: impl FnOnce(&Self, &Running) -> String,
    ) {
        let Some(running) = &self.running else { return };
        if let Some(&index) = running.known.get(&(mistake, access.pc)) {
            self.findings[index].count += 1;
            return;
        }
        let message = format!(
            "{}\n  in kernel `{}`, block {}, {}",
            explain(self, running),
            running.kernel.name,
            Index(access.block),
            running.thread(access.thread)
        );
        let index = self.add(mistake, running.line(access.pc), message);
        if let Some(running) = &mut self.running {
            running.known.insert((mistake, access.pc), index);
        }
    }
}
