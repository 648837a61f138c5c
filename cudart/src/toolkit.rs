//! A CUDA toolkit whose programs run on Heddle, made of links to the one that `heddle install-nvcc` brings.
//!
//! Its `nvcc` asks for PTX whatever a build says, and every name of the runtime leads to Heddle's stand-in. Its
//! headers have what older toolkits had, and those of closed libraries say that they are closed.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use heddle_runtime::{InputError, tools};

use crate::libraries::{self, CLOSED, STAND_INS, needs_closed};
use crate::{flags, nvcc};

const OLDER: &str = include_str!("../toolkit/heddle_older.h");
/// The room at the end of `cudaDeviceProp`, and the same with the fields that CUDA 13 has dropped.
const OLD_PROPERTIES: [&str; 2] = [
    "reserved[56];",
    "reserved[48], clockRate, memoryClockRate, maxTexture1DLinear, deviceOverlap, computeMode, \
     kernelExecTimeoutEnabled, singleToDoublePrecisionPerfRatio, cooperativeMultiDeviceLaunch;",
];
/// The variables by which builds find a toolkit.
const HOMES: [&str; 6] =
    ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDA_INSTALL_PATH", "CUDAToolkit_ROOT"];

/// A toolkit, by its folder.
pub struct Toolkit(pub PathBuf);

/// A word as a POSIX shell reads it back.
fn quoted(word: impl AsRef<OsStr>) -> Vec<u8> {
    let pieces = Vec::from_iter(word.as_ref().as_bytes().split(|&byte| byte == b'\''));
    [b"'", &*pieces.join(&br"'\''"[..]), b"'"].concat()
}

