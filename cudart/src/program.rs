//! Starts a program beside the shim, and serves its calls until it ends.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, io, thread};

use heddle_runtime::{Device, InputError};
use tempfile::TempDir;

use crate::api::{Listener, Runtime};
use crate::host::Host;
use crate::{binary, nvcc};

macro_rules! shim {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

const SHIMS: [(&str, &[u8]); 2] = [shim!("libcudart.so.12"), shim!("libcudart.so.13")];

/// A CUDA program that is ready to run.
pub struct Program {
    /// As the user gave it.
    name: PathBuf,
    executable: PathBuf,
    preload: Option<String>,
    /// Holds the shims, the socket, device memory and what nvcc builds.
    scratch: TempDir,
}

/// How a program ended.
#[non_exhaustive]
pub struct Ended {
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output, if that was captured.
    pub output: Vec<u8>,
    /// Whether it ever called the runtime.
    pub used_cuda: bool,
}

impl Program {
    /// Builds a `.cu` file with these further flags of nvcc and this `--fmad`, or checks an
    /// executable.
    pub fn prepare(
        path: &Path,
        flags: &[OsString],
        fmad: Option<bool>,
    ) -> Result<Self, InputError> {
        let failed = |error| InputError::new(format!("cannot use a temporary folder: {error}"));
        let scratch = TempDir::with_prefix("heddle-").map_err(failed)?;
        for (name, bytes) in SHIMS {
            fs::write(scratch.path().join(name), bytes).map_err(failed)?;
        }
        let mut executable = path.to_owned();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu")) {
            executable = scratch.path().join("program");
            let fmad = fmad.map(|fmad| format!("--fmad={fmad}").into());
            let flags: Vec<_> = flags.iter().cloned().chain(fmad).collect();
            nvcc::build(path, &flags, scratch.path(), &executable)?;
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
        Ok(Self { name: path.to_owned(), executable, preload, scratch })
    }

    /// Runs it on a device, which loses what it held. `capture` keeps its standard output.
    pub fn run(
        self,
        arguments: &[OsString],
        capture: bool,
        device: &mut Device,
        listener: Listener,
    ) -> Result<Ended, InputError> {
        let mut command = Command::new(&self.executable);
        command.arg0(&self.name).args(arguments);
        command.stdout(if capture { Stdio::piped() } else { Stdio::inherit() });
        self.serve(&mut command, device, listener)
            .map_err(|error| InputError::in_file(&self.name, format!("cannot run it: {error}")))
    }

    fn serve(
        &self,
        command: &mut Command,
        device: &mut Device,
        listener: Listener,
    ) -> io::Result<Ended> {
        let folder = self.scratch.path();
        let [socket, memory_path] = ["socket", "memory"].map(|name| folder.join(name));
        let (door, memory) = (UnixListener::bind(&socket)?, File::create_new(&memory_path)?);
        command.env("HEDDLE_GPU", folder).env("LD_LIBRARY_PATH", ahead(folder, "LD_LIBRARY_PATH")?);
        if let Some(name) = &self.preload {
            command.env("LD_PRELOAD", ahead(&folder.join(name), "LD_PRELOAD")?);
        }
        let child = command.spawn()?;
        thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                let output = child.wait_with_output();
                // This wakes `accept`, if the program never connected.
                drop(UnixStream::connect(&socket));
                output
            });
            let (stream, _) = door.accept()?;
            drop(door);
            // It is mapped by now, and without a name it cannot outlast an interrupted run.
            fs::remove_file(memory_path)?;
            let runtime =
                Runtime::start(Host(stream), device, &memory, &self.executable, listener)?;
            let used_cuda = runtime.map(Runtime::serve).is_some();
            let output = waiter.join().expect("waiting does not panic")?;
            Ok(Ended { status: output.status, output: output.stdout, used_cuda })
        })
    }
}

/// A list of paths from the environment, with another before them.
fn ahead(path: &Path, variable: &str) -> io::Result<OsString> {
    let given = env::var_os(variable).filter(|list| !list.is_empty());
    let paths = [path.to_owned()].into_iter().chain(given.iter().flat_map(env::split_paths));
    env::join_paths(paths).map_err(io::Error::other)
}
