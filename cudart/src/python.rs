//! The Python that runs Numba and Triton programs.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use heddle_runtime::{InputError, cleanup, tools};

use crate::nvcc::{python3, run};

const PACKAGES: [&str; 7] = [
    "numba-cuda[cu13]==0.30.4",
    "numba==0.68.1",
    "numpy<2.5",
    "cuda-bindings==13.5.1",
    "cuda-core==1.3.1",
    "cuda-toolkit==13.5.1",
    "triton==3.9.0",
];
/// The versions of Python that those are built for. `python3` may well be newer.
const VERSIONS: [&str; 5] = ["3.13", "3.12", "3.11", "3.14", "3.10"];
const HOOKS: &str = include_str!("../toolkit/sitecustomize.py");
/// An environment has this file once it is whole.
const RECORD: &str = "heddle-packages.txt";

fn home() -> Option<PathBuf> {
    Some(tools::cache_folder()?.join("cuda-python"))
}

fn installed() -> Option<PathBuf> {
    home().filter(|home| home.join(RECORD).exists()).map(|home| home.join("bin/python"))
}

/// Puts a virtual environment with Numba and Triton in Heddle's cache, unless it is there, and gives its Python.
pub fn install() -> Result<PathBuf, InputError> {
    let home = home().ok_or_else(|| {
        InputError::new("there is nowhere to install Python's packages; set XDG_CACHE_HOME")
    })?;
    let (python, record) = (home.join("bin/python"), PACKAGES.join("\n"));
    if fs::read_to_string(home.join(RECORD)).is_ok_and(|it| it == record) {
        return Ok(python);
    }
    let runs = |python: &PathBuf| {
        cleanup::tool(python).arg("-V").output().is_ok_and(|it| it.status.success())
    };
    let base =
        VERSIONS.iter().filter_map(|version| tools::find(&format!("python{version}"))).find(runs);
    let base = base.ok_or_else(|| {
        InputError::new("Numba needs a Python from 3.10 to 3.14, such as `python3.13`, on PATH")
    })?;
    if !run(cleanup::tool(base).args(["-m", "venv", "--clear"]).arg(&home))? {
        return Err(InputError::new("`python3 -m venv` has failed; its reason is above"));
    }
    let mut pip = cleanup::tool(&python);
    if !run(pip
        .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
        .args(PACKAGES))?
    {
        return Err(InputError::new("pip could not install Numba and Triton; its reason is above"));
    }
    fs::write(home.join(RECORD), record)
        .map_err(|error| InputError::in_file(&home, format!("cannot write here: {error}")))?;
    Ok(python)
}

/// That of an environment which the user has activated, or else Heddle's own, or else the one on `PATH`.
pub(crate) fn interpreter() -> Result<PathBuf, InputError> {
    let conda = env::var_os("CONDA_PREFIX")
        .filter(|_| env::var_os("CONDA_DEFAULT_ENV").is_some_and(|it| it != "base"));
    let active =
        env::var_os("VIRTUAL_ENV").or(conda).map(|home| Path::new(&home).join("bin/python"));
    active.filter(|python| python.exists()).or_else(installed).map_or_else(python3, Ok)
}

/// Makes a folder that goes first in `PYTHONPATH`.
pub(crate) fn write_hooks(folder: &Path) -> io::Result<()> {
    fs::create_dir(folder).and_then(|()| fs::write(folder.join("sitecustomize.py"), HOOKS))
}
