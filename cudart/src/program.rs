//! Starts a program beside the shim, having built it if it is source.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use heddle_runtime::{Device, InputError, cleanup, tools};
use tempfile::TempDir;

use crate::api::Listener;
use crate::host::Interrupt;
use crate::server::{self, Ended};
use crate::{binary, flags, libraries, nvcc, python};

/// A CUDA program that is ready to run.
pub struct Program {
    /// As the user gave it, or as it was found on `PATH`.
    name: PathBuf,
    executable: PathBuf,
    /// What runs that, if it is a Python script.
    interpreter: Option<PathBuf>,
    preload: Vec<String>,
    /// Holds the shims, the socket and what nvcc builds.
    scratch: TempDir,
    /// Whether Ctrl-C is for a debugger, and is not to end the program.
    pub ignores_interrupts: bool,
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// The file that a command's name stands for, if no file here has that name.
fn command(name: &Path) -> Result<Option<PathBuf>, InputError> {
    match name.to_str().filter(|text| !text.contains('/') && !name.exists()) {
        Some("python" | "python3") => python::interpreter().map(Some),
        name => Ok(name.and_then(tools::find)),
    }
}

impl Program {
    /// Whether a file is CUDA source, a binary or a script.
    pub fn is_at(path: &Path) -> bool {
        has_extension(path, "cu") || has_extension(path, "py") || binary::is_executable(path)
    }

    /// The bytes that decide what it does. Two builds of one source give the same.
    pub fn content(&self) -> Result<Vec<u8>, InputError> {
        binary::content(&self.executable)
    }

    /// Builds a `.cu` file with these further flags of nvcc and this `--fmad`, or checks an
    /// executable. It is built for machines of this compute `capability`, or else for any.
    pub fn prepare(
        path: &Path,
        flags: &[OsString],
        fmad: Option<bool>,
        capability: Option<u32>,
    ) -> Result<Self, InputError> {
        let failed = |error| InputError::new(format!("cannot use a temporary folder: {error}"));
        let scratch = cleanup::temporary_folder().map_err(failed)?;
        libraries::write_stand_ins(scratch.path()).map_err(failed)?;
        python::write_hooks(&scratch.path().join("python")).map_err(failed)?;
        // Python finds its environment by the name that it is called by.
        let name = command(path)?.unwrap_or_else(|| path.to_owned());
        let mut executable = name.clone();
        if has_extension(path, "cu") {
            let fmad = fmad.map(|fmad| format!("--fmad={fmad}").into());
            let all = flags.iter().cloned().chain(fmad).chain(flags::target(flags, capability));
            executable = build(path, all.collect(), scratch.path())?;
        } else if let Some(flag) = flags.first() {
            let flag = flag.display();
            return Err(InputError::new(format!(
                "`{flag}` is no option of `heddle exec`, and only a `.cu` file takes nvcc's flags; \
                 the program's own arguments go after `--`"
            )));
        }
        let interpreter = has_extension(path, "py").then(python::interpreter).transpose()?;
        let preload = match interpreter {
            Some(_) => binary::content(path).map(|_| Vec::new())?,
            None => binary::check(&executable)
                .map_err(|error| InputError::in_file(path, error.message))?,
        };
        let executable = path::absolute(executable).map_err(failed)?;
        Ok(Self { name, executable, interpreter, preload, scratch, ignores_interrupts: false })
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
        let mut command = Command::new(self.interpreter.as_ref().unwrap_or(&self.executable));
        match self.interpreter {
            Some(_) => command.arg("--").arg(&self.name),
            None => command.arg0(&self.name),
        };
        command.args(arguments).env("HEDDLE_GPU", &socket).env("TRITON_LIBCUDA_PATH", folder);
        let preload = Vec::from_iter(self.preload.iter().map(|name| folder.join(name)));
        let lists = [
            ("LD_LIBRARY_PATH", vec![folder.to_owned()]),
            ("PYTHONPATH", vec![folder.join("python")]),
            ("LD_PRELOAD", preload),
        ];
        for (variable, paths) in lists.into_iter().filter(|(_, paths)| !paths.is_empty()) {
            command.env(variable, ahead(paths, variable).map_err(failed)?);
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

/// A list of paths from the environment, with others before them.
fn ahead(paths: Vec<PathBuf>, variable: &str) -> io::Result<OsString> {
    let given = env::var_os(variable).filter(|list| !list.is_empty());
    let paths = paths.into_iter().chain(given.iter().flat_map(env::split_paths));
    env::join_paths(paths).map_err(io::Error::other)
}
