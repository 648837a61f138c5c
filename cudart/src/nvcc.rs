//! Installs NVIDIA's compiler, and builds whole programs with it.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use heddle_runtime::cleanup::{self, janitor};
use heddle_runtime::{InputError, tools};

use crate::Toolkit;
use crate::flags::{for_heddle, harmless, has};

/// NVIDIA's own Python packages, which need no GPU and no root.
const PACKAGES: [&str; 8] = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-profiler-api==13.0.85",
    "nvidia-nvtx==13.0.85",
    "nvidia-curand==10.4.0.35",
];
/// A toolkit that has this header is whole.
const LAST_HEADER: &str = "include/curand_kernel.h";

/// Runs a tool with all its output on standard error, and says whether it succeeded.
pub(crate) fn run(command: &mut Command) -> Result<bool, InputError> {
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status();
    let name = command.get_program().display();
    Ok(status.map_err(|error| InputError::new(format!("cannot run {name}: {error}")))?.success())
}

pub(crate) fn python3() -> Result<PathBuf, InputError> {
    tools::find("python3").ok_or_else(|| InputError::new("this needs `python3`, with pip, on PATH"))
}

/// The folder of the toolkit that [`install`] has brought.
pub(crate) fn installed() -> Option<PathBuf> {
    Some(tools::cache_folder()?.join("nvcc")).filter(|home| home.join(LAST_HEADER).exists())
}

/// Puts nvcc in Heddle's cache, unless it is there already, and gives its path.
pub fn install() -> Result<PathBuf, InputError> {
    let no_home = || InputError::new("there is nowhere to install nvcc; set XDG_CACHE_HOME");
    let cache = tools::cache_folder().ok_or_else(no_home)?;
    let (home, nvcc) = (cache.join("nvcc"), cache.join("nvcc/bin/nvcc"));
    if installed().is_some() {
        return Ok(nvcc);
    }
    let failed = |error| InputError::in_file(&home, format!("cannot install nvcc here: {error}"));
    // It takes its place only once it is whole.
    let staging = fs::create_dir_all(&cache).and_then(|()| tempfile::tempdir_in(&cache));
    let staging = staging.map_err(failed)?;
    janitor::adopt_folder(staging.path()).map_err(failed)?;
    let mut pip = cleanup::tool(python3()?);
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--target"]);
    if !run(pip.arg(staging.path()).args(PACKAGES).env("PIP_ROOT_USER_ACTION", "ignore"))? {
        return Err(InputError::new("pip could not install nvcc; its reason is above"));
    }
    let toolkit = staging.path().join("nvidia/cu13");
    // The packages lack the two names by which nvcc looks for the runtime.
    symlink("lib", toolkit.join("lib64")).map_err(failed)?;
    symlink("libcudart.so.13", toolkit.join("lib/libcudart.so")).map_err(failed)?;
    // Of cuRAND, only the headers for kernels are of use.
    fs::remove_file(toolkit.join("lib/libcurand.so.10")).map_err(failed)?;
    if home.exists() {
        fs::rename(&home, staging.path().join("earlier")).map_err(failed)?;
    }
    fs::rename(toolkit, &home).map_err(failed)?;
    Ok(nvcc)
}

/// Builds `executable`. The libraries in `scratch` serve for a toolkit of the user's own.
pub(crate) fn build(
    source: &Path,
    flags: &[OsString],
    scratch: &Path,
    executable: &Path,
) -> Result<(), InputError> {
    let wrong = |message: String| InputError::in_file(source, message);
    let bytes = heddle_runtime::read_bytes(source)?;
    if matches!(bytes.as_slice(), [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(wrong("nvcc cannot read UTF-16; save it as UTF-8".into()));
    }
    let found = tools::Tool::Nvcc.search().map_err(|missing| wrong(missing.to_string()))?;
    let nvcc = &found.path;
    let is_12 = found.version.as_ref().is_some_and(|version| version.starts_with("12."));
    let library = if is_12 { "libcudart.so.12" } else { "libcudart.so.13" };
    // A name that starts like a flag is none once it has a folder.
    let is_like_flag = source.as_os_str().as_encoded_bytes().starts_with(b"-");
    let first = Path::new(if is_like_flag { "." } else { "" }).join(source).into_os_string();
    let words = [&first].into_iter().chain(flags).enumerate();
    let mut words: Vec<_> = symlink(library, scratch.join("libcudart.so"))
        .and_then(|()| symlink("libcuda.so.1", scratch.join("libcuda.so")))
        .and_then(|()| words.map(|(number, word)| harmless(word, number, scratch)).collect())
        .map_err(|error| wrong(format!("cannot build it: {error}")))?;
    words.extend((!has(flags, &["-G", "--device-debug"])).then(|| "-lineinfo".into()));
    words.extend(["-g".into(), "-o".into(), executable.into()]);

    let is_heddles = tools::cache_folder().is_some_and(|cache| nvcc.starts_with(cache));
    let mut command = if is_heddles && installed().is_some() {
        cleanup::tool(Toolkit::provide()?.compiler())
    } else {
        let mut command = cleanup::tool(nvcc);
        // pip's packages keep their libraries where nvcc does not look.
        command.arg("-L").arg(scratch).arg("-L").arg(nvcc.with_file_name("../lib"));
        command
    };
    match run(command.args(for_heddle(&words)))? {
        true => Ok(()),
        false => Err(wrong("nvcc cannot build it; its reason is above".into())),
    }
}
