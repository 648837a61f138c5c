//! `heddle install-nvcc`, `heddle install-python` and `heddle env`.

use std::ffi::OsString;
use std::path::PathBuf;

use heddle_cudart::Toolkit;
use heddle_gpu::InputError;
use serde_json::{Map, json};

use crate::commands::reply::Reply;

pub fn install_nvcc() -> Result<Reply, InputError> {
    let nvcc = heddle_cudart::nvcc::install()?;
    let text = format!("nvcc is at {}, where Heddle finds it\n", nvcc.display());
    Ok(Reply::new(text, json!({ "nvcc": nvcc.to_string_lossy() })))
}

pub fn install_python() -> Result<Reply, InputError> {
    let python = heddle_cudart::python::install()?;
    let text =
        format!("Python with Numba and Triton is at {}, where Heddle finds it\n", python.display());
    Ok(Reply::new(text, json!({ "python": python.to_string_lossy() })))
}

pub fn environment() -> Result<Reply, InputError> {
    let toolkit = Toolkit::provide()?;
    let failed =
        |error| InputError::new(format!("cannot find the `heddle` command itself: {error}"));
    let variables = toolkit.variables().map_err(failed)?;
    let of_kind = |wanted: bool| {
        let chosen = variables.iter().filter(|(.., is_list)| *is_list == wanted);
        Map::from_iter(
            chosen.map(|(name, value, _)| ((*name).to_owned(), json!(value.to_string_lossy()))),
        )
    };
    Ok(Reply::new(
        toolkit.script().map_err(failed)?,
        json!({ "set": of_kind(false), "prepend": of_kind(true) }),
    ))
}

/// Becomes NVIDIA's compiler, so it returns only if it cannot.
pub fn nvcc(toolkit: PathBuf, words: &[OsString]) -> Result<Reply, InputError> {
    let error = Toolkit(toolkit).become_nvcc(words);
    Err(InputError::new(format!(
        "cannot run nvcc: {error}; run `heddle install-nvcc`, and then `heddle env` again"
    )))
}
