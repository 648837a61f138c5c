//! The outside programs that some commands need: where Heddle looks for them, which versions will do,
//! and how they are installed.

mod install;
mod search;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

pub use install::{Package, install};
pub use search::{Found, MissingTool};

/// An outside program. Heddle takes the first that is new enough, on `PATH` and then in its cache.
/// Yosys, nextpnr and ecppack may be their WebAssembly builds, `yowasp-*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    /// Lints the Verilog, and turns it into C++.
    Verilator,
    /// Compiles the Verilog for four-state simulation.
    Icarus,
    /// Runs what Icarus has compiled. It comes with Icarus.
    Vvp,
    /// Synthesizes the Verilog.
    Yosys,
    /// Proves its assertions. It comes with Yosys.
    Abc,
    /// Builds what Verilator writes.
    CppCompiler,
    /// Places and routes a netlist on an ECP5.
    Nextpnr,
    /// Makes a bitstream of that.
    Ecppack,
    /// Places and routes a netlist on a Gowin part.
    NextpnrGowin,
    /// Makes a bitstream of that.
    GowinPack,
    /// NVIDIA's compiler, for kernels and for whole programs.
    Nvcc,
    /// Compiles kernels where there is no nvcc.
    Clang,
}

impl Tool {
    /// Every tool.
    pub const ALL: &[Self] = &[
        Self::Verilator,
        Self::Icarus,
        Self::Vvp,
        Self::Yosys,
        Self::Abc,
        Self::CppCompiler,
        Self::Nextpnr,
        Self::Ecppack,
        Self::NextpnrGowin,
        Self::GowinPack,
        Self::Nvcc,
        Self::Clang,
    ];

    /// The name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verilator => "verilator",
            Self::Icarus => "iverilog",
            Self::Vvp => "vvp",
            Self::Yosys => "yosys",
            Self::Abc => "yosys-abc",
            Self::CppCompiler => "c++",
            Self::Nextpnr => "nextpnr-ecp5",
            Self::Ecppack => "ecppack",
            Self::NextpnrGowin => "nextpnr-himbaechel",
            Self::GowinPack => "gowin_pack",
            Self::Nvcc => "nvcc",
            Self::Clang => "clang",
        }
    }

    /// The oldest version that Heddle takes.
    pub fn minimum(self) -> &'static str {
        match self {
            // Before 5.034 it has no `entBits`. In 5.034 its C++ for the example scheduler does not
            // compile, and in 5.042 `--json-only` leaves out some of a module's ports.
            Self::Verilator => "5.044",
            Self::Icarus | Self::Vvp => "11.0",
            // From here on, `write_aiger -ywmap` says which assertion each output is.
            Self::Yosys | Self::Abc => "0.39",
            // The bridge to Verilator is in C++17, which GCC and Clang both have by this version.
            Self::CppCompiler => "7.0",
            // The first with `--placer static`.
            Self::Nextpnr => "0.7",
            Self::Ecppack => "1.0",
            // These two share a description of the chip, and are tested only as this pair.
            Self::NextpnrGowin => "0.11",
            Self::GowinPack => "0.32",
            // Heddle stands in for the runtime libraries of CUDA 12 and 13.
            Self::Nvcc => "12.0",
            // The first with `__nvvm_activemask`.
            Self::Clang => "19.0",
        }
    }

    /// The tool that it comes with, and whose version counts as its own.
    fn comes_with(self) -> Option<Self> {
        match self {
            Self::Vvp => Some(Self::Icarus),
            Self::Abc => Some(Self::Yosys),
            _ => None,
        }
    }

    /// What it may be called instead.
    fn other_name(self) -> Option<String> {
        match self {
            // The Linux package of Verilator brings a compiler, under this name.
            Self::CppCompiler => Some(format!("{}-conda-linux-gnu-c++", env::consts::ARCH)),
            Self::Yosys | Self::Nextpnr | Self::Ecppack => Some(format!("yowasp-{}", self.name())),
            Self::NextpnrGowin => Some(format!("yowasp-{}-gowin", self.name())),
            _ => None,
        }
    }

    fn version_option(self) -> &'static str {
        match self {
            Self::Icarus | Self::Yosys => "-V",
            // It states no version.
            Self::GowinPack => "--help",
            _ => "--version",
        }
    }

    /// How to get it.
    fn advice(self) -> String {
        let package = match self {
            Self::Nvcc => return "`heddle install-nvcc` installs it, and needs no GPU".into(),
            Self::CppCompiler if !cfg!(target_os = "linux") => {
                return "install GCC's or Clang's C++ compiler, and put it on PATH".into();
            }
            Self::Verilator | Self::CppCompiler => Package::Verilator,
            Self::Icarus | Self::Vvp => Package::Icarus,
            Self::Yosys | Self::Abc => Package::Yosys,
            Self::Nextpnr | Self::Ecppack => Package::Nextpnr,
            Self::NextpnrGowin | Self::GowinPack => Package::Gowin,
            Self::Clang => Package::Clang,
        };
        format!("`heddle install-tools {}` installs it", package.name())
    }
}

/// Where Heddle keeps installed tools and finished builds, if the user has a place for those.
pub fn cache_folder() -> Option<PathBuf> {
    let stated = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(stated.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("heddle"))
}

/// The folders of `PATH`, and then those in which Heddle installs tools.
fn search_folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let installed = cache_folder().into_iter().flat_map(|cache| {
        ["tools", "python", "clang", "nvcc"].map(|folder| cache.join(folder).join("bin"))
    });
    let folders = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    folders.chain(installed).collect()
}

/// The folders in which Heddle looks, as a value for `PATH`.
pub fn search_path() -> OsString {
    env::join_paths(search_folders()).unwrap_or_else(|_| env::var_os("PATH").unwrap_or_default())
}

/// Every program of this name, in the order of the search, by its absolute path.
fn programs(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders = search_folders().into_iter();
    folders.filter_map(move |it| which::which(std::path::absolute(it.join(name)).ok()?).ok())
}

/// The first program of this name, whatever its version. [`Tool::find`] is for those that have a
/// minimum.
pub fn find(name: &str) -> Option<PathBuf> {
    programs(name).next()
}