/// Makes a folder of links to what another has, but for the files that are `written` there.
fn overlay(from: &Path, to: &Path, written: &[(&str, String)]) -> io::Result<()> {
    fs::create_dir(to)?;
    written.iter().try_for_each(|(name, text)| fs::write(to.join(name), text))?;
    for entry in fs::read_dir(from)? {
        let (entry, is_written) = (entry?, |name: &OsStr| written.iter().any(|it| it.0 == name));
        if !is_written(&entry.file_name()) {
            // GCC would follow a soft link to a header, and find the originals of the others beside it.
            let link = if entry.path().extension().is_some_and(|it| it == "h") {
                fs::hard_link
            } else {
                symlink
            };
            link(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

fn headers(nvidia: &Path) -> io::Result<Vec<(&'static str, String)>> {
    let read = |name| fs::read_to_string(nvidia.join("include").join(name));
    let refusal = |name| format!("_Pragma({:?})", format!("GCC error {:?}", needs_closed(name)));
    let generators = ["", "Host"].map(|it| {
        format!(
            "#define curandCreateGenerator{it}(...) {} curandStatus_t()\n",
            refusal("cuRAND's host API")
        )
    });
    let mut headers = vec![
        ("heddle_older.h", OLDER.to_owned()),
        ("cuda_runtime.h", read("cuda_runtime.h")? + "\n#include \"heddle_older.h\"\n"),
        ("driver_types.h", read("driver_types.h")?.replace(OLD_PROPERTIES[0], OLD_PROPERTIES[1])),
        ("curand.h", read("curand.h")? + "\n" + &generators.concat()),
        ("nvToolsExt.h", "#include <nvtx3/nvToolsExt.h>\n".to_owned()),
    ];
    for (name, _, files) in CLOSED {
        headers.extend(files.iter().map(|&file| (file, refusal(name) + "\n")));
    }
    Ok(headers)
}

/// A linker takes a library that is text for a script. Builds name many libraries that they never call.
fn write_libraries(nvidia: &Path, folder: &Path) -> io::Result<()> {
    fs::create_dir(folder)?;
    libraries::write_stand_ins(folder)?;
    symlink(".", folder.join("stubs"))?;
    symlink("libcuda.so.1", folder.join("libcuda.so"))?;
    symlink(nvidia.join("lib/libcudadevrt.a"), folder.join("libcudadevrt.a"))?;
    // Unlike what older toolkits made, a launch now needs C++'s library, and some builds link with `gcc`.
    for name in ["libcudart.so", "libcudart_static.a"] {
        fs::write(folder.join(name), "INPUT(libcudart.so.13 AS_NEEDED(-lstdc++))\n")?;
    }
    let mut unused = CLOSED.iter().map(|it| it.1).chain(["nvToolsExt", "culibos"]);
    unused.try_for_each(|name| {
        fs::write(folder.join(format!("lib{name}.so")), "/* It has nothing. */\n")
    })
}

fn assemble(nvidia: &Path, folder: &Path, script: &[u8]) -> io::Result<()> {
    // nvcc takes the folder above that of the name by which it is called for its toolkit.
    overlay(&nvidia.join("bin"), &folder.join("nvidia"), &[])?;
    overlay(&nvidia.join("bin"), &folder.join("bin"), &[("nvcc", String::new())])?;
    fs::write(folder.join("bin/nvcc"), script)?;
    fs::set_permissions(folder.join("bin/nvcc"), fs::Permissions::from_mode(0o755))?;
    overlay(&nvidia.join("include"), &folder.join("include"), &headers(nvidia)?)?;
    write_libraries(nvidia, &folder.join("lib64"))?;
    symlink("lib64", folder.join("lib"))?;
    symlink(nvidia.join("nvvm"), folder.join("nvvm"))
}

impl Toolkit {
    /// Makes the toolkit in Heddle's cache, unless it is there. Each version of Heddle has its own.
    pub fn provide() -> Result<Self, InputError> {
        let missing = || {
            InputError::new("this needs Heddle's own nvcc and headers; run `heddle install-nvcc`")
        };
        let (cache, nvidia) = tools::cache_folder().zip(nvcc::installed()).ok_or_else(missing)?;
        let failed =
            |error| InputError::in_file(&cache, format!("cannot make a toolkit here: {error}"));
        let heddle = env::current_exe().map_err(failed)?;
        let mut hasher = DefaultHasher::new();
        (&heddle, STAND_INS, headers(&nvidia).map_err(failed)?).hash(&mut hasher);
        let (toolkits, name) = (cache.join("cuda"), format!("{:016x}", hasher.finish()));
        let folder = toolkits.join(name);
        if !folder.exists() {
            let script = [
                b"#!/bin/sh\nexec ",
                &*quoted(&heddle),
                b" nvcc ",
                &quoted(&folder),
                b" -- \"$@\"\n",
            ]
            .concat();
            // It takes its place only once it is whole, and another process may get there first.
            let staging = fs::create_dir_all(&toolkits)
                .and_then(|()| tempfile::tempdir_in(&toolkits))
                .map_err(failed)?;
            let made = assemble(&nvidia, staging.path(), &script)
                .and_then(|()| fs::rename(&staging, &folder));
            made.or_else(|error| if folder.exists() { Ok(()) } else { Err(failed(error)) })?;
        }
        Ok(Self(folder))
    }

    /// NVIDIA's compiler, by the name under which it takes this for its toolkit.
    pub(crate) fn compiler(&self) -> PathBuf {
        self.0.join("nvidia/nvcc")
    }

    /// Becomes that compiler, for a command line that may ask for any GPU. It returns only if it cannot.
    pub fn become_nvcc(&self, words: &[OsString]) -> io::Error {
        Command::new(self.compiler()).args(flags::for_heddle(words)).exec()
    }

    /// Each variable that makes a build use it: its name, its value, and whether what it held before follows.
    pub fn variables(&self) -> io::Result<Vec<(&'static str, PathBuf, bool)>> {
        let lists = [
            ("PATH", "bin"),
            ("CPATH", "include"),
            ("LIBRARY_PATH", "lib64"),
            ("LD_LIBRARY_PATH", "lib64"),
        ];
        let mut variables =
            Vec::from_iter(lists.map(|(name, folder)| (name, self.0.join(folder), true)));
        variables.extend(HOMES.map(|name| (name, self.0.clone(), false)));
        variables.push(("CUDACXX", self.0.join("bin/nvcc"), false));
        variables.push(("HEDDLE_COMMAND", env::current_exe()?, false));
        Ok(variables)
    }

    /// The commands that set those in a POSIX shell.
    pub fn script(&self) -> io::Result<String> {
        let line = |(name, value, is_list)| {
            let rest = if is_list { format!("\"${{{name}:+:${name}}}\"") } else { String::new() };
            format!("export {name}={}{rest}\n", String::from_utf8_lossy(&quoted(value)))
        };
        Ok(self.variables()?.into_iter().map(line).collect())
    }
}
