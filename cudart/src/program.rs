//! Starts a program beside the shim, having built it if it is source.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use heddle_runtime::{Device, InputError, cleanup};
use tempfile::TempDir;

use crate::api::Listener;
use crate::host::Interrupt;
use crate::server::{self, Ended};
use crate::{binary, flags, nvcc};

macro_rules! shim {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

const SHIMS: [(&str, &[u8]); 2] = [shim!("libcudart.so.12"), shim!("libcudart.so.13")];
/// Without it, a program could pass Heddle by, to a real GPU or to none.
const DRIVER: (&str, &[u8]) = shim!("libcuda.so.1");

/// A CUDA program that is ready to run.
pub struct Program {
    /// As the user gave it.
    name: PathBuf,
    executable: PathBuf,
    preload: Option<String>,
    /// Holds the shims, the socket and what nvcc builds.
    scratch: TempDir,
    /// Whether Ctrl-C is for a debugger, and is not to end the program.
    pub ignores_interrupts: bool,
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"))
}

impl Program {
    /// Whether a file is CUDA source, a binary or a script.
    pub fn is_at(path: &Path) -> bool {
        is_source(path) || binary::is_executable(path)
    }

    /// The bytes that decide what it does. Two builds of one source give the same.
    pub fn content(&self) -> Result<Vec<u8>, InputError> {
        binary::content(&self.executable)
    }

    /// Builds a `.cu` file with these further flags of nvcc and this `--fmad`, or checks an
    /// executable.
    pub fn prepare(
        path: &Path,
        flags: &[OsString],
        fmad: Option<bool>,
    ) -> Result<Self, InputError> {
        let failed = |error| InputError::new(format!("cannot use a temporary folder: {error}"));
        let scratch = cleanup::temporary_folder().map_err(failed)?;
        for (name, bytes) in SHIMS.into_iter().chain([DRIVER]) {
            fs::write(scratch.path().join(name), bytes).map_err(failed)?;
        }
        let mut executable = path.to_owned();
        if is_source(path) {
            let fmad = fmad.map(|fmad| format!("--fmad={fmad}").into());
            executable = build(path, flags.iter().cloned().chain(fmad).collect(), scratch.path())?;
        } else if let Some(flag) = flags.first() {
            let flag = flag.display();
            return Err(InputError::new(format!(
                "`{flag}` is no option of `heddle exec`, and only a `.cu` file takes nvcc's flags; \
                 the program's own arguments go after `--`"
            )));
        }
        let preload = binary::check(&executable, &SHIMS.map(|(name, _)| name))
            .map_err(|error| InputError::in_file(path, error.message))?;
        let executable = path::absolute(executable).map_err(failed)?;
        Ok(Self { name: path.to_owned(), executable, preload, scratch, ignores_interrupts: false })
    }

    /// Runs it on a device. `capture` keeps its standard output.
    pub fn run(
        &self,
        arguments: &[OsString],
        capture: bool,
        device: &mut Device,
        listener: Listener,
        interrupt: Interrupt,
    ) -> Result<Ended, InputError> {
        let failed = |error| InputError::in_file(&self.name, format!("cannot run it: {error}"));
        let (folder, socket) = (self.scratch.path(), self.scratch.path().join("socket"));
        if socket.exists() {
            fs::remove_file(&socket).map_err(failed)?;
        }
        let mut command = Command::new(&self.executable);
        command.arg0(&self.name).args(arguments).env("HEDDLE_GPU", &socket);
        command.env("LD_LIBRARY_PATH", ahead(folder, "LD_LIBRARY_PATH").map_err(failed)?);
        if let Some(name) = &self.preload {
            command.env("LD_PRELOAD", ahead(&folder.join(name), "LD_PRELOAD").map_err(failed)?);
        }
        command.envs(self.ignores_interrupts.then_some(("HEDDLE_DEBUGGED", "1")));
        command.stdout(if capture { Stdio::piped() } else { Stdio::inherit() });
        server::serve(&mut command, &socket, device, listener, interrupt).map_err(failed)
    }
}

/// Builds a `.cu` file, and gives the executable: the one that `-o` names, or else one in `scratch`.
fn build(source: &Path, mut words: Vec<OsString>, scratch: &Path) -> Result<PathBuf, InputError> {
    let built = scratch.join("program");
    let output = flags::take_output(&mut words).map_err(InputError::new)?;
    if let Some(real) = output.as_ref().and_then(|output| output.canonicalize().ok())
        && let Some(input) = (words.iter().map(Path::new).chain([source]))
            .find(|input| input.canonicalize().is_ok_and(|it| it == real))
    {
        return Err(InputError::in_file(input, "it is an input, and `-o` would overwrite it"));
    }
    nvcc::build(source, &words, scratch, &built)?;
    let Some(output) = output.filter(|output| output != Path::new("/dev/null")) else {
        return Ok(built);
    };
    // Like a linker, this replaces a file that is running, and does not write through to its links.
    let cleared = if output.is_file() { fs::remove_file(&output) } else { Ok(()) };
    let copied = cleared.and_then(|()| fs::copy(&built, &output));
    copied.map_err(|error| InputError::in_file(&output, format!("cannot write it: {error}")))?;
    Ok(output)
}

/// A list of paths from the environment, with another before them.
fn ahead(path: &Path, variable: &str) -> io::Result<OsString> {
    let given = env::var_os(variable).filter(|list| !list.is_empty());
    let paths = [path.to_owned()].into_iter().chain(given.iter().flat_map(env::split_paths));
    env::join_paths(paths).map_err(io::Error::other)
}
