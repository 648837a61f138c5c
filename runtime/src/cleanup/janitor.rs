//! A second process that waits for Heddle to die, and then ends its children and removes its folders.
//!
//! The janitor reads a pipe, which closes even when Heddle is killed outright. It finds the children,
//! and theirs, by a variable in their environment. A process group of their own would not do,
//! because it would cut them off from the terminal.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, fs, mem, thread};

use rustix::process::{Pid, Signal, kill_process};

/// The janitor is this same executable, started under this name.
const NAME: &str = "janitor";
const PREFIX: &str = "heddle-";
/// Where in the root tools keep their own temporary files.
const TOOLS: &str = "tools";
const PAUSE: Duration = Duration::from_millis(10);
/// A process that waits for a disk may not die for a long time.
const MOST_ROUNDS: usize = 200;

struct Watch {
    janitor: Child,
    /// The root of the temporary folders, and then any others.
    folders: Vec<PathBuf>,
}

struct State {
    is_wanted: bool,
    /// It begins with the first folder or child.
    watch: Option<Watch>,
}

static STATE: Mutex<State> = Mutex::new(State { is_wanted: false, watch: None });

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watch {
    fn begin() -> io::Result<Self> {
        let mut root = tempfile::Builder::new();
        root.prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700));
        let root = root.tempdir_in(super::base()?)?;
        fs::create_dir(root.path().join(TOOLS))?;
        let mut command = Command::new("/proc/self/exe");
        // Neither a signal to Heddle's group nor the janitor of an outer Heddle may reach it.
        command.arg0(NAME).process_group(0).env_clear();
        command.envs(env::var_os("LD_LIBRARY_PATH").map(|paths| ("LD_LIBRARY_PATH", paths)));
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut watch = Self { janitor: command.spawn()?, folders: Vec::new() };
        watch.add(&root.keep())?;
        Ok(watch)
    }

    fn add(&mut self, folder: &Path) -> io::Result<()> {
        self.folders.push(folder.to_owned());
        let pipe = self.janitor.stdin.as_mut().expect("it was piped");
        pipe.write_all(&[folder.as_os_str().as_bytes(), b"\0"].concat())
    }

    fn dismiss(mut self) {
        _ = self.janitor.kill().and_then(|()| self.janitor.wait());
    }
}

/// Must come first in `main`. In the janitor's process it does the work, and does not return.
pub fn employ() {
    if env::args_os().eq([NAME]) {
        let mut list = Vec::new();
        _ = io::stdin().read_to_end(&mut list);
        let folders =
            list.split_inclusive(|&byte| byte == 0).filter_map(|it| it.strip_suffix(b"\0"));
        sweep(&folders.map(|it| OsStr::from_bytes(it).into()).collect::<Vec<_>>());
        process::exit(0);
    }
    state().is_wanted = true;
}

/// The folder that holds every temporary one. A program that employs no janitor has none.
pub(super) fn root() -> io::Result<Option<PathBuf>> {
    let mut state = state();
    if state.is_wanted && state.watch.is_none() {
        state.watch = Some(Watch::begin()?);
    }
    Ok(state.watch.as_ref().map(|watch| watch.folders[0].clone()))
}

/// Looks after a temporary folder that has to lie elsewhere.
pub fn adopt_folder(folder: &Path) -> io::Result<()> {
    root()?;
    state().watch.as_mut().map_or(Ok(()), |watch| watch.add(folder))
}

/// Looks after a program, and all that it starts.
pub fn adopt(command: &mut Command) {
    command.envs(root().ok().flatten().map(|root| (mark(&root), "1")));
}

pub(super) fn adopt_tool(command: &mut Command) {
    command.envs(root().ok().flatten().map(|root| ("TMPDIR", root.join(TOOLS))));
    adopt(command);
}

/// The name of the variable, which is as unique as the root's.
fn mark(root: &Path) -> String {
    root.file_name().unwrap_or_default().to_string_lossy().replace(PREFIX, "HEDDLE_CHILD_")
}

fn marked(root: &Path) -> Vec<Pid> {
    let variable = format!("{}=1", mark(root));
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let find = |process: fs::DirEntry| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let variables = fs::read(process.path().join("environ")).ok()?;
        variables.split(|&byte| byte == 0).any(|it| it == variable.as_bytes()).then_some(pid)
    };
    processes.filter_map(find).collect()
}

fn end(root: &Path) {
    // A process shows no environment while it starts another program, so one look may miss it.
    let mut found_last = true;
    for _ in 0..MOST_ROUNDS {
        let found = marked(root);
        found.iter().for_each(|&pid| _ = kill_process(pid, Signal::KILL));
        if !mem::replace(&mut found_last, !found.is_empty()) && found.is_empty() {
            return;
        }
        thread::sleep(PAUSE);
    }
}

fn sweep(folders: &[PathBuf]) {
    folders.first().inspect(|root| end(root));
    for folder in folders {
        // Another thread may still be writing there, and cannot once the folder has another name.
        let doomed = folder.with_added_extension("doomed");
        _ = fs::remove_dir_all(fs::rename(folder, &doomed).map_or(folder, |()| &doomed));
    }
}

/// How many adopted processes are alive.
pub fn children() -> usize {
    root().ok().flatten().map_or(0, |root| marked(&root).len())
}

/// Kills every adopted process.
pub fn end_children() {
    root().ok().flatten().inspect(|root| end(root));
}

/// Does the janitor's work now, for a process that is about to die. From here on, any thread that
/// asks for a folder or a child waits for that death.
pub fn abandon() {
    let mut state = state();
    if let Some(watch) = state.watch.take() {
        sweep(&watch.folders);
        watch.dismiss();
    }
    mem::forget(state);
}

/// Ends the watch after an orderly finish. A folder that was kept for its log stays.
pub fn finish() {
    let mut state = state();
    if let Some(watch) = state.watch.take() {
        _ = fs::remove_dir_all(watch.folders[0].join(TOOLS));
        _ = fs::remove_dir(&watch.folders[0]);
        watch.dismiss();
    }
}
