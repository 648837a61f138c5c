//! A folder of files, and the command run in it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use heddle_gpu::{Array, ElementType};
use serde_json::Value;
use tempfile::TempDir;

/// `out[i] = 3 * in[i + shift]`. The load is on line 20, which comes from line 7 of `triple.cu`.
pub const PTX: &str = r#".version 8.0
.target sm_75
.address_size 64
.visible .entry triple(.param .u64 in, .param .u64 out, .param .u32 shift)
{
    .reg .b32 %r<5>;
    .reg .b64 %rd<5>;
    .loc 1 6 1
    ld.param.u64 %rd1, [in];
    ld.param.u64 %rd2, [out];
    ld.param.u32 %r4, [shift];
    mov.u32 %r1, %tid.x;
    mov.u32 %r2, %ctaid.x;
    mad.lo.s32 %r1, %r2, 4, %r1;
    mul.wide.u32 %rd3, %r1, 4;
    add.s32 %r1, %r1, %r4;
    mul.wide.u32 %rd4, %r1, 4;
    add.s64 %rd1, %rd1, %rd4;
    .loc 1 7 1
    ld.global.u32 %r3, [%rd1];
    .loc 1 8 1
    mul.lo.s32 %r3, %r3, 3;
    add.s64 %rd2, %rd2, %rd3;
    st.global.u32 [%rd2], %r3;
    ret;
}
.file 1 "triple.cu"
"#;

pub const JOB: &str = r#"module = "triple.ptx"

[buffers]
in = { file = "in.npy" }
out = { type = "u32", count = 8, expect = "out.expect.npy" }

[[launch]]
kernel = "triple"
grid = [2]
block = [4]
args = ["in", "out", 0]
"#;

/// The flags of nvcc for a program that Heddle can run, and whose lines it can name.
pub const SHARED: &str = "-arch=compute_75 -cudart shared -lineinfo -g";

pub fn words(shape: &[u64], words: impl IntoIterator<Item = u32>) -> Array {
    let bytes = words.into_iter().flat_map(u32::to_le_bytes).collect();
    Array::new(ElementType::U32, shape, bytes).unwrap()
}

/// A file of the repository.
pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Every file below a folder.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The pages of the manual and of the labs.
pub fn pages() -> Vec<PathBuf> {
    let mut pages = ["docs", "labs"].map(|it| files(Path::new(&repository(it)))).concat();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    let others = ["README.md", "CONTRIBUTING.md", "testbenches/silicon/README.md"];
    pages.extend(others.map(|it| repository(it).into()));
    pages
}

/// A scratch folder, with a space in its name, that starts with a job that passes.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::with_prefix("heddle test ").unwrap());
        folder.write("triple.ptx", PTX).write("job.toml", JOB);
        words(&[2, 4], 1..=8).write(&folder.path("in.npy")).unwrap();
        words(&[8], (1..=8).map(|each| 3 * each)).write(&folder.path("out.expect.npy")).unwrap();
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Writes a script that can be run.
    #[cfg(unix)]
    pub fn script(&self, name: &str, text: &str) -> &Self {
        // A file that this process had open for writing could still be open in one of its forks.
        let mut command = Command::new("install");
        self.write("script.txt", format!("#!/bin/sh\n{text}\n"));
        Finished::of(command.arg(self.path("script.txt")).arg(self.path(name))).succeeds();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces text that a file must have.
    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no {old:?}");
        self.write(name, text.replacen(old, new, 1))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
        command.args(arguments).current_dir(self.0.path()).env("HEDDLE_CUDA", "clang");
        command
    }

    /// Builds `program`.
    pub fn nvcc(&self, source: impl AsRef<OsStr>, flags: &str) {
        let nvcc =
            heddle_runtime::tools::Tool::Nvcc.find().unwrap_or_else(|error| panic!("{error}"));
        let mut command = Command::new(nvcc);
        command.args(flags.split(' ')).arg(source).args(["-o", "program"]);
        Finished::of(command.current_dir(self.0.path())).fails(0, &[]);
    }

    /// Runs the Python that `heddle install-tools` installs, with the tools that it installs on `PATH`.
    pub fn python(&self, arguments: &[&str]) -> Finished {
        let cache = heddle_runtime::tools::cache_folder().unwrap();
        let python = cache.join("python/bin/python");
        assert!(python.exists(), "Python and its packages are needed; run `heddle install-tools`");
        let mut path = ["tools", "python", "clang"].map(|it| cache.join(it).join("bin")).to_vec();
        path.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        let mut command = Command::new(python);
        command.args(arguments).env("PATH", env::join_paths(path).unwrap());
        Finished::of(command.current_dir(self.0.path()))
    }

    pub fn heddle(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// Runs `job.toml` on the golden model.
    pub fn run(&self, options: &[&str]) -> Finished {
        self.heddle(&[&["run", "job.toml", "--engine", "golden"], options].concat())
    }
}

#[derive(Debug)]
pub struct Finished {
    status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        // A command that takes over a minute says how far it has come.
        let is_progress = |line: &str| line.split_whitespace().nth(1) == Some("min");
        assert!(self.status == Some(0) && self.stderr.lines().all(is_progress), "{self:#?}");
        self
    }

    /// Requires this exit status, and each of these in the message.
    #[track_caller]
    pub fn fails(self, status: i32, parts: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        for part in parts {
            assert!(self.stderr.contains(part), "{part:?} is not in: {}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
